# The parts of a fit's methods that are specific to binary and count responses.

#' The `type`s of `residuals()`; the first is the default
#' @noRd
list_residual_types <- function(fit) {
  c("response", "pearson", if (!is.null(fit$family)) "deviance")
}

#' @param fit A fit with a family, and with its data.
#' @param type String from `list_residual_types()`.
#' @noRd
compute_family_residuals <- function(fit, type) {
  y <- get_training_response(fit)
  mean <- compute_fitted_values(fit)
  if (type == "response") {
    return(y - mean)
  }
  # The variance function is zero at a probability of 0 or 1.
  mean <- pmax(mean, .Machine$double.eps)
  if (is_binomial(fit$family)) {
    mean <- pmin(mean, 1 - .Machine$double.eps)
  }
  family <- convert_to_stats_family(fit$family)
  weights <- fit$frame[["(weights)"]]
  weights <- rep_len(if (is.null(weights)) 1 else weights, length(y))
  if (type == "pearson") {
    return((y - mean) * sqrt(weights / family$variance(mean)))
  }
  sign(y - mean) * sqrt(pmax(family$dev.resids(y, mean, weights), 0))
}

#' Random responses, in the form that the fit's response has
#'
#' @inheritParams compute_family_residuals
#' @param predictor Double vector: each training row's linear predictor.
#' @param weights `NULL`, or the rows' weights.
#' @noRd
draw_family_response <- function(fit, predictor, weights) {
  trials <- get_trial_counts(fit$family, weights, length(predictor))
  counts <- describe_distribution(fit$family, trials)$draw(
    length(trials),
    predictor
  )
  coding <- fit$design_spec$response_coding
  if (isTRUE(coding$has_trials)) {
    columns <- list(successes = counts, failures = trials - counts)
    return(do.call(cbind, lapply(columns, pad_excluded_rows, fit = fit)))
  }
  values <- pad_excluded_rows(fit, counts / pmax(trials, 1))
  if (is.null(coding$levels) || any(trials > 1)) {
    return(values)
  }
  factor(values, 0:1, coding$levels)
}

#' The Fisher information that each row is expected to give on its predictor,
#' for a weight of 1
#'
#' @inheritParams predict_query
#' @noRd
compute_expected_information <- function(fit, query, control) {
  family <- convert_to_stats_family(fit$family)
  average_over_posterior(
    predict_link_posterior(fit, query, "propagation", control),
    function(predictor) {
      slope <- family$mu.eta(predictor)
      slope * (slope / family$variance(family$linkinv(predictor)))
    }
  )
}

#' Wald's z tests, from a table of t tests with infinite degrees of freedom
#' @param table From `build_coefficient_table()`.
#' @noRd
convert_to_z_table <- function(table) {
  table <- table[, colnames(table) != "df", drop = FALSE]
  colnames(table)[3:4] <- c("z value", "Pr(>|z|)")
  table
}

#' Exponentiate the rows of `tidy()` that are coefficients
#' @param result Data frame, with or without bounds.
#' @noRd
exponentiate_tidy_rows <- function(result) {
  rows <- result$effect != "ran_pars"
  for (name in intersect(
    c("estimate", "conf.low", "conf.high"),
    names(result)
  )) {
    result[[name]][rows] <- exp(result[[name]][rows])
  }
  result$std.error[rows] <- result$std.error[rows] * result$estimate[rows]
  result
}

#' The response of new rows as numbers, for `augment()`
#' @inheritParams conform_variable
#' @param coding From `learn_response_coding()`.
#' @noRd
convert_new_response <- function(x, name, coding) {
  if (coding$has_trials || !is.null(coding$levels)) {
    x <- encode_response(stats::setNames(list(x), name), coding)[[1]]
  }
  if (!is_text(x)) x
}

#' The predicted mean of `augment()`'s rows, whatever the scale of `.fitted`
#' @inheritParams predict.metaridge
#' @param ... The other arguments of `predict()`, of which only those that
#'   change the mean are used.
#' @noRd
predict_response_mean <- function(
  fit,
  newdata,
  context = NULL,
  ...,
  re.form = NULL
) {
  # The call for `.fitted` has already signalled their conditions.
  suppressWarnings(suppressMessages(
    predict(fit, newdata, context, type = "response", re.form = re.form)
  ))
}

# The panels of `plot()` that are based on least squares.
gaussian_panels <- c("shrinkage", "residuals", "learning")

check_family_panels <- function(fit, which) {
  for (panel in intersect(which, gaussian_panels)) {
    check_is_gaussian(
      fit,
      sprintf("`which = \"%s\"`", panel),
      "Plot the result of `cv_metaridge()`."
    )
  }
}
