# The panels that the plot methods arrange.

primary_colour <- "#1F5A96"
band_colour <- "#C5D8EC"
accent_colour <- "#C2452D"

# Limits chosen for legibility: the points of the residual panel, and the counts
# above which points are drawn smaller.
max_residual_points <- 5000
max_large_residual_points <- 500
max_large_spectrum_points <- 40

#' The panels that the argument `which` selects
#'
#' @param panels Named list.
#' @param which Names or numbers; `NULL` for all.
#' @noRd
select_panels <- function(panels, which) {
  if (is.null(which)) {
    return(panels)
  }
  if (is.numeric(which)) {
    which <- names(panels)[which]
  }
  panels[vapply(which, check_choice, "", "which", names(panels))]
}

#' Draw panels in a grid, and restore `par()`
#' @param panels List of functions that each draw one.
#' @noRd
draw_panels <- function(panels) {
  settings <- list(mar = c(4, 4, 2.5, 1), mgp = c(2.5, 0.7, 0), las = 1)
  if (length(panels) > 1) {
    settings <- c(list(mfrow = c(ceiling(length(panels) / 2), 2)), settings)
  }
  # Setting `mfrow` resets `cex` and `mex`, so they are restored after it.
  previous_par <- graphics::par(c(names(settings), "cex", "mex"))
  on.exit(graphics::par(previous_par))
  graphics::par(settings)
  for (draw_panel in panels) {
    graphics::par(mar = settings$mar)
    draw_panel()
  }
}

#' At most `max_count` evenly spaced indices from 1 to `count`
#' @noRd
subsample_indices <- function(count, max_count) {
  seq(1, count, by = max(ceiling(count / max_count), 1))
}

draw_spectrum_panel <- function(omega) {
  values <- pmax(compute_eigenvalues(omega), 0)
  indices <- seq_along(values)
  open_panel(
    indices,
    c(0, values),
    "Index",
    "Eigenvalue",
    "Spectrum",
    choose_integer_ticks(indices)
  )
  graphics::lines(values, type = "h", col = primary_colour)
  graphics::points(
    values,
    pch = 16,
    col = primary_colour,
    cex = if (length(values) > max_large_spectrum_points) 0.4 else 1
  )
}

draw_trace_panel <- function(trace) {
  if (nrow(trace) == 0) {
    signal_error("argument", "This fit has no convergence trace to plot.")
  }
  gaps <- log10(pmax(trace$gap, .Machine$double.eps))
  open_panel(
    trace$iteration,
    gaps,
    "Iteration",
    "Relative gap (log10)",
    "Convergence",
    choose_integer_ticks(trace$iteration)
  )
  graphics::lines(
    trace$iteration,
    gaps,
    type = "o",
    pch = 16,
    col = primary_colour
  )
}

draw_learning_panel <- function(x) {
  curve <- x$curve[order(x$curve$n), ]
  open_panel(
    curve$n,
    c(curve$risk, x$floor, x$target),
    "Rows seen of a new task",
    "Expected squared error",
    "Learning curve"
  )
  graphics::lines(curve$n, curve$risk, lwd = 2, col = primary_colour)
  graphics::abline(h = x$floor, lty = 3)
  is_reachable <- isTRUE(is.finite(x$rows_needed))
  if (is_reachable) {
    graphics::abline(
      h = x$target,
      v = x$rows_needed,
      lty = 2,
      col = accent_colour
    )
  }
  graphics::legend(
    "topright",
    c("noise", if (is_reachable) paste(x$rows_needed, "rows needed")),
    lty = c(3, 2),
    col = c("black", accent_colour),
    bty = "n"
  )
}

draw_residual_panel <- function(fit) {
  residual <- residuals(fit)
  indices <- subsample_indices(length(residual), max_residual_points)
  is_dense <- length(indices) > max_large_residual_points
  fitted_values <- fitted(fit)[indices]
  open_panel(
    fitted_values,
    residual[indices],
    "Fitted",
    "Residual",
    "Residuals"
  )
  graphics::points(
    fitted_values,
    residual[indices],
    pch = 16,
    cex = if (is_dense) 0.5 else 0.9,
    col = grDevices::adjustcolor(primary_colour, if (is_dense) 0.3 else 0.7)
  )
  graphics::abline(h = 0, lty = 3)
}
