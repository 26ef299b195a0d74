test_that("an invalid task is named, with the cause", {
  tasks <- setNames(simulate_tasks(3, 4, diag(2)), c("a", "b", "c"))
  expect_rejection <- function(part, value, pattern) {
    tasks$b[[part]] <- value
    expect_metaridge_error(
      hypercov(tasks),
      "task",
      paste0("Task 2 \\(\"b\"\\).*", pattern)
    )
  }
  expect_rejection("X", matrix(1, 4, 3), "3 columns")
  expect_rejection("X", replace(tasks$b$X, 6, NA), "NA in row 2, column 2")
  expect_rejection("X", matrix("1", 4, 2), "numeric")
  expect_rejection("y", c(1, Inf, 1, 1), "Inf in row 2")
  expect_rejection("y", 1:3, "length 3")
  expect_rejection("y", NULL, "no response")
  expect_metaridge_error(hypercov(list()), "task", "no tasks")
  expect_metaridge_error(hypercov(tasks$a), "task", "one task")
  expect_metaridge_error(
    hypercov(tasks, lambda = -1),
    "argument",
    "lambda.*negative"
  )
})

test_that("an invalid column is named, with the cause", {
  data <- simulate_panel_data()
  expect_rejection <- function(changed, pattern) {
    expect_metaridge_error(
      metaridge(y ~ a + b | task, changed),
      "column",
      pattern
    )
  }
  expect_rejection(transform(data, a = NA), "`a` is entirely missing")
  expect_rejection(
    transform(data, b = replace(b, 9, -Inf)),
    "`b` has -Inf in row 9"
  )
  expect_rejection(transform(data, y = f), "`y` is a factor")
  expect_rejection(data[-2], "no column \"a\"")
  for (style in c(
    "2020-01-%d",
    "%d/1/20",
    "%d Jan 2020",
    "May %d, 2020",
    "%dJAN20"
  )) {
    days <- format(as.Date("2020-01-01") + data$task, style)
    expect_rejection(transform(data, a = days), "`a` holds dates")
  }
  by_month <- transform(data, a = month.abb[task %% 3 + 1])
  expect_length(fixef(metaridge(y ~ a | task, by_month)), 3)
  expect_metaridge_error(
    metaridge(y ~ a | task, data[1:12, ]),
    "task",
    "single task"
  )

  fit <- metaridge(y ~ a + f | task, data)
  expect_metaridge_error(
    predict(fit, transform(data, f = "x")),
    "column",
    "`f` has a new level.*\"x\""
  )
  expect_metaridge_error(
    predict(fit, transform(data, a = "1,5")),
    "column",
    "`a` was numeric"
  )
  expect_metaridge_error(predict(fit, data[-1]), "column", "no column \"task\"")
  expect_metaridge_error(adapt(fit, data[-5]), "column", "no column \"y\"")
})

test_that("numbers that were read as text do not become a factor", {
  data <- transform(simulate_panel_data(), a = round(a, 1))
  texts <- list(
    sub(".", ",", data$a, fixed = TRUE),
    paste0(data$a, "%"),
    replace(data$a, 5, "n/a")
  )
  for (text in c(texts, lapply(texts, factor))) {
    expect_metaridge_error(
      metaridge(y ~ a | task, replace(data, "a", list(text))),
      "column",
      "`a` holds numbers that were read as text"
    )
  }
  expect_silent(metaridge(
    y ~ factor(a) + (1 | task),
    replace(data, "a", texts[1])
  ))
})

test_that("arguments of lm() and lme4 get an error with their equivalent", {
  data <- simulate_panel_data()
  expect_rejection <- function(call, pattern) {
    expect_metaridge_error(call, "argument", pattern)
  }
  expect_rejection(
    metaridge(formula = y ~ a | task, data = data),
    "formula first"
  )
  expect_rejection(
    metaridge(y ~ a | task, data, REML = FALSE),
    "method = \"ml\""
  )
  expect_rejection(metaridge("y ~ a | task", data), "as.formula")
  fit <- metaridge(y ~ a | task, data, "reml")
  expect_rejection(
    predict(fit, data, allow.new.levels = TRUE),
    "always allowed"
  )
  expect_rejection(logLik(fit, REML = FALSE), "method = \"ml\"")
  expect_rejection(confint(fit, levl = 0.9), "`level`")
  expect_rejection(residuals(fit, scaled = TRUE), "`scaled`")
  expect_rejection(fitted(fit, level = 0), "`level`")
  expect_rejection(simulate(fit, use.u = TRUE), "`use.u`")
})

test_that("a misspelt argument gets a suggestion", {
  data <- simulate_panel_data()
  expect_metaridge_error(
    metaridge(y ~ a | task, data, methd = "reml"),
    "argument",
    "`methd`.*`method`"
  )
  expect_metaridge_error(
    metaridge(y ~ a | task, data, threads = 1),
    "argument",
    "metaridge_control"
  )
  expect_metaridge_error(
    metaridge_control(tolerance = 1),
    "argument",
    "`tolerance`"
  )
  expect_metaridge_error(
    predict(metaridge(y ~ a | task, data), new_data = data),
    "argument",
    "`newdata`"
  )
})

test_that("ids that differ by case or spaces give a warning", {
  data <- transform(simulate_panel_data(), task = paste0("s", task))
  fit <- metaridge(y ~ a | task, data)
  for (similar_id in c("S1", "s1 ", "s1.")) {
    data$task[1] <- similar_id
    expect_warning(
      metaridge(y ~ a | task, data),
      similar_id,
      class = "metaridge_warning_similar_labels"
    )
    expect_warning(
      suppressMessages(predict(fit, data[1, ])),
      similar_id,
      class = "metaridge_warning_similar_labels"
    )
  }
})

test_that("too many columns are rejected before the design is built", {
  # The design would take 80 GB.
  data <- data.frame(y = 1:1e5 %% 7, task = 1:2, id = paste0("row", 1:1e5))
  expect_metaridge_error(
    metaridge(y ~ id | task, data),
    "limit",
    "100000 columns.*`id`"
  )
  expect_metaridge_error(
    hypercov(list(list(X = matrix(1, 1, 2001), y = 1))),
    "limit",
    "max_columns"
  )
  expect_metaridge_error(
    metaridge(
      y ~ f | task,
      simulate_panel_data(),
      control = list(max_columns = 2)
    ),
    "limit"
  )
})

test_that("a fit is silent unless `progress` is TRUE", {
  tasks <- convert_to_task_list(simulate_panel_data())
  expect_silent(cv_hypercov(tasks, control = list(progress = FALSE)))
  previous_options <- options(
    cli.progress_show_after = 0,
    cli.dynamic = FALSE,
    cli.progress_clear = FALSE
  )
  on.exit(options(previous_options))
  expect_match(
    paste(
      capture_messages(cv_hypercov(tasks, control = list(progress = TRUE))),
      collapse = ""
    ),
    "Cross-validating"
  )
})
