#' @rdname tidy.metaridge
#' @method augment metaridge
#' @export
augment.metaridge <- function(x, newdata = NULL, ..., data = NULL) {
  fit <- upgrade_fit(x)
  if (is.null(fit$design_spec) && !(is.null(newdata) && is.null(data))) {
    signal_error(
      "argument",
      "`data` and `newdata` require a fit to a formula. Use `predict()`."
    )
  }
  if (!is.null(data) && !is.null(newdata)) {
    signal_error("argument", "Supply `data` or `newdata`, not both.")
  }
  if (!is.null(data) && is.null(fit$frame)) {
    newdata <- data
  }
  predicted <- predict(fit, newdata, ...)
  if (is.null(newdata)) {
    result <- get_training_data(fit)
    y <- result[[1]]
    if (!is.null(data)) result <- match_training_data(fit, data, y)
  } else {
    result <- newdata
    y <- evaluate_response(fit$design_spec, newdata)
  }
  predicted <- unname(as.matrix(predicted))
  result[[".fitted"]] <- predicted[, 1]
  if (ncol(predicted) > 1) {
    result[[".lower"]] <- predicted[, 2]
    result[[".upper"]] <- predicted[, 3]
  }
  if (!is.null(y)) {
    mean <- if (is.null(fit$family)) {
      predicted[, 1]
    } else {
      predict_response_mean(fit, newdata, ...)
    }
    result[[".resid"]] <- as.double(y) - mean
  }
  result
}

#' The numeric response of new data, or `NULL` if they have none
#' @inheritParams build_new_frame
#' @noRd
evaluate_response <- function(spec, data) {
  if (
    !all(spec$required_columns$response %in% names(data)) ||
      !is.null(spec$failures$response)
  ) {
    return(NULL)
  }
  columns <- select_new_columns(spec, data, "newdata", "response")
  name <- names(spec$column_types)[1]
  code <- stats::setNames(list(attr(spec$terms, "predvars")[[2]]), name)
  row_count <- NROW(columns$bare[[1]])
  y <- evaluate_new_variables(code, columns, spec, row_count)[[1]]
  if (!is.null(spec$response_coding)) {
    return(convert_new_response(y, name, spec$response_coding))
  }
  if (!is_text(y)) conform_response(y, name, spec$column_types[[1]])
}

#' The training rows as a data frame, with the response first
#' @param fit A fit in the current format.
#' @noRd
get_training_data <- function(fit) {
  table <- fit$task_table
  if (is.null(fit$frame)) {
    rows <- extract_task_rows(table$rows, seq_len(table$training_count))
    colnames(rows$x) <- names(fit$mu)
    return(data.frame(
      y = rows$y,
      rows$x,
      task = table$ids[rows$index],
      check.names = FALSE,
      row.names = NULL
    ))
  }
  result <- copy_frame(fit$frame)
  if (inherits(attr(result, "na.action"), "exclude")) {
    indices <- label_training_rows(fit, seq_len(nrow(result)))
    result <- result[indices, , drop = FALSE]
    row.names(result) <- names(indices)
  }
  names <- vapply(list_grouping_factors(fit), `[[`, "", "name")
  columns <- list_group_columns(length(names))
  is_present <- names %in% names(result)
  result[columns[is_present]] <- NULL
  names(result)[match(columns[!is_present], names(result))] <- names[
    !is_present
  ]
  structure(result, terms = NULL, na.action = NULL)
}

#' The rows of the user's `data` that the fit used, in the fit's order
#'
#' @param fit A fit in the current format.
#' @param data The user's argument.
#' @param y Vector: the response of `get_training_data()`.
#' @noRd
match_training_data <- function(fit, data, y) {
  if (!is.data.frame(data)) {
    signal_error("argument", "`data` must be a data frame.")
  }
  row_names <- names(label_training_rows(fit, seq_len(nrow(fit$frame))))
  data_y <- evaluate_response(fit$design_spec, data)
  for (indices in list(
    match(row_names, row.names(data)),
    seq_len(nrow(data))
  )) {
    is_match <- length(indices) == length(y) &&
      !anyNA(indices) &&
      (is.null(data_y) ||
        has_same_values(data_y[indices][!is.na(y)], y[!is.na(y)]))
    if (is_match) {
      return(data[indices, , drop = FALSE])
    }
  }
  signal_error(
    "argument",
    "`data` does not have the rows of the fit. Pass other rows as `newdata`."
  )
}
