# The posterior uncertainty of each task's coefficients. It includes that of the
# mean: a coefficient is the prediction of a row that is a unit vector.

#' Standard errors and degrees of freedom of `ranef()` or `coef()`
#'
#' @param fit A fit in the current format.
#' @param indices Integer vector into the task table.
#' @param includes_mean Flag: for `coef()`, or for `ranef()`?
#' @param columns Integer vector into `fit$mu`; `NULL` for all the columns of
#'   `coef()` or `ranef()`.
#' @return `list(se, df)`: matrices of `indices` by `columns`. `se` is NA where
#'   the data do not identify it, and for a task whose rows are on a worker.
#' @noRd
compute_task_uncertainty <- function(
  fit,
  indices,
  includes_mean,
  columns = NULL
) {
  if (is.null(columns)) {
    columns <-
      if (includes_mean) list_coefficient_columns(fit) else fit$random_columns
  }
  is_remote <- is_remote_task(fit$task_table, indices)
  errors <- if (length(indices) > 0) {
    compute_prediction_errors(
      fit,
      make_unit_rows(fit, columns, length(indices)),
      replace(indices, is_remote, NA),
      0,
      includes_mean,
      metaridge_control()
    )
  }
  arrange_by_task <- function(values) {
    matrix(
      as.double(values),
      length(indices),
      length(columns),
      byrow = TRUE,
      list(get_task_ids(fit$task_table)[indices], names(fit$mu)[columns])
    )
  }
  se <- mask_unidentified_errors(
    fit,
    arrange_by_task(errors$scale),
    columns,
    indices %in% fit$task_table$inestimable_indices,
    includes_mean
  )
  se[is_remote, ] <- NA
  list(se = se, df = arrange_by_task(errors$df))
}

#' @inheritParams compute_task_uncertainty
#' @param se Matrix with a row per level.
#' @param columns Integer vector: the index of each of its columns in `fit$mu`.
#' @param is_inestimable Logical vector, one per row.
#' @noRd
mask_unidentified_errors <- function(
  fit,
  se,
  columns,
  is_inestimable,
  includes_mean
) {
  se[, columns %in% c(fit$aliased_columns, fit$null_space$columns)] <- NA
  se[
    is_inestimable |
      is_interval_unidentified(fit, !includes_mean, "confidence"),
  ] <- NA
  se
}

#' @inheritParams compute_task_uncertainty
#' @param columns Integer vector: the design columns to select.
#' @param task_count Integer.
#' @noRd
make_unit_rows <- function(fit, columns, task_count) {
  list(
    tasks = rep(
      list(list(diag(length(fit$mu))[columns, , drop = FALSE], NULL)),
      task_count
    )
  )
}

#' The covariance of the errors in one row of `coef()`
#'
#' @inheritParams compute_task_uncertainty
#' @param task The user's argument: an id.
#' @noRd
compute_task_covariance <- function(fit, task) {
  index <- if (is.atomic(task) && length(task) == 1) {
    match_tasks(
      fit$task_table,
      format_task_ids(normalise_variable(task, is_task = TRUE))
    )
  }
  if (length(index) != 1 || is.na(index)) {
    signal_error(
      "argument",
      "`task` must be one row name of `coef()`; it is {describe_value(task)}."
    )
  }
  if (has_shared_levels(fit)) {
    return(compute_shared_task_covariance(fit, index))
  }
  covariance <- check_core_result(cpp_compute_prediction_covariance(
    make_unit_rows(fit, list_coefficient_columns(fit), 1),
    stack_labelled_rows(fit, index),
    fit$standardised_model,
    metaridge_control()
  ))
  # With task scales, each standard error is that of its own Student's t.
  se <- compute_task_uncertainty(fit, index, TRUE)$se[1, ]
  names(se) <- names(fit$mu)[list_coefficient_columns(fit)]
  outer(se, se) * compute_correlations(covariance)
}
