# The panels that show the curves of `s()`.

# Chosen for legibility: the points of a curve, and the levels that are drawn.
curve_grid_size <- 201
max_curve_levels <- 12

#' One curve over its training range, with the other columns at their means
#'
#' @param fit A fit with curves.
#' @param name String: the variable.
#' @param level Number between 0 and 1.
#' @return `list(x, mean, levels)`: the grid, a matrix of the mean's `fit`,
#'   `lwr` and `upr`, and a matrix with a column for each of some levels.
#' @noRd
evaluate_curve <- function(fit, name, level) {
  curve <- fit$design_spec$curves[[name]]
  limits <- curve$center + range(curve$knots)
  x <- seq(limits[1], limits[2], length.out = curve_grid_size)
  means <- fit$curves$column_means
  design <- matrix(means, length(x), length(means), byrow = TRUE)
  design[, fit$shape$column_names == curve$label] <- x
  design[, curve$columns] <- evaluate_basis(curve, x)
  mean <- drop(design %*% fit$mu[seq_along(means)])
  model <- fit$standardised_model
  columns <- design %*% model$transform[, seq_along(model$mean), drop = FALSE]
  variance <- rowSums((columns %*% model$mean_covariance) * columns)
  se <- model$scale * sqrt(pmax(variance, 0))
  bounds <- compute_t_interval(mean, se, fit$n_tasks - 1, level)
  # The first factor that has this curve, or else the tasks.
  factors <- list_grouping_factors(fit)
  has_curve <- vapply(
    factors,
    function(f) any(f$transform[curve$columns, ] != 0),
    NA
  )
  factor <- factors[[which.max(has_curve)]]
  departures <- factor$scale * design %*% factor$transform
  ranked <- order(factor$effects %*% colMeans(departures))
  count <- min(length(ranked), max_curve_levels)
  shown <- ranked[ceiling(length(ranked) * (seq_len(count) - 0.5) / count)]
  levels <- mean + tcrossprod(departures, factor$effects[shown, , drop = FALSE])
  colnames(levels) <- factor$ids[shown]
  list(
    x = x,
    mean = cbind(fit = mean, lwr = bounds[, 1], upr = bounds[, 2]),
    levels = mask_unobserved_range(fit, levels, x, name, which.max(has_curve))
  )
}

#' Each level's curve, with NA outside the range of its own training rows
#'
#' @inheritParams evaluate_curve
#' @param levels,x As in its result.
#' @param k Integer: the factor's index in `list_grouping_factors()`.
#' @noRd
mask_unobserved_range <- function(fit, levels, x, name, k) {
  if (is.null(fit$frame)) {
    return(levels)
  }
  indexed <- index_tasks(fit$frame[[list_group_columns(k)[k]]])
  values <- as.double(fit$frame[[name]])
  step <- x[2] - x[1]
  for (j in which(colnames(levels) %in% indexed$ids)) {
    own <- values[indexed$index == match(colnames(levels)[j], indexed$ids)]
    levels[x < min(own) - step | x > max(own) + step, j] <- NA
  }
  levels
}

#' One function per variable in an `s()`, which draws its panel
#' @inheritParams evaluate_curve
#' @noRd
list_curve_panels <- function(fit, level) {
  if (is.null(fit$curves)) {
    signal_error(
      "argument",
      "`which = \"curves\"` requires a curve, but the fit has no `s()` term."
    )
  }
  lapply(names(fit$design_spec$curves), function(name) {
    function() draw_curve_panel(fit, name, level)
  })
}

#' @inheritParams evaluate_curve
#' @noRd
draw_curve_panel <- function(fit, name, level) {
  curve <- evaluate_curve(fit, name, level)
  x <- curve$x
  types <- fit$design_spec$column_types
  times <- switch(
    types[[name]]$code,
    date = .Date(range(x)),
    datetime = .POSIXct(range(x), types[[name]]$time_zone)
  )
  open_panel(
    x,
    # The margin leaves room for the legend.
    grDevices::extendrange(c(curve$mean, curve$levels), f = c(0, 0.12)),
    name,
    names(types)[1],
    sprintf("s(%s)", name),
    x_ticks = if (!is.null(times)) double()
  )
  if (!is.null(times)) {
    graphics::Axis(times, side = 1)
  }
  graphics::polygon(
    c(x, rev(x)),
    c(curve$mean[, "lwr"], rev(curve$mean[, "upr"])),
    col = band_colour,
    border = NA
  )
  has_levels <- ncol(curve$levels) > 0
  if (has_levels) {
    graphics::matlines(x, curve$levels, lty = 1, col = "grey60")
  }
  graphics::lines(x, curve$mean[, "fit"], lwd = 2.5, col = primary_colour)
  draw_top_legend(
    c(
      "mean",
      sprintf("%s%% band", format(100 * level)),
      if (has_levels) {
        if (is.null(fit$factors)) "some tasks" else "some levels"
      }
    ),
    15,
    c(primary_colour, band_colour, "grey60")
  )
}
