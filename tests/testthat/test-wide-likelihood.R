# The gradients of the deviance in Sigma and sigma2, from dense matrices.
compute_dense_gradient <- function(tasks, fit) {
  p <- ncol(fit$omega)
  inverses <- lapply(tasks, function(task) {
    v <- task$X %*% tcrossprod(fit$omega / p, task$X)
    solve(v + diag(fit$sigma2, nrow(v)))
  })
  grams <- Map(
    function(task, w) crossprod(task$X, w %*% task$X),
    tasks,
    inverses
  )
  covariance <- solve(Reduce(`+`, grams)) * (fit$method == "reml")
  slopes <- Map(
    function(task, w) {
      solved <- w %*% cbind(task$y - task$X %*% fit$mu, task$X)
      w -
        tcrossprod(solved[, 1]) -
        solved[, -1, drop = FALSE] %*%
          tcrossprod(covariance, solved[, -1, drop = FALSE])
    },
    tasks,
    inverses
  )
  list(
    sigma = Reduce(
      `+`,
      Map(
        function(task, slope) crossprod(task$X, slope %*% task$X),
        tasks,
        slopes
      )
    ),
    sigma2 = sum(vapply(slopes, function(slope) sum(diag(slope)), 1)),
    scale = norm(Reduce(`+`, grams), "2")
  )
}

test_that("wide short tasks meet the optimality conditions", {
  for (seed in 1:3) {
    set.seed(seed)
    sizes <- if (seed < 3) 12 else sample(c(2, 9, 40), 600, TRUE, c(4, 5, 1))
    tasks <- simulate_tasks(600, sizes, make_tridiagonal(34), 8)
    fit <- metaridge(tasks, method = c("reml", "ml")[seed %% 2 + 1])
    expect_true(fit$converged)
    expect_lt(fit$rank, 34)
    gradient <- compute_dense_gradient(tasks, fit)
    slope <- gradient$sigma / gradient$scale
    expect_gt(compute_min_eigenvalue(slope), -1e-5)
    expect_lt(norm(slope %*% fit$omega, "2") / norm(fit$omega, "2"), 1e-5)
    expect_lt(abs(gradient$sigma2 * fit$sigma2) / fit$nobs, 1e-6)
  }
})

test_that("a likelihood that diverges stops long before `max_iter`", {
  set.seed(1)
  tasks <- simulate_tasks(100, 8, make_tridiagonal(40), 1)
  expect_warning(fit <- metaridge(tasks, method = "reml"), "no maximum")
  expect_false(fit$converged)
  expect_lt(nrow(fit$trace), 400)
})

test_that("opposite slopes are found among many columns", {
  set.seed(1)
  task <- rep(1:40, each = 6)
  level <- rnorm(40)[task]
  data <- data.frame(
    matrix(rnorm(240 * 35), 240),
    x = level + rnorm(240, sd = 0.1),
    task
  )
  data$y <- data$x - 6 * level + rnorm(240, sd = 0.3)
  formula <- reformulate(c(names(data)[1:36], "(1 | task)"), "y")
  fit <- metaridge(formula, data, "ml")
  x <- model.matrix(~., data[1:36])
  compute_deviance <- function(ratio) {
    root <- chol(diag(240) + ratio * outer(task, task, `==`))
    whitened <- backsolve(root, cbind(data$y, x), transpose = TRUE)
    squares <- sum(.lm.fit(whitened[, -1], whitened[, 1])$residuals^2)
    2 * sum(log(diag(root))) + 240 * (1 + log(2 * pi * squares / 240))
  }
  expect_lt(
    fit$deviance,
    min(vapply(10^seq(-3, 4, 0.25), compute_deviance, 1)) + 1e-6
  )
})
