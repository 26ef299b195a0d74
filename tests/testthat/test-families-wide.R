test_that("the default follows the valley of many binary slopes quickly", {
  set.seed(1)
  tasks <- lapply(simulate_tasks(200, 12, 16 * diag(48), 1), function(task) {
    list(X = task$X, y = as.double(task$y > 0))
  })
  flops_before <- cpp_get_product_flops()
  expect_true(metaridge(tasks, family = binomial)$converged)
  # Without the secant updates it takes 1,000 for each row and entry of Sigma.
  expect_lt((cpp_get_product_flops() - flops_before) / (2400 * 48^2), 450)
})

test_that("wide Laplace fits on a factor reach the optimum of scoring", {
  # From Fisher scoring on the whole covariance, which takes over 5e9 flops.
  expected <- c(poisson = 6800.673461836, negative_binomial = 6844.288852616)
  set.seed(2)
  for (family in names(expected)) {
    # One task is taller than any factor is wide.
    tasks <- simulate_tasks(120, c(60, rep(12, 119)), diag(34) / 3, 0)
    tasks <- lapply(tasks, function(task) {
      list(X = task$X, y = rnbinom(length(task$y), 5, mu = exp(task$y + 1)))
    })
    flops_before <- cpp_get_product_flops()
    fit <- suppressWarnings(
      metaridge(tasks, method = "ml", family = family),
      "metaridge_warning_overdispersion"
    )
    expect_true(fit$converged)
    expect_equal(fit$deviance, expected[[family]], tolerance = 1e-10)
    expect_lt(cpp_get_product_flops() - flops_before, 2.5e9)
  }
})

test_that("a wide Laplace fit stops once its effects separate the rows", {
  set.seed(3)
  tasks <- lapply(simulate_tasks(60, 8, 16 * diag(40), 1), function(task) {
    list(X = task$X, y = as.double(task$y > 0))
  })
  expect_warning(
    fit <- metaridge(tasks, method = "ml", family = binomial),
    "Laplace approximation is unreliable",
    class = "metaridge_warning_convergence"
  )
  expect_lt(nrow(fit$trace), 100)
})

test_that("the mean of few tasks does not reveal the held-out ones", {
  set.seed(4)
  tasks <- lapply(simulate_tasks(8, 150, diag(40), 0), function(task) {
    list(X = task$X, y = rpois(150, exp(task$y)))
  })
  fit <- metaridge(tasks, family = poisson)
  # Omega is the identity, which 8 tasks cannot improve on.
  expect_gt(summary(fit)$shares[["identity"]], 0.9)
})
