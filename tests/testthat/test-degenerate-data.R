test_that("two rows per task with a slope, and one-row tasks, are fitted", {
  set.seed(1)
  for (n in 1:2) {
    data <- data.frame(task = rep(1:3000, each = n), a = rnorm(3000 * n))
    data$y <- 2 +
      (1 + rnorm(3000, sd = 2)[data$task]) * data$a +
      rnorm(3000)[data$task] +
      rnorm(3000 * n)
    for (method in c("auto", "reml", "moment")) {
      expect_warning(
        fit <- metaridge(y ~ a | task, data, method),
        if (n == 1) "one row per task" else NA
      )
      expect_true(fit$converged)
      expect_close(fixef(fit), c(2, 1), 0.1)
      expect_close(VarCorr(fit)[2, 2], 4, 0.2)
      # One row cannot tell the intercept's variance from the noise.
      expect_close(VarCorr(fit)[1, 1] + fit$sigma2, 2, 0.2)
    }
  }
})

test_that("noise-free responses are predicted exactly", {
  data <- simulate_panel_data()
  data$y <- rnorm(40)[data$task] + rnorm(40)[data$task] * data$a
  for (method in all_methods) {
    expect_close(
      predict_new_tasks(data, y ~ a | task, method),
      split_panel_data(data)$test$y,
      1e-5
    )
  }
})

test_that("constant responses are predicted", {
  data <- simulate_panel_data()
  data$y[data$task %in% c(1, 40)] <- 5
  for (method in all_methods) {
    expect_close(
      predict_new_tasks(data, method = method),
      predict_new_tasks(transform(data, y = y + 1e-7 * a), method = method),
      1e-5
    )
    expect_warning(
      actual <- predict_new_tasks(transform(data, y = 3), method = method),
      class = "metaridge_warning_unidentified"
    )
    expect_close(actual, rep(3, 64))
  }
})

test_that("duplicated, constant and collinear columns change little", {
  data <- transform(
    simulate_panel_data(),
    duplicate = a,
    one = 7,
    none = 0,
    both = a - 2 * b
  )
  for (method in c("auto", "reml", "ml", "moment")) {
    expected <- predict_new_tasks(data, method = method)
    expect_close(
      predict_new_tasks(data, y ~ a + b + f + one + none | task, method),
      expected,
      1e-5
    )
    expect_close(
      predict_new_tasks(data, y ~ a + b + f + duplicate + both | task, method),
      expected,
      if (method %in% c("reml", "ml")) 1e-5 else 0.1
    )
  }
  fit_summary <- summary(metaridge(y ~ a + duplicate | task, data))
  expect_identical(fit_summary$aliased, "duplicate")
})

test_that("a predictor may be constant within tasks", {
  data <- simulate_panel_data(200)
  data$z <- rnorm(200)[data$task]
  data$y <- data$y + 3 * data$z
  for (method in c("auto", "reml", "moment")) {
    fit <- metaridge(y ~ a + z | task, data, method)
    expect_true(fit$converged)
    expect_close(fixef(fit)[["z"]], 3, 0.15)
  }
})
