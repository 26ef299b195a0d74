# Jobs that run on the workers. The first argument of each is `key`, the string
# that identifies a shard in `shard_registry`.

shard_registry <- new.env(parent = emptyenv())

#' Run a job, and return an error or an interrupt as an error condition
#'
#' The parallel package would drop an error's class, and send no response after
#' an interrupt.
#'
#' @param job_name String: the name of a job.
#' @param arguments List of its arguments.
#' @noRd
run_job <- function(job_name, arguments) {
  tryCatch(
    do.call(job_name, arguments, quote = TRUE),
    error = identity,
    interrupt = function(interrupt) simpleError("The job was interrupted.")
  )
}

get_shard <- function(key) {
  if (is.null(shard_registry[[key]])) {
    signal_error(
      "worker",
      "No shard with key {key} is loaded on this worker.",
      "Call `shard_tasks()` again."
    )
  }
  shard_registry[[key]]
}

#' @param key String.
#' @param input A task list, or a character vector of file paths.
#' @param read Function of a file path that returns tasks.
#' @param read_arguments List of further arguments of `read`.
#' @return `list(task_count, shape)`, with the shape of the first task.
#' @noRd
load_shard <- function(key, input, read, read_arguments) {
  tasks <- if (is.character(input)) {
    parts <- lapply(input, read_file, read, read_arguments, as_task_list)
    do.call(c, unname(parts))
  } else {
    input
  }
  shard_registry[[key]] <- list(tasks = tasks)
  list(
    task_count = length(tasks),
    shape = get_task_shape(tasks[[1]], format_task_label(names(tasks)[1], 1))
  )
}

#' @param x The value of `read`.
#' @noRd
as_task_list <- function(x) {
  if (is.data.frame(x)) {
    stop("It is a data frame, which requires `formula`.")
  }
  tasks <- if (is_one_task(x)) list(x) else x
  check_task_list(tasks)
  tasks
}

#' @param path String.
#' @inheritParams load_shard
#' @param convert Function that validates and returns the value of `read`.
#' @noRd
read_file <- function(path, read, read_arguments, convert) {
  tryCatch(
    convert(do.call(read, c(list(path), read_arguments), quote = TRUE)),
    error = function(error) {
      signal_error(
        "task",
        "Cannot read tasks from file {format_values(path)}:",
        "{conditionMessage(error)}"
      )
    }
  )
}

#' @param key String.
#' @param task_offset Integer scalar: the number of tasks in earlier shards.
#' @param expected_shape The result of `new_shape()` that every task must match.
#' @noRd
validate_shard <- function(key, task_offset, expected_shape) {
  tasks <- validate_tasks(
    get_shard(key)$tasks,
    expected_shape,
    task_offset = task_offset
  )
  shard_registry[[key]] <- list(tasks = tasks)
  list(
    sizes = tasks$sizes,
    ids = if (is.null(tasks$ids)) character(length(tasks$sizes)) else tasks$ids,
    constants = get_constants(tasks)
  )
}

#' @param key String.
#' @param assignment `list(folds, task_indices, shard_index)`: an integer vector
#'   with one fold per task, or empty; each task's index among those of all
#'   shards; and an integer scalar from 1.
#' @return Integer scalar: the number of columns in the store.
#' @noRd
open_shard_store <- function(key, assignment) {
  # An interrupted fit leaves its store open.
  close_shard_store(key)
  tasks <- get_shard(key)$tasks
  rows <- tasks$rows
  # With shared effects, the core reads the offsets and weights in place.
  if (is.null(rows$factor_levels)) {
    rows <- append_row_extras(rows)
  }
  shard_registry[[key]]$store <- cpp_open_store(
    c(list(rows = rows), assignment),
    assignment$shard_index
  )
  if (is.null(rows$x)) tasks$shape$column_count else ncol(rows$x)
}

#' @param key String.
#' @param request List: the core's description of one pass.
#' @param control `list(threads, kernels)` from a `metaridge_control`.
#' @noRd
run_shard_pass <- function(key, request, control) {
  check_core_result(cpp_handle_request(get_shard(key)$store, request, control))
}

#' @inheritParams run_shard_pass
#' @param model A fit's `standardised_model`.
#' @noRd
compute_shard_effects <- function(key, model, control) {
  check_core_result(cpp_compute_stored_effects(
    get_shard(key)$store,
    model,
    control
  ))
}

close_shard_store <- function(key) {
  store <- get_shard(key)$store
  if (!is.null(store)) {
    cpp_close_store(store)
  }
  shard_registry[[key]]$store <- NULL
  NULL
}

#' @param key String.
#' @inheritParams map_tasks
#' @noRd
map_shard <- function(key, core_function, ...) {
  map_tasks(get_shard(key)$tasks, core_function, ...)
}

#' @param key String.
#' @inheritParams predict_tasks
#' @noRd
predict_shard <- function(key, effects, model, control) {
  predict_tasks(get_shard(key)$tasks, model, effects, control)
}
