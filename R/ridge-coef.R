#' Generalized ridge coefficients
#'
#' For each task, `omega X' (X omega X' + n penalty I)^-1 y`. `omega` is never
#' inverted, so it may be singular. With a zero penalty the result is the limit.
#'
#' @inheritParams hypercov
#' @param omega Positive semidefinite p x p matrix, or a [hypercov()]. If it and
#'   the tasks both name their columns, they are matched by name.
#' @param sigma2 Number, not negative: the noise variance. It is needed only
#'   without `penalty`, and a [hypercov()] brings its own.
#' @param penalty Number, not negative. `NULL` gives each task of n rows the
#'   best penalty, `p * sigma2 / n`.
#' @return An L x p matrix with a row per task.
#' @examples
#' omega <- toeplitz(c(16, 5, 0))
#' ridge_coef(simulate_tasks(2, 5, omega), omega, sigma2 = 1)
#' @export
ridge_coef <- function(
  tasks,
  omega,
  sigma2,
  penalty = NULL,
  control = metaridge_control()
) {
  penalty <- check_number(penalty, "penalty", allow_null = TRUE)
  if (missing(sigma2)) {
    sigma2 <- if (is.null(penalty)) extract_sigma2(omega) else 0
  } else if (!is.null(penalty)) {
    warn_ignored_argument("sigma2", "with `penalty`")
  }
  sigma2 <- check_number(sigma2, "sigma2")
  control <- check_control(control)
  tasks <- validate_tasks(tasks)
  shape <- tasks$shape
  check_column_count(shape$column_count, control)
  omega <- check_covariance(omega, "omega", shape)
  ridge <- if (is.null(penalty)) shape$column_count * sigma2 else 0
  result <- map_tasks(
    tasks,
    cpp_compute_ridge,
    omega,
    ridge,
    sum(penalty),
    control
  )
  if (!is.null(tasks$ids) || !is.null(shape$column_names)) {
    dimnames(result) <- list(tasks$ids, shape$column_names)
  }
  result
}

extract_sigma2 <- function(omega) {
  estimate <- extract_estimate(omega)
  if (is.null(estimate)) {
    signal_error("argument", "`sigma2` is missing.")
  }
  estimate$sigma2
}
