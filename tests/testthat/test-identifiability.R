test_that("an aliased coefficient has no interval, nor do rows that need it", {
  data <- transform(simulate_panel_data(), promotion = 0, double_a = 2 * a)
  fit <- metaridge(y ~ a + promotion + double_a + (a | task), data, "reml")
  reduced <- metaridge(y ~ a | task, data, "reml")
  expect_equal(confint(fit)[1:2, ], confint(reduced))
  expect_true(all(is.na(c(
    confint(fit)[3:4, ],
    vcov(fit)[3:4, ],
    tidy(fit)$std.error[3:4]
  ))))
  expect_equal(vcov(fit, complete = FALSE), vcov(reduced))

  rows <- data[c(1, 20, 2), ]
  expected <- predict(reduced, rows, interval = "prediction")
  expect_equal(
    expect_silent(predict(fit, rows, interval = "prediction")),
    expected
  )
  for (column in c("promotion", "double_a")) {
    changed <- rows
    changed[2, column] <- 1
    expect_warning(
      actual <- predict(fit, changed, interval = "prediction"),
      column,
      class = "metaridge_warning_not_estimable"
    )
    expect_equal(actual, replace(expected, c(5, 8), NA))
    expect_warning(
      actual <- predict(
        fit,
        rows,
        transform(changed[2, ], y = 0),
        "prediction"
      ),
      "`context`"
    )
    expect_identical(is.na(actual[, "lwr"]), c(FALSE, TRUE, FALSE))
  }
})

test_that("a task list warns of rows outside the training design", {
  tasks <- convert_to_task_list(transform(simulate_panel_data(), b = 0))
  fit <- metaridge(tasks)
  tasks[[2]]$X[1, "b"] <- 1
  expect_warning(
    actual <- predict(fit, tasks[1:2], interval = "confidence"),
    "\"b\""
  )
  expect_identical(which(is.na(actual[, "lwr"])), 13L)
})

test_that("unidentified variances are named, and give NA intervals", {
  data <- transform(simulate_panel_data(10, 6), row = 1:60, constant = 3)
  formulas <- list(
    "one row per task" = y ~ a + (1 | row),
    "fixed and random" = y ~ a + factor(task) + (1 | task),
    "constant response" = constant ~ a | task
  )
  for (cause in names(formulas)) {
    for (method in c("auto", "reml")) {
      expect_warning(
        fit <- metaridge(formulas[[cause]], data, method),
        cause,
        class = "metaridge_warning_unidentified"
      )
      expect_false(fit$identified)
      expect_output(print(summary(fit)), "Between tasks \\(not identified\\)")
      expect_identical(anyNA(confint(fit)), cause != "one row per task")
      bounds <- predict(fit, data[1, ], interval = "confidence")
      expect_identical(anyNA(bounds), cause != "fixed and random")
    }
  }
})

test_that("the default has no degrees of freedom", {
  fit <- metaridge(y ~ a | task, simulate_panel_data())
  expect_identical(c(attr(logLik(fit), "df"), AIC(fit)), c(NA_real_, NA_real_))
})
