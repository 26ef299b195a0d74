# Predictions of a binary or count response. A row's linear predictor has a
# normal posterior, over which its response is integrated.

#' The counterpart of `predict_query()` for a family
#'
#' @inheritParams predict_query
#' @noRd
predict_family_query <- function(fit, query, type, interval, level, control) {
  pad_rows <- function(values) pad_missing_rows(values, query$is_complete)
  family <- fit$family
  if (type == "link" && interval == "none") {
    return(pad_rows(predict_location(fit, query, control)))
  }
  # The link scale keeps the modes of "ml", which are those of `coef()`.
  approximation <- if (type == "link") family$approximation else "propagation"
  posterior <- predict_link_posterior(fit, query, approximation, control)
  if (type == "log_density") {
    return(pad_rows(compute_family_log_density(
      family,
      posterior,
      query,
      control
    )))
  }
  convert_to_scale <- function(mean, variance) {
    if (type == "link") {
      return(mean)
    }
    compute_response_mean(family, mean, variance, control)
  }
  values <- pad_rows(convert_to_scale(posterior$mean, posterior$variance))
  if (interval == "none") {
    return(values)
  }
  # An interval for the population's mean is of an average over tasks.
  uncertain <- posterior$variance
  if (query$is_population && interval == "confidence") {
    uncertain <- posterior$mean_variance
  }
  compute_bound <- function(probability) {
    bound <- if (interval == "prediction") {
      compute_response_quantile(
        family,
        posterior,
        query$weights,
        probability,
        control
      )
    } else {
      convert_to_scale(
        posterior$mean + stats::qnorm(probability) * sqrt(uncertain),
        pmax(posterior$variance - uncertain, 0)
      )
    }
    pad_rows(replace(bound, posterior$is_unidentified, NA))
  }
  cbind(
    fit = values,
    lwr = compute_bound((1 - level) / 2),
    upr = compute_bound((1 + level) / 2)
  )
}

#' The normal posterior of each row's linear predictor
#'
#' @inheritParams predict_query
#' @param approximation String; see `new_family()`.
#' @return `list(mean, variance, mean_variance, is_unidentified)`. For a
#'   population query, `mean_variance` is the part due to the fixed effects.
#' @noRd
predict_link_posterior <- function(fit, query, approximation, control) {
  if (is.null(query$tasks)) {
    return(list(mean = double(), variance = double(), mean_variance = double()))
  }
  if (is_sharded(query$tasks)) {
    signal_error(
      "no_data",
      "For the {fit$family$name} family, only `type = \"link\"` without an",
      "interval is available on shards. Pass `newdata` in this process."
    )
  }
  fit <- use_sharded_posteriors(fit, approximation)
  indices <- query$task_indices
  is_refitted <- approximation != fit$family$approximation
  fit$standardised_model$family$approximation <- approximation
  compute_variance <- function(fit) {
    compute_prediction_errors(
      fit,
      query$tasks$rows,
      indices,
      0,
      TRUE,
      control
    )$scale^2
  }
  if (has_shared_levels(fit)) {
    posterior <- predict_shared_posterior(fit, query, control)
  } else {
    effects <- get_task_effects(fit$task_table, indices)
    is_known <- !is.na(indices)
    if (!is.null(fit$task_table$summaries)) {
      is_known <- is_known & !is_remote_task(fit$task_table, indices)
    }
    if (is_refitted && any(is_known)) {
      rows <- collect_labelled_rows(
        fit$task_table,
        indices[is_known],
        fit$shape$column_count
      )
      effects[is_known, ] <- compute_task_effects(
        stack_tasks(rows, sum(is_known)),
        fit$standardised_model,
        control
      )
    }
    posterior <- list(
      mean = compute_linear_predictor(fit, query, effects, control),
      variance = compute_variance(fit),
      mean_variance = if (query$is_population) {
        compute_variance(remove_random_effects(fit))
      }
    )
  }
  posterior$is_unidentified <- query$is_inestimable |
    indices[get_row_tasks(query)] %in% fit$task_table$inestimable_indices |
    is_interval_unidentified(fit, TRUE, "confidence")
  posterior
}

#' The Gaussian rows, of noise variance 1, that are as informative as `rows`
#'
#' They serve for variances alone, so their response is 0.
#'
#' @param fit A fit with a family.
#' @param rows Indexed rows.
#' @param task_count Integer.
#' @noRd
linearise_rows <- function(fit, rows, task_count) {
  if (length(rows$y) == 0) {
    return(rows)
  }
  if (!is.null(rows$levels)) {
    rows$extras <- fill_row_extras(rows)
    rows$extras[, 1] <-
      rows$extras[, 1] + sum_level_effects(fit, rows$x, rows$levels)
  }
  curvatures <- check_core_result(cpp_approximate_tasks(
    append_row_extras(stack_tasks(rows, task_count)$rows),
    fit$standardised_model,
    TRUE,
    metaridge_control()
  ))
  weigh_by_curvature(rows, drop(curvatures))
}

weigh_by_curvature <- function(rows, curvatures) {
  rows$x <- rows$x * sqrt(curvatures)
  rows$y <- double(length(rows$y))
  rows
}
