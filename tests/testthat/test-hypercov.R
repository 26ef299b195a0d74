simulate_moment_designs <- function() {
  set.seed(1)
  omega <- make_tridiagonal(6)
  list(
    interior = simulate_tasks(600, 12, omega),
    singular = simulate_tasks(25, 4, tcrossprod(1:6)),
    unequal = simulate_tasks(60, sample(c(1:8, 40), 60, TRUE), omega),
    correlated = simulate_tasks(
      60,
      8,
      omega,
      sigma_x = make_autoregressive(6, 0.8)
    ),
    shared = simulate_tasks(30, 9, omega, shared = TRUE)
  )
}

test_that("the moment estimator matches a reference with both operators", {
  for (tasks in simulate_moment_designs()) {
    for (lambda in c(0, 3)) {
      expected <- minimise_moment_objective(tasks, 1, lambda)
      for (operator in c("formed", "matrix_free")) {
        fit <- hypercov(
          tasks,
          lambda = lambda,
          sigma2 = 1,
          control = metaridge_control(operator = operator)
        )
        expect_true(fit$converged)
        expect_close(fit$omega, expected, 1e-5)
        expect_gte(compute_min_eigenvalue(fit$omega), -1e-12 * max(fit$omega))
        expect_equal(
          fit$objective,
          compute_moment_objective(tasks, fit$omega, 1, lambda)
        )
      }
    }
  }
})

test_that("singular optima are singular, and sparse ones have exact zeros", {
  designs <- simulate_moment_designs()
  omega <- hypercov(designs$singular, sigma2 = 1)$omega
  expect_lt(compute_min_eigenvalue(omega), 1e-12 * max(omega))
  zeros <- hypercov(designs$interior, lambda = 10, sigma2 = 1)$omega == 0
  expect_true(any(zeros))
  expect_identical(
    zeros,
    minimise_moment_objective(designs$interior, 1, 10) == 0
  )
})

test_that("the penalised fit converges on a nearly singular shared design", {
  set.seed(1)
  tasks <- simulate_tasks(50, 130, make_tridiagonal(128), 8, shared = TRUE)
  fits <- lapply(c(1, 0.9, 1.1), function(lambda) {
    hypercov(tasks, lambda = lambda, sigma2 = 8, control = list(max_iter = 100))
  })
  expect_true(fits[[1]]$converged)
  objectives <- sapply(fits, function(fit) {
    compute_moment_objective(tasks, fit$omega, 8, 1)
  })
  expect_identical(which.min(objectives), 1L)
})

test_that("reaching max_iter warns, and the gap bounds the excess", {
  tasks <- simulate_moment_designs()$correlated
  expect_warning(
    unconverged <- hypercov(
      tasks,
      lambda = 3,
      sigma2 = 1,
      control = metaridge_control(max_iter = 2)
    ),
    class = "metaridge_warning_convergence"
  )
  expect_false(unconverged$converged)
  quadratic <- mean(sapply(tasks, function(task) {
    sum((task$X %*% unconverged$omega %*% t(task$X) / 6)^2)
  }))
  excess <- unconverged$objective -
    hypercov(tasks, lambda = 3, sigma2 = 1)$objective
  expect_gt(excess, 0)
  expect_lte(excess, unconverged$gap * quadratic)
  expect_output(print(unconverged), "NOT converged")
})

test_that("an unidentified Omega gives a finite minimiser, and a warning", {
  set.seed(2)
  tasks <- simulate_tasks(50, 8, make_tridiagonal(4))
  append_column <- function(compute_column) {
    lapply(tasks, function(task) {
      list(X = cbind(task$X, compute_column(task$X)), y = task$y)
    })
  }
  cases <- list(
    append_column(function(x) 0),
    append_column(function(x) x[, 1]),
    simulate_tasks(50, 3, make_tridiagonal(5), shared = TRUE)
  )
  for (case in cases) {
    best <- compute_moment_objective(
      case,
      minimise_moment_objective(case, 1),
      1
    )
    for (operator in c("formed", "matrix_free")) {
      expect_warning(
        fit <- hypercov(case, sigma2 = 1, control = list(operator = operator)),
        class = "metaridge_warning_unidentified"
      )
      expect_true(fit$converged)
      expect_equal(
        compute_moment_objective(case, fit$omega, 1),
        best,
        tolerance = 1e-6
      )
    }
  }
})

test_that("sigma2 is pooled within tall tasks, and estimated from short ones", {
  set.seed(3)
  tall <- simulate_tasks(40, 9, diag(3), sigma2 = 2)
  squares <- sapply(tall, function(task) {
    sum(lm.fit(task$X, task$y)$residuals^2)
  })
  expect_equal(hypercov(tall)$sigma2, sum(squares) / (40 * 6))
  short <- simulate_tasks(4000, 4, make_tridiagonal(6) / 4, sigma2 = 2)
  expect_equal(hypercov(short)$sigma2, 2, tolerance = 0.1)
})

test_that("the error of the moment estimator falls as 1 / sqrt(L)", {
  set.seed(4)
  counts <- c(100, 400, 1600, 6400)
  errors <- sapply(counts, function(count) {
    mean(replicate(
      6,
      compute_relative_error(
        hypercov(
          simulate_tasks(count, 5, make_tridiagonal(8)),
          sigma2 = 1
        )$omega,
        make_tridiagonal(8)
      )
    ))
  })
  expect_lt(abs(coef(lm(log(errors) ~ log(counts)))[[2]] + 0.5), 0.05)
})

test_that("the correlation estimator without noise matches a reference", {
  set.seed(5)
  for (count in c(20, 200)) {
    tasks <- simulate_tasks(count, 8, make_tridiagonal(6), sigma2 = 0)
    for (lambda in c(0, 50)) {
      expected <- estimate_reference_correlation(tasks, lambda, count / 2)
      for (operator in c("formed", "matrix_free")) {
        fit <- hypercov(
          tasks,
          "correlation",
          lambda,
          count / 2,
          0,
          control = list(operator = operator)
        )
        expect_close(fit$omega, expected, 1e-5)
      }
    }
  }
})

test_that("stage one is unbiased with noise, at n = p + 1 too", {
  set.seed(6)
  for (n in c(7, 20)) {
    means <- replicate(30, {
      tasks <- simulate_tasks(310, n, make_tridiagonal(6), sigma2 = 4)
      mean(diag(hypercov(tasks, "correlation", L0 = 300, sigma2 = 4)$omega))
    })
    expect_lt(sd(means), 1.5)
    expect_lt(abs(mean(means) - 16), 3 * sd(means) / sqrt(30))
  }
})

test_that("stage one takes the first tasks of full rank, or gives the count", {
  set.seed(7)
  tasks <- simulate_tasks(20, rep(c(2, 6), 10), diag(3), sigma2 = 0)
  z <- sapply(tasks[c(2, 4, 6)], function(task) qr.solve(task$X, task$y))
  expect_equal(
    diag(hypercov(tasks, "correlation", L0 = 3, sigma2 = 0)$omega),
    3 * rowMeans(z^2)
  )
  expect_metaridge_error(
    hypercov(tasks, "correlation", L0 = 11),
    "L0",
    "10 .*moment"
  )
  expect_metaridge_error(
    hypercov(tasks[c(2, 4)], "correlation", L0 = 2),
    "L0",
    "stage two.*moment"
  )
})
