# Rows have two forms. The C++ core reads `list(tasks)` or the result of
# `stack_rows()`. R combines indexed rows, `list(x, y, index)`. With several
# factors both also have `levels`; see `index_levels()`.

#' Rows in the form that the core reads
#'
#' @param x Double matrix.
#' @param y Double vector with one value per row, or `NULL`.
#' @param index Integer vector: each row's task, from 1 to `task_count`.
#' @param task_count Integer. Some tasks may have no rows.
#' @noRd
stack_rows <- function(x, y, index, task_count) {
  list(
    x = x,
    y = y,
    sizes = tabulate(index, task_count),
    order = if (is.unsorted(index)) order(index, method = "radix")
  )
}

#' Rows that a fit stores, with the number of rows before each task
#' @param rows Rows in the form that the core reads.
#' @noRd
add_row_offsets <- function(rows) {
  if (!is.null(rows$sizes)) {
    rows$offsets <- cumsum(rows$sizes) - rows$sizes
  }
  rows
}

#' The indices of the rows of some tasks, task by task
#'
#' @param rows From `stack_rows()`, with or without `add_row_offsets()`.
#' @param task_indices Integer vector.
#' @noRd
list_task_rows <- function(rows, task_indices) {
  if (is.null(rows$offsets)) {
    rows <- add_row_offsets(rows)
  }
  indices <- sequence.default(
    rows$sizes[task_indices],
    rows$offsets[task_indices] + 1L
  )
  if (is.null(rows$order)) indices else rows$order[indices]
}

order_integers <- function(x) {
  if (is.unsorted(x)) order(x, method = "radix") else seq_along(x)
}

make_empty_rows <- function(column_count) {
  list(x = matrix(0, 0, column_count), y = double(), index = integer())
}

#' Local tasks from indexed rows
#' @param rows `list(x, y, index)`.
#' @inheritParams stack_rows
#' @noRd
stack_tasks <- function(rows, task_count) {
  stacked <- stack_rows(rows$x, rows$y, rows$index, task_count)
  stacked$levels <- rows$levels
  stacked$extras <- rows$extras
  new_local_tasks(stacked, new_shape(ncol(rows$x), dimnames(rows$x)[[2]]))
}

#' The indexed rows of some tasks, with `index` into `task_indices`
#'
#' @param rows Rows in the form that the core reads.
#' @param task_indices Integer vector.
#' @noRd
extract_task_rows <- function(rows, task_indices) {
  if (!is.null(rows$tasks)) {
    designs <- lapply(rows$tasks[task_indices], `[[`, 1)
    return(list(
      x = do.call(rbind, unname(designs)),
      y = unlist(lapply(rows$tasks[task_indices], `[[`, 2), use.names = FALSE),
      index = rep.int(seq_along(task_indices), vapply(designs, nrow, 1L))
    ))
  }
  indices <- list_task_rows(rows, task_indices)
  result <- list(
    x = rows$x[indices, , drop = FALSE],
    y = rows$y[indices],
    index = rep.int(seq_along(task_indices), rows$sizes[task_indices])
  )
  result$levels <- rows$levels[indices, , drop = FALSE]
  result$extras <- rows$extras[indices, , drop = FALSE]
  result
}

#' @param a,b Indexed rows, or `NULL`.
#' @noRd
bind_indexed_rows <- function(a, b) {
  if (length(b$index) == 0 && !is.null(a)) {
    return(a)
  }
  if (length(a$index) == 0) {
    return(b)
  }
  rows <- list(
    x = rbind(a$x, b$x),
    y = c(a$y, b$y),
    index = c(a$index, b$index)
  )
  rows$levels <- rbind(a$levels, b$levels)
  if (!is.null(a$extras) || !is.null(b$extras)) {
    rows$extras <- rbind(fill_row_extras(a), fill_row_extras(b))
  }
  rows
}

#' @param rows Indexed rows.
#' @param is_selected Logical vector.
#' @noRd
filter_indexed_rows <- function(rows, is_selected) {
  if (all(is_selected)) rows else lapply(rows, slice_rows, is_selected)
}

# Rows that agree to this many significant digits are equal. A spline basis is
# computed differently for new rows, and differs in the last few of the 16.
row_comparison_digits <- 10

#' Which of `rows` are also in `reference`, in the same task?
#' @param rows,reference Indexed rows with the same columns and task indices.
#' @noRd
find_repeated_rows <- function(rows, reference) {
  y <- signif(c(rows$y, reference$y), row_comparison_digits)
  is_new <- seq_along(y) <= length(rows$y)
  if (!any(y[!is_new] %in% y[is_new])) {
    return(logical(length(rows$y)))
  }
  key <- complex(real = y, imaginary = c(rows$index, reference$index))
  rows$x <- cbind(rows$x, rows$levels)
  reference$x <- cbind(reference$x, reference$levels)
  for (j in seq_len(ncol(reference$x))) {
    if (!any(key[is_new] %in% key[!is_new])) {
      break
    }
    x <- signif(c(rows$x[, j], reference$x[, j]), row_comparison_digits)
    key <- complex(real = x, imaginary = match(key, key))
  }
  key[is_new] %in% key[!is_new]
}

#' Rows with only `X` and `y`, which changes by reference cannot reach
#'
#' A response may be a column of a data.table, so it is copied. A matrix cannot
#' be one, so the designs, which take most of the memory, are shared.
#'
#' @param rows Rows in the form that the core reads.
#' @noRd
isolate_rows <- function(rows) {
  if (is.null(rows$tasks)) {
    return(rows)
  }
  tasks <- cpp_isolate_tasks(rows$tasks)
  # The attributes of model.matrix() hold no data, and do not justify a copy.
  standard_attributes <- c("dim", "dimnames", "assign", "contrasts")
  if (cpp_has_extra_attributes(tasks)) {
    attributes <- unlist(lapply(lapply(tasks, `[[`, "X"), attributes), FALSE)
    if (!all(names(attributes) %in% standard_attributes)) {
      tasks <- lapply(tasks, lapply, strip_attributes)
    }
  }
  list(tasks = tasks)
}

#' @param rows `list(tasks)`.
#' @noRd
concatenate_responses <- function(rows) {
  unlist(lapply(rows$tasks, `[[`, 2), use.names = FALSE)
}
