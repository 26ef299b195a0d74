# Time and memory at ten times the tasks, and at ten times the rows of each.
# `user` is processor time outside the kernel, so without page faults.
report_cases(
  "The base case (p = 8), and the ratios at ten times the input",
  c("auto", "reml", "ml", "moment", "correlation"),
  function(method) {
    # In a new process, so that no case finds memory that another has freed.
    run_in_new_process <- function(data) {
      worker <- parallel::makeCluster(1)
      on.exit(parallel::stopCluster(worker))
      shared <- c("measure_cost", "measure_seconds", "unit", "data", "method")
      parallel::clusterExport(worker, shared, environment())
      unlist(parallel::clusterEvalQ(worker, {
        fit_rows <- function(rows) {
          metaridge::metaridge(y ~ . | task, rows, method)
        }
        fit_rows(data[1:2000, ])
        used <- measure_cost(
          time <- system.time(fit_rows(data), gcFirst = FALSE)
        )
        c(used[c("G", "MB")], user = time[["user.self"]] / unit)
      }))
    }
    sets <- list(
      simulate_panel_data(8, 1e4, 20),
      simulate_panel_data(8, 1e5, 20),
      simulate_panel_data(8, 1e4, 200)
    )
    used <- apply(replicate(7, sapply(sets, run_in_new_process)), 1:2, median)
    data.frame(
      method,
      base = t(used[, 1]),
      tasks = t(used[, 2] / used[, 1]),
      rows = t(used[, 3] / used[, 1])
    )
  }
)
