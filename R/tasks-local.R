# Tasks are local, or sharded over a cluster. Both classes have `sizes` (rows
# per task), `ids` (`NULL` for an unnamed list) and `shape`, and both implement
# the generics below.

#' @param column_count Integer.
#' @param column_names Character vector or `NULL`.
#' @noRd
new_shape <- function(column_count, column_names = NULL) {
  list(column_count = column_count, column_names = column_names)
}

#' @param rows `list(tasks)`, or from `stack_rows()`.
#' @param shape From `new_shape()`.
#' @param sizes Integer vector.
#' @param ids Character vector or `NULL`.
#' @noRd
new_local_tasks <- function(rows, shape, sizes = rows$sizes, ids = NULL) {
  tasks <- list(rows = rows, shape = shape, sizes = sizes, ids = ids)
  class(tasks) <- "metaridge_local_tasks"
  tasks
}

is_sharded <- function(tasks) inherits(tasks, "metaridge_shards")

#' Call `estimate(source)`, where the C++ core reads tasks from `source`
#'
#' @param tasks Local or sharded tasks.
#' @param folds Integer vector from 0, one per task, or empty.
#' @param control A `metaridge_control`.
#' @param estimate Function that calls the core.
#' @param keep_effects Flag: add the tasks' `effects` under the result's
#'   `standardised_model`, while they are still reduced?
#' @noRd
run_estimator <- function(
  tasks,
  folds,
  control,
  estimate,
  keep_effects = FALSE
) {
  UseMethod("run_estimator")
}

#' @export
run_estimator.metaridge_local_tasks <- function(
  tasks,
  folds,
  control,
  estimate,
  keep_effects = FALSE
) {
  store <- cpp_open_store(list(rows = tasks$rows, folds = folds), 1L)
  on.exit(cpp_close_store(store))
  result <- check_core_result(estimate(list(store = store)))
  if (keep_effects) {
    result$effects <- check_core_result(cpp_compute_stored_effects(
      store,
      result$standardised_model,
      control
    ))
    result$summaries <-
      summarise_stored_tasks(store, result, tasks$sizes, control)
  }
  result
}

#' Call `core_function(rows, ...)` where the tasks are; one row per task
#'
#' @param tasks Local or sharded tasks.
#' @param core_function A `cpp_` function that returns a matrix.
#' @noRd
map_tasks <- function(tasks, core_function, ...) UseMethod("map_tasks")

#' @export
map_tasks.metaridge_local_tasks <- function(tasks, core_function, ...) {
  check_core_result(core_function(tasks$rows, ...))
}

#' Predict every row, as one numeric vector
#'
#' @param tasks Local or sharded tasks.
#' @param model A fit's `standardised_model`.
#' @param effects Double matrix of standardised effects, one row per task.
#' @param control A `metaridge_control`.
#' @noRd
predict_tasks <- function(tasks, model, effects, control) {
  UseMethod("predict_tasks")
}

#' @export
predict_tasks.metaridge_local_tasks <- function(
  tasks,
  model,
  effects,
  control
) {
  check_core_result(cpp_predict_rows(tasks$rows, model, effects, control))
}

#' For each column of a task list, its only value, or NA if it has several
#' @param tasks Local or sharded tasks.
#' @noRd
get_constants <- function(tasks) UseMethod("get_constants")

#' @export
get_constants.metaridge_local_tasks <- function(tasks) {
  cpp_find_constants(tasks$rows$tasks)
}

#' Each task's standardised departure from the mean
#' @inheritParams predict_tasks
#' @noRd
compute_task_effects <- function(tasks, model, control) {
  compute <- if (is.null(model$family)) {
    cpp_compute_effects
  } else {
    approximate_effects
  }
  map_tasks(tasks, compute, model, control)
}

#' Each task's fold, from 0
#'
#' @param folds The user's argument: a count, or an id per task.
#' @param ranks Integer vector: each task's rank in an order that does not
#'   depend on the order of rows.
#' @noRd
assign_folds <- function(folds, ranks) {
  task_count <- length(ranks)
  if (task_count < 2) {
    signal_error("task", "Cross-validation requires 2 tasks; there is 1.")
  }
  if (length(folds) == 1) {
    k <- min(check_number(folds, "folds", min = 2, whole = TRUE), task_count)
    # Each cycle starts one fold later, to avoid aliasing with periodic tasks.
    return((ranks - 1L + (ranks - 1L) %/% k) %% k)
  }
  if (length(folds) != task_count || anyNA(folds) || all(folds == folds[1])) {
    signal_error(
      "argument",
      "`folds` must be a count, or one id for each of the",
      "{task_count} tasks, with no NA and at least two different ids."
    )
  }
  match(folds, unique(folds)) - 1L
}
