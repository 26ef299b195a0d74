# The C++ core's matrix routines, for R.

#' Eigenvalues in decreasing order
#' @param x Symmetric double matrix.
#' @noRd
compute_eigenvalues <- function(x) {
  rev(check_core_result(cpp_compute_eigenvalues(x, metaridge_control())))
}

#' `a %*% t(b)`, independent of R's BLAS
#' @param a,b Double matrices with equally many columns.
#' @param control A `metaridge_control`.
#' @noRd
compute_tcrossprod <- function(a, b, control = metaridge_control()) {
  check_core_result(cpp_compute_tcrossprod(a, b, control))
}

#' A matrix `f` with `f %*% t(f)` equal to `x`
#' @param x Positive semidefinite double matrix.
#' @noRd
compute_psd_factor <- function(x) {
  check_core_result(cpp_compute_psd_factor(x, metaridge_control()))
}

#' Correlations, with 0 for a variable of zero variance
#' @param x Covariance matrix.
#' @noRd
compute_correlations <- function(x) {
  sd <- sqrt(pmax(diag(x), 0))
  sd[sd == 0] <- Inf
  x / outer(sd, sd)
}

#' Normal rows with covariance `covariance_factor %*% t(covariance_factor)`
#'
#' @param row_count Integer.
#' @param covariance_factor Double matrix, p x k.
#' @param control A `metaridge_control`.
#' @noRd
draw_normal_rows <- function(row_count, covariance_factor, control) {
  draws <- matrix(stats::rnorm(row_count * ncol(covariance_factor)), row_count)
  compute_tcrossprod(draws, covariance_factor, control)
}
