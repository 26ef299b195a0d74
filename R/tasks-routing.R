# Requests to the workers of a cluster that is not a socket cluster.
#
# Such a cluster is driven through `parallel::clusterApply()`. Its nodes need
# not be bound to processes: mirai sends each request to the next idle one. A
# shard is in one process, so each request names its process, and is sent again
# if it reached another.

# The number of times that a request is sent before its process counts as
# unreachable. A scheduler that rotates over the nodes needs 2.
max_routing_attempts <- 20

#' Runs on a worker, which may lack the package
#'
#' @param requests List of lists of arguments, named by process id.
#' @param fun Function, or a string that names one.
#' @param tag String that identifies the call. A process runs each call once.
#' @return `list(id, host, tag)`, with `success` and `value` if it ran a
#'   request.
#' @noRd
serve_request <- function(requests, fun, tag) {
  host <- Sys.info()[["nodename"]]
  id <- paste(host, Sys.getpid(), tempdir())
  response <- list(id = id, host = host, tag = tag)
  if (!id %in% names(requests) || identical(getOption("metaridge.tag"), tag)) {
    return(response)
  }
  options(metaridge.tag = tag)
  result <- tryCatch(
    list(success = TRUE, value = do.call(fun, requests[[id]], quote = TRUE)),
    error = function(e) list(success = FALSE, value = conditionMessage(e))
  )
  c(response, result)
}

#' Send each node its requests, and return the responses of `serve_request()`
#'
#' @param cluster The user's cluster.
#' @param requests List with the argument `requests` for each node.
#' @inheritParams serve_request
#' @noRd
exchange_requests <- function(cluster, requests, fun, tag) {
  server <- `environment<-`(serve_request, baseenv())
  responses <- tryCatch(
    parallel::clusterApply(cl = cluster, x = requests, fun = server, fun, tag),
    error = function(error) {
      signal_error(
        "worker",
        "The parallel package cannot drive the cluster of class",
        "{format_values(class(cluster)[1])}: {conditionMessage(error)}.",
        "Call `shard_tasks()` again with a running cluster."
      )
    }
  )
  is_current <- function(x) is.list(x) && identical(x$tag, tag)
  if (!all(vapply(responses, is_current, NA))) {
    signal_error(
      "worker",
      "A worker terminated, or sent the response to an interrupted request.",
      "Call `shard_tasks()` again with a new cluster."
    )
  }
  responses
}

#' Find the processes of a cluster
#'
#' @param cluster The user's cluster.
#' @return A list with `list(id, host, router)` for each. They share `router`,
#'   an environment with the `cluster` and the `ids` that its nodes last
#'   reached.
#' @noRd
discover_workers <- function(cluster) {
  router <- list2env(list(cluster = cluster), parent = emptyenv())
  workers <- list()
  for (attempt in seq_len(max_routing_attempts)) {
    responses <-
      exchange_requests(cluster, vector("list", length(cluster)), "list", "")
    router$ids <- vapply(responses, `[[`, "", "id")
    workers[router$ids] <- lapply(responses, function(response) {
      c(response[c("id", "host")], router = router)
    })
    if (length(workers) >= length(cluster)) {
      return(unname(workers[seq_along(cluster)]))
    }
  }
  signal_error(
    "worker",
    "`cluster` has {length(cluster)} nodes, but they reach only",
    "{length(workers)} process{?es}. Each node must be a running worker."
  )
}

#' @param workers From `discover_workers()`, or some of them.
#' @inheritParams call_workers
#' @param tag String that identifies the call.
#' @return A list with each worker's response, or `NULL` if none reached it.
#' @noRd
route_requests <- function(workers, fun, worker_arguments, tag) {
  router <- workers[[1]]$router
  ids <- vapply(workers, `[[`, "", "id")
  pending <- stats::setNames(worker_arguments, ids)
  results <- vector("list", length(workers))
  requests <- lapply(router$ids, function(id) pending[ids == id])
  for (attempt in seq_len(max_routing_attempts)) {
    responses <- exchange_requests(router$cluster, requests, fun, tag)
    router$ids <- vapply(responses, `[[`, "", "id")
    has_result <- !vapply(responses, function(x) is.null(x$success), NA)
    results[match(router$ids[has_result], ids)] <- responses[has_result]
    pending <- pending[!names(pending) %in% router$ids[has_result]]
    if (length(pending) == 0) {
      break
    }
    requests <- rep(list(pending), length(requests))
  }
  results
}
