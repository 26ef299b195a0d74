#' Predictive risk of generalized ridge
#'
#' The mean squared error in predicting one more row of a new task, whose
#' coefficients have covariance `omega / p`, when ridge uses `weight` instead of
#' `omega`.
#'
#' Without `X` this is the limit as p and n grow together, which understates
#' the risk by several percent when p is near 10. With `X` it is exact.
#'
#' @param omega Positive semidefinite p x p matrix, a [hypercov()] or a
#'   [metaridge()] fit: the true Omega. Where it and `weight`, `sigma_x` or `X`
#'   name their columns, they are matched by name.
#' @param n Numeric vector: the task's numbers of rows. Omit it with `X`.
#' @param sigma2 Number, not negative: the noise variance. A [hypercov()] brings
#'   its own.
#' @param weight Positive semidefinite p x p matrix, or a [hypercov()].
#' @param penalty Numeric vector with one value, or one per `n`. `NULL` is
#'   `p * sigma2 / n`, which is best if `weight` is `omega`.
#' @param sigma_x The p x p second moments of the predictors. `NULL` is the
#'   identity or, if `omega` is a [metaridge()] fit, those of its rows.
#' @param X `NULL`, or the task's n x p design.
#' @return A numeric vector with one risk per `n`.
#' @seealso [learning_curve()], for a fitted model.
#' @examples
#' omega <- toeplitz(c(16, 5, rep(0, 126)))
#' ridge_risk(omega, c(25, 50, 100), sigma2 = 1)
#' ridge_risk(omega, 50, sigma2 = 1, weight = diag(16, 128))
#' ridge_risk(omega, sigma2 = 1, X = matrix(rnorm(50 * 128), 50))
#' @export
ridge_risk <- function(
  omega,
  n,
  sigma2,
  weight = omega,
  penalty = NULL,
  sigma_x = NULL,
  X = NULL
) {
  if (missing(sigma2)) {
    sigma2 <- extract_sigma2(omega)
  }
  truth <- check_covariance(omega, "omega")
  shape <- get_matrix_shape(truth)
  p <- shape$column_count
  problem <- list(
    omega = truth,
    weight = if (missing(weight)) {
      truth
    } else {
      check_covariance(weight, "weight", shape)
    },
    sigma_x = if (is.null(sigma_x)) {
      diag(p)
    } else {
      check_covariance(sigma_x, "sigma_x", shape)
    },
    sigma2 = check_number(sigma2, "sigma2")
  )
  if (!is.null(X)) {
    X <- validate_task(list(X = X), shape, FALSE, "The design")$X
    check_task_values(X, "X", "The design")
    if (!missing(n) && !isTRUE(n == nrow(X))) {
      signal_error("argument", "`n` must be omitted, or equal `nrow(X)`.")
    }
    n <- nrow(X)
  }
  n <- check_number(n, "n", allow_vector = TRUE)
  penalty <- check_number(
    penalty,
    "penalty",
    allow_vector = TRUE,
    allow_null = TRUE
  )
  if (is.null(penalty)) {
    penalty <- p * problem$sigma2 / ifelse(n > 0, n, 1)
  }
  if (!length(penalty) %in% c(1, length(n))) {
    signal_error(
      "argument",
      "`penalty` must have one value, or one for each `n`."
    )
  }
  if (inherits(omega, "metaridge") && is.null(sigma_x)) {
    fit <- upgrade_fit(omega)
    problem <- standardise_risk_problem(problem, fit)
    X <- if (!is.null(X)) compute_tcrossprod(X, t(get_random_transform(fit)))
  }
  penalty <- rep_len(penalty, length(n))
  check_core_result(cpp_compute_risk(
    problem,
    n,
    penalty,
    X,
    metaridge_control()
  ))
}

#' The same risk problem in a fit's standardised columns
#'
#' The fit stores the second moments of those columns, where they are also well
#' conditioned. Collinear columns are fewer after standardisation.
#'
#' @param problem `list(omega, weight, sigma_x, sigma2)`, with the fit's Omega.
#' @param fit A fit in the current format.
#' @noRd
standardise_risk_problem <- function(problem, fit) {
  model <- fit$standardised_model
  transform <- get_random_transform(fit)
  if (any(colSums(transform != 0) == 0)) {
    signal_error(
      "argument",
      "`ridge_risk()` does not apply to a fit with a curve per task. Use",
      "`learning_curve()`."
    )
  }
  covariance <- model$scale^2 *
    compute_tcrossprod(model$covariance_factor, model$covariance_factor)
  if (identical(problem$weight, problem$omega)) {
    weight <- nrow(transform) * covariance
  } else if (nrow(transform) == ncol(transform)) {
    inverse <- solve(transform, tol = 0)
    weight <- compute_tcrossprod(
      compute_tcrossprod(inverse, problem$weight),
      inverse
    )
  } else {
    signal_error(
      "argument",
      "The random-effects columns of the fit are collinear, so `weight`",
      "requires `sigma_x`."
    )
  }
  list(
    omega = ncol(transform) * covariance,
    weight = (weight + t(weight)) / 2,
    sigma_x = model$second_moments,
    sigma2 = problem$sigma2
  )
}
