cluster <- start_test_cluster()

test_that("every method gives the same fit on two workers", {
  set.seed(1)
  for (p in c(4, 36)) {
    tasks <- simulate_tasks(
      151,
      sample(c(3, 20, 45), 151, TRUE),
      make_tridiagonal(p),
      mu = 1
    )
    shards <- shard_tasks(tasks, cluster)
    expect_same_result <- function(compute) {
      expect_close(compute(shards), compute(tasks))
    }
    expect_same_result(function(x) hypercov(x, lambda = 1)$omega)
    expect_same_result(function(x) {
      hypercov(x, "correlation", 1, L0 = 35)$omega
    })
    expect_same_result(function(x) hypercov(x, solver = "riemannian")$omega)
    expect_same_result(function(x) {
      cv_hypercov(x, lambda = c(1, 10))$results$score
    })
    expect_same_result(function(x) ridge_coef(x, make_tridiagonal(p), 1))
    for (method in if (p == 4) all_methods else c("auto", "reml")) {
      expect_same_result(function(x) {
        fit <- metaridge(x, method = method)
        c(fit$omega, coef(fit), suppressMessages(predict(fit, x)))
      })
    }
  }
})

test_that("workers read their own files, and name an invalid task or file", {
  tasks <- convert_to_task_list(simulate_panel_data())
  files <- replicate(3, tempfile())
  on.exit(unlink(files))
  Map(saveRDS, split(tasks, rep(1:3, c(10, 10, 20))), files)
  shards <- shard_tasks(files, cluster)
  expect_output(print(shards), "40 tasks with 3 columns")
  expect_equal(
    coef(metaridge(shards)),
    coef(metaridge(tasks)),
    tolerance = 1e-6
  )
  read_scaled_tasks <- function(file, multiplier) {
    lapply(readRDS(file), function(task) {
      list(X = task$X, y = multiplier * task$y)
    })
  }
  environment(read_scaled_tasks) <- globalenv()
  expect_close(
    hypercov(shard_tasks(
      files,
      cluster,
      read_scaled_tasks,
      multiplier = 2
    ))$omega,
    4 * hypercov(tasks)$omega
  )
  expect_metaridge_error(
    shard_tasks(c(files, "absent"), cluster),
    "task",
    "Worker 2.*absent"
  )
  tasks[[33]]$y[1] <- NA
  expect_metaridge_error(
    shard_tasks(tasks, cluster),
    "task",
    "Worker 2.*Task 33"
  )
})

test_that("shards give the same tests of the mean", {
  tasks <- convert_to_task_list(simulate_panel_data()[-(1:30 * 7), ])
  shards <- shard_tasks(tasks, cluster)
  for (method in c("auto", "reml")) {
    expect_close(
      confint(metaridge(shards, method = method)),
      confint(metaridge(tasks, method = method))
    )
  }
  tidied <- tidy(metaridge(shards), "ran_vals", conf.int = TRUE)
  expect_close(tidied$estimate, ranef(metaridge(tasks)))
  expect_true(all(is.na(tidied$conf.low)))
  expect_metaridge_error(suggest_rows(metaridge(tasks), shards), "no_data")
})

test_that("a cluster that repeats a worker is rejected", {
  expect_error(
    shard_tasks(simulate_tasks(4, 5, diag(2)), cluster[c(1, 1)]),
    "more than once",
    class = "metaridge_error_argument"
  )
})

test_that("scales per task are the same on two workers", {
  data <- simulate_panel_data(60, 8)
  data$y <- data$y * exp(rnorm(60, sd = 0.7))[data$task]
  tasks <- convert_to_task_list(data)
  expected <- metaridge(tasks)
  actual <- metaridge(shard_tasks(tasks, cluster))
  expect_length(expected$task_scales, 2)
  expect_equal(actual$task_scales, expected$task_scales, tolerance = 1e-6)
  expect_close(coef(actual), coef(expected))
})

parallel::stopCluster(cluster)
