# Jobs on sharded data frames, which run on the workers; see `tasks-worker.R`.
#
# A shard has its `pieces`, their `files`, and each row's `row_indices` among
# the rows of all shards. For one fit it also has the `training` columns, the
# `rows` that are complete, their model `frame`, and for each grouping factor
# their `levels` among the shard's own.

#' @param key String.
#' @param input A character vector of file paths, or a part from
#'   `split_frame()`.
#' @inheritParams load_shard
#' @return `list(pieces, warnings)`: `list(file, names, row_count)` for each
#'   piece with rows, and the last warning of `read`, by file.
#' @noRd
load_frame_shard <- function(key, input, read, read_arguments) {
  warnings <- character()
  if (is.character(input)) {
    # Readers reject a file of zero bytes, which has no header.
    files <- input[!file.size(input) %in% 0]
    pieces <- lapply(files, function(file) {
      withCallingHandlers(
        read_file(file, read, read_arguments, check_is_frame),
        warning = function(condition) {
          warnings[[file]] <<- conditionMessage(condition)
          tryInvokeRestart("muffleWarning")
        }
      )
    })
    sizes <- vapply(pieces, nrow, 1L, USE.NAMES = FALSE)
    shard <- list(pieces = unname(pieces[sizes > 0]), files = files[sizes > 0])
    shard$sizes <- sizes[sizes > 0]
  } else {
    shard <- list(
      pieces = list(input$columns),
      row_indices = input$row_indices,
      sizes = length(input$row_indices)
    )
  }
  shard_registry[[key]] <- shard
  pieces <- lapply(seq_along(shard$pieces), function(k) {
    list(
      file = shard$files[k],
      names = names(shard$pieces[[k]]),
      row_count = shard$sizes[k]
    )
  })
  list(pieces = pieces, warnings = warnings)
}

check_is_frame <- function(x) {
  if (!is.data.frame(x)) {
    stop("With `formula`, `read` must return a data frame, not ", class(x)[1])
  }
  x
}

#' @param key String.
#' @param offset Number: the rows of the earlier shards.
#' @noRd
number_shard_rows <- function(key, offset) {
  row_count <- sum(get_shard(key)$sizes)
  shard_registry[[key]]$row_indices <- seq.int(
    offset + 1,
    length.out = row_count
  )
  NULL
}

#' @param key String.
#' @param names Character vector of columns.
#' @return For each piece, `list(prototype, has_values)` for those that it has.
#' @noRd
describe_shard_columns <- function(key, names) {
  lapply(get_shard(key)$pieces, function(piece) {
    columns <- select_columns(piece, intersect(names, names(piece)), "x")
    lapply(columns, function(x) {
      list(prototype = slice_rows(x, 0), has_values = has_values(x))
    })
  })
}

#' For each piece, the distinct values of a column as text
#' @param key,name Strings.
#' @noRd
list_shard_text <- function(key, name) {
  lapply(get_shard(key)$pieces, function(piece) {
    values <- list_distinct_text(convert_column(piece[[name]]))
    if (is.numeric(values)) format_ids(values) else as.character(values)
  })
}

#' Start a fit: concatenate the columns of the pieces
#'
#' @param key String.
#' @param prototypes From `merge_shard_columns()`.
#' @param constants Named list of the formula's scalar constants.
#' @noRd
bind_shard_columns <- function(key, prototypes, constants) {
  close_shard_store(key)
  shard <- get_shard(key)
  shard[c("training", "frame", "levels", "tasks")] <- NULL
  columns <- Map(
    function(name, prototype) {
      parts <- lapply(shard$pieces, function(piece) {
        conform_piece(convert_column(piece[[name]]), prototype)
      })
      bind_values(c(list(prototype), parts))
    },
    names(prototypes),
    prototypes
  )
  shard$rows <- seq_along(shard$row_indices)
  shard$training <- list(
    columns = columns,
    env = list2env(constants, parent = asNamespace("stats")),
    row_count = length(shard$row_indices),
    data_names = names(columns)
  )
  shard_registry[[key]] <- shard
  NULL
}

#' @param key String.
#' @param names Character vector of training columns.
#' @param rows Integer vector, or `TRUE` for all rows.
#' @return `list(columns, row_indices)`.
#' @noRd
extract_shard_rows <- function(key, names, rows = TRUE) {
  shard <- get_shard(key)
  list(
    columns = lapply(shard$training$columns[names], slice_rows, rows),
    row_indices = shard$row_indices[rows]
  )
}

#' @param key String.
#' @param values A variable's values in the shard's rows, or `NULL` if the
#'   replacement is code.
#' @param entry `list(code, replacement)`; see `precompute_variable()`.
#' @noRd
store_shard_variable <- function(key, values, entry) {
  training <- get_shard(key)$training
  if (!is.null(values)) {
    training$columns[[as.character(entry$replacement)]] <- values
  }
  training$precomputed <- c(training$precomputed, list(entry))
  shard_registry[[key]]$training <- training
  NULL
}

#' Evaluate and check the model frame, and keep its complete rows
#'
#' @param key String.
#' @inheritParams evaluate_training_frame
#' @param family From `check_family()`.
#' @return The result of `extract_shard_rows()` for `select_sample_rows()`, with
#'   the `complete_count` and `omitted_count` of rows, the `used_count` of
#'   positive weight, and the `incomplete_files`, whose rows are all omitted.
#' @noRd
sample_shard_rows <- function(key, model_spec, extras, family) {
  shard <- get_shard(key)
  subset <- evaluate_training_code(list(extras$subset), shard$training)[[1]]
  extras$subset <- NULL
  frame <- evaluate_training_frame(model_spec, shard$training, extras)$frame
  rows <- shard$rows
  if (!is.null(subset)) {
    rows <- which(check_shard_subset(subset))
    frame <- frame[rows, , drop = FALSE]
  }
  variable_count <- length(attr(model_spec$frame_terms, "variables")) - 1
  for (j in seq_len(variable_count)) {
    frame[[j]] <- replace_blanks(frame[[j]])
  }
  frame <- tryCatch(
    check_shard_frame(frame, family),
    metaridge_error = function(error) {
      locate_frame_error(shard, frame, rows, family)
      stop(error)
    }
  )
  is_complete <- stats::complete.cases(frame)
  sample <- rows[select_sample_rows(frame, is_complete, variable_count)]
  if (!all(is_complete)) {
    frame <- frame[is_complete, , drop = FALSE]
  }
  shard_registry[[key]][c("rows", "frame")] <- list(rows[is_complete], frame)
  c(
    extract_shard_rows(key, names(shard$training$columns), sample),
    list(
      complete_count = nrow(frame),
      omitted_count = sum(!is_complete),
      used_count = sum(rep_len(has_positive_weight(frame), nrow(frame))),
      incomplete_files = setdiff(
        list_row_files(shard, rows),
        list_row_files(shard, rows[is_complete])
      )
    )
  )
}

check_shard_subset <- function(subset) {
  if (!is.logical(subset)) {
    signal_error("argument", "On shards, `subset` must be a logical vector.")
  }
  subset
}

#' The checks of single rows, which the sample would miss
#'
#' @param frame Model frame, with its missing values.
#' @param family From `check_family()`.
#' @return The frame, with its response encoded unless that is text.
#' @noRd
check_shard_frame <- function(frame, family) {
  if (!is_text(frame[[1]])) {
    frame <- learn_response_coding(frame, family)$frame
  }
  is_complete <- stats::complete.cases(frame)
  complete <- if (all(is_complete)) {
    frame
  } else {
    frame[is_complete, , drop = FALSE]
  }
  for (j in seq_along(frame)) {
    check_column_range(complete[[j]], names(frame)[j], complete)
  }
  check_weights(complete[["(weights)"]])
  frame
}

#' Repeat `check_shard_frame()` on each piece, so that its error has the file,
#' and the row's number in that file or in the user's data frame
#'
#' @param shard From `get_shard()`.
#' @param rows Integer vector: the shard's rows that `frame` has.
#' @inheritParams check_shard_frame
#' @noRd
locate_frame_error <- function(shard, frame, rows, family) {
  for (k in seq_along(shard$pieces)) {
    piece_rows <- if (is.null(shard$files)) {
      match(seq_len(max(shard$row_indices)), shard$row_indices)
    } else {
      sum(shard$sizes[seq_len(k - 1)]) + seq_len(shard$sizes[k])
    }
    piece <- frame[match(piece_rows, rows), , drop = FALSE]
    row.names(piece) <- NULL
    tryCatch(check_shard_frame(piece, family), metaridge_error = function(e) {
      if (!is.null(shard$files)) {
        e$message <-
          paste0("In ", format_values(shard$files[k]), ": ", e$message)
      }
      stop(e)
    })
  }
}

#' Rows on which `clean_training_frame()` decides as on all rows
#'
#' They have each text or logical value, and in each column a missing value and
#' another. The extremes of the numbers distinguish the columns of a design.
#'
#' @param frame Model frame, with its missing values.
#' @param is_complete Logical vector with one element per row.
#' @param variable_count Integer: its first columns, which are not ids or
#'   weights.
#' @noRd
select_sample_rows <- function(frame, is_complete, variable_count) {
  complete <- which(is_complete)
  rows <- lapply(seq_along(frame), function(j) {
    x <- frame[[j]]
    is_missing <- !stats::complete.cases(x)
    is_categorical <- j <= variable_count && (is_text(x) || is.logical(x))
    values <- unclass(slice_rows(x, complete))
    c(
      match(c(TRUE, FALSE), is_missing),
      if (is_categorical) complete[!duplicated(values)],
      if (is_categorical && j == 1) which(!duplicated(x)),
      if (is.numeric(values) && length(complete) > 0) {
        extremes <- c(which.min(values), which.max(values))
        complete[(extremes - 1) %% length(complete) + 1]
      }
    )
  })
  sort(unique(c(unlist(rows), utils::head(complete, 2))))
}

#' @param key String.
#' @param k Integer: the index of the grouping expression `group`.
#' @param group Language object.
#' @return The result of `extract_shard_rows()` for one row per level, with each
#'   level's `sizes`: its rows of positive weight.
#' @noRd
list_shard_levels <- function(key, k, group) {
  shard <- get_shard(key)
  ids <- unclass(evaluate_group_ids(group, shard$training))[shard$rows]
  first_rows <- which(!duplicated(ids) & !is.na(ids))
  levels <- match(ids, ids[first_rows])
  shard_registry[[key]]$levels[[as.character(k)]] <- levels
  replacements <- lapply(shard$training$precomputed, `[[`, "replacement")
  names <- list_variables(group, replacements)
  names <- intersect(names, names(shard$training$columns))
  result <- extract_shard_rows(key, names, shard$rows[first_rows])
  is_used <- has_positive_weight(shard$frame)
  c(result, list(sizes = tabulate(levels[is_used], length(first_rows))))
}

#' The files that have rows of some of the shard's levels of factor `k`
#' @inheritParams list_shard_levels
#' @param levels Integer vector.
#' @noRd
list_level_files <- function(key, levels, k) {
  shard <- get_shard(key)
  rows <- shard$rows[shard$levels[[as.character(k)]] %in% levels]
  list_row_files(shard, rows)
}

#' @param shard From `get_shard()`.
#' @param rows Integer vector: some of its rows.
#' @noRd
list_row_files <- function(shard, rows) {
  shard$files[unique(findInterval(rows - 1, cumsum(shard$sizes))) + 1]
}
