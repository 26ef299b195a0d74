# Jobs that build and summarise the rows of a shard's model frame, once the
# design is known. They run on the workers; see `shards-worker.R`.

count_shard_values <- function(key, name) {
  count_values(get_shard(key)$frame, name)
}

#' The shard's model frame, with the levels of all shards
#' @param key String.
#' @inheritParams build_sharded_tasks
#' @noRd
conform_shard_frame <- function(key, spec) {
  frame <- get_shard(key)$frame
  if (is_text(frame[[1]])) {
    frame <- encode_response(frame, spec$response_coding)
  }
  for (j in seq_along(spec$column_types)[-1]) {
    levels <- spec$column_types[[j]]$levels
    if (!is.null(levels)) {
      frame[[j]] <- match_levels(frame[[j]], levels, names(frame)[j])
    }
  }
  frame
}

#' Check that the columns which are equal in the sample are equal in the shard
#'
#' @inheritParams conform_shard_frame
#' @param column_indices From `learn_design()`.
#' @noRd
check_shard_columns <- function(key, spec, column_indices) {
  frame <- conform_shard_frame(key, spec)
  matrices <- build_design_matrices(spec$design_terms, frame, spec$contrasts)
  own <- unlist(match_design_columns(matrices, spec$design_terms)$indices)
  expected <- unlist(column_indices)
  is_different <- own != own[match(expected, expected)]
  names <- unlist(lapply(matrices, colnames))[is_different]
  if (length(names) > 0) {
    signal_error(
      "formula",
      "Column {format_values(names)} is a contrast in one term and an",
      "indicator in another, which is not supported on shards. Rename the",
      "factor's levels or its contrasts."
    )
  }
  NULL
}

#' @param key String.
#' @param maps List with each grouping factor's element of `maps` for this
#'   shard; see `index_shard_levels()`.
#' @inheritParams build_sharded_tasks
#' @return `list(task_indices, shape, log_weight_sum)`, and with shared effects
#'   `pattern_levels` and `pattern_sizes`.
#' @noRd
build_shard_tasks <- function(
  key,
  maps,
  spec,
  group_indices,
  has_shared_effects
) {
  frame <- conform_shard_frame(key, spec)
  matrices <- build_design_matrices(spec$design_terms, frame, spec$contrasts)
  x <- join_design_matrices(matrices, spec$random_only_columns)
  x <- append_curve_columns(x, spec$curves, frame)
  own_levels <- get_shard(key)$levels[as.character(group_indices)]
  levels <- c(
    unname(Map(`[`, maps, own_levels)),
    extract_sparse_levels(spec$sparse_factors, frame)
  )
  rows <- build_weighted_rows(x, frame, do.call(cbind, levels), spec)
  levels <- rows$levels
  rows$levels <- NULL
  task_indices <- sort(unique(levels[, 1]))
  rows$index <- match(levels[, 1], task_indices)
  tasks <- stack_tasks(rows, length(task_indices))
  result <- list(
    task_indices = task_indices,
    shape = tasks$shape,
    log_weight_sum = rows$log_weight_sum
  )
  if (has_shared_effects) {
    tasks$rows$factor_levels <-
      lapply(seq_len(ncol(levels)), function(k) levels[, k])
    patterns <- index_patterns(tasks$rows$factor_levels)
    is_first <- patterns == seq_along(patterns)
    result$pattern_levels <- levels[is_first, , drop = FALSE]
    result$pattern_sizes <- tabulate(patterns, length(patterns))[is_first]
  }
  shard_registry[[key]]$tasks <- tasks
  result
}

#' For each row, the first row that has the same level in every factor
#' @param factor_levels List of integer vectors.
#' @noRd
index_patterns <- function(factor_levels) {
  refine_patterns <- function(patterns, levels) {
    keys <- patterns * (max(levels) + 1) + levels
    match(keys, keys)
  }
  Reduce(refine_patterns, factor_levels, 0)
}

#' @param key String.
#' @inheritParams sum_curve_moments
#' @param is_weighted Flag: are the rows multiplied by their root weights?
#' @noRd
sum_shard_curve_moments <- function(key, curves, is_weighted) {
  shard <- get_shard(key)
  weights <- if (is_weighted) .subset2(shard$frame, "(weights)")
  root_weights <- if (!is.null(weights)) sqrt(weights[weights > 0])
  sum_curve_moments(shard$tasks$rows, curves, root_weights)
}
