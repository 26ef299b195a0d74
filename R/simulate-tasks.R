#' Simulate related tasks
#'
#' Task l has `y = X b + e`, with normal rows of `X`, normal coefficients `b` of
#' covariance `omega / p`, and normal noise. Use [set.seed()] to repeat a draw.
#'
#' @param L Positive integer: the number of tasks.
#' @param n Positive integer, or a vector of `L`: the rows of each task.
#' @param omega Positive semidefinite p x p matrix. Its names name the columns.
#' @param sigma2 Number, not negative: the noise variance.
#' @param ... Must be empty.
#' @param mu Numeric vector of length 1 or p: the mean of the coefficients.
#' @param sigma_x The p x p covariance of the predictors; `NULL` is the
#'   identity.
#' @param shared Flag: do all tasks have the same `X`?
#' @return A task list. Its attribute `"coefficients"` is the L x p matrix of
#'   the true coefficients.
#' @examples
#' tasks <- simulate_tasks(3, n = c(2, 5, 10), omega = diag(4))
#' str(tasks)
#' @export
simulate_tasks <- function(
  L,
  n,
  omega,
  sigma2 = 1,
  ...,
  mu = 0,
  sigma_x = NULL,
  shared = FALSE
) {
  check_dots_empty(...)
  task_count <- check_number(L, "L", min = 1, whole = TRUE)
  n <- check_number(n, "n", min = 1, whole = TRUE, allow_vector = TRUE)
  omega <- check_covariance(omega, "omega")
  shape <- get_matrix_shape(omega)
  p <- shape$column_count
  sd <- sqrt(check_number(sigma2, "sigma2"))
  mu <- check_mean(mu, shape)
  shared <- check_flag(shared, "shared")
  if (!length(n) %in% c(1, task_count) || shared && any(n != n[1])) {
    signal_error(
      "argument",
      "`n` must have one value or, unless `shared`, {task_count}."
    )
  }
  control <- metaridge_control()
  predictor_factor <- if (!is.null(sigma_x)) {
    compute_psd_factor(check_covariance(sigma_x, "sigma_x", shape))
  }
  draw_design <- function(row_count) {
    x <- if (is.null(predictor_factor)) {
      matrix(stats::rnorm(row_count * p), row_count)
    } else {
      draw_normal_rows(row_count, predictor_factor, control)
    }
    colnames(x) <- colnames(omega)
    x
  }
  coefficients <- rep(mu, each = task_count) +
    draw_normal_rows(task_count, compute_psd_factor(omega / p), control)
  colnames(coefficients) <- colnames(omega)
  shared_design <- if (shared) draw_design(n[1])
  n <- rep_len(n, task_count)
  tasks <- lapply(seq_len(task_count), function(l) {
    x <- if (shared) shared_design else draw_design(n[l])
    list(X = x, y = drop(x %*% coefficients[l, ]) + stats::rnorm(n[l], sd = sd))
  })
  attr(tasks, "coefficients") <- coefficients
  tasks
}

#' `mu` as p numbers, matched by name if it and `shape` have names
#' @noRd
check_mean <- function(mu, shape) {
  p <- shape$column_count
  limit <- get_core_limit("max_magnitude")
  values <- check_number(mu, "mu", min = -limit, allow_vector = TRUE)
  if (!length(mu) %in% c(1, p)) {
    signal_error("argument", "`mu` must have one value, or {p}.")
  }
  indices <- if (length(mu) == p) {
    match_column_names(names(mu), shape$column_names, "`mu`", "argument")
  }
  if (is.null(indices)) rep_len(values, p) else values[indices]
}
