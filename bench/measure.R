# What the benchmarks share. Memory is read from Linux's /proc.
options(width = 120)
# The test covariances, and `compute_relative_error()`.
source("tests/testthat/helper-reference.R")

#' The least time of `times` evaluations, in seconds
measure_seconds <- function(code, times = 1) {
  code <- substitute(code)
  caller <- parent.frame()
  min(replicate(times, {
    start <- Sys.time()
    eval(code, caller)
    as.double(Sys.time() - start, units = "secs")
  }))
}

#' One evaluation's time in G, its peak memory beyond what was in use, and its
#' matrix products as a share of what two threads could do at the yardstick rate
measure_cost <- function(code) {
  read_megabytes <- function(field) {
    line <- grep(field, readLines("/proc/self/status"), value = TRUE)
    as.double(gsub("\\D", "", line)) / 1024
  }
  gc()
  cat("5", file = "/proc/self/clear_refs")
  before <- read_megabytes("VmRSS")
  flops <- metaridge:::cpp_get_product_flops()
  time <- measure_seconds(code) / unit
  data.frame(
    G = time,
    MB = round(read_megabytes("VmHWM") - before),
    rate = round((metaridge:::cpp_get_product_flops() - flops) / time / 2^32, 2)
  )
}

#' Print `row(case)` for each case, as one table, and return it
report_cases <- function(title, cases, row) {
  table <- do.call(rbind, lapply(cases, row))
  cat("\n", title, "\n", sep = "")
  print(table, digits = 3, row.names = FALSE)
  invisible(table)
}

has_peer <- function(name) {
  length(install_missing_packages(setNames("0.0", name), optional = TRUE)) == 0
}

# G: one thread's time for a 1024 x 1024 product, in Eigen built for this CPU.
unit <- local({
  Sys.setenv(PKG_CXXFLAGS = "-march=native -w -g0")
  on.exit(Sys.unsetenv("PKG_CXXFLAGS"))
  Rcpp::sourceCpp(
    "bench/yardstick.cpp",
    cacheDir = file.path(project_library, "yardstick")
  )
  repeat_product(1)
  median(replicate(9, measure_seconds(repeat_product(1))))
})

fit_moment <- function(tasks, ...) hypercov(tasks, sigma2 = 1, ...)

#' A data frame of `count` tasks of `n` rows: an intercept and p - 1 slopes
simulate_panel_data <- function(p, count, n) {
  task <- rep(seq_len(count), each = n)
  x <- matrix(rnorm(count * n * (p - 1)), count * n)
  b <- matrix(rnorm(count * p), count) %*% chol(make_autoregressive(p, 0.5))
  y <- rowSums(cbind(1, x) * b[task, ]) + rnorm(count * n)
  data.frame(y, as.data.frame(x), task)
}

#' lme4's form of `y ~ terms | task`, in which `varying` has the bar `bar`
make_mixed_formula <- function(
  formula,
  bar = "|",
  varying = formula[[3]][[2]]
) {
  random <- call("(", call(bar, varying, formula[[3]][[3]]))
  formula[[3]] <- call("+", formula[[3]][[2]], random)
  formula
}

#' The risk of a new task with n rows under scaled ridge at its best scale
compute_ridge_risk <- function(omega, n) {
  compute_risk <- function(k) ridge_risk(omega, n, 1, diag(exp(k), nrow(omega)))
  optimize(compute_risk, c(-3, 6))$objective
}

compute_fit_risk <- function(fit, omega, n) {
  if (!is.null(fit$mu)) {
    omega <- omega + nrow(omega) * tcrossprod(fit$mu)
  }
  ridge_risk(omega, n, 1, fit$omega / max(fit$sigma2, 1e-6))
}
