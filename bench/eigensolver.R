# The core's eigensolver beside Eigen's, built for this processor, and R's.
report_cases(
  "The eigendecomposition of a singular covariance, in ms on one thread",
  c(32, 128, 512),
  function(p) {
    x <- crossprod(matrix(rnorm(p * p / 2), p / 2))
    control <- metaridge_control(threads = 1)
    data.frame(
      p,
      metaridge = 1000 *
        measure_seconds(metaridge:::cpp_compute_psd_factor(x, control), 9),
      Eigen = 1000 * measure_seconds(decompose_with_eigen(x), 5),
      LAPACK = 1000 * measure_seconds(eigen(x, symmetric = TRUE), 5)
    )
  }
)
