# The order of the tasks and rows in `cv_metaridge()`.

#' One sort key per row of `input`, or `NULL`
#'
#' @param quosure The argument `order_by`, from `rlang::enquo()`.
#' @param data Data frame or `NULL`.
#' @param input From `new_fit_input()`.
#' @noRd
evaluate_order_by <- function(quosure, data, input) {
  if (is.matrix(data)) {
    data <- as.data.frame(data)
  }
  values <- tryCatch(rlang::eval_tidy(quosure, data), error = function(e) {
    signal_error(
      "argument",
      "`order_by` cannot be evaluated: {conditionMessage(e)}."
    )
  })
  if (is.null(values)) {
    return(NULL)
  }
  if (rlang::is_string(values) && !is.null(data)) {
    if (!values %in% names(data)) {
      signal_error(
        "column",
        "`data` has no column {format_values(values)}, which `order_by` names."
      )
    }
    values <- data[[values]]
  }
  values <- convert_column(values)
  frame <- input$frame
  row_count <- if (is.data.frame(data)) {
    nrow(data)
  } else if (is.null(frame)) {
    sum(input$tasks$sizes)
  } else {
    nrow(frame) + length(attr(frame, "na.action"))
  }
  if (!is.atomic(values) || length(values) != row_count) {
    signal_error(
      "argument",
      "`order_by` must have one value for each of the {row_count} rows; it is",
      "of class {class(values)[1]} and length {length(values)}."
    )
  }
  if (is.character(values)) {
    signal_error(
      "argument",
      "`order_by` is text, whose order is alphabetical. Convert it to numbers,",
      "dates or a factor."
    )
  }
  values <- xtfrm(values)
  if (!is.null(frame)) {
    names <- if (is.data.frame(data)) {
      attr(data, "row.names")
    } else {
      seq_len(row_count)
    }
    values <- values[match(attr(frame, "row.names"), names)]
    if (!is.null(frame[["(weights)"]])) {
      values <- values[frame[["(weights)"]] > 0]
    }
  }
  if (anyNA(values)) {
    signal_error(
      "argument",
      "`order_by` is NA in {sum(is.na(values))} row{?s} of the model."
    )
  }
  values
}

#' The rows by task, and within a task in the order in which they are shown
#'
#' Both orders start from the rows' values, so neither depends on labels.
#'
#' @param input From `new_fit_input()`.
#' @param times From `evaluate_order_by()`.
#' @return Indexed rows, whose `index` is the task's rank, with `position` in
#'   the task, `weights`, and `task_ranks` in the order of `input`.
#' @noRd
arrange_cv_rows <- function(input, times) {
  tasks <- input$tasks
  rows <- tasks$rows
  if (is.null(rows$x)) {
    rows <- extract_task_rows(rows, seq_along(tasks$sizes))
  } else {
    rows$index <- get_row_tasks(list(tasks = tasks))
  }
  # Irrational multipliers separate rows that differ in any column.
  fingerprint <- drop(rows$x %*% (1 / (seq_len(ncol(rows$x)) + pi)))
  sorted <- order(rows$index, rows$y, fingerprint, method = "radix")
  sums <- rowsum(
    cbind(rows$y, fingerprint, rows$y * fingerprint)[sorted, , drop = FALSE],
    rows$index[sorted]
  )
  task_order <- order(
    sums[, 1] / tasks$sizes,
    tasks$sizes,
    sums[, 2],
    sums[, 3],
    match(seq_along(tasks$sizes), rows$index)
  )
  task_ranks <- order(task_order)
  index <- task_ranks[rows$index]
  keys <- double(length(index))
  keys[sorted[order(
    index[sorted],
    method = "radix"
  )]] <- draw_fixed_uniforms(length(index))
  shown <- if (is.null(times)) {
    order(index, keys, method = "radix")
  } else {
    order(index, times, keys, method = "radix")
  }
  weights <- input$frame[["(weights)"]]
  list(
    x = unname(rows$x[shown, , drop = FALSE]),
    y = rows$y[shown],
    index = index[shown],
    levels = rows$levels[shown, , drop = FALSE],
    extras = rows$extras[shown, , drop = FALSE],
    groups = input$groups,
    position = sequence(tasks$sizes[task_order]),
    weights = if (!is.null(weights)) weights[weights > 0][shown],
    task_ranks = task_ranks
  )
}

#' The same uniform numbers on every call; R's generator is left as it was
#' @noRd
draw_fixed_uniforms <- function(count) {
  state <- get0(".Random.seed", globalenv(), inherits = FALSE)
  on.exit(
    if (is.null(state)) {
      rm(".Random.seed", envir = globalenv())
    } else {
      assign(".Random.seed", state, globalenv())
    }
  )
  set.seed(1, "Mersenne-Twister")
  stats::runif(count)
}

#' Indexed rows, with the tasks and the levels that have any numbered from 1
#'
#' @param rows From `arrange_cv_rows()`.
#' @param indices Increasing integer vector of rows.
#' @return With several factors, the rows also have the `groups` of their
#'   levels.
#' @noRd
select_cv_rows <- function(rows, indices) {
  index <- rows$index[indices]
  selected <- list(
    x = rows$x[indices, , drop = FALSE],
    y = rows$y[indices],
    index = cumsum(tabulate(index) > 0)[index]
  )
  selected$levels <- rows$levels[indices, , drop = FALSE]
  selected$extras <- rows$extras[indices, , drop = FALSE]
  selected$groups <- rows$groups
  for (k in seq_along(rows$groups)) {
    is_used <- tabulate(selected$levels[, k]) > 0
    selected$levels[, k] <- cumsum(is_used)[selected$levels[, k]]
    selected$groups[[k]]$ids <- rows$groups[[k]]$ids[which(is_used)]
  }
  selected
}
