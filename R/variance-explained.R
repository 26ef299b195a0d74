# The intraclass correlation and R2 of Nakagawa, Johnson and Schielzeth (2017),
# from the variances of the parts of the linear predictor over the training
# rows.

#' The mean over the training rows of the variance of their random effects
#'
#' @param fit A fit in the current format.
#' @param x The unweighted design; `NULL` for a task list.
#' @noRd
compute_random_variance <- function(fit, x) {
  model <- fit$standardised_model
  lambda <- model$scale * model$covariance_factor
  has_weights <- !is.null(.subset2(fit$frame, "(weights)"))
  if (is.null(x) || !has_weights && is.null(c(fit$shared_model, fit$family))) {
    return(sum(lambda * (model$second_moments %*% lambda)))
  }
  loadings <- model$transform[, seq_len(nrow(lambda)), drop = FALSE] %*% lambda
  for (factor in fit$factors) {
    lambda <- sqrt(fit$sigma2) * factor$relative_factor
    loadings <- cbind(loadings, factor$transform %*% lambda)
  }
  sum(compute_tcrossprod(x, t(loadings))^2) / nrow(x)
}

# The variance of the latent error of each binomial link.
latent_variances <- c(logit = pi^2 / 3, probit = 1, cloglog = pi^2 / 6)

#' The variance of the noise on the scale of the linear predictor
#'
#' @inheritParams compute_random_variance
#' @param weights `NULL`, or one number per training row.
#' @param is_used `TRUE`, or a logical vector: the rows of positive weight.
#' @noRd
compute_residual_variance <- function(fit, weights, is_used) {
  family <- fit$family
  if (is.null(family)) {
    return(fit$sigma2 * if (is.null(weights)) 1 else mean(1 / weights[is_used]))
  }
  if (is_binomial(family)) {
    return(latent_variances[[family$link]])
  }
  # The log-normal approximation, at the mean count.
  log1p(1 / mean(get_training_response(fit)[is_used]) + family$dispersion)
}

#' @param fit A fit in the current format.
#' @return `c(icc, r2_marginal, r2_conditional)`; NA without training data, or
#'   if the variances are not identified.
#' @noRd
compute_variance_shares <- function(fit) {
  shares <- c(icc = NA_real_, r2_marginal = NA, r2_conditional = NA)
  is_identified <- all(fit$unidentified_cause == "equal_factors") &&
    is.null(fit$separating_columns)
  if (is.null(fit$task_table$rows) || !is_identified) {
    return(shares)
  }
  query <- build_training_query(fit)
  query$task_indices[] <- NA
  query$offset <- NULL
  if (!is.null(query$levels)) {
    query$levels[, seq_along(fit$factors)] <- NA
  }
  is_used <- if (is.null(query$weights)) TRUE else query$weights > 0
  mean <- predict_location(fit, query, metaridge_control())[is_used]
  x <- query$tasks$rows$x
  fixed <- stats::var(mean)
  random <- compute_random_variance(
    fit,
    if (all(is_used)) x else x[is_used, , drop = FALSE]
  )
  residual <- compute_residual_variance(fit, query$weights, is_used)
  shares[] <- c(
    random / (random + residual),
    c(fixed, fixed + random) / (fixed + random + residual)
  )
  shares
}

#' @param shares From `compute_variance_shares()`, or `NULL`.
#' @noRd
print_variance_shares <- function(shares) {
  if (!is.null(shares) && !anyNA(shares)) {
    cat(sprintf(
      "ICC: %.3f; R2: %.3f marginal, %.3f conditional\n",
      shares[["icc"]],
      shares[["r2_marginal"]],
      shares[["r2_conditional"]]
    ))
  }
}
