fit_with_control <- function(tasks, ...) {
  control <- metaridge_control(...)
  list(
    hypercov(tasks, lambda = 1, control = control)$omega,
    hypercov(tasks, sigma2 = 1, control = control)$omega,
    coef(metaridge(tasks, control = control))
  )
}

test_that("results do not depend on threads, nor much on the instruction set", {
  set.seed(1)
  for (p in c(5, 45)) {
    tasks <- simulate_tasks(400, sample(1:60, 400, TRUE), make_tridiagonal(p))
    expected <- fit_with_control(tasks, threads = 1)
    expect_identical(fit_with_control(tasks, threads = 2), expected)
    for (kernels in cpp_list_instruction_sets()) {
      expect_equal(
        fit_with_control(tasks, kernels = kernels),
        expected,
        tolerance = 1e-9
      )
    }
    skip_on_cran()
    expect_identical(fit_with_control(tasks, threads = 4), expected)
  }
})

test_that("the kernels' products and spectra match R's", {
  set.seed(2)
  for (kernels in cpp_list_instruction_sets()) {
    control <- metaridge_control(kernels = kernels)
    for (p in c(1, 2, 7, 13, 33, 70, 270)) {
      a <- matrix(rnorm(p * (p + 3)), p)
      expect_equal(cpp_compute_tcrossprod(a, a, control), tcrossprod(a))
      rotation <- qr.Q(qr(a))
      # Zeros, ties and near ties.
      values <- sort(c(0, sample(c(0, 1, 1 + 1e-12, 5, runif(4)), p - 1, TRUE)))
      x <- rotation %*% (values * t(rotation))
      x <- (x + t(x)) / 2
      expect_equal(
        cpp_compute_eigenvalues(x, control),
        values,
        tolerance = 1e-12
      )
      expect_equal(
        tcrossprod(cpp_compute_psd_factor(x, control)),
        x,
        tolerance = 1e-12
      )
    }
  }
})

test_that("the work of a fit grows no faster than its tasks and rows", {
  count_flops <- function(code) {
    before <- cpp_get_product_flops()
    force(code)
    cpp_get_product_flops() - before
  }
  a <- matrix(1, 300, 200)
  expect_equal(
    count_flops(cpp_compute_tcrossprod(a, a, metaridge_control())),
    2 * 300^2 * 200
  )
  set.seed(1)
  sizes <- list(c(300, 20), c(3000, 20), c(300, 200))
  sets <- lapply(sizes, function(x) {
    simulate_tasks(x[1], x[2], make_tridiagonal(6))
  })
  for (method in c("auto", "reml", "ml", "moment", "correlation")) {
    work <- sapply(sets, function(x) count_flops(metaridge(x, method = method)))
    expect_lt(max(work), 11 * work[1])
  }
})

test_that("fitting in mclapply() after a threaded fit does not hang", {
  skip_on_os("windows")
  skip_on_cran()
  actual <- run_script(c(
    "library(metaridge)",
    "tasks <- simulate_tasks(400, 20, diag(40))",
    "fit_omega <- function(i) metaridge(tasks)$omega",
    "first <- fit_omega()",
    "results <- parallel::mclapply(1:2, fit_omega, mc.cores = 2)",
    "cat(sapply(results, identical, first))"
  ))
  expect_identical(actual, "TRUE TRUE")
})

test_that("an interrupt stops a fit, and leaves the package usable", {
  skip_on_os("windows")
  skip_on_cran()
  actual <- run_script(c(
    "library(metaridge)",
    "tasks <- simulate_tasks(500, 20, diag(200))",
    "first <- hypercov(tasks, sigma2 = 1)$omega",
    "system(paste('(sleep 0.3; kill -INT', Sys.getpid(), ')'), wait = FALSE)",
    "tryCatch(metaridge(tasks, method = 'ml'), interrupt = function(e) {",
    "  cat(identical(hypercov(tasks, sigma2 = 1)$omega, first))",
    "})"
  ))
  expect_identical(actual, "TRUE")
})

test_that("an interrupt stops the dense factorisation of crossed factors", {
  skip_on_os("windows")
  skip_on_cran()
  actual <- run_script(c(
    "library(metaridge)",
    "d <- data.frame(a = sample(6000, 1e5, TRUE), b = sample(6000, 1e5, TRUE))",
    "d$y <- rnorm(1e5)",
    "system(paste('(sleep 1; kill -INT', Sys.getpid(), ')'), wait = FALSE)",
    "tryCatch(metaridge(y ~ (1 | a) + (1 | b), d), interrupt = function(e) {",
    "  cat(metaridge(y ~ (1 | a) + (1 | b), d[1:2000, ] %% 7)$converged)",
    "})"
  ))
  expect_identical(actual, "TRUE")
})
