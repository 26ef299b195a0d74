# The default's scales per task. Their stored form is
# `standardised_model$task_scales` in docs/fit-format.md.

#' The 10%, 50% and 90% quantiles over tasks, by a log-normal approximation
#'
#' @param model A fit's `standardised_model`.
#' @return `NULL`, or `list(noise_sd, prior_sd)`. The second multiplies the
#'   standard deviations between tasks.
#' @noRd
summarise_task_scales <- function(model) {
  scales <- model$task_scales
  if (is.null(scales)) {
    return(NULL)
  }
  probabilities <- exp(scales$log_probabilities)
  shape <- scales$degrees_of_freedom / 2
  compute_sd_quantiles <- function(variances) {
    centre <- stats::weighted.mean(log(variances), probabilities)
    spread <- stats::weighted.mean((log(variances) - centre)^2, probabilities) +
      trigamma(shape)
    levels <- c(`10%` = 0.1, `50%` = 0.5, `90%` = 0.9)
    stats::qlnorm(
      levels,
      (centre + log(shape) - digamma(shape)) / 2,
      sqrt(spread) / 2
    )
  }
  list(
    noise_sd = compute_sd_quantiles(
      scales$noise_scales * model$residual_variance * model$scale^2
    ),
    prior_sd = compute_sd_quantiles(scales$noise_scales * scales$ratios)
  )
}

#' Draw multipliers of the standard deviations of new tasks
#'
#' @inheritParams summarise_task_scales
#' @param task_count Integer.
#' @return `list(noise, effects)`, each with one value per task.
#' @noRd
draw_task_scales <- function(model, task_count) {
  scales <- model$task_scales
  if (is.null(scales)) {
    return(list(noise = rep(1, task_count), effects = rep(1, task_count)))
  }
  indices <- sample.int(
    length(scales$ratios),
    task_count,
    replace = TRUE,
    prob = exp(scales$log_probabilities)
  )
  df <- scales$degrees_of_freedom
  variances <- scales$noise_scales[indices] * df / stats::rchisq(task_count, df)
  list(
    noise = sqrt(variances),
    effects = sqrt(variances * scales$ratios[indices])
  )
}
