# The methods of sharded tasks. `tasks-local.R` defines the generics.

#' Validate the loaded tasks on the workers, and combine their metadata
#'
#' @param location `list(cluster, key)`.
#' @param summaries List with each shard's result of `load_shard()`.
#' @noRd
new_sharded_tasks <- function(location, summaries) {
  counts <- vapply(summaries, `[[`, 1L, "task_count")
  shapes <- lapply(summaries, `[[`, "shape")
  shape <- new_shape(
    shapes[[1]]$column_count,
    Find(Negate(is.null), lapply(shapes, `[[`, "column_names"))
  )
  offsets <- as.list(cumsum(counts) - counts)
  metadata <- call_shards(location, validate_shard, shape, each = offsets)
  concatenate_field <- function(name) {
    unlist(lapply(metadata, `[[`, name), use.names = FALSE)
  }
  constants <- matrix(concatenate_field("constants"), shape$column_count)
  is_constant <- rowSums(constants != constants[, 1]) == 0
  ids <- concatenate_field("ids")
  structure(
    list(
      cluster = location$cluster,
      key = location$key,
      task_indices = Map(seq.int, cumsum(counts) - counts + 1L, cumsum(counts)),
      shape = shape,
      sizes = concatenate_field("sizes"),
      ids = if (any(nzchar(ids))) ids,
      constants = ifelse(is_constant, constants[, 1], NA)
    ),
    class = "metaridge_shards"
  )
}

#' Check the columns and the workers of sharded tasks, and return them
#'
#' @param shards A `metaridge_shards`.
#' @inheritParams validate_tasks
#' @noRd
check_shards <- function(shards, expected_shape) {
  check_is_not_frame_shards(shards)
  synchronise_workers(shards$cluster)
  # A comparison is empty if either side is NULL.
  if (
    any(expected_shape$column_count != shards$shape$column_count) ||
      any(expected_shape$column_names != shards$shape$column_names)
  ) {
    signal_error(
      "task",
      "The sharded tasks must have the fit's columns, in its order."
    )
  }
  shards
}

#' Split per-task values into a list with one element per shard
#'
#' @param shards A `metaridge_shards`.
#' @param values Matrix with one row per task, or a vector that has one element
#'   per task or is empty.
#' @noRd
split_by_shard <- function(shards, values) {
  lapply(shards$task_indices, function(indices) {
    if (NROW(values) == 0) values else slice_rows(values, indices)
  })
}

#' The inverse of `split_by_shard()`
#'
#' @param shards A `metaridge_shards`.
#' @param parts List with a matrix for each shard, with one row per task.
#' @noRd
bind_by_task <- function(shards, parts) {
  do.call(rbind, parts)[order(unlist(shards$task_indices)), , drop = FALSE]
}

#' @export
run_estimator.metaridge_shards <- function(
  tasks,
  folds,
  control,
  estimate,
  keep_effects = FALSE
) {
  worker_control <- control[c("threads", "kernels")]
  assignments <- Map(
    list,
    folds = split_by_shard(tasks, folds),
    task_indices = tasks$task_indices,
    shard_index = seq_along(tasks$task_indices)
  )
  column_counts <- call_shards(tasks, open_shard_store, each = assignments)
  run_pass <- function(request) {
    call_shards(tasks, run_shard_pass, request, worker_control)
  }
  core_result <- estimate(
    list(send_request = run_pass, columns = column_counts[[1]])
  )
  if (keep_effects && is.null(core_result$error_code)) {
    core_result$effects <- bind_by_task(
      tasks,
      call_shards(
        tasks,
        compute_shard_effects,
        core_result$standardised_model,
        worker_control
      )
    )
  }
  call_shards(tasks, close_shard_store)
  check_core_result(core_result)
}

#' @export
map_tasks.metaridge_shards <- function(tasks, core_function, ...) {
  bind_by_task(tasks, call_shards(tasks, map_shard, core_function, ...))
}

#' @export
predict_tasks.metaridge_shards <- function(tasks, model, effects, control) {
  effects <- split_by_shard(tasks, effects)
  unlist(call_shards(tasks, predict_shard, model, control, each = effects))
}

#' @export
get_constants.metaridge_shards <- function(tasks) tasks$constants
