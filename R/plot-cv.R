# The panels of a `cv_hypercov` and of a `cv_metaridge`.

draw_cv_curve <- function(cv) {
  results <- cv$results
  lower <- results$score - results$se
  upper <- results$score + results$se
  open_panel(
    results$lambda,
    grDevices::extendrange(c(lower, upper), f = c(0, 0.25)),
    "lambda",
    "Held-out score",
    "Cross-validation",
    log = if (all(results$lambda > 0)) "x" else ""
  )
  graphics::segments(
    results$lambda,
    lower,
    results$lambda,
    upper,
    col = "grey60"
  )
  graphics::lines(
    results$lambda,
    results$score,
    type = "o",
    pch = 16,
    col = primary_colour
  )
  graphics::abline(
    v = c(cv$lambda, cv$lambda_1se),
    lty = c(2, 3),
    col = accent_colour
  )
  graphics::legend(
    "top",
    c("minimum", "within one SE"),
    lty = c(2, 3),
    col = accent_colour,
    bty = "n"
  )
}

draw_cv_heatmap <- function(cv) {
  results <- cv$results
  lambdas <- sort(unique(results$lambda))
  stage_sizes <- sort(unique(results$L0), decreasing = TRUE)
  z <- matrix(NA_real_, length(stage_sizes), length(lambdas))
  z[cbind(
    match(results$L0, stage_sizes),
    match(results$lambda, lambdas)
  )] <- results$score
  limits <- range(z) + c(0, if (min(z) == max(z)) 1 else 0)
  draw_heatmap(
    z,
    as.character(stage_sizes),
    as.character(signif(lambdas, 2)),
    limits,
    grDevices::hcl.colors(palette_size, "YlGnBu"),
    "Held-out score (dot: minimum; ring: one SE)",
    "lambda",
    "L0",
    draw_overlay = function() {
      graphics::points(
        match(c(cv$lambda, cv$lambda_1se), lambdas),
        -match(c(cv$L0, cv$L0_1se), stage_sizes),
        pch = c(16, 1),
        cex = c(1.2, 2),
        lwd = 2,
        col = accent_colour
      )
    }
  )
}

#' One function per panel
#' @param cv A `cv_metaridge`.
#' @noRd
list_few_shot_panels <- function(cv) {
  results <- cv$results
  list(
    error = function() {
      draw_few_shot_panel(
        results,
        results$mse,
        "Mean squared error",
        "Error on held-out tasks"
      )
    },
    gain = function() {
      draw_few_shot_panel(
        results,
        100 * results$gain,
        "Error saved (%), with 2 SE",
        "Gain over each baseline",
        0,
        200 * results$gain_se
      )
    },
    density = function() {
      draw_few_shot_panel(
        results,
        results$log_density,
        "Mean log density",
        "Predictive density"
      )
    },
    coverage = function() {
      level <- 100 * cv$level
      draw_few_shot_panel(
        results,
        100 * results$coverage,
        "Rows covered (%)",
        sprintf("Coverage of %s%% intervals", format(level)),
        level
      )
    }
  )
}

#' @param results The element of a `cv_metaridge`.
#' @param values,margins Numeric vectors with one value per row of it: the
#'   points, which may be NA, and the half lengths of their error bars.
#' @param ylab,main Strings.
#' @param reference `NULL`, or a number at which to draw a line.
#' @noRd
draw_few_shot_panel <- function(
  results,
  values,
  ylab,
  main,
  reference = NULL,
  margins = 0
) {
  colours <- c(
    metaridge = primary_colour,
    `random intercept` = accent_colour,
    pooled = "grey40"
  )
  symbols <- stats::setNames(c(16, 17, 1), names(colours))
  sizes <- results$context_size
  bounds <- c(values - margins, values + margins, reference)
  limits <- if (any(is.finite(bounds))) range(bounds, finite = TRUE) else 0:1
  models <- unique(results$model[!is.na(values)])
  # The space at the top holds the legend.
  open_panel(
    sizes,
    grDevices::extendrange(limits, f = c(0, 0.15)),
    "Rows seen of a new task",
    ylab,
    main,
    unique(sizes),
    pretty(limits)
  )
  if (any(margins > 0, na.rm = TRUE)) {
    # The models' error bars are drawn side by side.
    shift <- match(results$model, models) - (length(models) + 1) / 2
    sizes <- sizes + shift * graphics::par("cxy")[1] / 2
  }
  graphics::abline(h = reference, lty = 3)
  graphics::segments(
    sizes,
    values - margins,
    sizes,
    values + margins,
    col = colours[results$model]
  )
  for (model in models) {
    rows <- results$model == model
    graphics::lines(
      sizes[rows],
      values[rows],
      type = "o",
      pch = symbols[[model]],
      col = colours[[model]]
    )
  }
  if (length(models) > 0) {
    draw_top_legend(models, symbols[models], colours[models])
  }
}
