#' Spread tasks over the workers of a cluster
#'
#' For data that outgrow one machine. Shards of a task list are accepted
#' wherever a task list is. Shards of data frames have a `formula`, which
#' [metaridge()] fits. Either way the fit is the one that the same rows give in
#' memory.
#'
#' The workers hold the tasks until the cluster stops. Shards of a stopped
#' cluster, and shards restored by [readRDS()], give an error of class
#' `metaridge_error_worker`. So does a worker that has terminated or lacks this
#' version of the package; the error names it.
#'
#' A fit on shards holds each task's coefficients but no rows. It predicts its
#' own tasks, and adapts to new ones with intervals; what needs the old rows,
#' such as `residuals()` or an interval for one of its own tasks, is refused.
#'
#' @section Data frames:
#' Every formula, family and method applies. `weights` and a logical `subset`
#' are arguments of [metaridge()], and may name any column. `na.action` must be
#' one of the four in [stats::na.fail].
#'
#' A data frame is split by whole tasks. Files are not: all rows of a task must
#' be in one file, and a task on several workers gives an error that names it.
#' With several grouping factors, that must hold for one of them. The files may
#' be in any order, and empty ones are skipped with a message.
#'
#' Each column gets one type. Missing values take any type, and numbers become
#' text if another file has text. Any other mixture gives an error that names
#' the files, as does text such as `"007"` beside numbers. The levels of a
#' factor are merged in an order that agrees with every file: that of a file
#' with all levels, else sorted. Without one they are in order of appearance,
#' and an ordered factor gives an error.
#'
#' A binary or count fit predicts the response of its own tasks from posteriors
#' that it stores if `(p + 1) * (d + 1)` is at most 512, for `p` varying columns
#' among `d`. With several grouping factors it predicts only `type = "link"`.
#'
#' @section Memory of the driver:
#' It holds the id and the coefficients of each task, and in a pass the workers
#' send sums whose size depends on the number of columns. Three things add to
#' that:
#' * The workers evaluate arithmetic, `factor()`, `offset()`, `cbind()`,
#'   `scale(x)`, `poly(x, 2)`, and `mean()`, `sd()`, `min()` or `max()` within a
#'   term. Any other term, such as `ns(x, 3)` or `cut(x, 3)`, is evaluated on
#'   the driver, which holds its columns for all rows, one term at a time. To
#'   avoid that, compute the column in `read`.
#' * `s(x)` needs the distinct values of `x`.
#' * With `s()` or several grouping factors, the driver solves the sparse
#'   equations, which have a block for each level and for each pair of levels
#'   that share a row.
#'
#' @section Creating the cluster:
#' Any cluster that [parallel::clusterApply()] can drive is accepted, such as
#' that of `mirai::make_cluster()`. The rest of this section, and the next, are
#' about socket and fork clusters.
#'
#' Set R's socket option `"no-delay"` on the driver and on the workers before
#' they connect, as in the example. Without it the results are the same, but
#' TCP can delay each pass by up to 40 ms. The option has no effect on an
#' existing cluster. A fork cluster inherits it, and needs no `rscript_args`.
#'
#' @section Interrupts:
#' An interrupt takes effect once the message in transfer is complete, so the
#' shards remain usable. The next call waits for the workers to finish the
#' interrupted pass, up to the cluster's `timeout`.
#'
#' A second interrupt aborts the transfer. Ctrl-C in a terminal can also abort a
#' transfer on a local worker. The next call then gives a
#' `metaridge_error_worker`, and a new cluster is required. A response counts as
#' aborted when it has started and no data arrive for 10 seconds.
#'
#' @param x A task list, a data frame, or a character vector of files as the
#'   workers see them. Each worker takes a contiguous range of the tasks or
#'   files.
#' @param cluster A cluster, as from [parallel::makeCluster()].
#' @param read Function of one file. With `formula` it returns a data frame, as
#'   `read.csv` does; otherwise a task list, or one `list(X = , y = )`. It runs
#'   on the workers, so the driver never holds the data.
#' @param ... Further arguments of `read`.
#' @param formula A formula as in [metaridge()], for data frames.
#' @return An object of class `metaridge_shards`.
#' @examples
#' \donttest{
#' previous_options <- options(socketOptions = "no-delay")
#' cluster <- parallel::makeCluster(
#'   2,
#'   rscript_args = c("-e", shQuote("options(socketOptions = 'no-delay')"))
#' )
#' options(previous_options)
#'
#' files <- c(tempfile(), tempfile())
#' for (file in files) saveRDS(simulate_tasks(100, 10, diag(3)), file)
#' shards <- shard_tasks(files, cluster)
#' shards
#' metaridge(shards, control = metaridge_control(threads = 1))
#'
#' # CSV files, each with the pupils of some schools.
#' pupils <- as.data.frame(nlme::MathAchieve)
#' parts <- split(pupils, pupils$School %in% pupils$School[1:3000])
#' for (k in 1:2) write.csv(parts[[k]], files[k], row.names = FALSE)
#' formula <- MathAch ~ SES + Sex + (SES | School)
#' shards <- shard_tasks(files, cluster, read.csv, formula = formula)
#' metaridge(shards, control = metaridge_control(threads = 1))
#' parallel::stopCluster(cluster)
#' unlink(files)
#' }
#' @export
shard_tasks <- function(x, cluster, read = readRDS, ..., formula = NULL) {
  check_shard_input(x, formula)
  if (!is.character(x) && (!missing(read) || ...length() > 0)) {
    signal_error("argument", "`read` and `...` apply only if `x` has files.")
  }
  if (!is.function(read)) {
    signal_error("argument", "`read` must be a function.")
  }
  workers <- connect_workers(cluster)
  if (!is.null(formula)) {
    return(shard_frames(x, workers, read, list(...), formula))
  }
  inputs <- split_contiguously(x, length(workers))
  location <- new_shard_location(workers, length(inputs))
  summaries <- call_shards(location, load_shard, read, list(...), each = inputs)
  new_sharded_tasks(location, summaries)
}

#' @inheritParams shard_tasks
#' @noRd
check_shard_input <- function(x, formula) {
  if (!is.null(formula) && !inherits(formula, "formula")) {
    signal_error(
      "argument",
      "`formula` must be a formula; it is {describe_value(formula)}."
    )
  }
  if (is.character(x)) {
    if (length(x) == 0) {
      signal_error("task", "There are no tasks: `x` has no files.")
    }
    if (!is.null(formula) && anyDuplicated(x)) {
      signal_error(
        "argument",
        "`x` has the file {format_values(x[anyDuplicated(x)])} more than once."
      )
    }
  } else if (is.data.frame(x) == is.null(formula)) {
    signal_error(
      "argument",
      if (is.null(formula)) {
        "`x` is a data frame, which requires `formula`."
      } else {
        "With `formula`, `x` must be a data frame or a vector of files."
      }
    )
  } else if (is.null(formula)) {
    check_task_list(x)
  }
}

#' The workers of a cluster, as `call_workers()` takes them
#'
#' @param cluster The user's argument.
#' @return A list of socket nodes, or the result of `discover_workers()`. Its
#'   names are the workers' indices.
#' @noRd
connect_workers <- function(cluster) {
  if (!inherits(cluster, "cluster") || length(cluster) == 0) {
    signal_error(
      "argument",
      "`cluster` must be a cluster, as from `parallel::makeCluster()`."
    )
  }
  if (!is_socket_cluster(cluster)) {
    cluster <- discover_workers(cluster)
  } else if (
    anyDuplicated(lapply(cluster, function(node) as.integer(node$con)))
  ) {
    signal_error(
      "argument",
      "`cluster` must not contain a worker more than once."
    )
  }
  stats::setNames(cluster, seq_along(cluster))
}

#' Check the first `count` workers, and return `list(cluster, key)` for them
#'
#' @param workers From `connect_workers()`.
#' @param count Integer.
#' @noRd
new_shard_location <- function(workers, count) {
  cluster <- workers[seq_len(count)]
  synchronise_workers(cluster)
  check_worker_versions(cluster)
  list(cluster = cluster, key = basename(tempfile("tasks")))
}

#' A list of at most `count` contiguous parts of a vector or list
#' @noRd
split_contiguously <- function(x, count) {
  ranges <- parallel::splitIndices(length(x), min(length(x), count))
  lapply(Filter(length, ranges), function(indices) x[indices])
}

#' @export
print.metaridge_shards <- function(x, ...) {
  check_dots_empty(...)
  cat(sprintf(
    "%d tasks with %d columns and %.0f rows, on %d workers\n",
    length(x$sizes),
    x$shape$column_count,
    sum(as.double(x$sizes)),
    length(x$cluster)
  ))
  invisible(x)
}

#' @export
print.metaridge_frame_shards <- function(x, ...) {
  check_dots_empty(...)
  cat(sprintf(
    "%d tasks with %.0f rows, on %d workers\nFormula: %s\n",
    x$task_count,
    x$row_count,
    length(x$cluster),
    deparse1(x$formula)
  ))
  invisible(x)
}
