#' Validate a task list, once
#'
#' @param x A task list, or the result of [shard_tasks()].
#' @param expected_shape `NULL`, or the result of `new_shape()` that the tasks
#'   must match.
#' @param is_labelled Flag: is `y` required?
#' @param allow_empty Flag: may a task have no rows?
#' @param task_offset Integer: the number of preceding tasks, for messages.
#' @return Local or sharded tasks.
#' @noRd
validate_tasks <- function(
  x,
  expected_shape = NULL,
  is_labelled = TRUE,
  allow_empty = FALSE,
  task_offset = 0L
) {
  if (is_sharded(x)) {
    return(check_shards(x, expected_shape))
  }
  check_task_list(x)
  get_label <- function(i) format_task_label(names(x)[i], task_offset + i)
  shape <- expected_shape
  if (is.null(shape)) {
    shape <- get_task_shape(x[[1]], get_label(1))
  }
  sizes <- cpp_count_valid_rows(x, shape$column_count, shape$column_names)
  for (i in which(is.na(sizes))) {
    task <- validate_task(x[[i]], shape, is_labelled, get_label(i))
    if (is.null(shape$column_names)) {
      shape <- new_shape(shape$column_count, colnames(task$X))
    }
    if (nrow(task$X) == 0 && !allow_empty) {
      signal_error("task", "{get_label(i)} has no rows.")
    }
    x[[i]] <- task
    sizes[i] <- nrow(task$X)
  }
  new_local_tasks(list(tasks = x), copy_value(shape), sizes, names(x))
}

check_task_list <- function(x) {
  if (!is.list(x) || is.data.frame(x)) {
    signal_error(
      "task",
      "Tasks must be a list of `list(X = , y = )`, not of class",
      "{class(x)[1]}. A data frame requires a formula, as in",
      "`metaridge(y ~ x | task, data)`."
    )
  }
  if (length(x) == 0) {
    signal_error("task", "There are no tasks: the list is empty.")
  }
  if (is_one_task(x)) {
    signal_error(
      "task",
      "This is one task, not a list of tasks. Wrap it in `list()`."
    )
  }
}

is_one_task <- function(x) is.list(x) && length(dim(x[["X"]])) == 2

format_task_label <- function(name, index) {
  if (length(name) == 1 && !is.na(name) && nzchar(name)) {
    sprintf("Task %d (%s)", index, format_values(name))
  } else {
    paste("Task", index)
  }
}

#' `X` or `y` of a task, as a vector or matrix; `NULL` if it is absent
#'
#' @param task Any object.
#' @param name String: "X" or "y", matched in either letter case.
#' @param label String that identifies the task.
#' @noRd
get_task_element <- function(task, name, label) {
  index <- match(name, names(task))
  if (is.na(index)) {
    index <- match(tolower(name), tolower(names(task)))
  }
  if (!is.list(task) || is.na(index)) {
    return(NULL)
  }
  convert_numbers <- function(x) {
    if (inherits(x, "integer64")) convert_integer64(x) else convert_column(x)
  }
  x <- task[[index]]
  if (!is.data.frame(x)) {
    return(convert_numbers(x))
  }
  x <- as.data.frame(x)
  x[] <- lapply(x, convert_numbers)
  is_number <- vapply(x, is.numeric, NA) | vapply(x, is.logical, NA)
  if (!all(is_number)) {
    signal_error(
      "task",
      "{label}: column {format_values(names(x)[!is_number])} is not numeric."
    )
  }
  as.matrix(x)
}

get_task_shape <- function(task, label) {
  x <- get_task_design(task, label)
  if (ncol(x) == 0) {
    signal_error("task", "{label} has no columns.")
  }
  new_shape(ncol(x), colnames(x))
}

get_task_design <- function(task, label) {
  x <- get_task_element(task, "X", label)
  if (is.null(x)) {
    signal_error("task", "{label} has no `X`: it must be `list(X = , y = )`.")
  }
  x <- as.matrix(x)
  if (!is.numeric(x) && !is.logical(x)) {
    signal_error("task", "{label}: `X` must be numeric, not {typeof(x)}.")
  }
  matrix(as.double(x), nrow(x), ncol(x), dimnames = list(NULL, colnames(x)))
}

#' One task as `list(X, y)` of doubles, or an error that gives the cause
#'
#' @inheritParams validate_tasks
#' @inheritParams get_task_element
#' @noRd
validate_task <- function(task, expected_shape, is_labelled, label) {
  x <- get_task_design(task, label)
  if (ncol(x) != expected_shape$column_count) {
    signal_error(
      "task",
      "{label} has {ncol(x)} column{?s}; expected",
      "{expected_shape$column_count}."
    )
  }
  indices <-
    match_column_names(colnames(x), expected_shape$column_names, label, "task")
  if (!is.null(indices)) {
    x <- x[, indices, drop = FALSE]
  }
  # A row to predict may have NA, which gives NA.
  check_task_values(x, "X", label, allow_na = !is_labelled)
  if (!is_labelled) {
    return(list(X = x, y = NULL))
  }
  y <- get_task_element(task, "y", label)
  if (is.null(y)) {
    signal_error("task", "{label} has no response `y`.")
  }
  if (!is.numeric(y) && !is.logical(y)) {
    signal_error("task", "{label}: `y` must be numeric, not {class(y)[1]}.")
  }
  if (length(y) != nrow(x) || NCOL(y) != 1) {
    signal_error(
      "task",
      "{label}: `y` has length {length(y)} in {NCOL(y)} column{?s},",
      "but `X` has {nrow(x)} row{?s}."
    )
  }
  list(X = x, y = check_task_values(as.double(y), "y", label))
}

check_task_values <- function(x, name, label, allow_na = FALSE) {
  index <- find_invalid_value(x, allow_na)
  if (is.na(index)) {
    return(x)
  }
  location <- paste("row", (index - 1) %% NROW(x) + 1)
  if (is.matrix(x)) {
    column <- (index - 1) %/% nrow(x) + 1
    location <- paste0(location, ", column ", c(colnames(x)[column], column)[1])
  }
  signal_error(
    "task",
    "{label}: `{name}` has {format(x[index])} in {location}.",
    "Values must be finite, with magnitude at most",
    "{get_core_limit('max_magnitude')}."
  )
}
