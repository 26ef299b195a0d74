# Data frames on the workers of a cluster: loading them, and indexing the levels
# of their grouping factors. A *piece* is the data frame of one file, or a
# worker's part of a data frame.

is_frame_shards <- function(x) inherits(x, "metaridge_frame_shards")

is_formula_input <- function(x) inherits(x, "formula") || is_frame_shards(x)

#' @param x Any object.
#' @noRd
check_is_not_frame_shards <- function(x) {
  if (is_frame_shards(x)) {
    signal_error(
      "argument",
      "Shards with a `formula` are accepted only as `x` of `metaridge()`,",
      "which fits that formula. Here, pass rows that are in this process."
    )
  }
}

# The values of `na.action` that treat each row separately.
rowwise_na_actions <- c("na.omit", "na.exclude", "na.fail", "na.pass")

#' Check the arguments of `metaridge()` that sharded data frames restrict
#' @inheritParams prepare_fit_problem
#' @noRd
check_shard_arguments <- function(arguments, supplied) {
  if ("data" %in% supplied) {
    check_is_not_frame_shards(arguments$data)
  }
  if (!is_frame_shards(arguments$x)) {
    return(invisible())
  }
  if ("data" %in% supplied) {
    signal_error("argument", "`data` does not apply: the shards have the rows.")
  }
  action <- arguments$na.action
  is_action <- function(name) {
    identical(action, name) ||
      identical(action, getExportedValue("stats", name))
  }
  if (!is.null(action) && !any(vapply(rowwise_na_actions, is_action, NA))) {
    signal_error(
      "argument",
      "On shards, `na.action` must be {.or {.val {rowwise_na_actions}}}."
    )
  }
}

#' @param x Data frame, or a character vector of files.
#' @param workers From `connect_workers()`.
#' @param read,formula As for `shard_tasks()`.
#' @param read_arguments List of further arguments of `read`.
#' @return A `metaridge_frame_shards`: `list(cluster, key, formula, header,
#'   files, row_count, task_count)`. `header` is a data frame without rows that
#'   has the name of every column.
#' @noRd
shard_frames <- function(x, workers, read, read_arguments, formula) {
  inputs <- if (is.character(x)) {
    split_contiguously(unname(x), length(workers))
  } else {
    split_frame(x, formula, length(workers))
  }
  shards <- new_shard_location(workers, length(inputs))
  summaries <- call_shards(
    shards,
    load_frame_shard,
    read,
    read_arguments,
    each = inputs
  )
  warnings <- unlist(lapply(summaries, `[[`, "warnings"))
  if (length(warnings) > 0) {
    signal_warning(
      "read",
      "`read` gave a warning for {format_values(names(warnings))}. The first",
      "is: {warnings[[1]]}"
    )
  }
  summaries <- lapply(summaries, `[[`, "pieces")
  pieces <- unlist(summaries, recursive = FALSE)
  if (length(pieces) == 0) {
    signal_error("rows", "The data have no rows: every file is empty.")
  }
  counts <- vapply(summaries, function(x) sum_field(x, "row_count"), 1)
  if (is.character(x)) {
    shards$files <- vapply(pieces, `[[`, "", "file")
    report_empty_files(setdiff(x, shards$files))
    call_shards(shards, number_shard_rows, each = cumsum(counts) - counts)
  }
  names <- unique(unlist(lapply(pieces, `[[`, "names")))
  shards$cluster <- shards$cluster[counts > 0]
  shards$formula <- formula
  shards$header <- list2DF(lapply(stats::setNames(nm = names), `[`, 0))
  shards$row_count <- sum(counts)
  model_spec <- parse_shard_formula(formula, shards$header)
  group_code <- unlist(lapply(model_spec$groups, split_interaction))
  training <- prepare_shard_columns(
    shards,
    model_spec,
    list(),
    TRUE,
    group_code
  )
  groups <- index_shard_levels(shards, model_spec$groups, training)
  shards$task_count <- max(vapply(groups, `[[`, 1L, "level_count"))
  structure(shards, class = c("metaridge_frame_shards", "metaridge_shards"))
}

sum_field <- function(items, name) sum(vapply(items, `[[`, 1, name))

report_empty_files <- function(files) {
  if (length(files) > 0) {
    signal_message(
      "empty_files",
      sprintf(
        ngettext(
          length(files),
          "%d file has no rows: %s.",
          "%d files have no rows: %s."
        ),
        length(files),
        format_values(files)
      )
    )
  }
}

warn_incomplete_files <- function(files) {
  if (length(files) > 0) {
    signal_warning(
      "incomplete_files",
      "Every row of {length(files)} file{?s} has a missing value, and is not",
      "used: {format_values(files)}."
    )
  }
}

#' The model specification, as `learn_design()` will parse it
#' @inheritParams new_model_spec
#' @noRd
parse_shard_formula <- function(formula, data) {
  new_model_spec(extract_embedded_objects(formula, NULL)$formula, data)
}

#' Split a data frame by whole levels of the grouping factor with most levels,
#' into parts with about equal numbers of rows
#'
#' @param data Data frame.
#' @param formula A formula.
#' @param worker_count Integer.
#' @return A list with `list(columns, row_indices)` for each part.
#' @noRd
split_frame <- function(data, formula, worker_count) {
  if (nrow(data) == 0) {
    signal_error("rows", "The data have no rows.")
  }
  model_spec <- parse_shard_formula(formula, data)
  training <- collect_training_columns(model_spec, data, list(), TRUE)
  indices <- lapply(model_spec$groups, function(group) {
    ids <- suppressWarnings(evaluate_group_ids(group, training))
    index <- rep(1L, nrow(data))
    replace(index, !is.na(ids), index_tasks(ids[!is.na(ids)])$index)
  })
  index <- indices[[which.max(vapply(indices, max, 1L))]]
  sizes <- tabulate(index)
  parts <- ceiling((cumsum(sizes) - sizes / 2) / nrow(data) * worker_count)
  lapply(unique(parts), function(part) {
    rows <- which(parts[index] == part)
    columns <- lapply(data, function(x) slice_rows(convert_column(x), rows))
    list(columns = columns, row_indices = rows)
  })
}

#' @inheritParams evaluate_group_components
#' @return A vector with one id per row.
#' @noRd
evaluate_group_ids <- function(group, training) {
  combine_ids(evaluate_group_components(group, training), current_id_format)
}

#' Index the levels of each grouping factor over all shards
#'
#' The driver evaluates the ids on one row per level, so their spelling and
#' order are those of a fit in memory.
#'
#' @param shards A `metaridge_frame_shards`.
#' @param groups List of grouping expressions.
#' @param training From `prepare_shard_columns()`.
#' @return A list with `list(ids, has_numeric_ids, sizes, level_count, maps)`
#'   for each factor. `level_count` includes the levels whose rows all have
#'   weight zero, and `ids` and their `sizes` do not. `maps` has, for each
#'   shard, the index in `ids` of each of its own levels.
#' @noRd
index_shard_levels <- function(shards, groups, training) {
  indexed <- lapply(seq_along(groups), function(k) {
    parts <- call_shards(shards, list_shard_levels, k, groups[[k]])
    ids <- evaluate_group_ids(groups[[k]], bind_samples(parts, training))
    sizes <- lapply(parts, `[[`, "sizes")
    owners <- factor(rep(seq_along(parts), lengths(sizes)), seq_along(parts))
    sizes <- unlist(sizes)
    group <- index_tasks(ids[sizes > 0])
    index <- replace(rep(NA_integer_, length(ids)), sizes > 0, group$index)
    list(
      ids = group$ids,
      has_numeric_ids = group$has_numeric_ids,
      sizes = as.vector(rowsum(sizes[sizes > 0], group$index)),
      level_count = length(unique(unclass(ids))),
      maps = unname(split(index, owners))
    )
  })
  check_whole_tasks(shards, groups, indexed)
  indexed
}

#' Signal an error unless some grouping factor has each level on one shard
#'
#' @inheritParams index_shard_levels
#' @param indexed Its result.
#' @noRd
check_whole_tasks <- function(shards, groups, indexed) {
  spanning <- lapply(indexed, function(group) {
    which(tabulate(unlist(lapply(group$maps, unique)), length(group$ids)) > 1)
  })
  if (any(lengths(spanning) == 0)) {
    return(invisible())
  }
  # The data were most likely split by the factor that spans least.
  k <- which.min(lengths(spanning) / lengths(lapply(indexed, `[[`, "ids")))
  first <- spanning[[k]][1]
  levels <- lapply(indexed[[k]]$maps, function(map) which(map == first))
  files <- unlist(call_shards(shards, list_level_files, k, each = levels))
  signal_error(
    "task",
    "{length(spanning[[k]])} task{?s} of `{deparse_code(groups[[k]])}`",
    "{cli::qty(length(spanning[[k]]))}{?has/have} rows on several shards:",
    "{format_values(indexed[[k]]$ids[spanning[[k]]])}. The first is on",
    "{format_worker_labels(shards$cluster, which(lengths(levels) > 0))}.",
    if (length(files) > 0) "Its rows are in {format_values(files)}.",
    "Put all rows of a task in one file."
  )
}
