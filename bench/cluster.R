# One worker and two, on this machine. With 20 tasks, a pass is mostly I/O.
create_cluster <- function(worker_count, no_delay) {
  if (!no_delay) {
    return(parallel::makeCluster(worker_count))
  }
  previous_options <- options(socketOptions = "no-delay")
  on.exit(options(previous_options))
  parallel::makeCluster(
    worker_count,
    rscript_args = c("-e", shQuote("options(socketOptions = 'no-delay')"))
  )
}

tasks <- simulate_tasks(10000, 50, make_tridiagonal(128))
one_thread <- list(threads = 1)
report_cases(
  "(16) at p = 128, L = 10,000, on one-thread workers",
  1:2,
  function(worker_count) {
    cluster <- create_cluster(worker_count, no_delay = TRUE)
    on.exit(parallel::stopCluster(cluster))
    shards <- shard_tasks(tasks, cluster)
    time <- measure_seconds(fit <- fit_moment(shards, control = one_thread), 3)
    data.frame(
      workers = worker_count,
      seconds = time,
      passes = fit$passes,
      from_memory = compute_relative_error(fit$omega, fit_moment(tasks)$omega)
    )
  }
)
report_cases(
  "One pass and its solver step at p = 128, L = 20, on two workers",
  c(TRUE, FALSE),
  function(no_delay) {
    cluster <- create_cluster(2, no_delay)
    on.exit(parallel::stopCluster(cluster))
    shards <- shard_tasks(tasks[1:20], cluster)
    control <- c(one_thread, max_iter = 10)
    pass_times <- replicate(9, {
      time <- measure_seconds(
        fit <- suppressWarnings(fit_moment(shards, control = control))
      )
      time / fit$passes
    })
    data.frame(no_delay, median_ms = 1000 * median(pass_times))
  }
)

# Each worker reads its own CSV files of 20 rows per task.
task_count <- 10000
data <- data.frame(
  task = rep(seq_len(task_count), each = 20),
  item = sample(50, 20 * task_count, TRUE),
  x = rnorm(20 * task_count),
  f = sample(letters[1:4], 20 * task_count, TRUE)
)
predictor <- rnorm(task_count)[data$task] +
  rnorm(task_count, 0.5, 0.5)[data$task] * data$x +
  rnorm(50, sd = 0.5)[data$item]
data$y <- predictor + rnorm(nrow(data))
data$success <- rbinom(nrow(data), 1, plogis(predictor))
files <- tempfile(rep("tasks", 8), fileext = ".csv")
invisible(Map(write.csv, split(data, data$task %% 8), files, row.names = FALSE))
data <- do.call(rbind, lapply(files, read.csv))
report_cases(
  "Formulas on 200,000 rows in 8 CSV files, on two one-thread workers",
  list(
    y ~ x + f + (x | task),
    y ~ s(x) + f + (x | task),
    y ~ x + f + (x | task) + (1 | item),
    success ~ x + f + (x | task),
    success ~ x + f + (x | task) + (1 | item)
  ),
  function(formula) {
    cluster <- create_cluster(2, no_delay = TRUE)
    on.exit(parallel::stopCluster(cluster))
    family <- if (formula[[2]] == "y") "gaussian" else "binomial"
    fit_input <- function(...) {
      metaridge(..., family = family, control = one_thread)
    }
    read_seconds <- measure_seconds(
      shards <- shard_tasks(files, cluster, read.csv, formula = formula)
    )
    data.frame(
      formula = deparse1(formula),
      read_seconds,
      sharded_seconds = measure_seconds(fit <- fit_input(shards)),
      local_seconds = measure_seconds(local <- fit_input(formula, data)),
      from_memory = compute_relative_error(coef(fit), coef(local))
    )
  }
)
unlink(files)
