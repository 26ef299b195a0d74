test_that("the manifold solver agrees with the default from any start", {
  set.seed(1)
  designs <- list(
    simulate_tasks(400, 10, make_tridiagonal(8)),
    simulate_tasks(
      40,
      10,
      tcrossprod(matrix(rnorm(16), 8)),
      sigma_x = make_autoregressive(8, 0.8)
    )
  )
  starts <- list(NULL, diag(8), crossprod(matrix(rnorm(80), 10)))
  cases <- expand.grid(
    method = c("moment", "correlation"),
    lambda = c(0, 5),
    operator = c("formed", "matrix_free"),
    stringsAsFactors = FALSE
  )
  for (tasks in designs) {
    for (i in seq_len(nrow(cases))) {
      expected <- hypercov(tasks, cases$method[i], cases$lambda[i], sigma2 = 1)
      for (start in starts) {
        fit <- hypercov(
          tasks,
          cases$method[i],
          cases$lambda[i],
          sigma2 = 1,
          solver = "riemannian",
          control = list(start = start, operator = cases$operator[i])
        )
        expect_true(fit$converged)
        expect_close(fit$omega, expected$omega, 1e-3)
        used <- diag(fit$omega) > 0
        expect_gt(compute_min_eigenvalue(fit$omega[used, used]), 0)
      }
    }
  }
})

test_that("retractions and gradients pass numerical checks", {
  set.seed(2)
  draw_symmetric <- function() crossprod(matrix(rnorm(25), 5)) - diag(5, 5)
  direction <- draw_symmetric()
  target <- draw_symmetric()
  compute_objective <- function(x) sum((x - target)^2) / 2
  for (unit in c(FALSE, TRUE)) {
    x <- crossprod(matrix(rnorm(100), 20))
    if (unit) {
      x <- cov2cor(x)
    }
    evaluate_step <- function(t) {
      cpp_evaluate_manifold(
        unit,
        x,
        t * direction,
        x - target,
        metaridge_control()
      )
    }
    tangent <- evaluate_step(1)[[1]]
    expect_equal(evaluate_step(0)[[2]], x)
    expect_close(
      (evaluate_step(1e-5)[[2]] - evaluate_step(-1e-5)[[2]]) / 2e-5,
      tangent
    )
    expect_gt(compute_min_eigenvalue(evaluate_step(-50)[[2]]), 0)
    if (unit) {
      expect_equal(diag(evaluate_step(3)[[2]]), rep(1, 5))
      # The quotient's metric is that of the lift with no part along a scaling.
      scaling <- solve(diag(5) + x * solve(x), diag(solve(x, tangent)))
      lift <- tangent - scaling * x - t(scaling * x)
    } else {
      expect_equal(
        evaluate_step(1)[[2]],
        x + tangent + tangent %*% solve(x, tangent) / 2
      )
      lift <- tangent
    }
    slope <- (compute_objective(evaluate_step(1e-5)[[2]]) -
      compute_objective(evaluate_step(-1e-5)[[2]])) /
      2e-5
    expect_equal(
      sum(diag(solve(x, evaluate_step(1)[[3]]) %*% solve(x, lift))),
      slope,
      tolerance = 1e-6
    )
  }
})

test_that("a start must be positive definite, and belongs to this solver", {
  tasks <- simulate_tasks(10, 4, diag(2))
  expect_metaridge_error(
    hypercov(
      tasks,
      solver = "riemannian",
      control = list(start = matrix(1, 2, 2))
    ),
    "argument",
    "definite"
  )
  expect_metaridge_error(
    hypercov(tasks, control = list(start = diag(2))),
    "argument",
    "start"
  )
})
