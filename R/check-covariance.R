# Tolerances for users' covariance matrices, set by convention.
# Asymmetry, relative to the largest entry: about sqrt(.Machine$double.eps).
symmetry_tolerance <- 1e-8
# Bounds on the smallest eigenvalue, after scaling to a unit diagonal.
min_definite_eigenvalue <- 1e-12
min_semidefinite_eigenvalue <- -1e-7
# Smaller variances, relative to the largest entry, are not scaled to 1: that
# would amplify their rounding errors.
min_relative_variance <- 1e-6

#' Check a covariance matrix
#'
#' @param x The argument: a matrix, or an object with an estimate of Omega.
#' @param name String: its name.
#' @param shape `NULL`, or the result of `new_shape()` that it must match. Named
#'   columns are matched by name.
#' @param definite Flag: must it be positive definite?
#' @return A symmetric double matrix.
#' @noRd
check_covariance <- function(x, name, shape = NULL, definite = FALSE) {
  x <- extract_omega(x)
  is_square <- is.numeric(x) && is.matrix(x) && nrow(x) == ncol(x)
  if (!is_square || length(x) == 0 || !all(is.finite(x))) {
    signal_error(
      "argument",
      "`{name}` must be a square matrix of finite numbers."
    )
  }
  if (!is.null(shape)) {
    x <- conform_covariance(x, name, shape)
  }
  if (max(abs(x - t(x))) > symmetry_tolerance * max(abs(x))) {
    signal_error("argument", "`{name}` must be symmetric.")
  }
  x <- (x + t(x)) / 2
  check_definiteness(x, name, definite)
  x
}

#' The `hypercov` or `metaridge` in `x`, or `NULL`
#' @param x Any object.
#' @noRd
extract_estimate <- function(x) {
  if (inherits(x, "cv_hypercov")) {
    x$best
  } else if (inherits(x, "hypercov")) {
    x
  } else if (inherits(x, "metaridge")) {
    upgrade_fit(x)
  }
}

extract_omega <- function(x) {
  estimate <- extract_estimate(x)
  if (is.null(estimate)) {
    is_matrix_like <- length(dim(x)) == 2 || is.numeric(x) && length(x) == 1
    return(if (is_matrix_like) as.matrix(x) else x)
  }
  # Generated names, such as "x1", identify no column of the user's.
  has_names <- is.null(estimate$shape) || !is.null(estimate$shape$column_names)
  if (has_names) estimate$omega else unname(estimate$omega)
}

conform_covariance <- function(x, name, shape) {
  p <- shape$column_count
  if (nrow(x) != p) {
    signal_error(
      "argument",
      "`{name}` must be {p} x {p}; it has {nrow(x)} row{?s}."
    )
  }
  indices <- match_column_names(
    get_matrix_shape(x)$column_names,
    shape$column_names,
    sprintf("`%s`", name),
    "argument"
  )
  if (is.null(indices)) x else x[indices, indices, drop = FALSE]
}

#' @param x Square matrix, whose row names serve if it has no column names.
#' @noRd
get_matrix_shape <- function(x) {
  new_shape(ncol(x), if (is.null(colnames(x))) rownames(x) else colnames(x))
}

check_definiteness <- function(x, name, strict) {
  min_variance <- if (strict) 0 else min_relative_variance * max(abs(x))
  scale <- sqrt(pmax(abs(diag(x)), min_variance))
  scale[scale == 0] <- 1
  bound <- if (strict) min_definite_eigenvalue else min_semidefinite_eigenvalue
  if (min(compute_eigenvalues(x / outer(scale, scale))) <= bound) {
    signal_error(
      "argument",
      "`{name}` must be positive {if (strict) 'definite' else 'semidefinite'}."
    )
  }
}
