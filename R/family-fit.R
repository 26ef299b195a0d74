# Fitting a binary or count response.

#' The counterpart of `run_estimator()` for a family
#'
#' @param input From `new_fit_input()`.
#' @param settings From `new_estimator_settings()`, with `family`.
#' @param folds,control,keep_effects As for `run_estimator()`.
#' @noRd
estimate_family_model <- function(
  input,
  settings,
  folds,
  control,
  keep_effects
) {
  tasks <- input$tasks
  if (!is_sharded(tasks)) {
    tasks$rows <- append_row_extras(tasks$rows)
  }
  settings$column_count <- tasks$shape$column_count
  result <- run_estimator(tasks, folds, control, function(source) {
    cpp_fit_family(source, input$layout, settings, control)
  })
  result <- complete_family_result(result, settings$family)
  if (keep_effects) {
    result$effects <-
      compute_task_effects(input$tasks, result$standardised_model, control)
    result$posteriors <-
      collect_sharded_posteriors(input, result$standardised_model, control)
  }
  result
}

#' @param result From the core.
#' @param family From `check_family()`.
#' @noRd
complete_family_result <- function(result, family) {
  family$dispersion <- result$dispersion
  result$standardised_model$family <- family
  result
}

#' Add to a new fit what its family needs
#'
#' @param fit From `new_metaridge()`, so far.
#' @inheritParams new_metaridge
#' @noRd
attach_family <- function(fit, core_result, input) {
  family <- fit$standardised_model$family
  if (is.null(family)) {
    return(fit)
  }
  fit$family <- family
  if (count_tasks(fit$task_table) > 0) {
    fit$task_table$posteriors <- core_result$posteriors
  }
  if (family$name == "negative_binomial") {
    fit$theta <- 1 / family$dispersion
  } else {
    fit$df <- fit$df - 1
  }
  fit$mean_inference <- list(df = rep(Inf, length(fit$mu)))
  if (length(core_result$stacked_proportions) > 0) {
    fit$stacking <- list(
      variance_proportions = stats::setNames(
        core_result$stacked_proportions,
        stacking_candidates
      )
    )
  }
  if (length(core_result$separating_columns) > 0) {
    fit$separating_columns <- core_result$separating_columns + 1L
  }
  if (family$name == "poisson" && core_result$residual_df >= 1) {
    fit$pearson <- c(
      statistic = core_result$pearson_statistic,
      df = core_result$residual_df
    )
  }
  fit
}

#' Each task's effects, for `map_tasks()`
#' @inheritParams predict_tasks
#' @param rows Rows in the form that the core reads.
#' @noRd
approximate_effects <- function(rows, model, control) {
  cpp_approximate_tasks(append_row_extras(rows), model, FALSE, control)
}

get_response_name <- function(fit) {
  if (is.null(fit$design_spec)) "y" else names(fit$design_spec$column_types)[1]
}

# A Poisson fit is reported as overdispersed if its Pearson statistic is this
# multiple of its degrees of freedom, with at most this p value. Less widens no
# standard error by more than a quarter.
min_reported_dispersion <- 1.5
max_dispersion_p_value <- 0.001

describe_overdispersion <- function(fit) {
  pearson <- fit$pearson
  if (is.null(pearson)) {
    return(NULL)
  }
  ratio <- pearson[["statistic"]] / pearson[["df"]]
  p_value <-
    stats::pchisq(pearson[["statistic"]], pearson[["df"]], lower.tail = FALSE)
  if (ratio > min_reported_dispersion && p_value < max_dispersion_p_value) {
    sprintf(
      paste(
        "The response `%s` is overdispersed: within tasks its variance is %.1f",
        "times the Poisson variance, so standard errors and intervals are too",
        "small. Use `family = \"negative_binomial\"`."
      ),
      get_response_name(fit),
      ratio
    )
  }
}

describe_separation <- function(fit) {
  if (!is.null(fit$separating_columns)) {
    sprintf(
      paste(
        "Separation in the fixed effects: %s predicts some values of `%s`",
        "exactly, so the likelihood has no maximum. Such a coefficient is",
        "arbitrarily large, and its test is meaningless. Remove the column, or",
        "merge its levels."
      ),
      format_values(names(fit$mu)[fit$separating_columns]),
      get_response_name(fit)
    )
  }
}

# On the link scale, a larger SD between tasks puts over half of the tasks'
# probabilities within 0.001 of 0 or 1.
max_plausible_link_sd <- 10

describe_laplace_failure <- function(fit) {
  model <- fit$standardised_model
  factor <- model$covariance_factor
  sd <- sqrt(sum(factor * (model$second_moments %*% factor)))
  is_laplace <- fit$family$approximation == "laplace"
  if (is_binomial(fit$family) && is_laplace && sd > max_plausible_link_sd) {
    sprintf(
      paste(
        "The Laplace approximation is unreliable at this SD between tasks,",
        "%.0f on the link scale. Use `method = \"auto\"` or `nAGQ`."
      ),
      sd
    )
  }
}

warn_family_misfit <- function(fit) {
  if (!is.null(describe_separation(fit))) {
    signal_warning("separation", "{describe_separation(fit)}")
  }
  if (!is.null(describe_overdispersion(fit))) {
    signal_warning("overdispersion", "{describe_overdispersion(fit)}")
  }
}

#' The lines of a fit's header that describe its family
#' @noRd
format_family_header <- function(fit) {
  family <- fit$family
  if (is.null(family)) {
    return(NULL)
  }
  levels <- fit$design_spec$response_coding$levels
  lines <- c(
    paste0(
      sprintf("Family: %s (%s link)", sub("_", " ", family$name), family$link),
      if (!is.null(levels)) {
        sprintf("; success is %s", format_values(levels[2]))
      },
      if (!is.null(fit$theta)) sprintf("; theta %.4g", fit$theta)
    ),
    switch(
      family$approximation,
      laplace = "Likelihood: Laplace approximation",
      quadrature = sprintf("Likelihood: quadrature, nAGQ %d", family$node_count)
    ),
    describe_laplace_failure(fit),
    describe_separation(fit),
    describe_overdispersion(fit)
  )
  strwrap(lines, exdent = 2)
}
