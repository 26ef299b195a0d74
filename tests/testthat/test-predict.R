test_that("predictions and intervals follow the dense formulas", {
  data <- simulate_panel_data(40, 6)
  data$z <- rnorm(40)[data$task]
  new <- data.frame(task = c(3, 99), a = c(1, -2), z = c(data$z[13], 1))
  fit <- metaridge(y ~ a + z + (a | task), data, "reml")
  x <- cbind(1, data$a, data$z)
  dense <- fit_dense_model(
    x,
    x[, 1:2],
    data$y,
    data$task,
    VarCorr(fit),
    fit$sigma2
  )
  x_new <- cbind(1, new$a, new$z)
  cross <- x_new[, 1:2] %*%
    VarCorr(fit) %*%
    t(x[, 1:2]) *
    outer(new$task, data$task, "==")
  gain <- cross %*% solve(dense$v)
  mean_gradient <- x_new - gain %*% x
  variances <- diag(
    x_new[, 1:2] %*%
      VarCorr(fit) %*%
      t(x_new[, 1:2]) -
      gain %*% t(cross) +
      mean_gradient %*% dense$vcov %*% t(mean_gradient)
  )

  expect_message(
    actual <- predict(fit, new, interval = "confidence"),
    "1 task has"
  )
  expect_identical(colnames(actual), c("fit", "lwr", "upr"))
  expect_close(
    actual[, "fit"],
    x_new %*% dense$beta + gain %*% (data$y - x %*% dense$beta)
  )
  # The part of the variance that is due to the covariance between tasks.
  weights <- gain + mean_gradient %*% dense$vcov %*% t(x) %*% solve(dense$v)
  between <- variances - fit$sigma2 * rowSums(weights^2)
  df <- 1 / ((between / variances)^2 / 39 + (1 - between / variances)^2 / 237)
  expect_close(
    actual[, "upr"] - actual[, "fit"],
    qt(0.975, df) * sqrt(variances),
    1e-4
  )
  wide <- suppressMessages(predict(
    fit,
    new,
    interval = "prediction",
    level = 0.8
  ))
  expect_close(
    wide[, "fit"] - wide[, "lwr"],
    qnorm(0.9) * sqrt(variances + fit$sigma2),
    0.02
  )
})

test_that("95% prediction intervals for new tasks cover 93% to 97%", {
  for (method in c("auto", "reml")) {
    covered <- sapply(1:50, function(seed) {
      data <- simulate_panel_data(seed = seed)
      parts <- split_panel_data(data)
      fit <- metaridge(y ~ a + b + f | task, parts$train, method)
      actual <- predict(fit, parts$test, parts$context, "prediction")
      mean(parts$test$y > actual[, "lwr"] & parts$test$y < actual[, "upr"])
    })
    expect_lt(abs(mean(covered) - 0.95), 0.02)
  }
})

test_that("every method has half the error of pooled least squares", {
  data <- simulate_panel_data(80)
  parts <- split_panel_data(data)
  pooled <- mean(
    (parts$test$y - predict(lm(y ~ a + b + f, parts$train), parts$test))^2
  )
  for (method in all_methods) {
    expect_lt(
      mean((parts$test$y - predict_new_tasks(data, method = method))^2),
      pooled / 2
    )
  }
})

test_that("adapting in two batches equals one batch, and keeps the model", {
  parts <- split_panel_data(simulate_panel_data())
  fit <- metaridge(y ~ a + b + f | task, parts$train)
  rows <- rbind(parts$context, transform(parts$context[1:3, ], task = 2))
  odd <- seq_len(nrow(rows)) %% 2 == 1
  once <- adapt(fit, rows)
  twice <- adapt(adapt(fit, rows[odd, ]), rows[!odd, ])
  test <- rbind(parts$test, parts$train[13:15, ])
  expected <- predict(once, test, interval = "prediction")
  expect_equal(predict(twice, test, interval = "prediction"), expected)
  expect_identical(predict(fit, test, rows, "prediction"), expected)
  expect_identical(
    once[c("mu", "omega", "sigma2")],
    fit[c("mu", "omega", "sigma2")]
  )

  all_rows <- rbind(parts$train, rows)
  task_rows <- all_rows[all_rows$task == 2, ]
  x <- model.matrix(~ a + b + f, task_rows)
  task <- list(X = x, y = task_rows$y - x %*% fit$mu)
  expect_close(ranef(once)["2", ], ridge_coef(list(task), fit))
})

test_that("a task without labelled rows gets the mean, with one message", {
  parts <- split_panel_data(simulate_panel_data())
  fit <- metaridge(y ~ a | task, parts$train)
  messages <- capture_messages(actual <- predict(fit, parts$test))
  expect_length(messages, 1)
  expect_match(messages, "^8 tasks have no labelled rows")
  expect_close(actual, cbind(1, parts$test$a) %*% fit$mu)
})

test_that("newdata may have one row, no rows, no response, or NA", {
  data <- simulate_panel_data()
  fit <- metaridge(y ~ splines::ns(a, 2) + f | task, data)
  expected <- unname(fitted(fit))
  expect_equal(predict(fit, data[7, ]), expected[7])
  expect_identical(predict(fit, data[0, ]), double())
  expect_identical(
    dim(predict(fit, data[0, ], interval = "prediction")),
    c(0L, 3L)
  )
  expect_equal(predict(fit, data[480:1, c("f", "a", "task")]), rev(expected))
  data$a[2] <- data$f[4] <- data$task[5] <- NA
  expect_equal(
    predict(fit, data[1:6, ]),
    replace(expected[1:6], c(2, 4, 5), NA)
  )
  expect_identical(predict(fit, data[2, ]), NA_real_)
  expect_equal(predict(fit, data[1, ], context = data[0, ]), expected[1])
})

test_that("poly(), scale() and splines keep the basis of the fit", {
  data <- simulate_panel_data()
  for (formula in c(
    y ~ poly(a, 2) | task,
    y ~ scale(a) + b | task,
    y ~ splines::bs(a, 4) + (1 | task)
  )) {
    fit <- metaridge(formula, data)
    expect_equal(predict(fit, data[11:14, ]), unname(fitted(fit)[11:14]))
  }
})

test_that("task lists predict like the same rows in a data frame", {
  data <- simulate_panel_data()
  parts <- lapply(split_panel_data(data), convert_to_task_list)
  fit <- metaridge(parts$train)
  expected <- predict_new_tasks(data, y ~ a + b | task)
  expect_close(predict(fit, parts$test, parts$context), expected)
  unlabelled <- lapply(unname(parts$test), `[`, "X")
  expect_close(predict(fit, unlabelled, unname(parts$context)), expected)
  expect_equal(predict(fit, parts$train), fitted(fit))
})
