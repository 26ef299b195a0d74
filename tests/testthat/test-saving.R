test_that("a saved fit predicts the same in a new process", {
  parts <- split_panel_data(simulate_panel_data())
  centre <- 0.25
  shift_value <- function(x) x - centre
  parts$fit <- metaridge(
    y ~ poly(a, 2) + shift_value(b) + f | task,
    parts$train
  )
  file <- tempfile()
  on.exit(unlink(file))
  saveRDS(parts, file)
  run_script(
    c(
      "library(metaridge)",
      "file <- commandArgs(TRUE)",
      "saveRDS(with(readRDS(file), predict(fit, test, context, 'pred')), file)"
    ),
    file
  )
  expect_identical(
    readRDS(file),
    with(parts, predict(fit, test, context, "prediction"))
  )
})

test_that("a fit serialises no environment, and can omit its rows", {
  measure_size <- function(x) length(serialize(x, NULL))
  fit_model <- function(...) {
    unused_vector <- rnorm(1e6)
    do.call(
      metaridge,
      list(
        y ~ a + f | task,
        split_panel_data(simulate_panel_data(400))$train,
        ...
      )
    )
  }
  full_fit <- fit_model()
  small <- fit_model(keep_data = FALSE)
  expect_lt(measure_size(full_fit), 1e6)
  expect_lt(measure_size(small), 1e4)
  parts <- split_panel_data(simulate_panel_data(400))
  expect_equal(
    predict(small, parts$test, parts$context, "prediction"),
    predict(full_fit, parts$test, parts$context, "prediction")
  )
  expect_metaridge_error(residuals(small), "no_data", "keep_data")
})

# The files in fixtures/ come from tools/save-fixture.R. They must open in every
# later release.
test_that("a fit saved in format 1 predicts as it did", {
  for (case in readRDS(test_path("fixtures", "format-1.rds"))) {
    fit <- case$fit
    expect_equal(
      predict(fit, case$test, case$context, "prediction"),
      case$predicted
    )
    expect_equal(coef(fit), case$coefficients)
    expect_equal(unname(residuals(fit)), case$residuals)
    expect_output(print(summary(fit)), "Between tasks")
  }
})

for (file in dir(test_path("fixtures"), "^objects-format-")) {
  test_that(paste("the objects in", file, "predict, adapt and print"), {
    skip_if_not(l10n_info()[["UTF-8"]])
    saved <- readRDS(test_path("fixtures", file))
    for (name in names(saved$fits)) {
      case <- saved$fits[[name]]
      fit <- case$fit
      rows <- saved[[case$input]]
      predicted <- suppressMessages(
        predict(fit, rows$test, rows$context, "prediction")
      )
      expect_equal(predicted, case$predicted, info = name)
      adapted <- coef(adapt(fit, rows$context))
      # Date-time ids are now written in UTC.
      expect_equal(adapted, case$adapted, ignore_attr = name == "time_ids")
      expect_identical(
        capture.output(print(fit), print(summary(fit))),
        case$printed
      )
      if (!is.null(case$residuals)) {
        expect_equal(unname(residuals(fit)), case$residuals, info = name)
      }
    }
    for (case in saved$objects) {
      expect_identical(capture.output(print(case$object)), case$printed)
    }
  })
}

test_that("every method migrates format 1, and rejects a later format", {
  saved <- readRDS(test_path("fixtures", "objects-format-1.rds"))
  old <- saved$fits$weights$fit
  upgraded <- upgrade_fit(old)
  future <- replace(upgraded, "format", 99L)
  methods <- c(
    c(coef, ranef, fixef, VarCorr, sigma, vcov, confint, logLik, nobs, fitted),
    c(residuals, weights, na.action, formula, model.frame, predict, summary),
    c(tidy, glance, augment, learning_curve),
    function(fit) simulate(fit, seed = 1),
    function(fit) ridge_risk(fit, 3),
    function(fit) update(fit, evaluate = FALSE),
    function(fit) capture.output(print(fit))
  )
  for (method in methods) {
    expect_equal(method(old), method(upgraded))
    expect_metaridge_error(method(future), "format", "Update")
  }
  expect_metaridge_error(plot(future), "format", "Update")
})

test_that("a migrated fit has the elements of a new fit", {
  saved <- readRDS(test_path("fixtures", "objects-format-1.rds"))
  train <- saved$data$train
  upgraded <- upgrade_fit(saved$fits$reml$fit)
  fit <- metaridge(y ~ a + b | task, train, "reml")
  expect_setequal(names(upgraded), names(fit))
  expect_identical(
    upgraded$design_spec$column_types,
    fit$design_spec$column_types
  )
  expect_false(any(grepl("^cor", tidy(saved$fits$uncorrelated$fit)$term)))
  expect_equal(
    coef(update(saved$fits$adapted$fit, method = "ml")),
    coef(adapt(update(fit, method = "ml"), transform(train[1:3, ], task = 99)))
  )
  rows <- saved$data$train[1:9, ]
  expected <- predict(saved$fits$time_ids$fit, rows)
  attr(rows$time_id, "tzone") <- "Asia/Tokyo"
  expect_identical(predict(saved$fits$time_ids$fit, rows), expected)
  rows$m <- rows$m[, 1, drop = FALSE]
  expect_metaridge_error(
    predict(saved$fits$matrix$fit, rows),
    "column",
    "width"
  )
})

test_that("a fit of format 2 keeps the tasks and rows that it was adapted to", {
  saved <- readRDS(test_path("fixtures", "objects-format-2.rds"))
  train <- saved$data$train
  old <- saved$fits$adapted$fit
  fit <- adapt(saved$fits$reml$fit, transform(train[1:3, ], task = 99))
  rows <- transform(train[3:6, ], task = 99)
  expect_message(adapted <- adapt(old, rows), "^1 labelled row equals")
  expect_identical(adapted$format, current_fit_format)
  expect_equal(coef(adapted), coef(suppressMessages(adapt(fit, rows))))
  expect_equal(
    predict(old, rows, interval = "prediction"),
    predict(fit, rows, interval = "prediction")
  )
  expect_equal(
    coef(update(old, . ~ . - b, method = "ml")),
    coef(update(fit, . ~ . - b, method = "ml"))
  )
})
