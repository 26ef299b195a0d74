# `cv_metaridge()` for binary and count responses.

#' The fit and its baselines, on the training rows of a fold
#'
#' @param problem From `prepare_fit_problem()`, with that fold's input.
#' @noRd
fit_family_fold_models <- function(problem) {
  # Several factors need their training rows, whose ids must then differ from
  # those of the held-out tasks.
  problem$keep_data <- length(problem$input$groups) > 0
  problem$input$ids <- paste0("-", problem$input$ids)
  fit <- fit_problem(problem)
  warn_unconverged(fit)
  intercept <- problem$input$layout$intercept
  problem <- convert_to_baseline_problem(problem, fit)
  problem$keep_data <- FALSE
  problem$input$tasks$rows$levels <- NULL
  family <- problem$settings$family
  problem$settings <- new_estimator_settings("auto", NULL, NULL, NULL, TRUE)
  problem$settings$family <- new_family(family$name, family$link, "propagation")
  fits <- list(metaridge = fit)
  if (intercept > 0) {
    fits$`random intercept` <- fit_problem(problem)
  }
  problem$settings$is_pooled <- TRUE
  c(fits, list(pooled = fit_problem(problem)))
}

#' The scores of test rows, as in `score_fold()`, and their `prediction`
#'
#' @inheritParams predict_query
#' @param test Indexed rows: those of `query`.
#' @noRd
score_family_rows <- function(fit, query, test, level, control) {
  extras <- fill_row_extras(test)
  query[c("offset", "weights", "response")] <-
    list(extras[, 1], extras[, 2], test$y)
  family <- fit$family
  posterior <- predict_link_posterior(fit, query, "propagation", control)
  prediction <-
    compute_response_mean(family, posterior$mean, posterior$variance, control)
  trials <- if (is_binomial(family)) {
    ceiling(extras[, 2])
  } else {
    rep(1, nrow(extras))
  }
  compute_bound <- function(probability) {
    compute_count_quantile(family, posterior, trials, probability, control)
  }
  count <- round(test$y * trials)
  list(
    squared_error = extras[, 2] * (test$y - prediction)^2,
    log_density = compute_family_log_density(family, posterior, query, control),
    is_covered = as.double(
      count >= compute_bound((1 - level) / 2) &
        count <= compute_bound((1 + level) / 2)
    ),
    prediction = prediction
  )
}

# The conventional number of groups in a calibration plot.
calibration_bin_count <- 10

#' Add the log loss and the calibration to a result of `cv_metaridge()`
#'
#' @param cv From `new_cv_metaridge()`.
#' @param scores List with the result of `score_fold()` for each fold.
#' @param family From `check_family()`.
#' @noRd
attach_calibration <- function(cv, scores, family) {
  if (is.null(family)) {
    return(cv)
  }
  rows <- do.call(rbind, lapply(scores, `[[`, "predicted_rows"))
  sizes <- unique(cv$results$context_size)
  bin_predictions <- function(k) {
    prediction <- rows[, k + 2]
    ranks <- rank(prediction, ties.method = "max")
    sums <- rowsum(
      rows[, 2] * cbind(1, prediction, rows[, 1]),
      ceiling(calibration_bin_count * ranks / length(ranks))
    )
    list2DF(list(
      context_size = rep(sizes[k], nrow(sums)),
      predicted = unname(sums[, 2] / sums[, 1]),
      observed = unname(sums[, 3] / sums[, 1]),
      weight = unname(sums[, 1])
    ))
  }
  cv$results$log_loss <- -cv$results$log_density
  cv$calibration <- do.call(rbind, lapply(seq_along(sizes), bin_predictions))
  cv$family <- family$name
  cv
}

#' The panels of a `cv_metaridge` with a family
#' @param panels From `list_few_shot_panels()`, for a Gaussian response.
#' @noRd
list_family_cv_panels <- function(cv, panels) {
  draw_loss_panel <- function() {
    draw_few_shot_panel(
      cv$results,
      cv$results$log_loss,
      "Log loss",
      "Loss on held-out tasks"
    )
  }
  c(
    list(loss = draw_loss_panel, calibration = function() {
      draw_calibration_panel(cv)
    }),
    panels[c("error", "gain")]
  )
}

draw_calibration_panel <- function(cv) {
  bins <- split(cv$calibration, cv$calibration$context_size)
  limits <- range(cv$calibration[c("predicted", "observed")])
  quantity <- if (cv$family == "binomial") "proportion" else "mean count"
  # The space at the top holds the legend.
  open_panel(
    limits,
    grDevices::extendrange(limits, f = c(0, 0.15)),
    paste("Predicted", quantity),
    paste("Observed", quantity),
    "Calibration, by rows seen"
  )
  graphics::abline(0, 1, lty = 3)
  colours <-
    grDevices::colorRampPalette(c(accent_colour, primary_colour))(length(bins))
  symbols <- rep_len(c(1, 17, 15, 16), length(bins))
  for (k in seq_along(bins)) {
    graphics::lines(
      bins[[k]]$predicted,
      bins[[k]]$observed,
      type = "o",
      pch = symbols[k],
      col = colours[k]
    )
  }
  draw_top_legend(names(bins), symbols, colours)
}
