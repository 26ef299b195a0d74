# The default's noise variance and prior scale per task.

simulate_unequal_noise <- function(task_count, row_count, log_sd = 0.7) {
  task <- rep(seq_len(task_count), each = row_count)
  noise_sd <- exp(rnorm(task_count, sd = log_sd))[task]
  data <- data.frame(
    task,
    noise_sd,
    a = rnorm(length(task)),
    b = rnorm(length(task))
  )
  data$y <- rnorm(task_count)[task] +
    (1 + rnorm(task_count, sd = 0.5)[task]) * data$a +
    data$b +
    noise_sd * rnorm(length(task))
  data
}

test_that("prediction intervals cover in noisy and in quiet tasks", {
  set.seed(1)
  data <- simulate_unequal_noise(800, 50)
  is_test <- rep(1:50, 800) > 20
  is_new <- data$task > 200
  fit <- metaridge(
    y ~ a + b | task,
    data[!is_test & !is_new, ],
    keep_data = FALSE
  )
  test <- data[is_test & is_new, ]
  bounds <- predict(fit, test, data[!is_test & is_new, ], "prediction")
  is_covered <- bounds[, "lwr"] < test$y & test$y < bounds[, "upr"]
  expect_gt(
    mean(is_covered[test$noise_sd >= quantile(test$noise_sd, 0.9)]),
    0.91
  )
  expect_lt(mean(is_covered[test$noise_sd <= median(test$noise_sd)]), 0.98)
  expect_equal(
    fit$task_scales$noise_sd,
    qlnorm(c(0.1, 0.5, 0.9), 0, 0.7),
    tolerance = 0.2,
    ignore_attr = TRUE
  )
  expect_equal(fit$sigma2, mean(data$noise_sd[!is_new]^2), tolerance = 0.1)
})

test_that("equal scales, and a given sigma2, leave one scale for all tasks", {
  set.seed(2)
  has_scales <- replicate(
    20,
    !is.null(
      metaridge(y ~ a + b | task, simulate_unequal_noise(50, 10, 0))$task_scales
    )
  )
  expect_lte(sum(has_scales), 1)
  fit <- metaridge(y ~ a | task, simulate_unequal_noise(50, 10), sigma2 = 2)
  expect_null(fit$task_scales)
  expect_identical(fit$sigma2, 2)
})

test_that("a task's effects are the dense mixture's posterior mean", {
  set.seed(3)
  data <- simulate_unequal_noise(80, 8)
  fit <- metaridge(y ~ a + b + (a | task), data)
  scales <- fit$standardised_model$task_scales
  for (row_count in c(1, 2, 8)) {
    rows <- transform(data[seq_len(row_count), ], task = 0)
    z <- cbind(1, rows$a)
    residual <- rows$y - cbind(z, rows$b) %*% fixef(fit)
    build_v <- function(ratio) {
      ratio * z %*% VarCorr(fit) %*% t(z) + diag(fit$sigma2, row_count)
    }
    compute_mean <- function(ratio) {
      ratio * VarCorr(fit) %*% t(z) %*% solve(build_v(ratio), residual)
    }
    # The multivariate t density, up to a constant.
    densities <- mapply(
      function(ratio, noise_scale) {
        v <- noise_scale * build_v(ratio)
        df <- scales$degrees_of_freedom
        (1 + sum(residual * solve(v, residual)) / df)^(-(df + row_count) / 2) /
          sqrt(det(v))
      },
      scales$ratios,
      scales$noise_scales
    )
    probabilities <- proportions(densities * exp(scales$log_probabilities))
    expected <- scales$mixture_weight *
      sapply(scales$ratios, compute_mean) %*% probabilities +
      (1 - scales$mixture_weight) * compute_mean(scales$reference_ratio)
    expect_close(ranef(adapt(fit, rows))["0", ], expected)
  }
})

test_that("the density integrates to the level over an interval", {
  set.seed(4)
  data <- simulate_unequal_noise(40, 8)
  data$w <- runif(320, 0.5, 2)
  for (method in c("auto", "reml")) {
    fit <- metaridge(y ~ a + offset(b) | task, data, method, weights = w)
    for (task in c(1, 99)) {
      row <- replace(data[1, ], "task", task)
      compute_density <- function(values) {
        exp(suppressMessages(predict(
          fit,
          cbind(row[names(row) != "y"], y = values, row.names = NULL),
          type = "log_density"
        )))
      }
      bounds <- suppressMessages(predict(
        fit,
        row,
        interval = "prediction",
        level = 0.8
      ))
      expect_equal(
        integrate(compute_density, bounds[, "lwr"], bounds[, "upr"])$value,
        0.8,
        tolerance = 1e-4
      )
    }
    expect_equal(
      predict(fit, type = "log_density"),
      predict(fit, data, type = "log_density")
    )
  }
  data$y[2] <- NA
  expect_identical(
    is.na(predict(fit, data[1:3, ], type = "log_density")),
    c(FALSE, TRUE, FALSE)
  )
  expect_metaridge_error(
    predict(fit, data[names(data) != "y"], type = "log_density"),
    "column",
    "\"y\""
  )
  expect_metaridge_error(
    predict(fit, data, interval = "prediction", type = "log_density"),
    "argument",
    "interval"
  )
  tasks <- convert_to_task_list(data[-2, ])
  listed <- metaridge(tasks)
  expect_equal(
    predict(listed, tasks, type = "log_density"),
    predict(metaridge(y ~ a + b | task, data), type = "log_density"),
    tolerance = 1e-6
  )
})

test_that("simulated tasks differ in noise as the fit's do", {
  set.seed(5)
  data <- simulate_unequal_noise(200, 20)
  fit <- metaridge(y ~ a + b | task, data)
  compute_spread <- function(y) {
    sd(log(sapply(
      split(data.frame(y, data[c("a", "b")]), data$task),
      function(rows) sigma(lm(y ~ a + b, rows))
    )))
  }
  expect_equal(
    compute_spread(simulate(fit, seed = 1)[[1]]),
    compute_spread(data$y),
    tolerance = 0.2
  )
})
