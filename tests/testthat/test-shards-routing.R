test_that("a mirai cluster gives the fit in memory, however it is scheduled", {
  skip_on_cran()
  skip_if_not_installed("mirai")
  cluster <- mirai::make_cluster(2)
  on.exit(parallel::stopCluster(cluster))
  data <- simulate_panel_data()
  shards <- shard_tasks(data, cluster, formula = y ~ a + f | task)
  expected <- metaridge(y ~ a + f | task, data)
  expect_same_fit(metaridge(shards), expected, data)
  # After one more request, each node reaches the other process.
  parallel::clusterApply(cluster, 1, identity)
  expect_same_fit(metaridge(shards), expected, data)

  # One file leaves one worker without a shard.
  tasks <- convert_to_task_list(data)
  shards <- shard_tasks(write_frames(list(tasks)), cluster)
  expect_close(hypercov(shards)$omega, hypercov(tasks)$omega)
  expect_metaridge_error(shard_tasks("absent", cluster), "task", "Worker 1")

  parallel::stopCluster(cluster)
  on.exit()
  expect_metaridge_error(hypercov(shards), "worker", "running cluster")
})

test_that("a cluster that the parallel package cannot drive is refused", {
  tasks <- simulate_tasks(4, 5, diag(2))
  cluster <- structure(list(list()), class = c("unknown", "cluster"))
  expect_metaridge_error(shard_tasks(tasks, cluster), "worker", '"unknown"')
  expect_metaridge_error(shard_tasks(tasks, 2), "argument", "`cluster`")
})
