# What the training data do not identify, and the results that depend on it.

# By the core's code for each cause.
unidentified_descriptions <- c(
  residual_variance = paste(
    "the residual variance cannot be separated from the variance between",
    "tasks, as with one row per task"
  ),
  absorbed_by_mean = paste(
    "the fixed effects absorb a random effect, as with a factor that is both",
    "fixed and random"
  ),
  equal_factors = paste(
    "two grouping factors divide the rows alike, so only the sum of their",
    "variances is known"
  ),
  single_trials = paste(
    "with one binary row per task, the variance between tasks cannot be",
    "separated from the size of the coefficients"
  ),
  constant_response = paste(
    "the fixed effects fit the response exactly, as with a constant response"
  )
)

describe_unidentified <- function(fit) {
  if (!is.null(fit$unidentified_cause)) {
    paste0(
      "The variances are not identified: ",
      unidentified_descriptions[[fit$unidentified_cause]],
      "."
    )
  }
}

warn_unidentified <- function(fit) {
  if (!is.null(fit$unidentified_cause)) {
    signal_warning(
      "unidentified",
      "{describe_unidentified(fit)} Standard errors and intervals that depend",
      "on them are NA."
    )
  }
}

#' Which fixed effects have no standard error?
#' @param fit A fit in the current format.
#' @noRd
find_unidentified_effects <- function(fit) {
  # Where only a sum of variances is identified, so is the covariance of y.
  fit$fixed_columns %in%
    fit$aliased_columns |
    any(!fit$unidentified_cause %in% c("residual_variance", "equal_factors"))
}

#' Does an interval depend on variances that are not identified?
#'
#' @param fit A fit in the current format.
#' @param is_new_task Logical vector: has each row's task no labelled rows?
#' @param interval String.
#' @noRd
is_interval_unidentified <- function(fit, is_new_task, interval) {
  switch(
    c(fit$unidentified_cause, "none")[1],
    none = ,
    equal_factors = FALSE,
    residual_variance = !is_new_task | interval != "prediction",
    absorbed_by_mean = is_new_task,
    single_trials = interval != "prediction",
    constant_response = TRUE
  )
}

#' Warn of rows outside the row space of the training design
#'
#' @param fit A fit in the current format.
#' @param x Double matrix: the unweighted design. It is evaluated only if the
#'   training design is rank deficient.
#' @param argument String: the source of the rows.
#' @return Logical vector that marks those rows, or `FALSE`.
#' @noRd
check_estimable <- function(fit, x, argument) {
  null_space <- fit$null_space
  if (is.null(null_space) || nrow(x) == 0) {
    return(FALSE)
  }
  projection <- compute_tcrossprod(x, t(null_space$basis))
  is_outside <- abs(projection) > rep(null_space$tolerance, each = nrow(x))
  is_inestimable <- rowSums(is_outside, na.rm = TRUE) > 0
  if (any(is_inestimable)) {
    is_named <- colSums(is_outside, na.rm = TRUE) > 0
    null_space$columns <- null_space$columns[is_named]
    signal_warning(
      "not_estimable",
      "In `{argument}`, {sum(is_inestimable)} row{?s} {?depends/depend} on a",
      "coefficient that the training data do not identify: there,",
      "{format_values(names(fit$mu)[null_space$columns])} is constant or a",
      "combination of other columns. The coefficient is taken as 0, and the",
      "intervals that depend on it are NA."
    )
  }
  is_inestimable
}
