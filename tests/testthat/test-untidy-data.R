test_that("units and origins do not change predictions", {
  data <- simulate_panel_data()
  for (method in all_methods) {
    expected <- predict_new_tasks(data, method = method)
    for (changed in list(
      data$a * 1e6,
      data$a + 2000,
      data$a + 1.7e9,
      -data$a
    )) {
      expect_close(
        predict_new_tasks(replace(data, "a", changed), method = method),
        expected,
        1e-5
      )
    }
    for (unit in c(1e-8, 1e8)) {
      expect_close(
        predict_new_tasks(transform(data, y = y * unit), method = method),
        unit * expected,
        1e-5
      )
    }
  }
})

test_that("the order of terms, rows and levels does not change predictions", {
  data <- simulate_panel_data()
  parts <- split_panel_data(data)
  for (method in c("auto", "reml")) {
    expected <- predict_new_tasks(data, method = method)
    expect_close(
      predict_new_tasks(data, y ~ f + b + a | task, method),
      expected,
      1e-5
    )
    expect_close(predict_new_tasks(data, y ~ . | task, method), expected)
    expect_close(
      predict_new_tasks(transform(data, f = relevel(f, "w")), method = method),
      expected,
      1e-5
    )
    fit <- metaridge(y ~ a + b + f | task, parts$train[sample(384), ], method)
    expect_close(
      predict(fit, parts$test, parts$context[32:1, ]),
      expected,
      1e-5
    )
  }
})

test_that("levels may be reordered or absent in newdata", {
  data <- simulate_panel_data()
  fit <- metaridge(y ~ a + f | task, data)
  expect_equal(
    predict(fit, transform(data, f = factor(f, c("w", "x", "v", "u")))),
    unname(fitted(fit))
  )
  expect_equal(
    predict(fit, droplevels(data[data$f == "v", ])),
    unname(fitted(fit)[data$f == "v"])
  )
})

test_that("character, ordered, logical and Date columns act as their numbers", {
  data <- transform(
    simulate_panel_data(),
    b = round(100 * b),
    a = as.double(a > 0)
  )
  expected <- predict_new_tasks(data)
  expect_close(
    predict_new_tasks(transform(data, f = as.character(f))),
    expected
  )
  expect_close(
    predict_new_tasks(transform(data, f = as.ordered(f))),
    expected,
    1e-5
  )
  expect_close(predict_new_tasks(transform(data, a = a > 0)), expected)
  expect_close(
    predict_new_tasks(transform(data, b = as.Date("2020-01-01") + b)),
    expected
  )
  expect_close(
    predict_new_tasks(transform(data, b = as.POSIXct("2020-01-01", "UTC") + b)),
    expected
  )
})

test_that("tibbles and data.tables are data frames", {
  skip_if_not_installed("tibble")
  skip_if_not_installed("data.table")
  data <- simulate_panel_data()
  for (change in c(tibble::as_tibble, data.table::as.data.table)) {
    expect_equal(
      predict_new_tasks(data, y ~ . | task, change = change),
      predict_new_tasks(data)
    )
  }
})

test_that("any column name works, and is never run as code", {
  data <- simulate_panel_data()
  rename_columns <- function(part) {
    setNames(part, c("store id", "stop('{a}')", "a`b", "caf\u00e9", "my y"))
  }
  expect_equal(
    predict_new_tasks(data, `my y` ~ . | `store id`, change = rename_columns),
    predict_new_tasks(data)
  )
  data <- rename_columns(data)
  data[3, 2] <- Inf
  expect_metaridge_error(
    metaridge(`my y` ~ . | `store id`, data),
    "column",
    "stop\\('\\{a\\}'\\)"
  )
})

test_that("ids match as numbers, text and factors", {
  data <- transform(simulate_panel_data(), task = task * 1e5)
  fit <- metaridge(y ~ a | task, data)
  for (ids in list(
    as.integer(data$task),
    as.character(data$task),
    sprintf("%.0f", data$task),
    factor(data$task)
  )) {
    expect_equal(predict(fit, replace(data, "task", list(ids))), predict(fit))
  }
  expect_identical(rownames(coef(fit))[1], "100000")
  data$task <- data$task / 1e6 * (1 + 2e-16 * (data$a > 0))
  expect_equal(fitted(metaridge(y ~ a | task, data)), fitted(fit))
})

test_that("task lists may hold integers, data frames and shuffled columns", {
  tasks <- convert_to_task_list(transform(
    simulate_panel_data(),
    a = round(9 * a),
    b = round(9 * b)
  ))
  expected <- hypercov(tasks)$omega
  storage.mode(tasks[[1]]$X) <- "integer"
  tasks[[2]]$X <- as.data.frame(tasks[[2]]$X)
  tasks[[3]]$y <- cbind(tasks[[3]]$y)
  tasks[[4]]$X <- tasks[[4]]$X[, 3:1]
  tasks[[5]] <- rev(tasks[[5]])
  expect_identical(hypercov(tasks)$omega, expected)
})

test_that("missing values, blank rows, subsets and zero weights drop rows", {
  data <- transform(simulate_panel_data(), f = as.character(f))
  expected <- metaridge(y ~ a + f | task, data[-(2:4), ])
  incomplete <- data
  incomplete$a[2] <- incomplete[3, ] <- NA
  incomplete$f[4] <- " "
  expect_equal(
    fitted(metaridge(y ~ a + f | task, incomplete)),
    fitted(expected)
  )
  padded <- metaridge(y ~ a + f | task, incomplete, na.action = na.exclude)
  expect_identical(which(is.na(residuals(padded))), setNames(nm = 2:4))
  expect_equal(fitted(padded)[-(2:4)], fitted(expected))
  expect_identical(nrow(augment(padded)), 480L)
  expect_equal(nobs(padded), 477)
  expect_metaridge_error(
    metaridge(y ~ a | task, incomplete, na.action = na.fail),
    "column",
    "\"a\""
  )
  data$keep <- !seq_len(480) %in% 2:4
  expect_equal(
    coef(metaridge(y ~ a + f | task, data, subset = keep)),
    coef(expected)
  )
  expect_equal(
    coef(metaridge(y ~ a + f | task, data, weights = 1 * keep)),
    coef(expected)
  )
})
