# Bounds the relative error of the whole, and that of each entry. An entry's
# scale is its magnitude, or the median nonzero one if that is larger, so a few
# large entries do not hide errors in the others. The largest of n errors is
# about sqrt(2 log n) times their root mean square.
expect_close <- function(object, expected, tolerance = 1e-6) {
  expect_identical(length(object), length(expected))
  object <- c(object)
  expected <- c(expected)
  expect_lte(compute_relative_error(object, expected), tolerance)
  scale <- pmax(abs(expected), median(abs(expected[expected != 0])))
  expect_lte(
    max(abs(object - expected) / scale),
    tolerance * sqrt(1 + 2 * log(length(expected)))
  )
}

expect_metaridge_error <- function(code, cause, pattern = NULL) {
  expect_error(code, pattern, class = paste0("metaridge_error_", cause))
}

all_methods <- c("auto", "reml", "ml", "moment", "correlation")

# Tasks with correlated coefficients for two numbers and a factor.
simulate_panel_data <- function(count = 40, n = 12, seed = 1) {
  set.seed(seed)
  rows <- count * n
  data <- data.frame(
    task = rep(seq_len(count), each = n),
    a = rnorm(rows),
    b = runif(rows),
    f = factor(sample(c("u", "v", "w"), rows, TRUE))
  )
  coefficients <- matrix(rnorm(count * 5), count) %*%
    chol(make_autoregressive(5, 0.7))
  x <- model.matrix(~ a + b + f, data)
  data$y <- unname(rowSums(x * (1 + coefficients[data$task, ]))) +
    rnorm(rows, sd = 0.5)
  data
}

# The last eight tasks of a panel are new, and show four rows each.
split_panel_data <- function(data) {
  new <- data$task > max(data$task) - 8
  early <- ave(seq_along(new), data$task, FUN = seq_along) <= 4
  list(
    train = data[!new, ],
    context = data[new & early, ],
    test = data[new & !early, ]
  )
}

# `change` is applied to all three parts.
predict_new_tasks <- function(
  data,
  formula = y ~ a + b + f | task,
  method = "auto",
  change = identity
) {
  parts <- lapply(split_panel_data(data), change)
  predict(
    metaridge(formula, parts$train, method),
    parts$test,
    context = parts$context
  )
}

convert_to_task_list <- function(data) {
  lapply(split(data, data$task), function(rows) {
    list(X = cbind(one = 1, a = rows$a, b = rows$b), y = rows$y)
  })
}

run_script <- function(lines, ...) {
  script <- tempfile(fileext = ".R")
  on.exit(unlink(script))
  writeLines(lines, script)
  system2(
    file.path(R.home("bin"), "Rscript"),
    shQuote(c(script, ...)),
    stdout = TRUE,
    timeout = 120
  )
}

# A string that must never be in a serialised fit.
marker <- "PRIVATE-MARKER"

contains_marker <- function(object) {
  length(grepRaw(marker, serialize(object, NULL), fixed = TRUE)) > 0
}

restore_copy <- function(object) unserialize(serialize(object, NULL))

predict_each_row <- function(fit, data) {
  vapply(seq_len(nrow(data)), function(i) predict(fit, data[i, ]), 1)
}
