run_on_cluster <- function(code, create_cluster = parallel::makeCluster) {
  skip_on_cran()
  cluster <- create_cluster(2)
  on.exit(
    for (index in 1:2) {
      connection <- cluster[[index]]$con
      if (is_current_connection(connection)) {
        tryCatch(
          parallel::stopCluster(cluster[index]),
          error = function(error) close(connection)
        )
      }
    }
  )
  code(cluster)
}

simulate_small_tasks <- function() {
  set.seed(1)
  simulate_tasks(20, 10, diag(2))
}

expect_worker_error <- function(code, pattern) {
  expect_error(code, pattern, class = "metaridge_error_worker")
}

expect_interrupt <- function(code) {
  outcome <- tryCatch(code, interrupt = identity)
  expect_s3_class(outcome, "interrupt")
}

expect_usable_shards <- function(shards) {
  expect_close(hypercov(shards)$omega, hypercov(simulate_small_tasks())$omega)
}

# Starts `code` on the first worker and does not wait for it. There, `socket` is
# the connection to the driver, and `interrupt_driver()` sends it SIGINT.
start_on_worker <- function(cluster, code) {
  skip_on_os("windows")
  program <- bquote({
    connections <- lapply(getAllConnections(), getConnection)
    socket <- Find(function(x) inherits(x, "sockconn"), connections)
    interrupt_driver <- function() {
      tools::pskill(.(Sys.getpid()), tools::SIGINT)
      Sys.sleep(0.3)
    }
    .(substitute(code))
  })
  send_request(cluster[[1]], "eval", list(program, list()), "test")
}

# The request exceeds the socket buffers, so it blocks until the worker reads.
send_large_request <- function(cluster) {
  call_workers(cluster, "length", list(list(raw(5e7))))
}

test_that("a worker that terminates during a fit is named", {
  run_on_cluster(function(cluster) {
    shards <- shard_tasks(convert_to_task_list(simulate_panel_data()), cluster)
    parallel::clusterEvalQ(cluster[2], {
      pass_count <- 0
      suppressMessages(trace(
        "run_shard_pass",
        quote({
          pass_count <<- pass_count + 1
          if (pass_count == 5) tools::pskill(Sys.getpid(), tools::SIGKILL)
        }),
        where = asNamespace("metaridge"),
        print = FALSE
      ))
    })
    expect_metaridge_error(
      metaridge(shards),
      "worker",
      "Worker 2 .* terminated"
    )
    expect_metaridge_error(hypercov(shards), "worker", "Worker 2")
  })
})

test_that("every worker that lacks the package is named", {
  expect_missing_package <- function(indices, pattern) {
    run_on_cluster(function(cluster) {
      package_paths <- parallel::clusterEvalQ(cluster[indices], {
        assign(".lib.loc", .Library, environment(.libPaths))
        system.file(package = "metaridge")
      })
      skip_if(nzchar(package_paths[[1]]), "The package is in R's own library.")
      expect_worker_error(shard_tasks(simulate_small_tasks(), cluster), pattern)
    })
  }
  expect_missing_package(2, "not installed on Worker 2")
  expect_missing_package(1:2, "not installed on Worker 1 .* and Worker 2")
})

test_that("two terminated workers are both named", {
  run_on_cluster(function(cluster) {
    shards <- shard_tasks(simulate_small_tasks(), cluster)
    process_ids <- unlist(parallel::clusterCall(cluster, Sys.getpid))
    tools::pskill(process_ids, tools::SIGTERM)
    expect_worker_error(hypercov(shards), "Worker 1 .* and Worker 2")
    expect_worker_error(hypercov(shards), "Worker 1 .* and Worker 2")
  })
})

test_that("shards of a stopped cluster write to no other connection", {
  run_on_cluster(function(cluster) {
    tasks <- simulate_small_tasks()
    shards <- shard_tasks(tasks, cluster)
    fit <- metaridge(shards)
    numbers <- vapply(cluster, function(node) as.integer(node$con), 1L)
    parallel::stopCluster(cluster)
    expect_stale_shards <- function() {
      pattern <- "Worker 1 .* and Worker 2 .* is closed"
      expect_worker_error(metaridge(shards), pattern)
      expect_worker_error(predict(fit, shards), pattern)
      expect_worker_error(ridge_coef(shards, diag(2), 1), pattern)
      expect_worker_error(shard_tasks(tasks, cluster), pattern)
    }
    expect_stale_shards()

    paths <- replicate(max(numbers), tempfile())
    on.exit(unlink(paths))
    files <- lapply(paths, file, "wb")
    expect_true(all(numbers %in% unlist(files)))
    expect_stale_shards()
    lapply(files, close)
    expect_identical(file.size(paths), numeric(length(paths)))

    run_on_cluster(function(new_cluster) {
      expect_stale_shards()
      expect_identical(parallel::clusterEvalQ(new_cluster, 1), list(1, 1))
    })
  })
})

test_that("restored shards are rejected, and the original remains usable", {
  run_on_cluster(function(cluster) {
    shards <- shard_tasks(simulate_small_tasks(), cluster)
    path <- tempfile()
    on.exit(unlink(path))
    saveRDS(shards, path)
    expect_worker_error(hypercov(readRDS(path)), "serialised copy")
    expect_usable_shards(shards)
  })
})

test_that("a fork cluster gives the same fit", {
  skip_on_os("windows")
  run_on_cluster(
    function(cluster) {
      expect_usable_shards(shard_tasks(simulate_small_tasks(), cluster))
    },
    parallel::makeForkCluster
  )
})

test_that("a request above the buffer limit arrives complete", {
  run_on_cluster(function(cluster) {
    request <- list(raw(max_buffered_bytes + 1))
    expect_equal(
      call_workers(cluster[1], "length", list(request)),
      list(max_buffered_bytes + 1)
    )
  })
})

test_that("shards remain usable after an interrupt during a send", {
  run_on_cluster(function(cluster) {
    shards <- shard_tasks(simulate_small_tasks(), cluster)
    start_on_worker(cluster, {
      socketSelect(list(socket))
      interrupt_driver()
    })
    expect_interrupt(send_large_request(cluster))
    expect_usable_shards(shards)
  })
})

test_that("shards remain usable after an interrupt during a receive", {
  run_on_cluster(function(cluster) {
    shards <- shard_tasks(simulate_small_tasks(), cluster)
    start_on_worker(cluster, {
      bytes <- serialize(list(type = "VALUE", value = raw(5e7)), NULL)
      writeBin(head(bytes, -100), socket)
      interrupt_driver()
      writeBin(tail(bytes, 100), socket)
    })
    expect_interrupt(hypercov(shards))
    expect_usable_shards(shards)
  })
})

test_that("a worker that is busy after an interrupt is waited for", {
  run_on_cluster(function(cluster) {
    shards <- shard_tasks(simulate_small_tasks(), cluster)
    start_on_worker(cluster, {
      socketSelect(list(socket))
      interrupt_driver()
      Sys.sleep(metaridge:::transfer_timeout + 1)
      raw(5e7)
    })
    expect_interrupt(hypercov(shards))
    expect_usable_shards(shards)
  })
})

test_that("a second interrupt aborts a send, and later calls give an error", {
  run_on_cluster(function(cluster) {
    shards <- shard_tasks(simulate_small_tasks(), cluster)
    start_on_worker(cluster, {
      socketSelect(list(socket))
      interrupt_driver()
      interrupt_driver()
    })
    expect_interrupt(send_large_request(cluster))
    expect_worker_error(hypercov(shards), "Worker 1 .* partial message")
  })
})

test_that("a truncated response gives an error, and the timeout is restored", {
  run_on_cluster(function(cluster) {
    shards <- shard_tasks(simulate_small_tasks(), cluster)
    expected_timeout <- socketTimeout(cluster[[1]]$con)
    start_on_worker(cluster, {
      writeBin(head(serialize(raw(1e6), NULL), 1000), socket)
    })
    expect_worker_error(hypercov(shards), "Worker 1 .* timed out")
    expect_worker_error(hypercov(shards), "Worker 1 .* partial message")
    expect_identical(socketTimeout(cluster[[1]]$con), expected_timeout)
  })
})

test_that("an interrupt of a worker's job gives an error that names it", {
  skip_on_os("windows")
  run_on_cluster(function(cluster) {
    interrupt_self <- function(path) {
      tools::pskill(Sys.getpid(), tools::SIGINT)
      Sys.sleep(5)
    }
    environment(interrupt_self) <- globalenv()
    expect_worker_error(
      shard_tasks("unused", cluster, interrupt_self),
      "Worker 1 .* interrupted"
    )
    expect_usable_shards(shard_tasks(simulate_small_tasks(), cluster))
  })
})
