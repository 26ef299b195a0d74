# The time of one-row calls, by the size of the fit and of the task.

#' The median time of a call without its messages, in microseconds
measure_microseconds <- function(call) {
  times <- suppressMessages(replicate(100, measure_seconds(call())))
  round(1e6 * median(times))
}

#' Tasks with text ids and 3 rows, except that the first two have 10 and 100,000
simulate_users <- function(count) {
  task <- rep(seq_len(count), c(10, 1e5, rep(3, count - 2)))
  x <- rnorm(length(task))
  y <- rnorm(count)[task] + rnorm(count)[task] * x + rnorm(length(task))
  # Unequal scales, which the default then models.
  y <- y * exp(rnorm(count) / 2)[task]
  data.frame(y, x, task = sprintf("user%07d", sample(count))[task])
}

measure_calls <- function(fit, id) {
  row <- data.frame(y = 1.2, x = 0.3, task = id)
  rows <- data.frame(x = 1:3, task = id)
  data.frame(
    adapt = measure_microseconds(function() adapt(fit, row)),
    predict = measure_microseconds(function() predict(fit, rows)),
    interval = measure_microseconds(function() {
      predict(fit, rows, NULL, "prediction")
    }),
    context = measure_microseconds(function() {
      predict(fit, rows, row, "prediction")
    })
  )
}

for (method in c("auto", "reml")) {
  report_cases(
    sprintf(
      "Microseconds for method \"%s\", by the task's earlier rows",
      method
    ),
    c(1e3, 1e5),
    function(count) {
      data <- simulate_users(count)
      fit <- metaridge(y ~ x | task, data, method)
      adapted <- adapt(fit, transform(data[10 + 1:1e5, ], task = "adapted"))
      data.frame(
        tasks = count,
        earlier_rows = c("none", "10", "100,000", "100,000 adapted"),
        rbind(
          measure_calls(fit, "new"),
          measure_calls(fit, data$task[1]),
          measure_calls(fit, data$task[11]),
          measure_calls(adapted, "adapted")
        )
      )
    }
  )
}

start <- metaridge(y ~ x | task, simulate_users(1e5))
report_cases(
  "Mean microseconds of a call in a chain of adapt(), by the calls so far",
  c("one task", "new tasks"),
  function(kind) {
    fit <- start
    results <- data.frame(kind, calls = c(1000, 5000, 10000), adapt = NA)
    first <- 1
    for (k in seq_len(nrow(results))) {
      indices <- seq(first, results$calls[k])
      ids <- paste0("new", indices * (kind == "new tasks"))
      seconds <- measure_seconds(
        for (id in ids) {
          fit <- adapt(fit, list(y = rnorm(1), x = rnorm(1), task = id))
        }
      )
      results$adapt[k] <- round(1e6 * seconds / length(ids))
      first <- results$calls[k] + 1
    }
    results
  }
)
