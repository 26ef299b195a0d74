#' How many rows does a new task need?
#'
#' The expected squared error in predicting a new task after seeing `n` of its
#' rows, if the fitted model is true and the task's rows are like a random draw
#' from all rows of the fit. The uncertainty of the fit itself is left out.
#' Rows in time order are not such a draw, and often gain less:
#' [cv_metaridge()] measures the error on held-out tasks.
#'
#' The exact risk is averaged over designs drawn from the rows of the fit,
#' without R's random numbers. From 64 varying columns on, or if the fit holds
#' no rows, the limit of [ridge_risk()] is used.
#'
#' @param fit A [metaridge()] fit.
#' @param n Vector of whole numbers, or `NULL` for a range that suits the fit.
#' @param target `NULL`, or a number: the mean squared error to reach.
#' @param x A learning curve.
#' @param ... Must be empty.
#' @return A list of class `learning_curve`: `curve`, a data frame of `n` and
#'   `risk`; `floor`, the noise variance, below which no `n` gets; and `target`
#'   with `rows_needed`, which is `Inf` if the target is not above the floor.
#' @examples
#' fit <- metaridge(MathAch ~ SES + Minority | School, nlme::MathAchieve)
#' curve <- learning_curve(fit, target = 38)
#' curve
#' plot(curve)
#' @export
learning_curve <- function(fit, n = NULL, target = NULL) {
  fit <- upgrade_fit(fit)
  check_is_gaussian(fit, "`learning_curve()`", "Use `cv_metaridge()`.")
  target <- check_number(target, "target", allow_null = TRUE)
  n <- check_number(
    n,
    "n",
    whole = TRUE,
    allow_vector = TRUE,
    allow_null = TRUE
  )
  model <- fit$standardised_model
  design <- sample_design_rows(fit)
  control <- metaridge_control()
  compute_risk <- function(n) {
    check_core_result(cpp_compute_learning_curve(
      model,
      design,
      as.double(n),
      control
    ))
  }
  min_risk <- model$residual_variance * model$scale^2
  required_rows <- if (!is.null(target)) {
    find_required_rows(compute_risk, target, min_risk)
  }
  if (is.null(n)) {
    n <- choose_curve_sizes(nrow(fit$omega), required_rows)
  }
  structure(
    list(
      curve = data.frame(n = n, risk = compute_risk(n)),
      floor = min_risk,
      target = target,
      rows_needed = required_rows
    ),
    class = "learning_curve"
  )
}

# The default range of `n`, chosen for the plot: the number of points, and the
# end as a multiple of p, as a number of rows and as a multiple of the required
# rows. The largest end applies.
curve_point_count <- 25
curve_end <- c(per_column = 4, minimum = 50, per_required_row = 1.25)

choose_curve_sizes <- function(column_count, required_rows) {
  end <- max(
    curve_end[["per_column"]] * column_count,
    curve_end[["minimum"]],
    curve_end[["per_required_row"]] * required_rows[is.finite(required_rows)]
  )
  unique(round(seq(0, sqrt(end), length.out = curve_point_count)^2))
}

# The number of training rows from which designs are drawn. Chosen for speed.
design_sample_size <- 2000
# (sqrt(5) - 1) / 2, to six digits.
inverse_golden_ratio <- 0.618034

#' Design rows from across the training data; none if the core needs none
#' @param fit A fit in the current format.
#' @noRd
sample_design_rows <- function(fit) {
  rows <- fit$task_table$rows
  column_count <- nrow(fit$standardised_model$covariance_factor)
  if (
    is.null(rows) || column_count >= get_core_limit("limiting_risk_columns")
  ) {
    return(matrix(0, 0, fit$shape$column_count))
  }
  # A low-discrepancy sequence avoids aliasing with a periodic row order.
  select_indices <- function(count) {
    if (count <= design_sample_size) {
      return(seq_len(count))
    }
    1 + floor(count * (seq_len(design_sample_size) * inverse_golden_ratio) %% 1)
  }
  x <- rows$x
  if (is.null(x)) {
    x <- extract_task_rows(rows, select_indices(fit$n_tasks))$x
  }
  x[select_indices(nrow(x)), , drop = FALSE]
}

# A target that needs more rows than this counts as unreachable.
max_required_rows <- 1e12

#' The smallest n whose risk is at most `target`, by bisection
#'
#' @param compute_risk Non-increasing function of n.
#' @param target,min_risk Numbers.
#' @noRd
find_required_rows <- function(compute_risk, target, min_risk) {
  if (compute_risk(0) <= target) {
    return(0)
  }
  lower <- 0
  upper <- 1
  while (compute_risk(upper) > target) {
    if (target <= min_risk || upper > max_required_rows) {
      return(Inf)
    }
    lower <- upper
    upper <- 4 * upper
  }
  while (upper - lower > 1) {
    middle <- (lower + upper) %/% 2
    if (compute_risk(middle) > target) lower <- middle else upper <- middle
  }
  upper
}

#' @rdname learning_curve
#' @export
print.learning_curve <- function(x, ...) {
  check_dots_empty(...)
  cat("Expected squared error of a new task after n rows:\n")
  print(stats::setNames(signif(x$curve$risk, 4), x$curve$n))
  cat("No number of rows gets below", signif(x$floor, 4), "\n")
  if (!is.null(x$target)) {
    cat("Rows needed to reach ", x$target, ": ", x$rows_needed, "\n", sep = "")
  }
  invisible(x)
}
