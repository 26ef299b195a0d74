simulate_timed_data <- function() {
  data <- simulate_panel_data(24, 10)
  data$time <- ave(data$a, data$task, FUN = function(x) sample(length(x)))
  data$weight <- runif(nrow(data), 0.5, 2)
  # Task 1 is too short to be tested.
  data[data$task > 1 | data$time <= 3, ]
}

# One row per test row, from the public functions.
score_by_loop <- function(formula, data, folds, size, max_size, level) {
  do.call(
    rbind,
    lapply(unique(folds), function(fold) {
      is_new <- folds[data$task] == fold
      fit <- metaridge(formula, data[!is_new, ], "reml", weights = weight)
      context <- if (size > 0) data[is_new & data$time <= size, ]
      test <- data[is_new & data$time > max_size, ]
      predict_test <- function(...) {
        suppressMessages(predict(fit, test, context, ...))
      }
      bounds <- predict_test(interval = "prediction", level = level)
      pooled <- lm(y ~ a + b, data[!is_new, ], weights = weight)
      data.frame(
        test[c("task", "weight")],
        error = test$weight * (test$y - bounds[, "fit"])^2,
        pooled_error = test$weight * (test$y - predict(pooled, test))^2,
        is_covered = bounds[, "lwr"] < test$y & test$y < bounds[, "upr"],
        log_density = predict_test(type = "log_density")
      )
    })
  )
}

test_that("the results are those of a loop over metaridge() and predict()", {
  data <- simulate_timed_data()
  folds <- rep(1:3, 8)
  cv <- cv_metaridge(
    y ~ a + b | task,
    data,
    method = "reml",
    weights = weight,
    context_size = c(4, 0, 2),
    folds = folds,
    order_by = time,
    level = 0.8
  )
  expect_equal(
    cv[c("task_count", "row_count", "fold_count")],
    list(23, 23 * 6, 3),
    ignore_attr = TRUE
  )
  compute_se <- function(terms, task) sd(rowsum(terms, task)) * sqrt(23)
  for (size in c(0, 2, 4)) {
    results <- cv$results[cv$results$context_size == size, ]
    expect_identical(
      results$model,
      c("metaridge", "random intercept", "pooled")
    )
    full <- score_by_loop(y ~ a + b | task, data, folds, size, 4, 0.8)
    simple <- score_by_loop(y ~ a + b + (1 | task), data, folds, size, 4, 0.8)
    errors <- cbind(full$error, simple$error, full$pooled_error)
    mse <- colSums(errors) / sum(full$weight)
    expect_close(results$mse, mse, 1e-5)
    expect_close(results$gain[-1], 1 - mse[1] / mse[-1], 1e-4)
    expect_close(
      results$coverage[1:2],
      c(mean(full$is_covered), mean(simple$is_covered))
    )
    expect_close(
      results$log_density[1:2],
      c(mean(full$log_density), mean(simple$log_density)),
      1e-5
    )
    expect_close(
      results$mse_se[1],
      compute_se(full$error - mse[1] * full$weight, full$task) /
        sum(full$weight),
      1e-5
    )
    expect_close(
      results$gain_se[2],
      compute_se(full$error - mse[1] / mse[2] * simple$error, full$task) /
        sum(simple$error),
      1e-4
    )
    difference <- full$log_density - simple$log_density
    expect_close(results$log_density_gain[2], mean(difference), 1e-4)
    expect_close(
      results$log_density_gain_se[2],
      compute_se(difference, full$task) / nrow(full),
      1e-4
    )
  }
})

test_that("the pooled baseline has the predictive density of lm()", {
  data <- simulate_panel_data(200, 3)
  data$time <- 1:3
  # The slope within tasks is far from the pooled one, with little noise.
  data$y <- data$a + 5 * ave(data$a, data$task) + 1e-5 * data$y
  folds <- rep(1:2, 100)
  cv <- cv_metaridge(
    y ~ a + (1 | task),
    data,
    method = "reml",
    context_size = 1,
    folds = folds,
    order_by = time
  )
  densities <- sapply(1:2, function(fold) {
    is_new <- folds[data$task] == fold
    test <- data[is_new & data$time > 1, ]
    predicted <- predict(lm(y ~ a, data[!is_new, ]), test, se.fit = TRUE)
    scale <- sqrt(predicted$se.fit^2 + predicted$residual.scale^2)
    dt((test$y - predicted$fit) / scale, predicted$df, log = TRUE) - log(scale)
  })
  expect_close(cv$results$log_density[3], mean(densities), 1e-4)
})

test_that("the results depend on no label, row order or random number", {
  data <- simulate_timed_data()
  run_cv <- function(data) cv_metaridge(y ~ a + b | task, data)
  state <- .Random.seed
  expected <- run_cv(data)
  expect_identical(.Random.seed, state)
  data$task <- paste0("id", sample(24))[data$task]
  expect_equal(run_cv(data[sample(nrow(data)), ]), expected, tolerance = 1e-8)
  expect_identical(unique(expected$results$context_size), c(0L, 1L, 3L, 5L))
  expect_output(print(expected), "random intercept")
})

test_that("a task list gives the results of its formula", {
  data <- simulate_timed_data()
  run_cv <- function(...) cv_metaridge(..., method = "reml", context_size = 0:2)
  tasks <- convert_to_task_list(data)
  expect_equal(run_cv(tasks), run_cv(y ~ a + b | task, data))
  expect_equal(
    run_cv(tasks, order_by = data$time),
    run_cv(y ~ a + b | task, data, order_by = "time")
  )
  slopes <- lapply(tasks, function(task) list(X = task$X[, -1], y = task$y))
  expect_identical(
    unique(run_cv(slopes, mean = FALSE)$results$model),
    c("metaridge", "pooled")
  )
})

test_that("order_by follows the rows through subset, NA and zero weights", {
  data <- simulate_timed_data()
  data$y[c(5, 50)] <- NA
  data$weight[c(7, 70)] <- 0
  data$date <- as.Date("2020-01-01") + data$time
  clean <- data[!is.na(data$y) & data$weight > 0 & data$task != 9, ]
  expect_equal(
    cv_metaridge(
      y ~ a | task,
      data,
      weights = weight,
      subset = task != 9,
      order_by = date
    ),
    cv_metaridge(y ~ a | task, clean, weights = weight, order_by = time)
  )
})

test_that("a level that only held-out tasks have is scored", {
  data <- simulate_timed_data()
  data$kind <- ifelse(data$task == 2, "rare", "common")
  cv <- expect_silent(cv_metaridge(y ~ a + kind + (a | task), data))
  expect_true(all(is.finite(cv$results$log_density)))
})

test_that("invalid arguments are rejected", {
  data <- simulate_timed_data()
  run_cv <- function(...) cv_metaridge(y ~ a | task, data, ...)
  expect_metaridge_error(run_cv(context_size = 10), "argument", "context_size")
  expect_metaridge_error(run_cv(context_size = -1), "argument", "context_size")
  expect_metaridge_error(run_cv(order_by = "absent"), "column", "absent")
  expect_metaridge_error(run_cv(order_by = absent), "argument", "order_by")
  expect_metaridge_error(run_cv(order_by = 1:3), "argument", "order_by")
  expect_metaridge_error(
    run_cv(order_by = as.character(time)),
    "argument",
    "text"
  )
  expect_metaridge_error(
    run_cv(order_by = replace(time, 1, NA)),
    "argument",
    "NA"
  )
  expect_metaridge_error(run_cv(folds = c(2, rep(1, 23))), "task", "folds")
  expect_metaridge_error(run_cv(unknown = 1), "argument", "unknown")
  expect_warning(
    run_cv(keep_data = TRUE),
    class = "metaridge_warning_ignored_argument"
  )
})
