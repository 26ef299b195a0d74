# The distribution of a binary or count response whose linear predictor is
# normal: its probabilities, mean and quantiles.

#' The log probability of each response; NA if any of its inputs is
#'
#' @param family From `new_family()`.
#' @param mean,variance Double vectors: the linear predictor's.
#' @param response,weights Double vectors of that length, or single numbers.
#' @noRd
integrate_log_density <- function(
  family,
  mean,
  variance,
  response,
  weights,
  control
) {
  if (length(mean) == 0) {
    return(double())
  }
  rows <- unname(cbind(mean, variance, response, weights))
  is_complete <- stats::complete.cases(rows)
  values <- if (any(is_complete)) {
    check_core_result(
      cpp_integrate_log_density(
        rows[is_complete, , drop = FALSE],
        family,
        control
      )
    )
  }
  pad_missing_rows(as.double(values), is_complete)
}

#' @inheritParams integrate_log_density
#' @param posterior From `predict_link_posterior()`.
#' @param query From `new_query()`, with its `response`.
#' @noRd
compute_family_log_density <- function(family, posterior, query, control) {
  if (is_binomial(family)) {
    check_proportions(query$response, query$weights, "y")
  } else {
    check_counts(query$response, "y")
  }
  values <- integrate_log_density(
    family,
    posterior$mean,
    posterior$variance,
    query$response,
    if (is.null(query$weights)) 1 else query$weights,
    control
  )
  replace(values, posterior$is_unidentified, NA)
}

#' The mean of the inverse link of a normal linear predictor
#' @inheritParams integrate_log_density
#' @noRd
compute_response_mean <- function(family, mean, variance, control) {
  switch(
    family$link,
    log = exp(mean + variance / 2),
    probit = stats::pnorm(mean / sqrt(1 + variance)),
    pmin(exp(integrate_log_density(family, mean, variance, 1, 1, control)), 1)
  )
}

# The trapezoid rule for a standard normal variable. Where the response's own
# noise is negligible, its step moves a quantile by at most 0.05 SD.
normal_grid <- seq(-5, 5, by = 0.1)
normal_weights <- stats::dnorm(normal_grid) / sum(stats::dnorm(normal_grid))

#' The mean of `f(predictor)` over the posterior of each row's linear predictor
#' @param posterior From `predict_link_posterior()`.
#' @param f Function of a vector with one value per row.
#' @noRd
average_over_posterior <- function(posterior, f) {
  sd <- sqrt(posterior$variance)
  total <- 0
  for (k in seq_along(normal_grid)) {
    total <- total + normal_weights[k] * f(posterior$mean + normal_grid[k] * sd)
  }
  total
}

#' The least count, or proportion of successes, with that cumulative probability
#'
#' @inheritParams compute_family_log_density
#' @param weights `NULL`, or each row's number of binomial trials.
#' @param probability Number.
#' @noRd
compute_response_quantile <- function(
  family,
  posterior,
  weights,
  probability,
  control
) {
  trials <- get_trial_counts(family, weights, length(posterior$mean))
  compute_count_quantile(family, posterior, trials, probability, control) /
    pmax(trials, 1)
}

#' The least count with that cumulative probability
#'
#' @inheritParams compute_response_quantile
#' @param trials From `get_trial_counts()`.
#' @noRd
compute_count_quantile <- function(
  family,
  posterior,
  trials,
  probability,
  control
) {
  counts <- check_core_result(cpp_find_small_quantiles(
    cbind(posterior$mean, posterior$variance, trials),
    cbind(normal_grid, normal_weights),
    probability,
    family,
    control
  ))
  is_large <- is.na(counts)
  if (any(is_large)) {
    counts[is_large] <- bisect_quantile(
      family,
      lapply(posterior[c("mean", "variance")], `[`, is_large),
      trials[is_large],
      probability
    )
  }
  counts
}

#' The same count, in time logarithmic in its size
#' @inheritParams compute_count_quantile
#' @noRd
bisect_quantile <- function(family, posterior, trials, probability) {
  distribution <- describe_distribution(family, trials)
  # The mixture's quantile is between those of its extreme components.
  margin <- max(normal_grid) * sqrt(posterior$variance)
  lower <- distribution$quantile(probability, posterior$mean - margin)
  upper <- distribution$quantile(probability, posterior$mean + margin)
  # Beyond this relative precision, a count may not be representable.
  while (length(active <- which(upper - lower > 1e-9 * upper)) > 0) {
    middle <- floor((lower[active] + upper[active]) / 2)
    cumulative <- describe_distribution(family, trials[active])$cumulative
    is_reached <- probability <=
      average_over_posterior(
        lapply(posterior, `[`, active),
        function(predictor) {
          cumulative(middle, predictor)
        }
      )
    upper[active[is_reached]] <- middle[is_reached]
    lower[active[!is_reached]] <- middle[!is_reached] + 1
  }
  upper
}

#' Each row's number of binomial trials, or 1 for a count
#' @inheritParams compute_response_quantile
#' @noRd
get_trial_counts <- function(family, weights, row_count) {
  if (!is_binomial(family) || is.null(weights)) {
    return(rep(1, row_count))
  }
  if (any(is_fractional(weights), na.rm = TRUE)) {
    signal_error(
      "weights",
      "The `weights` of a binomial response are its numbers of trials, so they",
      "must be whole numbers here."
    )
  }
  round(weights)
}

#' Functions `cumulative(count, predictor)` and `quantile(probability,
#' predictor)` of the count, given the linear predictor
#'
#' @inheritParams integrate_log_density
#' @param trials From `get_trial_counts()`.
#' @noRd
describe_distribution <- function(family, trials) {
  # Larger means make the quantile functions slow, and are no real count.
  max_log_mean <- 40
  inverse_link <- stats::make.link(family$link)$linkinv
  bind_parameters <- function(binomial, poisson, negative_binomial) {
    function(x, predictor) {
      mean <- inverse_link(pmin(predictor, max_log_mean))
      switch(
        family$name,
        binomial = binomial(x, trials, mean),
        poisson = poisson(x, mean),
        negative_binomial(x, 1 / family$dispersion, mu = mean)
      )
    }
  }
  list(
    cumulative = bind_parameters(stats::pbinom, stats::ppois, stats::pnbinom),
    quantile = bind_parameters(stats::qbinom, stats::qpois, stats::qnbinom),
    draw = bind_parameters(stats::rbinom, stats::rpois, stats::rnbinom)
  )
}
