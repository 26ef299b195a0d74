#' Control the solvers
#'
#' @param tol Positive number: the relative error allowed in the estimate of
#'   Omega, and the relative optimality gap. The Riemannian solver, whose
#'   iterates only approach a singular or sparse optimum, allows an error of
#'   `100 * tol`. `method = "auto"` does not use it.
#' @param max_iter Positive integer: the maximum number of iterations.
#' @param threads Positive integer. Results do not depend on it. With
#'   [shard_tasks()] it applies to each worker.
#' @param progress Flag: show a progress bar during long work?
#' @param ... Must be empty.
#' @param max_columns Positive integer: designs with more columns are refused.
#'   Memory grows with the square of the number, and time with its cube.
#' @param max_shared_columns Positive integer: models with more densely coupled
#'   shared columns are refused. Those are the levels, times their columns, of
#'   the crossed factors other than the largest. Nested factors do not count.
#'   The default needs 3.2 GB, and memory grows with the square of the number.
#' @param operator String. `"formed"` builds the objective's Hessian, which is
#'   possible up to 90 columns. `"matrix_free"` applies it by passes over the
#'   tasks. `"auto"` takes the faster.
#' @param kernels String: the instruction set. `"auto"` takes the best of
#'   `"avx512"`, `"avx2"` and `"plain"` that the processor has.
#' @param start `NULL`, or a positive definite p x p matrix from which
#'   `solver = "riemannian"` starts. The correlation method starts from its
#'   correlations. `NULL` is a diagonal matrix on the scale of the data.
#' @return A list of class `metaridge_control`.
#' @examples
#' tasks <- simulate_tasks(100, 10, diag(3))
#' hypercov(tasks, control = metaridge_control(tol = 1e-9, threads = 1))
#' @export
metaridge_control <- function(
  tol = 1e-6,
  max_iter = 1000,
  threads = getOption("metaridge.threads", 2),
  progress = interactive(),
  ...,
  max_columns = 2000,
  max_shared_columns = 20000,
  operator = c("auto", "formed", "matrix_free"),
  kernels = "auto",
  start = NULL
) {
  check_dots_empty(...)
  control <- list(
    tol = check_number(tol, "tol", min = 1e-15),
    max_iter = check_number(max_iter, "max_iter", min = 1, whole = TRUE),
    threads = check_number(threads, "threads", min = 1, whole = TRUE),
    progress = check_flag(progress, "progress"),
    max_columns = check_number(max_columns, "max_columns", 1, whole = TRUE),
    max_shared_columns = check_number(
      max_shared_columns,
      "max_shared_columns",
      min = 1,
      whole = TRUE
    ),
    operator = check_choice(
      operator,
      "operator",
      c("auto", "formed", "matrix_free")
    ),
    kernels = check_choice(
      kernels,
      "kernels",
      c("auto", cpp_list_instruction_sets())
    ),
    start = start
  )
  class(control) <- "metaridge_control"
  control
}

#' @param control A `metaridge_control`, or a list of its arguments.
#' @param allow_start Flag: may it have `start`?
#' @noRd
check_control <- function(control, allow_start = TRUE) {
  if (!is.list(control)) {
    signal_error("argument", "`control` must come from `metaridge_control()`.")
  }
  if (!inherits(control, "metaridge_control")) {
    control <- do.call(metaridge_control, control, quote = TRUE)
  }
  if (!allow_start && !is.null(control$start)) {
    signal_error(
      "argument",
      "`start` applies only to `hypercov(solver = \"riemannian\")`."
    )
  }
  control
}

#' @param count Number of columns.
#' @param control A `metaridge_control`.
#' @param hint String that gives the source of most of the columns.
#' @noRd
check_column_count <- function(count, control, hint = "") {
  if (count > control$max_columns) {
    signal_error(
      "limit",
      "The design would have {format(count, scientific = FALSE)}",
      "columns; the limit is {control$max_columns}. {hint}To continue, raise",
      "`max_columns` in `metaridge_control()`."
    )
  }
}

#' @param name String: a limit that the C++ core defines.
#' @noRd
get_core_limit <- function(name) cpp_get_limits()[[name]]

check_operator <- function(control, column_count) {
  if (control$operator != "formed") {
    return(invisible())
  }
  limit <- get_core_limit("max_dense_hessian_columns")
  if (column_count > limit) {
    signal_error(
      "limit",
      "`operator = \"formed\"` supports up to {limit} columns,",
      "not {column_count}."
    )
  }
}

#' Give `control` a progress bar that ends with the calling function
#'
#' @param control A `metaridge_control`.
#' @param label String.
#' @noRd
attach_progress_bar <- function(control, label) {
  if (control$progress) {
    caller <- parent.frame()
    bar <- cli::cli_progress_bar(label, total = 100, .envir = caller)
    control$progress_callback <- function(proportion) {
      cli::cli_progress_update(
        id = bar,
        set = min(max(floor(100 * proportion), 0), 99),
        .envir = caller
      )
    }
  }
  control
}
