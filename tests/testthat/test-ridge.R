compute_reference_ridge <- function(task, omega, ridge) {
  x <- task$X
  drop(
    omega %*%
      t(x) %*%
      solve(x %*% omega %*% t(x) + diag(ridge, nrow(x)), task$y)
  )
}

test_that("a task of very many rows is fitted and predicted in full", {
  set.seed(1)
  tasks <- simulate_tasks(3, c(40000, 10, 10), diag(4), 1e4)
  x <- tasks[[1]]$X
  fit <- metaridge(tasks, method = "ml", sigma2 = 1, mean = FALSE)
  system_matrix <- crossprod(x) %*% fit$omega + diag(4, 4)
  expected <- fit$omega %*% solve(system_matrix, crossprod(x, tasks[[1]]$y))
  expect_close(coef(fit)[1, ], drop(expected), 1e-8)
  expect_close(fitted(fit)[1:40000], drop(x %*% expected), 1e-8)
})

test_that("ridge_coef() follows the formula, with a singular Omega too", {
  set.seed(1)
  omega <- tcrossprod(matrix(rnorm(15), 5))
  tasks <- simulate_tasks(4, c(1, 3, 5, 30), omega)
  tasks[[4]]$X[, 2] <- tasks[[4]]$X[, 1]
  expect_equal(
    ridge_coef(tasks, omega, 2),
    t(sapply(tasks, compute_reference_ridge, omega, 10))
  )
  expect_equal(
    ridge_coef(tasks, omega, penalty = 0.3),
    t(sapply(tasks, function(task) {
      compute_reference_ridge(task, omega, 0.3 * length(task$y))
    }))
  )
  expect_equal(
    ridge_coef(tasks[2], omega, 0)[1, ],
    compute_reference_ridge(tasks[[2]], omega, 0)
  )
})

test_that("the limiting risk has the reference values of the paper's design", {
  n <- c(25, 50, 100)
  expected <- c(13.625, 10.580, 5.849)
  # They belong to the limit of the spectrum, which wrapping the band gives.
  wrapped <- toeplitz(c(16, 5, numeric(125), 5))
  expect_identical(round(ridge_risk(wrapped, n, 1), 3), expected)
  expect_close(ridge_risk(make_tridiagonal(128), n, 1), expected, 1e-3)
})

test_that("risks match simulation for a wrong weight and correlated X", {
  set.seed(2)
  omega <- make_tridiagonal(128)
  sigma_x <- make_autoregressive(128, 0.5)
  weight <- diag(seq(2, 30, length.out = 128))
  simulate_risk <- function(tasks) {
    error <- ridge_coef(tasks, weight, 1) - attr(tasks, "coefficients")
    1 + mean(rowSums(error %*% sigma_x * error))
  }
  tasks <- simulate_tasks(800, 50, omega, sigma_x = sigma_x)
  expect_close(
    ridge_risk(omega, 50, 1, weight, sigma_x = sigma_x),
    simulate_risk(tasks),
    0.02
  )
  tasks <- simulate_tasks(3000, 50, omega, sigma_x = sigma_x, shared = TRUE)
  expect_close(
    ridge_risk(
      omega,
      sigma2 = 1,
      weight = weight,
      sigma_x = sigma_x,
      X = tasks[[1]]$X
    ),
    simulate_risk(tasks),
    0.01
  )
})

test_that("the learning curve matches the errors of new tasks", {
  set.seed(3)
  fit <- metaridge(
    simulate_tasks(2000, 10, make_tridiagonal(4)),
    method = "reml"
  )
  new <- simulate_tasks(6000, 3, make_tridiagonal(4))
  error <- ridge_coef(new, fit) - attr(new, "coefficients")
  expect_close(
    learning_curve(fit, 3)$curve$risk,
    1 + mean(rowSums(error^2)),
    0.08
  )

  curve <- learning_curve(fit, target = 2)
  adjacent_risks <- learning_curve(fit, curve$rows_needed - 1:0)$curve$risk
  expect_identical(adjacent_risks > 2, c(TRUE, FALSE))
  expect_true(all(diff(curve$curve$risk) < 0))
  expect_identical(learning_curve(fit, target = 0.5)$rows_needed, Inf)
  expect_output(print(curve), "Rows needed")
})

test_that("invalid matrices are rejected", {
  expect_metaridge_error(
    ridge_risk(matrix(1:4, 2), 5, 1),
    "argument",
    "symmetric"
  )
  expect_metaridge_error(
    ridge_risk(diag(c(1, -1)), 5, 1),
    "argument",
    "semidefinite"
  )
  expect_metaridge_error(
    ridge_risk(diag(2), 5, 1, diag(3)),
    "argument",
    "2 x 2"
  )
  expect_metaridge_error(simulate_tasks(3, 1:2, diag(2)), "argument", "`n`")
})
