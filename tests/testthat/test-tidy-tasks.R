test_that("the tasks' standard errors are those of Henderson's equations", {
  data <- simulate_panel_data(9, 12)[-c(1, 2, 20), ]
  data$y <- data$y + 2 * rnorm(9)[data$task] * data$a
  fit <- metaridge(y ~ b + a + (a | task), data, "reml")
  x <- model.matrix(~ b + a, data)
  indicators <- outer(data$task, 1:9, "==")
  design <- cbind(x, indicators, indicators * data$a)
  precision <- crossprod(design) / sigma(fit)^2
  precision[-(1:3), -(1:3)] <- precision[-(1:3), -(1:3)] +
    solve(VarCorr(fit)) %x% diag(9)
  covariance <- solve(precision)
  coefficient_map <- cbind(diag(3) %x% rep(1, 9), matrix(0, 27, 18))
  coefficient_map[-(10:18), -(1:3)] <- diag(18)

  tidied <- tidy(
    fit,
    c("ran_vals", "ran_coefs"),
    conf.int = TRUE,
    conf.level = 0.9
  )
  expect_identical(tidied$effect, rep(c("ran_vals", "ran_coefs"), c(18, 27)))
  expect_identical(tidied$level, rep(as.character(1:9), 5))
  expect_identical(
    tidied$term,
    rep(c("(Intercept)", "a", colnames(x)), each = 9)
  )
  expect_identical(tidied$estimate, c(ranef(fit), coef(fit)))
  variances <- c(
    diag(covariance)[-(1:3)],
    diag(coefficient_map %*% covariance %*% t(coefficient_map))
  )
  expect_close(tidied$std.error, unname(sqrt(variances)))
  expect_close(
    tidied$conf.high - tidied$estimate,
    qt(0.95, tidied$df) * tidied$std.error
  )
})

test_that("a fit without rows tidies the tasks that it has adapted to", {
  parts <- split_panel_data(simulate_panel_data())
  fit <- metaridge(y ~ a | task, parts$train)
  small <- update(fit, keep_data = FALSE)
  expect_identical(nrow(tidy(small, "ran_coefs", conf.int = TRUE)), 0L)
  expected <- tidy(adapt(fit, parts$context), "ran_coefs")
  expect_equal(
    tidy(adapt(small, parts$context), "ran_coefs"),
    expected[expected$level %in% parts$context$task, ],
    ignore_attr = TRUE
  )
})

test_that("summary() reports the spread of the tasks' scales", {
  set.seed(1)
  task <- rep(1:200, each = 30)
  noise_sd <- exp(rnorm(200, sd = 0.7))
  data <- data.frame(task, y = rnorm(200)[task] + noise_sd[task] * rnorm(6000))
  result <- summary(metaridge(y ~ 1 | task, data))
  expect_close(
    result$task_scales$noise_sd,
    quantile(noise_sd, c(0.1, 0.5, 0.9)),
    0.15
  )
  expect_output(print(result), "Scales differ by task")
  expect_null(summary(metaridge(y ~ 1 | task, data, "reml"))$task_scales)
})
