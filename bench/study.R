# The paper's kind of study: p = 128, tridiagonal Omega, sigma2 = 1. Tasks have
# 50 rows, except that a tenth have 160, so that (20) has tasks of full rank.
omega <- make_tridiagonal(128)
n <- c(25, 50, 100)
compute_risks <- function(values) {
  setNames(data.frame(t(values)), paste0("risk_", n))
}
estimators <- list(
  `(16)` = function(tasks) hypercov(tasks, sigma2 = 1),
  `(19), tuned` = function(tasks) cv_hypercov(tasks, sigma2 = 1)$best,
  `(20), tuned` = function(tasks) {
    cv_hypercov(tasks, "correlation", L0 = length(tasks) / 10, sigma2 = 1)$best
  },
  default = function(tasks) metaridge(tasks, sigma2 = 1, mean = FALSE)
)
report_cases("Baselines", c("oracle", "scaled ridge"), function(name) {
  values <- if (name == "oracle") {
    ridge_risk(omega, n, 1)
  } else {
    sapply(n, compute_ridge_risk, omega = omega)
  }
  data.frame(name, compute_risks(values))
})
report_cases(
  "Relative error of Omega, and risk by the new task's rows",
  c(100, 1000, 10000),
  function(count) {
    tasks <- simulate_tasks(count, rep(c(160, 50), count * c(0.1, 0.9)), omega)
    do.call(
      rbind,
      lapply(names(estimators), function(name) {
        time <- measure_seconds(fit <- estimators[[name]](tasks))
        data.frame(
          L = count,
          name,
          seconds = time,
          error = compute_relative_error(fit$omega, omega),
          compute_risks(compute_fit_risk(fit, omega, n))
        )
      })
    )
  }
)
