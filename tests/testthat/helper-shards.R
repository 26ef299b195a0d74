# Clusters, and comparisons of fits on shards with fits in memory.

# Two workers on this machine, without TCP's delay of small messages.
start_test_cluster <- function() {
  skip_on_cran()
  previous_options <- options(socketOptions = "no-delay")
  on.exit(options(previous_options))
  parallel::makeCluster(
    2,
    rscript_args = c("-e", shQuote("options(socketOptions = 'no-delay')"))
  )
}

# Writes each data frame to a file in the session's temporary directory.
write_frames <- function(frames, write = saveRDS) {
  files <- tempfile(rep("frame", length(frames)))
  Map(write, frames, files)
  files
}

write_csv <- function(data, file) {
  utils::write.csv(data, file, row.names = FALSE)
}

# Files whose tasks interleave, so that the shards are not in the fit's order.
write_interleaved_files <- function(data, task = data$task, count = 3) {
  write_frames(split(data, -match(task, sort(unique(task))) %% count))
}

expect_same_fit <- function(actual, expected, newdata = NULL) {
  expect_identical(dimnames(coef(actual)), dimnames(coef(expected)))
  expect_identical(nobs(actual), nobs(expected))
  summarise_fit <- function(fit) {
    c(
      list(coef(fit), fit$omega, sigma(fit), vcov(fit), fit$deviance, fit$df),
      list(fit$theta, fit$task_scales, fit$curves),
      lapply(fit$factors, `[`, c("ids", "effects", "row_counts", "is_nested")),
      lapply(fit$factors, `[[`, "covariance"),
      if (!is.null(newdata)) list(predict(fit, newdata))
    )
  }
  expect_equal(summarise_fit(actual), summarise_fit(expected), tolerance = 1e-6)
}

# `...` has further arguments of `metaridge()`. Returns both fits.
expect_sharded_fit <- function(formula, data, cluster, ..., files = NULL) {
  if (is.null(files)) {
    files <- write_interleaved_files(data)
  }
  shards <- shard_tasks(files, cluster, formula = formula)
  # `weights` and `subset` must reach metaridge() unevaluated.
  arguments <- eval(substitute(alist(...)))
  caller <- parent.frame()
  fits <- list(
    sharded = do.call(metaridge, c(list(shards), arguments), envir = caller),
    local = do.call(
      metaridge,
      c(list(formula, data), arguments),
      envir = caller
    )
  )
  newdata <- utils::head(stats::na.omit(data), 20)
  suppressMessages(expect_same_fit(fits$sharded, fits$local, newdata))
  invisible(fits)
}

# Of known and new tasks together. `fits` is from `expect_sharded_fit()`.
expect_same_response <- function(fits, data) {
  context <- data[data$task <= 2, ]
  context$task <- -context$task
  newdata <- rbind(context[1:5, ], data[1:20, ])
  results <- lapply(fits, function(fit) {
    predict(fit, newdata, context[-(1:5), ], "confidence", type = "response")
  })
  expect_equal(results$sharded, results$local, tolerance = 1e-6)
}
