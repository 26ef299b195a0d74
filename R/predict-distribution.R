# The predictive distribution of rows: Student's t.

#' @param fit A fit in the current format.
#' @param query From `new_query()`.
#' @param interval String: `"prediction"` for the response, and `"confidence"`
#'   for its mean.
#' @param control A `metaridge_control`.
#' @return The result of `compute_prediction_errors()` with `location`, for the
#'   complete rows. `scale` is NA where the data do not identify it.
#' @noRd
predict_distribution <- function(fit, query, interval, control) {
  if (is.null(query$tasks)) {
    return(list(
      location = double(),
      scale = double(),
      df = double(),
      between_fraction = double()
    ))
  }
  if (is_sharded(query$tasks)) {
    signal_error(
      "no_data",
      "An interval or a density requires `newdata` in this process, not on",
      "shards."
    )
  }
  noise_multiples <- if (interval == "confidence") {
    0
  } else if (is.null(query$weights)) {
    1
  } else {
    1 / query$weights
  }
  indices <- query$task_indices
  location <- predict_location(fit, query, control)
  result <- if (has_shared_levels(fit)) {
    compute_shared_errors(fit, query, location, noise_multiples, control)
  } else {
    compute_prediction_errors(
      fit,
      query$tasks$rows,
      indices,
      noise_multiples,
      TRUE,
      control
    )
  }
  result$location <- location
  row_tasks <- indices[get_row_tasks(query)]
  is_unidentified <- query$is_inestimable |
    row_tasks %in% fit$task_table$inestimable_indices |
    is_interval_unidentified(fit, is.na(row_tasks), interval)
  result$scale[is_unidentified] <- NA
  result
}

#' @inheritParams predict_distribution
#' @param rows Rows to predict, in the form that the core reads.
#' @param task_indices Integer vector: each of their tasks' index in the task
#'   table, or NA.
#' @param noise_multiples Numeric vector with one value, or one per row: the
#'   multiple of the residual variance to add.
#' @param includes_mean Flag: is the mean predicted, or the random effects
#'   alone?
#' @return `list(scale, df, between_fraction)`, with one value per row.
#' @noRd
compute_prediction_errors <- function(
  fit,
  rows,
  task_indices,
  noise_multiples,
  includes_mean,
  control
) {
  errors <- check_core_result(cpp_compute_prediction_errors(
    rows,
    stack_labelled_rows(fit, task_indices),
    fit$standardised_model,
    as.double(noise_multiples),
    includes_mean,
    control
  ))
  fraction <- errors[, 3]
  list(
    scale = sqrt(errors[, 1]),
    df = 1 / (1 / errors[, 2] + 1 / compute_estimation_df(fit, fraction)),
    between_fraction = fraction
  )
}

#' The labelled rows of some tasks as the core reads them, with their summaries
#'
#' @inheritParams compute_prediction_errors
#' @noRd
stack_labelled_rows <- function(fit, task_indices) {
  evidence <- collect_task_evidence(fit, task_indices)
  rows <- evidence$rows
  if (!is.null(fit$family)) {
    rows <- linearise_rows(fit, rows, length(task_indices))
  }
  rows <- stack_rows(rows$x, rows$y, rows$index, length(task_indices))
  rows$summaries <- evidence$summaries
  rows
}

#' Satterthwaite's degrees of freedom for a sum of two estimated variances
#'
#' @inheritParams predict_distribution
#' @param fraction Numeric vector: the part that is due to the covariance
#'   between tasks. The rest is due to the residual variance.
#' @noRd
compute_estimation_df <- function(fit, fraction) {
  if (!is.null(fit$family)) {
    return(rep(Inf, length(fraction)))
  }
  fixed_rank <- sum(!fit$fixed_columns %in% fit$null_space$columns)
  1 /
    (fraction^2 /
      (fit$n_tasks - 1) +
      (1 - fraction)^2 / max(fit$nobs - fixed_rank, 1))
}

#' Half the width of each row's interval
#'
#' @inheritParams predict_distribution
#' @param distribution From `predict_distribution()`.
#' @param level Number between 0 and 1.
#' @noRd
compute_margin <- function(fit, distribution, level) {
  # qt() is slow, so it is interpolated between equal steps of what
  # determines it: the fraction or, where that does not, the reciprocal of df.
  if (is.null(fit$task_scales) && !has_shared_levels(fit)) {
    step_count <- 20
    position <- step_count * distribution$between_fraction
    df <- compute_estimation_df(fit, seq.int(0, step_count) / step_count)
  } else {
    steps_per_unit <- 200
    position <- steps_per_unit / distribution$df
    step_count <- ceiling(max(position, 1, na.rm = TRUE))
    df <- steps_per_unit / seq.int(0, step_count)
  }
  quantiles <- stats::qt((1 + level) / 2, df)
  step <- pmin(floor(position), step_count - 1) + 1
  distribution$scale *
    (quantiles[step] + (position + 1 - step) * diff(quantiles)[step])
}

#' @inheritParams compute_margin
#' @param response Numeric vector with one value per row.
#' @noRd
compute_log_density <- function(distribution, response) {
  stats::dt(
    (response - distribution$location) / distribution$scale,
    distribution$df,
    log = TRUE
  ) -
    log(distribution$scale)
}
