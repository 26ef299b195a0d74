test_that("the path starts at the smallest lambda with a diagonal estimate", {
  set.seed(1)
  tasks <- simulate_tasks(100, 12, make_tridiagonal(6))
  for (method in c("moment", "correlation")) {
    first <- if (method == "correlation") 40
    path <- cv_hypercov(tasks, method, L0 = first, sigma2 = 1)$results$lambda
    count_nonzero <- function(lambda) {
      sum(hypercov(tasks, method, lambda, first, 1)$omega != 0)
    }
    expect_identical(count_nonzero(max(path)), 6L)
    expect_gt(count_nonzero(0.98 * max(path)), 6)
  }
})

test_that("the automatic path stops after the minimum, and refines it", {
  set.seed(6)
  tasks <- simulate_tasks(300, 15, make_tridiagonal(12))
  cv <- cv_hypercov(tasks, sigma2 = 1)
  results <- cv$results
  expect_lt(nrow(results), 15)
  expect_false(is.unsorted(-results$lambda, strictly = TRUE))
  best <- which.min(results$score)
  expect_gte(nrow(results) - best, 2)
  half_steps <- -diff(log(results$lambda)) / (log(1000) / 38)
  expect_close(sort(half_steps), rep(1:2, c(4, nrow(results) - 5)))

  grid <- results$lambda[1] * 1000^-(0:19 / 19)
  whole <- cv_hypercov(tasks, lambda = grid, sigma2 = 1)$results
  expect_identical(whole$lambda, grid)
  expect_lte(results$score[best], min(whole$score) + 0.01 * results$se[best])
})

test_that("scores do not depend on the operator or the number of threads", {
  set.seed(7)
  tasks <- simulate_tasks(80, 14, make_tridiagonal(10))
  for (method in c("moment", "correlation")) {
    tune_lambda <- function(lambda = NULL, ...) {
      L0 <- if (method == "correlation") c(20, 40)
      cv_hypercov(tasks, method, lambda, L0, control = list(...))$results
    }
    results <- tune_lambda(operator = "matrix_free", threads = 1)
    expect_identical(tune_lambda(operator = "matrix_free"), results)
    formed <- tune_lambda(unique(results$lambda), operator = "formed")
    expect_lt(max(abs(formed$score - results$score) / formed$se), 0.05)
  }
})

test_that("penalised fits without the formed operator reach the same optimum", {
  set.seed(8)
  low_rank <- 8 * tcrossprod(matrix(rnorm(40), 20))
  cases <- list(
    sparse = list(simulate_tasks(40, 8, make_tridiagonal(20)), "moment", 3),
    low_rank = list(simulate_tasks(8, 200, low_rank), "moment", 1),
    fixed_diagonal = list(simulate_tasks(8, 200, low_rank), "correlation", 1)
  )
  for (case in cases) {
    fit_with <- function(...) {
      do.call(hypercov, c(case, list(sigma2 = 1, control = list(...))))
    }
    fit <- fit_with(operator = "matrix_free")
    expect_true(fit$converged)
    expect_close(
      fit$omega,
      fit_with(operator = "formed", tol = 1e-8)$omega,
      1e-5
    )
    expect_lt(abs(min(eigen(fit$omega)$values)), 1e-6 * max(fit$omega))
  }
})

test_that("tuning lowers the error for a sparse Omega, and fits all tasks", {
  set.seed(2)
  tasks <- simulate_tasks(200, 15, make_tridiagonal(30))
  cv <- cv_hypercov(tasks, sigma2 = 1)
  compute_error <- function(fit) {
    compute_relative_error(fit$omega, make_tridiagonal(30))
  }
  expect_lt(
    compute_error(cv$best),
    0.7 * compute_error(hypercov(tasks, sigma2 = 1))
  )
  expect_close(
    cv$best$omega,
    hypercov(tasks, lambda = cv$lambda, sigma2 = 1)$omega,
    1e-5
  )
  results <- cv$results
  best <- which.min(results$score)
  expect_identical(cv$lambda, results$lambda[best])
  expect_identical(
    cv$lambda_1se,
    max(results$lambda[results$score <= results$score[best] + results$se[best]])
  )
  expect_output(print(cv), "5-fold")
})

test_that("folds can be ids, and a grid covers lambda and L0", {
  set.seed(3)
  tasks <- simulate_tasks(60, 10, make_tridiagonal(4))
  cv <- cv_hypercov(
    tasks,
    "correlation",
    c(1, 100),
    c(10, 20, 30),
    folds = rep(c("a", "b", "c"), 20)
  )
  expect_identical(nrow(cv$results), 6L)
  expect_identical(cv$folds, 3L)
  expect_identical(cv$best$L0, cv$L0)
  expect_metaridge_error(cv_hypercov(tasks, folds = 1:3), "argument", "folds")
})

test_that("one large task does not dominate the scores", {
  set.seed(4)
  # With a diagonal estimate, the large task's own influence on it is mild.
  compute_score <- function(n) {
    cv_hypercov(
      simulate_tasks(100, n, diag(16, 6)),
      lambda = 1e12,
      sigma2 = 1
    )$results$score
  }
  expect_lt(abs(compute_score(c(1000, rep(10, 99)))), 50)
})

test_that("metaridge() tunes unless it is given one lambda and one L0", {
  data <- simulate_panel_data()
  tuned <- metaridge(y ~ a + b | task, data, "correlation")
  expect_gt(nrow(tuned$cv$results), 20)
  again <- metaridge(
    y ~ a + b | task,
    data,
    "correlation",
    tuned$lambda,
    tuned$L0,
    standardize = TRUE
  )
  expect_null(again$cv)
  expect_close(again$omega, tuned$omega, 1e-5)
  expect_true(
    metaridge(y ~ a | task, data, "moment", c(1, 5))$lambda %in% c(1, 5)
  )
})

test_that("without a mean, metaridge() gives the estimators of hypercov()", {
  set.seed(5)
  tasks <- simulate_tasks(80, 8, make_tridiagonal(4), sigma_x = diag(1:4))
  for (lambda in c(0, 20)) {
    fit <- metaridge(
      tasks,
      method = "moment",
      lambda = lambda,
      sigma2 = 1,
      mean = FALSE
    )
    expect_close(fit$omega, minimise_moment_objective(tasks, 1, lambda), 1e-5)
    expect_close(coef(fit), ridge_coef(tasks, fit$omega, 1))
  }
})
