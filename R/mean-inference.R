# The covariance and the degrees of freedom of the mean. A fit with rows
# computes them on demand; any other has stored them.

#' @param fit A fit in the current format.
#' @return `list(covariance, df)` for the fixed effects, with NA for those that
#'   the data do not identify.
#' @noRd
infer_mean <- function(fit) {
  columns <- fit$fixed_columns
  inference <- if (is.null(fit$mean_model)) {
    fit$mean_inference
  } else {
    infer_contrasts(fit, diag(length(fit$mu)))
  }
  covariance <- fit$vcov
  df <- rep(Inf, length(columns))
  if (has_mean_inference(fit)) {
    df <- inference$df[columns]
    if (has_robust_covariance(fit)) {
      covariance[] <- inference$covariance[columns, columns]
    }
  }
  list(
    covariance = mask_unidentified(fit, covariance),
    df = replace(df, which(find_unidentified_effects(fit)), NA)
  )
}

#' @param fit A fit with a `mean_model`.
#' @param contrasts Double matrix with a column per design column.
#' @return `list(covariance, df)`: the covariance of the mean of all design
#'   columns, and the degrees of freedom of each row of `contrasts`.
#' @noRd
infer_contrasts <- function(fit, contrasts) {
  method <- get_estimator(fit$method)$mean_inference
  tasks <- new_local_tasks(fit$task_table$rows, fit$shape)
  control <- metaridge_control()
  run_estimator(tasks, integer(), control, function(source) {
    cpp_infer_mean(
      source,
      fit$standardised_model,
      c(fit$mean_model, method = method),
      contrasts,
      control
    )
  })
}

#' `FALSE` for a fit of format 1
#' @noRd
has_mean_inference <- function(fit) {
  !is.null(fit$mean_model) || !is.null(fit$mean_inference)
}

has_robust_covariance <- function(fit) {
  has_mean_inference(fit) &&
    is.null(fit$shared_model) &&
    is.null(fit$family) &&
    get_estimator(fit$method)$mean_inference == "cluster_robust"
}

#' The covariance of `infer_mean()`, without a pass where it needs none
#' @inheritParams infer_mean
#' @noRd
compute_mean_covariance <- function(fit) {
  if (has_robust_covariance(fit)) {
    infer_mean(fit)$covariance
  } else {
    mask_unidentified(fit, fit$vcov)
  }
}

mask_unidentified <- function(fit, covariance) {
  is_unidentified <- find_unidentified_effects(fit)
  covariance[is_unidentified, ] <- covariance[, is_unidentified] <- NA
  covariance
}

#' The t test of each fixed effect, as a matrix with lmerTest's columns
#' @inheritParams infer_mean
#' @noRd
build_coefficient_table <- function(fit) {
  inference <- infer_mean(fit)
  estimate <- fixef(fit)
  se <- sqrt(pmax(diag(inference$covariance), 0))
  p_value <- 2 * stats::pt(-abs(estimate / se), inference$df)
  cbind(
    Estimate = estimate,
    `Std. Error` = se,
    df = inference$df,
    `t value` = estimate / se,
    `Pr(>|t|)` = if (has_mean_inference(fit)) p_value else NA * p_value
  )
}

#' @param estimate,se,df Numeric vectors.
#' @param level Number between 0 and 1.
#' @return A matrix with columns for the lower and the upper bound.
#' @noRd
compute_t_interval <- function(estimate, se, df, level) {
  tails <- (1 + c(-1, 1) * level) / 2
  bounds <- estimate + outer(se * stats::qt(tails[2], df), c(-1, 1))
  colnames(bounds) <- paste(format(100 * tails, trim = TRUE, digits = 3), "%")
  bounds
}
