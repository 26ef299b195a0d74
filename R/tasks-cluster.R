# Requests to the workers of a cluster, and their transport on a socket cluster.
# `tasks-routing.R` has that on any other.
#
# The messages have the format of the parallel package. Its exported functions
# are not used, because they send, wait and receive in one call: an interrupt
# is safe during the wait, but truncates a message during a transfer.

# Seconds without data after which a partly received message counts as
# truncated. It does not limit the time that a worker computes. The value allows
# five TCP retransmissions at Linux's minimum retransmission timeout of 0.2 s.
transfer_timeout <- 10

# Size in bytes up to which a request is copied to a buffer and sent in one
# write. The limit bounds the memory of that copy.
max_buffered_bytes <- 2^26

# Has an entry, named by connection id, for each connection on which a transfer
# has started and not completed.
incomplete_transfers <- new.env(parent = emptyenv())

#' Call `job(key, ...)`, or `job(key, each[[i]], ...)`, on every shard
#'
#' @param shards A `metaridge_shards`, or a list with its `cluster` and `key`.
#' @param job Symbol: the name of a function whose first argument is `key`.
#' @param ... Arguments of `job` that are the same for all shards.
#' @param each `NULL`, or a list with one argument per shard.
#' @return A list with one result per shard.
#' @noRd
call_shards <- function(shards, job, ..., each = NULL) {
  # Sending the name costs less than serialising the function.
  job_name <- as.character(substitute(job))
  shared_arguments <- list(...)
  worker_arguments <- lapply(seq_along(shards$cluster), function(index) {
    list(job_name, c(list(shards$key), unname(each[index]), shared_arguments))
  })
  results <- call_workers(shards$cluster, run_job, worker_arguments)
  for (index in seq_along(results)) {
    if (inherits(results[[index]], "error")) {
      rethrow_job_error(results[[index]], shards$cluster, index)
    }
  }
  results
}

#' Signal a job's error on the driver, with the worker's label
#'
#' @param job_error Error condition. A metaridge class on it is preserved.
#' @param cluster From `connect_workers()`.
#' @param index Integer scalar: the worker's index in `cluster`.
#' @noRd
rethrow_job_error <- function(job_error, cluster, index) {
  label <- format_worker_labels(cluster, index)
  text <- paste0(label, ": ", conditionMessage(job_error))
  error <- new_condition("error", "worker", text)
  if (inherits(job_error, "metaridge_error")) {
    class(error) <- union(class(job_error)[1], class(error))
  }
  stop(error)
}

#' Call a function on all workers concurrently
#'
#' If a worker fails, the responses of the others are read before the error is
#' signalled, so their connections remain usable.
#'
#' @param cluster From `connect_workers()`.
#' @param fun Function, or a string that names one.
#' @param worker_arguments List with one list of arguments per worker, or with
#'   one list for all workers.
#' @return A list with one value per worker.
#' @noRd
call_workers <- function(cluster, fun, worker_arguments) {
  worker_arguments <- rep_len(worker_arguments, length(cluster))
  tag <- basename(tempfile("request"))
  send_requests <- if (is_socket_cluster(cluster)) {
    exchange_socket_requests
  } else {
    route_requests
  }
  responses <- send_requests(cluster, fun, worker_arguments, tag)
  signal_worker_error(
    cluster,
    vapply(responses, is.null, NA),
    "The worker process terminated, timed out or sent an invalid response."
  )
  for (index in seq_along(responses)) {
    if (!responses[[index]]$success) {
      rethrow_job_error(simpleError(responses[[index]]$value), cluster, index)
    }
  }
  unname(lapply(responses, `[[`, "value"))
}

#' @inheritParams call_workers
#' @param tag String that identifies the call.
#' @return A list with each worker's response, or `NULL` if it failed.
#' @noRd
exchange_socket_requests <- function(cluster, fun, worker_arguments, tag) {
  check_connections(cluster)
  responses <- vector("list", length(cluster))
  is_sent <- vapply(
    seq_along(cluster),
    function(i) send_request(cluster[[i]], fun, worker_arguments[[i]], tag),
    NA
  )
  responses[is_sent] <- lapply(cluster[is_sent], receive_response, tag)
  responses
}

is_socket_cluster <- function(cluster) {
  all(vapply(cluster, inherits, NA, c("SOCKnode", "SOCK0node")))
}

#' Wait until every worker is idle, and discard unread responses
#'
#' After an interrupt, a worker can be blocked in sending a large response.
#' Sending it a large request would then deadlock; this one fits in the socket's
#' buffer.
#'
#' @param cluster From `connect_workers()`.
#' @noRd
synchronise_workers <- function(cluster) {
  call_workers(cluster, "identity", list(list(NULL)))
  invisible()
}

#' Check that every worker has the driver's version of the package
#'
#' @param cluster From `connect_workers()`.
#' @noRd
check_worker_versions <- function(cluster) {
  version_query <- quote(
    if (requireNamespace("metaridge", quietly = TRUE)) {
      getNamespaceVersion("metaridge")
    }
  )
  versions <- call_workers(cluster, "eval", list(list(version_query)))
  expected_version <- getNamespaceVersion("metaridge")
  mismatch_indices <- which(!vapply(versions, identical, NA, expected_version))
  if (length(mismatch_indices) > 0) {
    signal_error(
      "worker",
      "metaridge {expected_version} is not installed on",
      "{format_worker_labels(cluster, mismatch_indices)}. Install it there."
    )
  }
}

#' Check, without any I/O, that every connection can carry a request
#'
#' @param cluster From `connect_workers()`.
#' @noRd
check_connections <- function(cluster) {
  signal_worker_error(
    cluster,
    !vapply(cluster, function(node) is_current_connection(node$con), NA),
    "The connection is closed: the cluster was stopped, or the object was",
    "restored from a serialised copy."
  )
  signal_worker_error(
    cluster,
    vapply(cluster, function(node) has_incomplete_transfer(node$con), NA),
    "An earlier transfer was interrupted or failed, and left a partial message."
  )
}

#' Is this the connection that R currently has under its number?
#'
#' R reuses the numbers of closed connections, and its I/O functions look at the
#' number only. `conn_id` is unique in a process, and null after `readRDS()`.
#'
#' @param connection A connection object, possibly closed.
#' @noRd
is_current_connection <- function(connection) {
  number <- as.integer(connection)
  number %in%
    getAllConnections() &&
    identical(
      attr(connection, "conn_id"),
      attr(getConnection(number), "conn_id")
    )
}

get_connection_id <- function(connection) format(attr(connection, "conn_id"))

has_incomplete_transfer <- function(connection) {
  !is.null(incomplete_transfers[[get_connection_id(connection)]])
}

#' Signal one error for all workers that are unusable, if there are any
#'
#' @param cluster From `connect_workers()`.
#' @param is_unusable Logical vector with one element per worker.
#' @param ... Strings: the cause, as sentences.
#' @noRd
signal_worker_error <- function(cluster, is_unusable, ...) {
  if (any(is_unusable)) {
    signal_error(
      "worker",
      "Cannot communicate with",
      "{format_worker_labels(cluster, which(is_unusable))}. {paste(...)}",
      "Call `shard_tasks()` again with a running cluster."
    )
  }
}

#' @param cluster From `connect_workers()`.
#' @param indices Integer vector of indices into `cluster`.
#' @return A character vector with one label per index.
#' @noRd
format_worker_labels <- function(cluster, indices) {
  hosts <- vapply(cluster[indices], function(node) node$host, "")
  # The names are the indices in the user's cluster.
  numbers <- if (is.null(names(cluster))) indices else names(cluster)[indices]
  sprintf("Worker %s (%s)", numbers, hosts)
}

#' @param node One element of a `SOCKcluster`.
#' @param fun Function, or a string that names one.
#' @param arguments List of arguments of `fun`.
#' @param tag String that the worker copies to its response.
#' @return Logical scalar: was the whole request sent?
#' @noRd
send_request <- function(node, fun, arguments, tag) {
  request <- list(
    type = "EXEC",
    data = list(fun = fun, args = arguments, return = TRUE, tag = tag)
  )
  use_xdr <- !inherits(node, "SOCK0node")
  result <- run_transfer(node$con, function() {
    if (utils::object.size(request) <= max_buffered_bytes) {
      # serialize() makes many small writes, which Nagle's algorithm delays.
      # writeBin() reports an incomplete write as a warning.
      buffer <- serialize(request, NULL, xdr = use_xdr)
      tryCatch(
        writeBin(buffer, node$con),
        warning = function(w) stop(conditionMessage(w))
      )
    } else {
      serialize(request, node$con, xdr = use_xdr)
    }
    TRUE
  })
  isTRUE(result)
}

#' Read responses until one has the given tag
#'
#' @inheritParams send_request
#' @return `list(value, success, tag, ...)`, or `NULL` if the connection failed.
#' @noRd
receive_response <- function(node, tag) {
  while (wait_until_readable(node$con)) {
    response <- run_transfer(node$con, function() read_response(node$con))
    if (is.null(response) || identical(response$tag, tag)) {
      return(response)
    }
  }
  NULL
}

#' Wait, interruptibly, for data or for the connection's own timeout
#'
#' @param connection An open socket connection.
#' @return Logical scalar: `FALSE` after the timeout.
#' @noRd
wait_until_readable <- function(connection) {
  timeout <- socketTimeout(connection)
  deadline <- proc.time()[["elapsed"]] + if (timeout > 0) timeout else Inf
  # socketSelect() can return early, for example on a signal.
  while (!socketSelect(list(connection), timeout = 1)) {
    if (proc.time()[["elapsed"]] > deadline) {
      return(FALSE)
    }
  }
  TRUE
}

#' Read one response, of which the first bytes have arrived
#'
#' Ctrl-C in a terminal also signals local workers, which then abandon a
#' response that they are sending. `transfer_timeout` detects that.
#'
#' @param connection An open socket connection.
#' @noRd
read_response <- function(connection) {
  previous_timeout <- socketTimeout(connection)
  on.exit(socketTimeout(connection, previous_timeout))
  socketTimeout(connection, transfer_timeout)
  response <- unserialize(connection)
  stopifnot(identical(response$type, "VALUE"))
  response
}

#' Send or receive one message, and defer an interrupt until it is complete
#'
#' A second interrupt takes effect immediately. After that, or after an error,
#' the connection remains in `incomplete_transfers` and is never used again.
#' `suspendInterrupts()` has no effect while R waits on a socket.
#'
#' @param connection An open socket connection.
#' @param transfer Function without arguments that performs the I/O.
#' @return The value of `transfer()`, or `NULL` if it signalled an error.
#' @noRd
run_transfer <- function(connection, transfer) {
  connection_id <- get_connection_id(connection)
  deferred_interrupt <- NULL
  result <- withCallingHandlers(
    tryCatch(
      {
        incomplete_transfers[[connection_id]] <- TRUE
        value <- transfer()
        rm(list = connection_id, envir = incomplete_transfers)
        value
      },
      error = function(error) NULL
    ),
    interrupt = function(interrupt) {
      if (is.null(deferred_interrupt)) {
        deferred_interrupt <<- interrupt
        tryInvokeRestart("resume")
      }
    }
  )
  if (!is.null(deferred_interrupt)) {
    signalCondition(deferred_interrupt)
    invokeRestart("abort")
  }
  result
}
