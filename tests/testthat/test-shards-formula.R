cluster <- start_test_cluster()

simulate_shuffled_panel <- function(...) {
  data <- simulate_panel_data(...)
  data$w <- rexp(nrow(data))
  data[sample(nrow(data)), ]
}

test_that("every method gives the fit in memory, whatever the order of tasks", {
  data <- simulate_shuffled_panel()
  formula <- y ~ a + b + f | task
  for (method in all_methods) {
    expect_sharded_fit(formula, data, cluster, method = method)
  }
  expect_sharded_fit(formula, data, cluster, folds = rep(1:4, each = 10))
  data$task <- sprintf("t%d", data$task)
  expect_sharded_fit(y ~ a + f + (a || task), data, cluster, files = data)
  data$task <- factor(data$task, rev(unique(data$task)))
  expect_sharded_fit(y ~ . - w | task, data, cluster, method = "ml")
})

test_that("a data frame is split by whole tasks, with equal numbers of rows", {
  data <- simulate_shuffled_panel()
  shards <- shard_tasks(data, cluster, formula = y ~ a | task)
  expect_output(print(shards), "40 tasks with 480 rows, on 2 workers")
  expected <- unname(split(seq_len(480), data$task > 20))
  parts <- call_shards(shards, extract_shard_rows, character())
  expect_identical(lapply(parts, `[[`, "row_indices"), expected)
})

test_that("the fit adapts to new tasks, with the same intervals", {
  parts <- split_panel_data(simulate_panel_data())
  fits <- expect_sharded_fit(y ~ poly(a, 2) + f | task, parts$train, cluster)
  results <- lapply(fits, function(fit) {
    list(
      predict(
        fit,
        parts$test,
        context = parts$context,
        interval = "prediction"
      ),
      coef(adapt(fit, parts$context)),
      summary(fit)$coefficients
    )
  })
  expect_equal(results$sharded, results$local, tolerance = 1e-6)
  expect_metaridge_error(residuals(fits$sharded), "no_data")
  expect_metaridge_error(
    predict(fits$sharded, parts$train, interval = "prediction"),
    "no_data"
  )
})

test_that("terms that depend on all rows are those of the whole data", {
  data <- simulate_shuffled_panel()
  # The shards differ in their distributions.
  data$a <- data$a + data$task %% 3
  data$day <- as.Date("2020-01-01") + round(100 * data$b) + data$task
  degree <- 2
  center <- function(x, origin) x - origin
  terms <- c(
    "poly(a, degree) + scale(b)",
    "splines::ns(a, 3) + splines::bs(b, df = 4)",
    "cut(a, 3) + I(b - mean(b))",
    "center(a, median(a)) + I(b / degree) + factor(round(a))",
    "I(day - min(day)) + relevel(f, 'w') + I(a > 1)",
    "day + as.integer(f):log(w)"
  )
  for (term in terms) {
    formula <- reformulate(c(term, "(1 | factor(task))"), "y")
    expect_sharded_fit(formula, data, cluster, method = "reml")
  }
  formula <- y ~ rank(a) + cumsum(b) + (1 | task)
  fit <- metaridge(shard_tasks(data, cluster, formula = formula))
  expect_same_fit(fit, metaridge(formula, data))
  expect_metaridge_error(predict(fit, data), "formula", "on new rows")
})

test_that("the workers compute the statistics that are sums over rows", {
  data <- simulate_shuffled_panel()
  data$a <- 1000 + data$a + data$task %% 3
  data$b[1:5] <- NA
  formula <- scale(y) ~ poly(a, 4) +
    scale(log(b)) +
    I((b - mean(b, na.rm = TRUE)) / sd(w) * (w - min(w)) / max(w)) +
    (1 | task)
  fits <- expect_sharded_fit(formula, data, cluster, weights = w / mean(w))
  shards <- shard_tasks(data, cluster, formula = formula)
  metaridge(shards)
  columns <- parallel::clusterCall(
    cluster,
    eval,
    bquote(
      names(metaridge:::get_shard(.(shards$key))$training$columns)
    )
  )
  expect_setequal(columns[[1]], c("y", "a", "b", "w", "task"))
  expect_equal(
    coef(adapt(fits$sharded, transform(na.omit(data), task = -task))),
    coef(adapt(fits$local, transform(na.omit(data), task = -task))),
    tolerance = 1e-6
  )
  for (formula in list(y ~ poly(b, 2) | task, y ~ poly(task %% 2, 2) | task)) {
    shards <- shard_tasks(data, cluster, formula = formula)
    expect_metaridge_error(metaridge(shards), "column", "cannot be evaluated")
  }
})

test_that("missing values, weights, offsets and subsets apply as in memory", {
  data <- simulate_shuffled_panel()
  data$a[1:20] <- NA
  data$task[21:23] <- NA
  data$f <- replace(as.character(data$f), 24:26, c("", " ", NA))
  data$f[1] <- "only in an incomplete row"
  data$w[which(data$task == 5)] <- 0
  formula <- y ~ a + f + offset(2 * b) + (a | task)
  expect_sharded_fit(formula, data, cluster, weights = w, files = data)
  local_weights <- rev(data$w)
  absent <- NULL
  expect_sharded_fit(
    formula,
    data,
    cluster,
    method = "ml",
    weights = local_weights,
    subset = absent,
    files = data
  )
  # No row of the first shard remains.
  expect_sharded_fit(
    formula,
    data,
    cluster,
    weights = w / mean(w),
    subset = task > 25,
    files = data
  )
  shards <- shard_tasks(data, cluster, formula = formula)
  expect_metaridge_error(
    metaridge(shards, na.action = na.fail),
    "column",
    '"a"'
  )
  expect_metaridge_error(metaridge(shards, na.action = identity), "argument")
  expect_metaridge_error(metaridge(shards, weights = w - 1), "argument")
  expect_metaridge_error(metaridge(shards, weights = 0 * w), "task", "zero")
  expect_metaridge_error(metaridge(shards, subset = b > 2), "rows")
  expect_metaridge_error(
    metaridge(shards, subset = 1:9),
    "argument",
    "logical"
  )
})

test_that("every family gives the fit in memory", {
  for (kind in names(test_families)) {
    data <- make_family_data(kind)
    for (method in c("auto", "ml")) {
      fits <- expect_sharded_fit(
        y ~ x + z + offset(shift) + (x | task),
        data,
        cluster,
        method = method,
        family = test_families[[kind]],
        weights = trials
      )
      expect_same_response(fits, data)
    }
  }
  data <- make_family_data("logit")
  data$successes <- round(data$y * data$trials)
  expect_sharded_fit(
    cbind(successes, trials - successes) ~ x + (1 | task),
    data,
    cluster,
    method = "ml",
    family = binomial,
    nAGQ = 5
  )
  # Many tasks tie in the keys from which the default deals its folds.
  expect_sharded_fit(binary ~ x + (1 | task), data, cluster, family = binomial)
})

test_that("levels are merged across files", {
  data <- simulate_panel_data(12, 10)
  data$f <- ifelse(data$task <= 4, "w", as.character(data$f))
  data$answer <- ifelse(data$task <= 4 | data$y > 2, "yes", "no")
  data$flag <- data$task > 4 & data$b > 0.5
  parts <- split(data, (data$task - 1) %/% 4)
  files <- write_frames(parts, write_csv)
  formula <- answer ~ f + flag + (1 | task)
  expected <- metaridge(formula, data, "ml", family = binomial)
  for (uses_factors in c(FALSE, TRUE)) {
    shards <- shard_tasks(
      files,
      cluster,
      read.csv,
      stringsAsFactors = uses_factors,
      formula = formula
    )
    actual <- metaridge(shards, method = "ml", family = binomial)
    expect_same_fit(actual, expected, data)
  }

  data$f <- ordered(data$f, c("w", "u", "v"))
  data$task <- ordered(data$task)
  parts <- lapply(split(data, data$task > 4), droplevels)
  expect_sharded_fit(y ~ f | task, data, cluster, files = write_frames(parts))
  parts[[2]] <- droplevels(parts[[2]][parts[[2]]$f != "w", ])
  expect_metaridge_error(
    shard_tasks(write_frames(parts), cluster, formula = y ~ f | task),
    "column",
    "`f` is an ordered factor"
  )
})

test_that("a column gets one type in all CSV files, or the files are named", {
  data <- simulate_panel_data(12, 10)
  is_first <- data$task <= 4
  data$task <- ifelse(is_first, data$task, paste0("t", data$task))
  data$a[is_first] <- round(data$a[is_first])
  data$f <- replace(as.character(data$f), data$task == "t5", NA)
  data$unused <- ifelse(is_first, "TRUE", "text")
  shard_csv <- function(data, formula = y ~ a + f + (1 | task), extra = NULL) {
    parts <- split(data, ifelse(is_first, 1, 2 + (data$task != "t5")))
    files <- c(extra, write_frames(parts, write_csv))
    suppressMessages(
      shard_tasks(files, cluster, read.csv, formula = formula),
      classes = "metaridge_message_mixed_types"
    )
  }
  fit_incomplete <- function(shards) {
    expect_warning(
      fit <- metaridge(shards),
      "Every row of 1 file has a missing"
    )
    fit
  }
  expected <- metaridge(y ~ a + f + (1 | task), data)
  actual <- fit_incomplete(shard_csv(data))
  expect_same_fit(actual, expected, na.omit(data))
  expect_output(print(summary(actual)), "10 observations deleted")

  empty <- c(write_frames(list(data[0, ], data[0, ]), write_csv), tempfile())
  file.create(empty[3])
  expect_message(shards <- shard_csv(data, extra = empty), "3 files have no")
  expect_same_fit(fit_incomplete(shards), expected)
  expect_metaridge_error(
    shard_tasks(empty, cluster, read.csv, formula = y ~ a | task),
    "rows"
  )

  expect_metaridge_error(
    shard_csv(data, y ~ unused | task),
    "column",
    "`unused` is logical in .*frame.* and text in .*colClasses"
  )
  expect_metaridge_error(
    shard_csv(transform(data, task = sub("t6", "006", task))),
    "column",
    '`task` is numeric in .*"006"'
  )
  dirty <- transform(data, a = replace(round(9 * a), 99, "n/a"))
  dirty$group <- rep(1:12, each = 10)
  files <- write_frames(split(dirty, is_first), write_csv)
  expect_message(
    shards <- shard_tasks(files, cluster, read.csv, formula = y ~ a | group),
    paste0("`a` is numeric in some files.*", basename(files[1]))
  )
  expect_metaridge_error(metaridge(shards), "column", "`a` holds numbers")
  expect_metaridge_error(
    metaridge(shard_csv(transform(data, a = replace(a, 53, Inf)))),
    "column",
    "Worker 2 .*In .*frame.*`a` has Inf in row 3\\."
  )
  expect_metaridge_error(
    shard_csv(data, extra = write_frames(list(data[1, -2]), write_csv)),
    "column",
    "`a` is in .* but not in"
  )
  expect_metaridge_error(
    metaridge(shard_csv(data, y ~ A | task)),
    "column",
    'no column "A"'
  )
})

test_that("a warning of `read` reaches the driver, with its file", {
  files <- write_frames(list(simulate_panel_data(6, 10)), write_csv)
  cat('6,1,1,"u\n', file = files, append = TRUE)
  expect_warning(
    shard_tasks(files, cluster, read.csv, formula = y ~ a | task),
    paste0(basename(files), ".*EOF"),
    class = "metaridge_warning_read"
  )
})

test_that("a task that spans shards is named, with its files", {
  data <- simulate_panel_data(6, 10)
  files <- write_frames(split(data, seq_len(60) > 25))
  expect_metaridge_error(
    shard_tasks(files, cluster, formula = y ~ a | task),
    "task",
    paste0(
      '1 task of `task` has rows on several shards: "3".*Worker 1.*Worker 2.*',
      paste(basename(files), collapse = ".*")
    )
  )
  expect_metaridge_error(
    shard_tasks(files, cluster, formula = y ~ (1 | f) + (1 | task)),
    "task",
    'of `task` .*"3"'
  )
})

test_that("sharded data frames are refused where they do not apply", {
  data <- simulate_panel_data(6, 10)
  formula <- y ~ a | task
  shards <- shard_tasks(data, cluster, formula = formula)
  fit <- metaridge(shards)
  expect_argument_error <- function(code, pattern) {
    expect_metaridge_error(code, "argument", pattern)
  }
  expect_argument_error(shard_tasks(data, cluster), "requires `formula`")
  expect_argument_error(shard_tasks(data, cluster, formula = "y"), "`formula`")
  expect_argument_error(shard_tasks(list(), cluster, formula = formula), "`x`")
  expect_argument_error(metaridge(shards, data), "`data`")
  expect_argument_error(metaridge(formula, shards), "only as `x`")
  expect_argument_error(hypercov(shards), "only as `x`")
  expect_argument_error(predict(fit, shards), "only as `x`")
  expect_argument_error(update(fit, . ~ . + b), "shard_tasks")
  expect_same_fit(update(fit, method = "ml"), metaridge(formula, data, "ml"))
  expect_metaridge_error(
    shard_tasks(write_frames(list(data)), cluster),
    "task",
    "requires `formula`"
  )
})

test_that("a fit on shards holds no row and no unused column", {
  data <- simulate_panel_data(12, 10)
  data$note <- marker
  shards <- shard_tasks(data, cluster, formula = y ~ scale(a) + s(b) | task)
  fit <- metaridge(shards)
  expect_null(fit$frame)
  expect_false(contains_marker(fit))
  expect_identical(predict(restore_copy(fit), data), predict(fit, data))
})

parallel::stopCluster(cluster)
