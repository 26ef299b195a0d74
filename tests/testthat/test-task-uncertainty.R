test_that("task standard errors and covariances match Henderson's equations", {
  data <- simulate_panel_data(12, 5)[-(1:4), ]
  x <- cbind(1, data$a, data$b)
  z <- do.call(
    cbind,
    lapply(1:12, function(task) x[, 1:2] * (data$task == task))
  )
  for (method in c("reml", "auto")) {
    fit <- metaridge(y ~ a + b + (a | task), data, method, sigma2 = 0.5)
    # The covariance of the errors in the fixed effects, then in all tasks'.
    precision <- crossprod(cbind(x, z)) / fit$sigma2
    precision[-(1:3), -(1:3)] <- precision[-(1:3), -(1:3)] +
      diag(12) %x% solve(VarCorr(fit))
    covariance <- solve(precision)
    expect_close(
      t(compute_task_uncertainty(fit, 1:12, FALSE)$se),
      sqrt(diag(covariance)[-(1:3)])
    )
    for (task in c(1, 7)) {
      selection <- cbind(diag(3), t(1:12 == task) %x% diag(1, 3, 2))
      expect_close(
        vcov(fit, task = task),
        selection %*% covariance %*% t(selection)
      )
    }
  }
  expect_identical(
    dimnames(vcov(fit, task = "7")),
    rep(list(colnames(coef(fit))), 2)
  )
  expect_metaridge_error(vcov(fit, task = 13), "argument", "`task`")
  expect_metaridge_error(vcov(fit, task = 1:2), "argument", "`task`")
})

test_that("a task with many rows has the residual degrees of freedom", {
  set.seed(1)
  data <- data.frame(task = rep(1:3, each = 80))
  data$y <- c(-3, 0, 4)[data$task] + rnorm(240)
  fit <- metaridge(y ~ 1 | task, data, "reml")
  bounds <- predict(fit, data[1, ], interval = "confidence")
  expected <- predict(
    lm(y ~ factor(task), data),
    data[1, ],
    interval = "confidence"
  )
  expect_equal(diff(bounds[1, -1]), diff(expected[1, -1]), tolerance = 0.01)
})

test_that("with task scales, intervals for coefficients cover in all tasks", {
  set.seed(2)
  task <- rep(1:400, each = 12)
  noise_sd <- exp(rnorm(400, sd = 0.7))
  slopes <- rnorm(400)
  data <- data.frame(task, a = rnorm(4800))
  data$y <- rnorm(400)[task] +
    slopes[task] * data$a +
    noise_sd[task] * rnorm(4800)
  fit <- metaridge(y ~ a | task, data)
  errors <- compute_task_uncertainty(fit, 1:400, TRUE)
  is_covered <- abs(coef(fit)[, "a"] - slopes) <
    qt(0.95, errors$df[, "a"]) * errors$se[, "a"]
  expect_lt(max(abs(tapply(is_covered, noise_sd > 1, mean) - 0.9)), 0.06)
  expect_equal(sqrt(diag(vcov(fit, task = 5))), errors$se[5, ])
})
