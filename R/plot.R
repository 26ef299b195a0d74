#' Plot fits
#'
#' @param x A [metaridge()], [cv_metaridge()], [hypercov()], [cv_hypercov()] or
#'   [learning_curve()].
#' @param which Names or numbers of the panels to draw; `NULL` for the default
#'   ones.
#'
#'   For a `metaridge`: `"correlation"` (of the varying coefficients, if there
#'   are several), `"shrinkage"` (of the two that vary most, in up to 40 tasks),
#'   `"residuals"` (up to 5,000) and `"learning"`. On request also the three of
#'   a `hypercov`, and `"caterpillar"`: the tasks' departures from the mean,
#'   sorted, with the intervals of [tidy.metaridge()]. It shows up to 200 tasks,
#'   evenly spaced in rank, and as many labels as fit. With one varying
#'   coefficient it is drawn by default, instead of the correlation.
#'
#'   A fit with `s()` draws `"curves"` by default: for each variable the mean
#'   curve, its pointwise band, and the curves of 12 tasks that are evenly
#'   spaced in rank, each over its own rows. The other columns are at their
#'   training means, and a fixed factor of 300 levels or more at its first
#'   level.
#'
#'   For a `hypercov`: `"omega"`, `"spectrum"` and `"trace"`.
#'
#'   For a `cv_metaridge`: `"error"`, `"gain"`, `"density"` and `"coverage"`.
#'
#'   For a binary or count response, a fit has no `"shrinkage"`, `"residuals"`
#'   or `"learning"`, and draws `"caterpillar"`. Its `cv_metaridge` has
#'   `"loss"`, `"calibration"`, `"error"` and `"gain"`.
#' @param terms For `"caterpillar"`: names of varying coefficients, each of
#'   which gets a panel. `NULL` takes the four that vary most.
#' @param level For `"caterpillar"` and `"curves"`: a number between 0 and 1.
#' @param group For `"caterpillar"`: `NULL` for the task factor, or a string
#'   that names a grouping factor.
#' @param ... Must be empty.
#' @return `x`, invisibly. The graphical parameters are left as they were.
#' @examples
#' fit <- metaridge(distance ~ age | Subject, nlme::Orthodont)
#' plot(fit)
#' plot(fit, "shrinkage")
#' plot(fit, "caterpillar")
#' plot(metaridge(weight ~ s(Time) | Plot, nlme::Soybean))
#' @export
plot.metaridge <- function(
  x,
  which = NULL,
  ...,
  terms = NULL,
  level = 0.95,
  group = NULL
) {
  check_dots_empty(...)
  fit <- upgrade_fit(x)
  if (is.null(which) && !is.null(fit$curves)) {
    which <- "curves"
  } else if (is.null(which)) {
    has_rows <- !is.null(fit$task_table$rows)
    which <- c(
      if (nrow(fit$omega) > 1) {
        "correlation"
      } else if (has_rows) {
        "caterpillar"
      },
      if (has_rows) c("shrinkage", "residuals"),
      "learning"
    )
    if (!is.null(fit$family)) {
      which <- c(
        setdiff(which, gaussian_panels),
        if (has_rows) "caterpillar" else "spectrum"
      )
      which <- unique(which)
    }
  }
  panels <- list(
    correlation = function() {
      draw_matrix_panel(
        compute_correlations(fit$omega),
        "Correlation of coefficients",
        1
      )
    },
    shrinkage = function() draw_shrinkage_panel(fit),
    residuals = function() draw_residual_panel(fit),
    learning = function() draw_learning_panel(learning_curve(fit))
  )
  panels <- select_panels(
    c(panels, list_omega_panels(fit), caterpillar = NA, curves = NA),
    which
  )
  check_family_panels(fit, names(panels))
  if ("correlation" %in% names(panels) && nrow(fit$omega) == 1) {
    signal_error(
      "argument",
      "`which = \"correlation\"` requires at least 2 varying coefficients;",
      "the fit has 1."
    )
  }
  if ("caterpillar" %in% names(panels)) {
    caterpillars <- list_caterpillar_panels(
      fit,
      terms,
      check_level(level),
      group
    )
    panels[names(panels) == "caterpillar"] <- list(caterpillars)
  } else if (!is.null(terms) || !is.null(group)) {
    warn_ignored_argument(
      if (is.null(terms)) "group" else "terms",
      "without the caterpillar plot"
    )
  }
  if ("curves" %in% names(panels)) {
    panels[names(panels) == "curves"] <- list(list_curve_panels(
      fit,
      check_level(level)
    ))
  } else if (!missing(level) && !"caterpillar" %in% names(panels)) {
    warn_ignored_argument("level", "without the caterpillar plot or curves")
  }
  draw_panels(unlist(panels))
  invisible(x)
}

list_omega_panels <- function(fit) {
  list(
    omega = function() draw_matrix_panel(fit$omega, "Omega"),
    spectrum = function() draw_spectrum_panel(fit$omega),
    trace = function() draw_trace_panel(fit$trace)
  )
}

#' @rdname plot.metaridge
#' @export
plot.hypercov <- function(x, which = NULL, ...) {
  check_dots_empty(...)
  draw_panels(select_panels(list_omega_panels(x), which))
  invisible(x)
}

#' @rdname plot.metaridge
#' @export
plot.learning_curve <- function(x, ...) {
  check_dots_empty(...)
  draw_panels(list(function() draw_learning_panel(x)))
  invisible(x)
}

#' @rdname plot.metaridge
#' @export
plot.cv_hypercov <- function(x, ...) {
  check_dots_empty(...)
  draw_panel <- if (length(unique(x$results$L0)) > 1) {
    draw_cv_heatmap
  } else {
    draw_cv_curve
  }
  draw_panels(list(function() draw_panel(x)))
  invisible(x)
}

#' @rdname plot.metaridge
#' @export
plot.cv_metaridge <- function(x, which = NULL, ...) {
  check_dots_empty(...)
  panels <- list_few_shot_panels(x)
  if (!is.null(x$family)) {
    panels <- list_family_cv_panels(x, panels)
  }
  draw_panels(select_panels(panels, which))
  invisible(x)
}
