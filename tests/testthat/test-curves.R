make_curves <- function(task_count = 40, row_count = 25) {
  set.seed(4)
  data <- data.frame(task = rep(seq_len(task_count), each = row_count))
  data$x <- runif(nrow(data), 0, 6)
  data$mean <- 2 *
    sin(data$x) +
    rnorm(task_count)[data$task] +
    rnorm(task_count)[data$task] * cos(data$x / 2)^2
  data$y <- data$mean + rnorm(nrow(data), sd = 0.3)
  data
}
curves <- make_curves()

test_that("curves in the mean and per task each lower the error", {
  formulas <- c(y ~ x | task, y ~ s(x) + (x | task), y ~ s(x) | task)
  for (method in c("auto", "reml", "ml")) {
    errors <- vapply(formulas, FUN.VALUE = 1, function(formula) {
      mean((fitted(metaridge(formula, curves, method)) - curves$mean)^2)
    })
    expect_lt(errors[2], 0.2 * errors[1])
    expect_lt(errors[3], 0.3 * errors[2])
  }
})

test_that("the criterion and the intervals are those of the dense model", {
  data <- make_curves(12, 15)
  fit <- metaridge(y ~ s(x) | task, data, "reml")
  x <- fit$task_table$rows$x
  compute_kernel <- function(prior) {
    sigma(fit)^2 * tcrossprod(x %*% prior$transform %*% prior$relative_factor)
  }
  kernel <- compute_kernel(fit$shared_model$mean_curves) +
    compute_kernel(fit$shared_model$task) * outer(data$task, data$task, "==")
  inverse <- solve(kernel + diag(sigma(fit)^2, 180))
  line <- cbind(1, data$x)
  information <- t(line) %*% inverse %*% line
  projection <- inverse -
    inverse %*% line %*% solve(information, t(line) %*% inverse)
  criterion <- determinant(information)$modulus -
    determinant(inverse)$modulus +
    data$y %*% projection %*% data$y +
    178 * log(2 * pi)
  expect_equal(fit$deviance, c(criterion))
  expect_equal(unname(residuals(fit)), sigma(fit)^2 * c(projection %*% data$y))
  expect_equal(
    compute_confidence_scale(fit, data)^2,
    sigma(fit)^2 - sigma(fit)^4 * unname(diag(projection))
  )
})

test_that("a straight line gets almost no curve", {
  set.seed(1)
  data <- transform(curves, y = x + rnorm(40)[task] + rnorm(1000))
  table <- summary(metaridge(y ~ s(x) | task, data))$curves
  expect_identical(table$group, c("(mean)", "task"))
  expect_lt(max(table$variance_share), 0.005)
  table <- summary(metaridge(y ~ s(x) | task, curves))$curves
  curved <- residuals(lm(2 * sin(x) ~ x, curves))
  expect_equal(table$sd[1], sd(curved), tolerance = 0.1)
  expect_gt(table$edf[1], 4)
})

test_that("a curve continues linearly, without a jump or a corner", {
  fit <- metaridge(y ~ s(x) | task, curves)
  for (end in range(curves$x)) {
    outward <- sign(end - 3)
    new <- data.frame(task = 1, x = end + outward * c(-1e-5, 0, 1, 2, 50))
    slopes <- diff(predict(fit, new)) / diff(new$x)
    expect_equal(slopes[3:4], slopes[c(2, 2)])
    expect_equal(slopes[1], slopes[2], tolerance = 1e-2)
  }
})

test_that("numbers, dates, times and expressions give one curve", {
  data <- transform(curves, day = round(100 * x))
  data$date <- as.Date("2020-01-01") + data$day
  data$time <- as.POSIXct("2020-01-01", "UTC") + 3600 * data$day
  expected <- predict(metaridge(y ~ s(day) | task, data), data[1:3, ])
  for (formula in c(
    y ~ s(date) | task,
    y ~ s(time) | task,
    y ~ s(2 * day - 1) | task
  )) {
    fit <- metaridge(formula, data)
    expect_equal(predict(fit, data[1:3, ]), expected, tolerance = 1e-6)
    expect_equal(predict(fit, data[2, ]), expected[2], tolerance = 1e-6)
  }
})

test_that("too few distinct values give the linear term", {
  data <- transform(curves, x = x %/% 2)
  expect_message(fit <- metaridge(y ~ s(x) | task, data), "linear term")
  expect_identical(coef(fit), coef(metaridge(y ~ x | task, data)))
})

test_that("`k` sets the basis size, and a function named `s` is not called", {
  s <- function(...) stop("called")
  size <- 3
  fit <- metaridge(y ~ s(x, k = 6) + (s(x, k = size) | task), curves)
  expect_identical(summary(fit)$curves$k, c(6L, 3L))
  expect_identical(colnames(coef(fit)), c("(Intercept)", "x"))
  expect_identical(names(fixef(fit)), c("(Intercept)", "x"))
  expect_identical(rownames(vcov(fit, task = 1)), c("(Intercept)", "x"))
  fit <- update(metaridge(y ~ s(x) | task, curves), . ~ . + I(x > 3))
  expect_identical(summary(fit)$curves$k, c(24L, 10L))
})

test_that("invalid curves are refused by name", {
  data <- transform(curves, g = letters[1 + task %% 3], z = x^2)
  expect_refusal <- function(formula, pattern, ...) {
    expect_error(
      metaridge(formula, data, ...),
      pattern,
      fixed = TRUE,
      class = "metaridge_error"
    )
  }
  expect_refusal(y ~ s(g) | task, "`s(g)` requires")
  expect_refusal(y ~ s(x):g | task, "a term by itself")
  expect_refusal(y ~ s(x, z) | task, "one variable")
  expect_refusal(y ~ s(x, by = g) | task, "one variable")
  expect_refusal(y ~ s(x, k = 0) | task, "`k`")
  expect_refusal(y ~ s(x) | task, "\"moment\"", method = "moment")
})

test_that("a new task's curve is learned from its context", {
  is_new <- curves$task > 30
  is_context <- is_new & seq_along(is_new) %% 2 == 0
  test <- curves[is_new & !is_context, ]
  fit <- metaridge(y ~ s(x) | task, curves[!is_new, ], keep_data = FALSE)
  bounds <- predict(fit, test, curves[is_context, ], "prediction", 0.9)
  expect_lt(mean((bounds[, "fit"] - test$mean)^2), 0.05)
  coverage <- mean(bounds[, "lwr"] < test$y & test$y < bounds[, "upr"])
  expect_equal(coverage, 0.9, tolerance = 0.07)
})

test_that("curves combine with other factors, and are plotted", {
  data <- transform(curves, site = seq_along(y) %% 7)
  data$y <- data$y + data$site
  fit <- metaridge(y ~ s(x) + (s(x) | task) + (1 | site), data)
  expect_lt(mean((fitted(fit) - data$mean - data$site)^2), 0.03)
  evaluated <- evaluate_curve(fit, "x", 0.95)
  expect_equal(
    evaluated$mean[, "fit"],
    predict(fit, data.frame(x = evaluated$x), re.form = NA)
  )
  pdf(NULL)
  on.exit(dev.off())
  expect_invisible(plot(fit))
  expect_error(
    plot(metaridge(y ~ x | task, data), "curves"),
    class = "metaridge_error_argument"
  )
})

test_that("the learning curve starts at the variance of a new task's rows", {
  fit <- metaridge(y ~ s(x) | task, curves, "reml")
  task <- fit$shared_model$task
  z <- fit$task_table$rows$x %*% task$transform %*% task$relative_factor
  expect_equal(
    learning_curve(fit, 0)$curve$risk,
    sigma(fit)^2 * (1 + mean(rowSums(z^2)))
  )
  expect_metaridge_error(ridge_risk(fit, 5), "argument", "curve per task")
})
