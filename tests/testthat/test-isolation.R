test_that("a fit stores only the values that its formula evaluates", {
  data <- transform(simulate_panel_data(12, 6), private = marker, w = 1:2)
  attr(data$a, "label") <- marker
  config <- list(center = 1, nested = list(scale = 2, contact = marker))
  settings <- list2env(config)
  labelled_center <- structure(1, note = marker)
  lookup <- data.frame(value = c(1, 5, 2), contact = marker)
  log <- data
  clip_value <- function(v) {
    data <- pmin(v, 2)
    data
  }
  center_value <- function(v, center = mean(data$a)) v - center
  shift_value <- function(v, options) v - options$center
  scale_value <- local({
    unused <- marker
    function(v) v / config$nested$scale
  })
  annotated <- eval(parse(
    text = sprintf(
      "function(v) {\n # %s\n sapply(v, function(u) u^2)\n}",
      marker
    ),
    keep.source = TRUE
  ))
  raise_to_power <- function(v, k) {
    if (k == 0) 1 else v * raise_to_power(v, k - 1)
  }
  sourced <- sprintf("y ~ sapply(a, function(u) {u^2}) | task # %s", marker)
  formulas <- c(
    y ~ a | task,
    y ~ . - private | task,
    y ~ clip_value(a) | task,
    y ~ center_value(a) | task,
    log(y + 50) ~ log(b) | task,
    y ~ I(a - config$center) | task,
    y ~ I(a - settings[["center"]]) | task,
    y ~ I(a - labelled_center) | task,
    y ~ I(a - mean(data$a)) | task,
    y ~ with(config, a - center) | task,
    y ~ shift_value(a, config) + scale_value(b) | task,
    y ~ lookup[f, "value"] | task,
    y ~ annotated(a) + raise_to_power(b, 3) | task,
    eval(bquote(y ~ I(a - .(config)$center) | task)),
    eval(parse(text = sourced, keep.source = TRUE))
  )
  for (formula in formulas) {
    fit <- metaridge(formula, data, "reml", weights = w * config$center)
    small <- update(fit, keep_data = FALSE)
    expect_false(contains_marker(fit), info = deparse1(formula))
    expect_false(contains_marker(small), info = deparse1(formula))
    expect_equal(predict(restore_copy(fit), data), predict(fit))
    expect_equal(predict(restore_copy(small), data, data), predict(fit))
    expect_false(contains_marker(adapt(small, data)))
  }
})

test_that("do.call() and task lists leave no other object in the fit", {
  data <- transform(simulate_panel_data(12, 6), private = marker)
  tasks <- lapply(convert_to_task_list(data), c, contact = marker)
  attr(tasks, "contact") <- attr(tasks[[1]]$X, "contact") <- marker
  attr(tasks[[2]]$y, "contact") <- marker
  drop_incomplete <- function(frame) na.omit(frame)
  for (keep_data in c(TRUE, FALSE)) {
    arguments <- list(y ~ a | task, data, na.action = drop_incomplete)
    fit <- do.call(metaridge, c(arguments, keep_data = keep_data))
    expect_false(contains_marker(fit))
    expect_false(contains_marker(metaridge(tasks, keep_data = keep_data)))
  }
})

test_that("keep_data = FALSE rejects a term that needs the training rows", {
  data <- simulate_panel_data(12, 6)
  expect_metaridge_error(
    metaridge(y ~ ecdf(a)(a) | task, data, keep_data = FALSE),
    "formula",
    "ecdf\\(a\\)\\(a\\).*rows of data"
  )
  fit <- metaridge(y ~ ecdf(a)(a) | task, data)
  expect_equal(predict_each_row(fit, data[1:3, ]), predict(fit)[1:3])
})

test_that("changes by reference to the data do not reach a fit", {
  skip_if_not_installed("data.table")
  table <- data.table::as.data.table(simulate_panel_data(12, 6))
  table$w <- runif(72, 1, 2)
  new_rows <- data.table::copy(table[1:6, ])
  new_rows$task <- 99L
  tasks <- list(
    a = list(X = cbind(1, table$a), y = table$y),
    b = list(X = cbind(1, table$b), y = table$a)
  )
  fit <- metaridge(y ~ a + f | task, table)
  fits <- list(
    fit,
    metaridge(y ~ a | task, table, weights = w),
    adapt(fit, new_rows),
    metaridge(tasks)
  )
  expected <- serialize(fits, NULL)
  for (x in list(table, new_rows, model.frame(fit), augment(fit))) {
    data.table::setDT(x)
    data.table::setkeyv(x, "a")
    data.table::set(x, 1L, "y", 0)
    data.table::setattr(x$f, "levels", c("p", "q", "r"))
    data.table::setnames(x, "a", "renamed")
  }
  expect_identical(serialize(fits, NULL), expected)
})

test_that("a function of an attached package is found in a new process", {
  path <- tempfile()
  on.exit(unlink(path))
  data <- simulate_panel_data(12, 6)
  saveRDS(data, path)
  run_script(
    c(
      "library(metaridge); library(splines)",
      "path <- commandArgs(TRUE)",
      "expand_value <- function(v) bs(v, knots = 0.5, Boundary.knots = 0:1)",
      "formula <- y ~ ns(a, 3) + expand_value(b) + (1 | task)",
      "saveRDS(metaridge(formula, readRDS(path)), path)"
    ),
    path
  )
  fit <- readRDS(path)
  expect_false("package:splines" %in% search())
  expect_equal(predict(fit, data[1:5, ]), predict(fit)[1:5])
})
