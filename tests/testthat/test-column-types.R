# Functions of the integers 1 to 12 that give one distinct value for each.
id_converters <- list(
  integer = identity,
  fraction = function(i) i / 7,
  timestamp = function(i) 1.7e9 + i * 1e-6,
  text = function(i) paste0("store", i),
  native = function(i) `Encoding<-`(paste0("Z\u00fcrich", i), "unknown"),
  latin1 = function(i) iconv(paste0("Z\u00fcrich", i), "UTF-8", "latin1"),
  factor = function(i) factor(i, 13:0),
  date = function(i) as.Date("2020-01-01") + i,
  midnight = function(i) as.POSIXct("2020-01-01", "UTC") + 3600 * (i - 1),
  subsecond = function(i) as.POSIXct("2020-01-01", "UTC") + i / 10,
  clock_change = function(i) {
    as.POSIXct("2020-10-31 20:00", "America/New_York") + 3600 * i
  },
  duration = function(i) as.difftime(30 * i, units = "mins"),
  negative_integer64 = function(i) bit64::as.integer64(-1001234567000) - i,
  large_integer64 = function(i) bit64::as.integer64("9000000000000000000") + i,
  labelled = function(i) haven::labelled(i, c(first = 1L)),
  labelled_text = function(i) haven::labelled(letters[i], c(first = "a"))
)

# Functions of small integers that give an equivalent predictor of each type.
numeric_converters <- list(
  double = as.double,
  date = function(i) as.Date("2020-01-01") + i,
  datetime = function(i) as.POSIXct("2020-01-01", "Europe/Paris") + 3600 * i,
  duration = function(i) as.difftime(i, units = "days"),
  matrix = function(i) cbind(value = i),
  as_is = I,
  integer64 = function(i) bit64::as.integer64(i - 3) * 1000000000L,
  labelled = function(i) {
    haven::labelled_spss(i, c(refused = -9L), na_values = -9L)
  }
)
categorical_converters <- list(
  factor = factor,
  ordered = ordered,
  text = function(i) paste0("\u00e9", letters[i]),
  labelled_text = function(i) haven::labelled(letters[i], c(first = "a"))
)

test_that("every type predicts the same alone, in a batch and when restored", {
  skip_if_not_installed("bit64")
  skip_if_not_installed("haven")
  skip_if_not(l10n_info()[["UTF-8"]])
  converters <- c(numeric_converters, categorical_converters)
  seed <- 0
  for (id_type in names(id_converters)) {
    for (j in seq_along(converters)) {
      seed <- seed + 1
      info <- paste(id_type, names(converters)[j])
      data <- simulate_panel_data(12, 6, seed)
      data$value <- sample(rep(1:4, 18))
      data$private <- unused <- marker
      reference <- data
      if (j > length(numeric_converters)) {
        reference$value <- factor(data$value)
      }
      formula <- y ~ value + I(a - mean(a)) + (1 | task)
      expected <- predict(metaridge(formula, reference, "reml"))
      data$value <- converters[[j]](data$value)
      data$task <- id_converters[[id_type]](data$task)
      fit <- metaridge(formula, data, "reml")
      rows <- c(1, sample(72, 3))
      expect_equal(predict(fit, data), expected, tolerance = 1e-6, info = info)
      expect_equal(
        predict_each_row(fit, data[rows, ]),
        predict(fit)[rows],
        info = info
      )
      path <- tempfile()
      saveRDS(fit, path, compress = FALSE)
      expect_identical(
        predict(readRDS(path), data),
        predict(fit, data),
        info = info
      )
      unlink(path)
      small <- update(fit, keep_data = FALSE)
      expect_equal(predict(small, data, data), predict(fit), info = info)
      expect_false(contains_marker(list(fit, small)), info = info)
    }
  }
})

test_that("ids match across encodings, time zones and units", {
  skip_if_not(l10n_info()[["UTF-8"]])
  data <- simulate_panel_data(12, 6)
  expect_same_tasks <- function(training_ids, new_ids) {
    data$task <- training_ids
    fit <- metaridge(y ~ a | task, data, "reml")
    data$task <- new_ids
    expect_equal(expect_silent(predict(fit, data)), predict(fit))
  }
  ids <- lapply(
    id_converters[c("native", "latin1", "midnight", "duration")],
    function(convert) convert(data$task)
  )
  expect_same_tasks(ids$native, ids$latin1)
  expect_same_tasks(ids$native, paste0("Zu\u0308rich", data$task))
  expect_same_tasks(factor(ids$latin1), ids$native)
  expect_same_tasks(
    ids$midnight,
    `attr<-`(ids$midnight, "tzone", "Europe/Paris")
  )
  expect_same_tasks(ids$midnight, as.POSIXlt(ids$midnight))
  expect_same_tasks(ids$duration, `units<-`(ids$duration, "hours"))
  fit <- metaridge(y ~ a | task, transform(data, task = ids$midnight))
  expect_metaridge_error(predict(fit, data), "column", "`task` was a date-time")
})

test_that("composed and decomposed accents are one level", {
  skip_if_not(l10n_info()[["UTF-8"]])
  data <- simulate_panel_data(12, 6)
  data$text <- c("caf\u00e9", "tea")
  expected <- metaridge(y ~ a + text | task, data, "reml")
  data$text[c(1, 3)] <- "cafe\u0301"
  expect_equal(predict(expected, data), predict(expected))
  fit <- expect_silent(metaridge(y ~ a + text | task, data, "reml"))
  expect_equal(fitted(fit), fitted(expected))
})

test_that("joined ids stay distinct, and rounded ids give a warning", {
  data <- simulate_panel_data(12, 6)
  expected <- predict(metaridge(y ~ a | task, data, "reml"))
  data$left <- c("10:30", "10", "x\\", "x", letters[5:12])[data$task]
  data$right <- c("5", "30:5", ":y", "\\:y", rep("z", 8))[data$task]
  fit <- metaridge(y ~ a | left:right, data, "reml")
  expect_identical(fit$n_tasks, 12L)
  expect_true("e:z" %in% rownames(coef(fit)))
  expect_equal(predict_each_row(fit, data), expected, tolerance = 1e-6)
  expect_warning(
    metaridge(y ~ a | task, transform(data, task = 1e18 + 60 * task)),
    class = "metaridge_warning_inexact_ids"
  )
})

test_that("user-defined missing values are missing everywhere", {
  skip_if_not_installed("haven")
  data <- simulate_panel_data(12, 6)
  data$a[1:2] <- data$y[3] <- NA
  coded <- data
  coded$a <- haven::labelled_spss(replace(data$a, 1:2, -99), na_values = -99)
  coded$y <- haven::labelled_spss(
    replace(data$y, 3, 950),
    na_range = c(900, 999)
  )
  for (formula in c(y ~ a | task, y ~ abs(a) | task)) {
    compute_results <- function(data) {
      fit <- metaridge(formula, data)
      context <- data[1:6, ]
      context$task <- 99
      list(predict(fit, data), coef(suppressMessages(adapt(fit, context))))
    }
    expect_equal(compute_results(coded), compute_results(data))
  }
})

test_that("integer64 is read as numbers, also before bit64 is loaded", {
  skip_if_not_installed("bit64")
  data <- transform(
    simulate_panel_data(12, 6),
    y = round(1e10 * y),
    a = round(9 * a)
  )
  expected <- metaridge(y ~ a | task, data, "reml")
  tasks <- convert_to_task_list(data)
  expected_omega <- hypercov(tasks)$omega
  tasks[[1]]$y <- bit64::as.integer64(tasks[[1]]$y)
  tasks[[2]]$X <- as.data.frame(tasks[[2]]$X)
  tasks[[2]]$X$a <- bit64::as.integer64(tasks[[2]]$X$a)
  expect_identical(hypercov(tasks)$omega, expected_omega)

  data[c("y", "a")] <- lapply(data[c("y", "a")], bit64::as.integer64)
  data$task <- id_converters$large_integer64(data$task)
  path <- tempfile()
  on.exit(unlink(path))
  saveRDS(data, path)
  run_script(
    c(
      "path <- commandArgs(TRUE)",
      "saveRDS(metaridge::metaridge(y ~ a | task, readRDS(path), 'reml'), path)"
    ),
    path
  )
  expect_equal(fitted(readRDS(path)), fitted(expected))
  expect_identical(rownames(coef(readRDS(path)))[12], "9000000000000000012")
})

test_that("design columns with one name stay distinct", {
  data <- transform(simulate_panel_data(12, 8), wave = factor(1:2), wave2 = a)
  for (method in c("auto", "reml")) {
    expect_equal(
      fitted(metaridge(y ~ wave + wave2 + (wave2 | task), data, method)),
      fitted(metaridge(y ~ wave + a + (a | task), data, method))
    )
  }
  expect_metaridge_error(
    metaridge(y ~ a | task, cbind(data, a = 1)),
    "column",
    "several columns named \"a\""
  )
})
