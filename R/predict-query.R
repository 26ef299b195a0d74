#' Rows to predict
#'
#' @param tasks Local or sharded tasks; `NULL` if no row is complete.
#' @param task_indices Integer vector: each task's index in the fit's task
#'   table, or NA.
#' @param offset,weights,response `NULL`, or a numeric vector with one value per
#'   row.
#' @param is_complete Logical vector: which of the user's rows these are.
#' @param is_inestimable From `check_estimable()`.
#' @param levels From `locate_levels()`.
#' @param is_population Flag: is every random effect left out of the mean?
#' @noRd
new_query <- function(
  tasks = NULL,
  task_indices = integer(),
  offset = NULL,
  weights = NULL,
  is_complete = TRUE,
  is_inestimable = FALSE,
  response = NULL,
  levels = NULL,
  is_population = FALSE
) {
  as.list.environment(environment())
}

#' Each row's task, as an index into the query's tasks
#' @noRd
get_row_tasks <- function(query) {
  index <- rep.int(seq_along(query$tasks$sizes), query$tasks$sizes)
  order <- query$tasks$rows$order
  if (is.null(order)) index else replace(index, order, index)
}

#' @param fit A fit in the current format.
#' @param weights `NULL`, or a vector that replaces the fit's weights.
#' @noRd
build_training_query <- function(fit, weights = NULL) {
  check_has_data(fit, "Prediction without `newdata`")
  table <- fit$task_table
  frame <- fit$frame
  # The stored rows are weighted, and lack those of weight zero.
  query <- if (is.null(frame[["(weights)"]])) {
    new_query(
      build_stored_tasks(fit),
      seq_len(table$training_count),
      if (!is.null(frame)) stats::model.offset(frame),
      levels = table$rows$levels
    )
  } else {
    if (fit$design_spec$id_format == 1) {
      frame[["(task)"]] <- combine_ids(list(frame[["(task)"]]), 1L)
    }
    build_frame_query(fit, frame, is_training = TRUE)
  }
  if (!is.null(weights)) {
    query$weights <- recycle_weights(weights, sum(query$tasks$sizes))
  }
  query
}

#' @param fit A fit in the current format.
#' @param frame Model frame. Without a task column, all rows are one new task.
#' @param is_training Flag: is it the fit's own frame?
#' @param is_labelled Flag: is its first column the response, to be scored?
#' @noRd
build_frame_query <- function(
  fit,
  frame,
  is_training = FALSE,
  is_labelled = FALSE
) {
  columns <- .subset(frame, names(frame) != "(weights)")
  is_complete <- if (length(columns) > 0) {
    stats::complete.cases(columns)
  } else {
    rep(TRUE, nrow(frame))
  }
  if (!any(is_complete)) {
    return(new_query(is_complete = is_complete))
  }
  if (!all(is_complete)) {
    frame <- frame[is_complete, , drop = FALSE]
  }
  x <- apply_design(fit$design_spec, frame, fit$shape)
  task <- .subset2(frame, "(task)")
  if (is.null(task)) {
    index <- rep(1L, nrow(x))
    task_indices <- NA_integer_
  } else {
    indexed <- index_tasks(task)
    index <- indexed$index
    task_indices <- if (is_training) {
      match_tasks(fit$task_table, indexed$ids)
    } else {
      locate_tasks(fit$task_table, indexed$ids, indexed$has_numeric_ids)
    }
  }
  levels <- index_levels(fit$design_spec, frame)
  new_query(
    stack_tasks(list(x = x, index = index), length(task_indices)),
    task_indices,
    stats::model.offset(frame),
    .subset2(frame, "(weights)"),
    is_complete,
    if (is_training) FALSE else check_estimable(fit, x, "newdata"),
    if (is_labelled) as.double(.subset2(frame, 1)),
    locate_levels(fit, levels$levels, levels$groups, !is_training)
  )
}

#' @inheritParams build_training_query
#' @param data The user's `newdata`.
#' @param is_population Flag: are the tasks irrelevant?
#' @param is_reported Flag: was the reading of unnamed tasks reported already?
#' @param is_labelled Flag: is the response to be scored?
#' @noRd
build_task_list_query <- function(
  fit,
  data,
  weights,
  is_population,
  is_reported,
  is_labelled = FALSE
) {
  tasks <- validate_tasks(
    data,
    fit$shape,
    is_labelled = is_labelled,
    allow_empty = TRUE
  )
  task_count <- length(tasks$sizes)
  new_query(
    tasks,
    if (is_population) {
      rep(NA_integer_, task_count)
    } else if (is.null(tasks$ids)) {
      locate_unnamed_tasks(fit$task_table, task_count, is_reported)
    } else {
      locate_tasks(fit$task_table, check_task_names(tasks$ids), FALSE)
    },
    weights = if (!is.null(weights)) recycle_weights(weights, sum(tasks$sizes)),
    response = if (is_labelled) concatenate_responses(tasks$rows),
    is_inestimable = if (is_sharded(tasks)) {
      FALSE
    } else {
      check_estimable(
        fit,
        extract_task_rows(tasks$rows, seq_len(task_count))$x,
        "newdata"
      )
    }
  )
}

locate_unnamed_tasks <- function(table, task_count, is_reported) {
  is_training <- !table$has_positional_ids &&
    table$has_numeric_ids &&
    task_count == table$training_count
  if (!is_reported && (is_training || table$has_positional_ids)) {
    signal_message(
      "unnamed_tasks",
      "The unnamed tasks of `newdata` are matched by position to",
      if (is_training) {
        "the training tasks."
      } else {
        "\"new1\", \"new2\" and so on."
      },
      "If they are other tasks, name them."
    )
  }
  if (is_training) {
    return(seq_len(task_count))
  }
  locate_tasks(table, make_positional_ids(task_count), TRUE)
}

#' The query, with every row in an unseen level of every grouping factor
#' @param fit A fit in the current format.
#' @param query From `new_query()`.
#' @noRd
convert_to_population_query <- function(fit, query) {
  query$task_indices[] <- NA
  query$is_population <- TRUE
  if (!is.null(query$levels)) {
    query$levels[, seq_along(fit$factors)] <- NA
  }
  query
}
