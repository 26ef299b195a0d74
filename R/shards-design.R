# The design of sharded data frames. `learn_design()` runs on a sample of their
# rows that has every level of every predictor, and asks the shards for what
# depends on all rows.

#' Give every shard the columns on which it evaluates the variables
#'
#' @param shards A `metaridge_frame_shards`.
#' @inheritParams collect_training_columns
#' @param variables List of language objects: those that will be evaluated.
#' @return The result of `collect_training_columns()` for the vectors of the
#'   formula's environment, with `precomputed`: the result of
#'   `precompute_variable()` for each variable that is not row-local, or
#'   `list(code, replacement)` from `resolve_statistics()`.
#' @noRd
prepare_shard_columns <- function(
  shards,
  model_spec,
  extras,
  keep_data,
  variables
) {
  synchronise_workers(shards$cluster)
  no_columns <- list2DF(nrow = shards$row_count)
  training <- collect_training_columns(
    model_spec,
    no_columns,
    extras,
    keep_data
  )
  training$data_names <- names(shards$header)
  training$columns[training$data_names] <- NULL
  group_code <- unlist(lapply(model_spec$groups, split_interaction))
  is_bare <- vapply(group_code, is.name, NA)
  # The other columns are only ids.
  value_names <- list_variables(
    attr(model_spec$frame_terms, "variables"),
    group_code[!is_bare],
    extras
  )
  names <- union(value_names, list_variables(group_code))
  others <- setdiff(names, training$data_names)
  constants <- lapply(stats::setNames(nm = others), find_variable, training$env)
  scope <- list(
    columns = merge_shard_columns(shards, setdiff(names, others), value_names),
    constants = Filter(rlang::is_scalar_atomic, constants),
    env = training$env
  )
  call_shards(shards, bind_shard_columns, scope$columns, scope$constants)
  for (code in unique(variables)) {
    replacement <- resolve_statistics(code, scope, shards)
    if (identical(replacement, code)) {
      next
    }
    if (!is.null(replacement)) {
      entry <- list(code = code, replacement = replacement)
      call_shards(shards, store_shard_variable, NULL, entry)
      training$precomputed <- c(training$precomputed, list(entry))
      next
    }
    is_task <- any(vapply(group_code, identical, NA, code))
    is_subset <- identical(code, extras$subset)
    training$precomputed <- c(
      training$precomputed,
      precompute_variable(shards, code, is_task, is_subset, training)
    )
  }
  training
}

#' Evaluate and freeze a variable that depends on all rows, such as `poly(x,
#' 2)`, and give each shard its values
#'
#' The driver holds the columns that it reads until the function returns.
#'
#' @inheritParams prepare_shard_columns
#' @inheritParams freeze_variable
#' @param is_subset Flag: is it the argument `subset`?
#' @return A list with `list(code, replacement, is_task, frozen)` for each of
#'   its roles. `replacement` is the name of its values among the shards'
#'   columns.
#' @noRd
precompute_variable <- function(shards, code, is_task, is_subset, training) {
  column <- sprintf(".variable%d", length(training$precomputed) + 1)
  training$precomputed <- NULL
  names <- intersect(all.vars(code), training$data_names)
  parts <- call_shards(shards, extract_shard_rows, names)
  training <- bind_samples(parts, training, is_sorted = TRUE)
  value <- evaluate_training_code(list(code), training)[[1]]
  if (is.null(value)) {
    # As `weights` or `subset`, it is the same as an absent argument.
    entry <- list(code = code)
    call_shards(shards, store_shard_variable, NULL, entry)
    return(list(entry))
  }
  if (is_subset) {
    check_shard_subset(value)
  }
  frozen_code <- if (is.call(code)) {
    stats::makepredictcall(value, code)
  } else {
    code
  }
  values <- stats::setNames(list(value), deparse_code(code))
  value <- check_variables(values, training$row_count, is_task)[[1]]
  slices <- lapply(parts, function(part) slice_rows(value, part$row_indices))
  entry <- list(code = code, replacement = as.name(column))
  call_shards(shards, store_shard_variable, entry, each = slices)
  lapply(unique(c(is_task, FALSE)), function(is_task) {
    frozen <- freeze_variable(frozen_code, training, is_task)
    c(entry, list(is_task = is_task, frozen = frozen))
  })
}

#' Training columns with some rows of the shards
#'
#' @param parts List with each shard's result of `extract_shard_rows()`.
#' @param training From `prepare_shard_columns()`.
#' @param is_sorted Flag: restore the order of the data, instead of the shards'?
#' @noRd
bind_samples <- function(parts, training, is_sorted = FALSE) {
  row_indices <- unlist(lapply(parts, `[[`, "row_indices"))
  order <- if (is_sorted) order(row_indices) else seq_along(row_indices)
  training$columns <- lapply(training$columns, slice_rows, row_indices[order])
  for (name in names(parts[[1]]$columns)) {
    values <- bind_values(lapply(parts, function(part) part$columns[[name]]))
    training$columns[[name]] <- slice_rows(values, order)
  }
  training$row_count <- length(row_indices)
  training$row_names <- NULL
  training
}

#' The counterpart of `collect_training_columns()` for shards
#'
#' @inheritParams prepare_shard_columns
#' @param family From `check_family()`.
#' @return Its result for the sample, with `precomputed` and with `shards`:
#'   those that have complete rows, with the `groups` of `index_shard_levels()`,
#'   named by their expressions.
#' @noRd
sample_training_columns <- function(
  shards,
  model_spec,
  extras,
  keep_data,
  family
) {
  variables <- c(
    as.list(attr(model_spec$frame_terms, "variables"))[-1],
    unlist(lapply(model_spec$groups, split_interaction)),
    extras
  )
  # `shard_tasks()` has reported the types.
  training <- suppressMessages(
    prepare_shard_columns(shards, model_spec, extras, keep_data, variables),
    classes = "metaridge_message_mixed_types"
  )
  worker_spec <- list(
    frame_terms = detach_terms(model_spec$frame_terms),
    groups = model_spec$groups
  )
  parts <- call_shards(shards, sample_shard_rows, worker_spec, extras, family)
  sample <- bind_samples(parts, training, is_sorted = TRUE)
  is_used <- vapply(parts, `[[`, 1, "used_count") > 0
  if (!any(is_used)) {
    if (sum_field(parts, "complete_count") > 0) {
      signal_error("task", "There are no tasks: every row has weight zero.")
    }
    # Without a complete row, the sample gives the error.
    return(sample)
  }
  warn_incomplete_files(unlist(lapply(parts, `[[`, "incomplete_files")))
  shards$omitted_count <- sum_field(parts, "omitted_count")
  shards$cluster <- shards$cluster[is_used]
  shards$groups <- index_shard_levels(shards, model_spec$groups, training)
  names(shards$groups) <- vapply(model_spec$groups, deparse_code, "")
  sample$shards <- shards
  sample
}

#' Sharded tasks with the mean's columns alone, to test for aliased levels
#'
#' @param shards The `shards` of `sample_training_columns()`.
#' @param terms,factors As `learn_sparse_factors()` returns them.
#' @param frame,x The sample's model frame, and its design for `terms`.
#' @noRd
build_sparse_tasks <- function(shards, terms, factors, frame, x) {
  variable_count <- length(attr(attr(frame, "terms"), "variables")) - 1
  spec <- list(
    design_terms = list(terms),
    contrasts = list(attr(x, "contrasts")),
    column_types = lapply(frame[seq_len(variable_count)], new_column_type),
    sparse_factors = factors
  )
  build_sharded_tasks(shards, spec, 1L, has_shared_effects = TRUE)
}

#' The counterpart of `count_values()`
#' @param shards The `shards` of `sample_training_columns()`.
#' @param name String: a column of the model frame.
#' @noRd
count_sharded_values <- function(shards, name) {
  runs <- call_shards(shards, count_shard_values, name)
  values <- unlist(lapply(runs, `[[`, "values"))
  lengths <- as.double(unlist(lapply(runs, `[[`, "lengths")))
  order <- order(values)
  is_last <- !duplicated(values[order], fromLast = TRUE)
  list(
    values = values[order][is_last],
    lengths = diff(c(0, cumsum(lengths[order])[is_last]))
  )
}

#' Build the rows of every shard
#'
#' @param shards The `shards` of `sample_training_columns()`.
#' @param spec From `new_design_spec()`, or a list with the elements of it that
#'   `build_shard_tasks()` reads.
#' @param group_indices Integer vector: the grouping factors of the model among
#'   those of `shards`, with the task factor first.
#' @param has_shared_effects Flag.
#' @return Sharded tasks, with `log_weight_sum`. With shared effects they have
#'   `patterns`: see `list_level_patterns()`.
#' @noRd
build_sharded_tasks <- function(
  shards,
  spec,
  group_indices,
  has_shared_effects
) {
  groups <- shards$groups[group_indices]
  maps <- lapply(seq_along(shards$cluster), function(index) {
    lapply(groups, function(group) group$maps[[index]])
  })
  parts <- call_shards(
    shards,
    build_shard_tasks,
    spec,
    group_indices,
    has_shared_effects,
    each = maps
  )
  collect_field <- function(name) lapply(parts, `[[`, name)
  structure(
    list(
      cluster = shards$cluster,
      key = shards$key,
      task_indices = collect_field("task_indices"),
      shape = parts[[1]]$shape,
      sizes = groups[[1]]$sizes,
      log_weight_sum = sum_field(parts, "log_weight_sum"),
      patterns = if (has_shared_effects) {
        list(
          levels = do.call(rbind, collect_field("pattern_levels")),
          sizes = unlist(collect_field("pattern_sizes"))
        )
      }
    ),
    class = "metaridge_shards"
  )
}

#' The counterpart of `build_formula_input()`
#' @inheritParams build_formula_input
#' @noRd
build_sharded_input <- function(design, grouping) {
  shards <- design$shards
  spec <- design$design_spec
  layout <- build_formula_layout(design, grouping)
  names <- vapply(design$model_spec$groups, deparse_code, "")
  indices <- match(names, names(shards$groups))
  groups <- unname(shards$groups[indices])
  if (length(design$column_indices) > 1) {
    call_shards(shards, check_shard_columns, spec, design$column_indices)
  }
  tasks <- build_sharded_tasks(
    shards,
    spec,
    indices,
    has_shared_effects(layout)
  )
  spec$is_sharded <- TRUE
  spec$omitted_count <- shards$omitted_count
  new_fit_input(
    tasks,
    groups[[1]]$ids,
    groups[[1]]$has_numeric_ids,
    layout,
    spec,
    log_weight_sum = tasks$log_weight_sum,
    groups = lapply(groups[-1], `[`, c("ids", "has_numeric_ids"))
  )
}
