# Cross-validation of lambda, and penalised fits that are sparse and singular.
simulate_design <- function(design) {
  simulate_tasks(
    design$L,
    design$n,
    make_tridiagonal(design$p),
    sigma_x = if (design$rho > 0) make_autoregressive(design$p, design$rho)
  )
}
split_rows <- function(table) split(table, seq_len(nrow(table)))

tuned_designs <- data.frame(
  p = c(128, 256, 512, 30, 30),
  n = c(50, 40, 64, 20, 20),
  L = c(1000, 1000, 200, 200, 1000),
  rho = c(0, 0, 0, 0.9, 0.9)
)
report_cases(
  "cv_hypercov(), with predictors AR(rho)",
  split_rows(tuned_designs),
  function(design) {
    tasks <- simulate_design(design)
    data.frame(
      design,
      measure_cost(cv <- cv_hypercov(tasks, sigma2 = 1)),
      lambdas = nrow(cv$results),
      error = compute_relative_error(cv$best$omega, make_tridiagonal(design$p))
    )
  }
)

penalised_designs <- data.frame(
  p = c(128, 512, 512),
  n = c(20, 20, 64),
  L = 200,
  rho = 0
)
report_cases(
  "(19) at lambda = 1",
  split_rows(penalised_designs),
  function(design) {
    tasks <- simulate_design(design)
    # There are fewer moments than entries at p = 512, n = 20.
    cost <- suppressWarnings(
      measure_cost(fit <- hypercov(tasks, lambda = 1)),
      classes = "metaridge_warning_unidentified"
    )
    stopifnot(fit$converged)
    values <- eigen(fit$omega, symmetric = TRUE, only.values = TRUE)$values
    data.frame(
      design,
      cost,
      nonzero = mean(fit$omega != 0),
      rank = sum(values > 1e-5 * values[1])
    )
  }
)
