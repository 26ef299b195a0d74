# Binary and count responses with shared effects.

#' The counterpart of `cpp_fit_factors()` for a family
#'
#' @param source,layout,settings,control As for `cpp_fit_factors()`.
#' @noRd
fit_family_factors <- function(source, layout, settings, control) {
  result <- cpp_fit_family_factors(source, layout, settings, control)
  if (length(result$separating_columns) > 0) {
    result$standardised_model$mean_covariance[] <- 0
  }
  complete_family_result(result, settings$family)
}

#' The posterior of some factors' effects, given the others' part of the mean
#'
#' @param fit A fit with a family and several factors.
#' @param rows Indexed rows.
#' @param means Double vector: that part of each row's linear predictor.
#' @param factors List of results of `describe_random_factor()`.
#' @param control A `metaridge_control`.
#' @return `list(effects, curvatures)`: a matrix for each factor, and a vector.
#' @noRd
approximate_factors <- function(fit, rows, means, factors, control) {
  rows$extras <- fill_row_extras(rows)
  rows$extras[, 1] <- rows$extras[, 1] + means
  control$max_shared_columns <-
    max(control$max_shared_columns, fit$shared_model$max_shared_columns)
  check_core_result(
    cpp_approximate_factors(
      rows,
      list(factors = factors),
      fit$standardised_model$family,
      control
    )
  )
}

#' The posterior of every level's effects given all labelled rows, at the fitted
#' mean
#'
#' @inheritParams approximate_factors
#' @return `list(effects, rows)`, whose `rows` are as from `linearise_rows()`.
#' @noRd
approximate_all_levels <- function(fit, control) {
  count <- count_tasks(fit$task_table)
  rows <- collect_labelled_rows(
    fit$task_table,
    seq_len(count),
    fit$shape$column_count
  )
  factors <- c(
    list(describe_random_factor(fit$shared_model$task, rows$index, count)),
    lapply(seq_along(fit$factors), function(k) {
      factor <- fit$factors[[k]]
      describe_random_factor(factor, rows$levels[, k], length(factor$ids))
    })
  )
  posterior <-
    approximate_factors(fit, rows, drop(rows$x %*% fit$mu), factors, control)
  list(
    effects = posterior$effects,
    rows = weigh_by_curvature(rows, posterior$curvatures)
  )
}

#' The counterpart of `predict_link_posterior()` for several factors
#'
#' @inheritParams predict_query
#' @noRd
predict_shared_posterior <- function(fit, query, control) {
  posterior <- approximate_all_levels(fit, control)
  effects <- get_task_effects(fit$task_table, query$task_indices)
  # Only the link scale of "ml" is centred on the fit's own effects.
  if (fit$standardised_model$family$approximation == "propagation") {
    is_known <- !is.na(query$task_indices)
    effects[is_known, ] <-
      posterior$effects[[1]][query$task_indices[is_known], ]
    for (k in seq_along(fit$factors)) {
      fit$factors[[k]]$effects <- posterior$effects[[k + 1]]
    }
  }
  if (!is.null(fit$separating_columns)) {
    fit$shared_model$satterthwaite$coefficient_map <-
      matrix(0, fit$shape$column_count, 0)
  }
  queries <- list(
    x = query$tasks$rows$x,
    index = query$task_indices[get_row_tasks(query)],
    levels = query$levels
  )
  count <- count_tasks(fit$task_table)
  variance <- known_variance <-
    condition_on_all_rows(
      fit,
      posterior$rows,
      count,
      queries,
      control
    )$variances
  levels <- cbind(queries$index, queries$levels)
  factors <- c(list(fit$shared_model$task), fit$factors)
  for (k in seq_along(factors)) {
    z <- queries$x %*% (factors[[k]]$transform %*% factors[[k]]$relative_factor)
    variance <- variance + is.na(levels[, k]) * rowSums(z^2)
  }
  list(
    mean = compute_linear_predictor(fit, query, effects, control),
    variance = unname(variance),
    mean_variance = known_variance
  )
}
