test_that("a term keeps its training statistics for new rows", {
  data <- simulate_panel_data(12, 8)
  data$z <- replace(rnorm(96), 1:2, NA)
  data$text <- as.character(data$f)
  data$start <- as.POSIXct("2020-01-01", "UTC")
  data$end <- data$start + c(30, 7200 * runif(95, 1, 30))
  terms <- expression(
    I(a - mean(a)),
    I((a - min(a)) / diff(range(a))),
    I(a > median(a)),
    cut(a, 3),
    cut(a, quantile(a), include.lowest = TRUE),
    as.numeric(factor(text)),
    as.numeric(f),
    relevel(factor(text), "v"),
    factor(text, labels = c("p", "q", "r")),
    I(scale(a)^2),
    base::scale(a),
    poly(a, 2)[, 2],
    poly(a, b, degree = 2),
    model.matrix(~f)[, -1],
    ifelse(is.na(z), 0, z),
    ifelse(is.na(z), mean(z, na.rm = TRUE), z),
    as.numeric(end - start),
    I(end - start),
    format(end, "%H") < "12",
    a + offset(rep(2, length(a)))
  )
  rows <- data[c(1:4, 96), ]
  rows$f <- factor(rows$f, rev(levels(rows$f)))
  attr(rows$end, "tzone") <- "Asia/Tokyo"
  for (term in terms) {
    fit <- metaridge(eval(bquote(y ~ .(term) + (1 | task))), data, "reml")
    expected <- predict(fit)[c(1:4, 96)]
    expect_equal(predict_each_row(fit, rows), expected, info = deparse1(term))
    expect_equal(predict(fit, rows), expected, info = deparse1(term))
  }
})

test_that("a term that depends on other rows is fitted, but not extrapolated", {
  data <- simulate_panel_data(12, 8)
  center_value <- function(v) v - mean(v)
  winsorise_value <- function(v) pmin(v, quantile(v, 0.99))
  external <- list(values = rnorm(96))
  terms <- expression(
    rank(a),
    cumsum(a),
    ave(a, task),
    c(0, diff(a)),
    seq_along(a),
    center_value(a),
    winsorise_value(a),
    external$values
  )
  for (term in terms) {
    fit <- metaridge(eval(bquote(y ~ .(term) + (1 | task))), data, "reml")
    data$value <- eval(term, data)
    expected <- metaridge(y ~ value + (1 | task), data, "reml")
    expect_equal(fitted(fit), fitted(expected))
    expect_error(
      predict(fit, data),
      deparse1(term),
      fixed = TRUE,
      class = "metaridge_error_formula"
    )
  }
  fit <- metaridge(y ~ a | as.integer(factor(task)), data)
  expect_metaridge_error(predict(fit, data), "formula", "as.integer")
})

test_that("a value outside a frozen coding is reported", {
  data <- transform(simulate_panel_data(12, 8), text = as.character(f))
  rows <- transform(data[1, ], a = 99, f = "x", text = "x")
  for (formula in c(
    y ~ as.numeric(f) | task,
    y ~ as.numeric(factor(text)) | task
  )) {
    expect_metaridge_error(
      predict(metaridge(formula, data), rows),
      "column",
      "new level"
    )
  }
  fit <- metaridge(y ~ I(f == "u") | task, data)
  expect_identical(predict(fit, rows), predict(fit, transform(rows, f = "v")))
  expect_warning(
    actual <- predict(metaridge(y ~ cut(a, 3) | task, data), rows),
    class = "metaridge_warning_undefined_term"
  )
  expect_identical(actual, NA_real_)
})

test_that("a matrix column is matched by name, and its width is checked", {
  data <- simulate_panel_data(12, 8)
  data$m <- cbind(first = data$a, second = data$b)
  for (formula in c(y ~ m | task, y ~ m[, 1] + log(m[, 2]) | task)) {
    fit <- metaridge(formula, data)
    predict_matrix <- function(m) predict(fit, replace(data, "m", list(m)))
    expect_equal(predict_matrix(data$m[, 2:1]), predict(fit))
    expect_equal(predict_matrix(unname(data$m)), predict(fit))
    for (m in list(data$a, data$m[, 1, drop = FALSE], cbind(data$m, 1))) {
      expect_metaridge_error(predict_matrix(m), "column", "`m` had width 2")
    }
    renamed <- cbind(first = data$a, other = data$b)
    expect_metaridge_error(
      predict_matrix(renamed),
      "column",
      "lacks \"second\""
    )
  }
  expect_metaridge_error(
    predict(metaridge(y ~ a | task, data), replace(data, "a", list(data$m))),
    "column",
    "`a` had width 1"
  )
})

test_that("weights are evaluated as in the fit, passed, or reported absent", {
  data <- transform(simulate_panel_data(12, 8), n = c(1, 2, 5, 30))
  data$w <- data$n^2
  train <- data[data$task > 1, ]
  context <- data[1:6, ]
  test <- data[7:8, ]
  exponent <- 2
  square_value <- function(n) n^2
  predict_test <- function(fit) predict(fit, test, context, "prediction")
  fit <- metaridge(y ~ a | task, train, "reml", weights = w)
  expected <- predict_test(fit)

  x <- cbind(1, context$a)
  precision <- crossprod(x * context$n) / fit$sigma2 + solve(VarCorr(fit))
  score <- crossprod(x, context$w * (context$y - x %*% fit$mu)) / fit$sigma2
  expect_close(
    expected[, "fit"],
    cbind(1, test$a) %*% (fit$mu + solve(precision, score))
  )
  expect_equal(predict_test(update(fit, weights = train$w)), expected)
  expect_equal(predict_test(update(fit, weights = n^exponent)), expected)
  expect_equal(
    predict_test(restore_copy(update(fit, weights = square_value(n)))),
    expected
  )
  expect_equal(
    predict_test(update(fit, weights = w / mean(w))),
    expected,
    tolerance = 1e-6
  )

  columns <- c("task", "a", "y", "n")
  for (fit in list(
    fit,
    do.call(metaridge, list(y ~ a | task, train, "reml", weights = train$w))
  )) {
    expect_metaridge_error(adapt(fit, context[columns]), "weights", "`weights`")
    adapted <- adapt(fit, context[columns], weights = n^2)
    expect_equal(predict(adapted, test[columns]), expected[, "fit"])
    expect_metaridge_error(
      predict(adapted, test[columns], interval = "prediction"),
      "weights"
    )
    expect_equal(
      predict(
        adapted,
        test[columns],
        interval = "prediction",
        weights = test$w
      ),
      expected
    )
  }
  expect_metaridge_error(
    adapt(fit, context, weights = 1:2),
    "argument",
    "length"
  )
})

test_that("a weight of 2 in a task list equals a repeated row", {
  tasks <- convert_to_task_list(simulate_panel_data(12, 8))
  fit <- metaridge(tasks[-1])
  doubled <- list(`1` = lapply(tasks[[1]], slice_rows, c(1:8, 1:8)))
  expect_equal(
    coef(adapt(fit, tasks[1], weights = 2)),
    coef(adapt(fit, doubled))
  )
})

test_that("a duration is converted to the units of the fit", {
  data <- simulate_panel_data(12, 8)
  data$y <- as.difftime(data$y, units = "mins")
  data$a <- as.difftime(data$a, units = "days")
  fit <- metaridge(y ~ a | task, data[-(1:8), ])
  rows <- data[1:8, ]
  expected <- augment(fit, rows, context = rows)[c(".fitted", ".resid")]
  units(rows$y) <- units(rows$a) <- "hours"
  expect_equal(augment(fit, rows, context = rows)[names(expected)], expected)
  rows$y <- as.double(rows$y)
  expect_metaridge_error(adapt(fit, rows), "column", "`y` was a difftime")
})

test_that("the reading of unnamed tasks is reported once", {
  tasks <- unname(convert_to_task_list(simulate_panel_data(12, 8)))
  fit <- metaridge(tasks[1:6])
  expect_one_message <- function(code, pattern) {
    messages <- capture_messages(code)
    expect_length(messages, 1)
    expect_match(messages, pattern)
  }
  expect_one_message(
    predict(fit, tasks[7:12]),
    "position to the training tasks"
  )
  expect_one_message(
    predict(fit, tasks[7:12], tasks[7:12]),
    "not as the training"
  )
  expect_one_message(fit <- adapt(fit, tasks[7]), "not as the training")
  expect_one_message(adapt(fit, tasks[8]), "earlier unnamed list")
  expect_one_message(predict(fit, tasks[8]), "position to \"new1\"")
})

test_that("repeated and dropped labelled rows are counted", {
  data <- simulate_panel_data(12, 8)
  fit <- metaridge(y ~ poly(a, 2) | task, data)
  rows <- rbind(data[1:3, ], transform(data[4:5, ], a = a + 1))
  expect_message(
    predict(fit, data[1, ], context = rows),
    "^3 labelled rows",
    class = "metaridge_message_repeated_rows"
  )
  expect_silent(adapt(fit, transform(rows, task = 2)))
  rows <- transform(rows, task = 99, a = c(NA, NA, 1, 2, 3))
  expect_message(adapt(fit, rows), "Dropped 2 of 5 rows")
})
