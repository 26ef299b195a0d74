#' Which rows of a task should be labelled next?
#'
#' Chooses the prices to try in a new store, or the questions to ask a new
#' respondent. Each row in turn is the one whose label most reduces the sum of
#' the predictive variances of its task's candidates, given the rows chosen
#' before it and the labelled rows that the fit has for that task. Every task is
#' taken to have the fit's `VarCorr()` and `sigma()`, and the mean is fixed.
#' For a binary or count response the variances are on the link scale, and each
#' row has the information that its label is expected to give before any is
#' seen.
#'
#' A row is chosen at most once, so list it twice to allow a replicate. Of rows
#' that are equally useful, the first is chosen. Rows with a missing value are
#' never chosen.
#'
#' @param fit A [metaridge()] fit.
#' @param candidates Data frame with the predictors and the task; without the
#'   task, all rows belong to one new task. For a fit to a task list, a task
#'   list, in which `y` is not needed.
#' @param size Whole number, at least 1: the rows to choose in each task. A task
#'   with fewer candidates gives them all.
#' @param weights The weights that the labels would have: a numeric vector with
#'   one value, or one per row; it may refer to columns of `candidates`. `NULL`
#'   evaluates the fit's `weights`, if it has any, on `candidates`.
#' @param control A [metaridge_control()], for its `threads`.
#' @return An integer vector of row indices of `candidates`, task by task, and
#'   within a task in the order of choice. For a task list, a list with the row
#'   indices of each task.
#' @examples
#' growth <- as.data.frame(nlme::Orthodont)
#' fit <- metaridge(distance ~ age | Subject, growth)
#' visits <- data.frame(Subject = "new", age = 8:14)
#' visits[suggest_rows(fit, visits, size = 2), ]
#' @export
suggest_rows <- function(
  fit,
  candidates,
  size = 1,
  weights = NULL,
  control = metaridge_control()
) {
  fit <- upgrade_fit(fit)
  size <- check_number(size, "size", min = 1, whole = TRUE)
  control <- check_control(control)
  if (!missing(weights)) {
    weights <- evaluate_weights(rlang::enquo(weights), candidates)
  }
  query <- suppressMessages(
    build_candidate_query(fit, candidates, weights),
    classes = "metaridge_message_new_tasks"
  )
  if (is.null(query$tasks)) {
    return(integer())
  }
  indices <- select_query_rows(fit, query, size, control)
  if (!is.null(fit$design_spec)) {
    return(
      if (all(query$is_complete)) indices else which(query$is_complete)[indices]
    )
  }
  sizes <- query$tasks$sizes
  task <- rep.int(seq_along(sizes), pmin(sizes, size))
  indices <- indices - (cumsum(sizes) - sizes)[task]
  stats::setNames(
    split(indices, factor(task, seq_along(sizes))),
    names(candidates)
  )
}

#' @inheritParams suggest_rows
#' @noRd
build_candidate_query <- function(fit, candidates, weights) {
  spec <- fit$design_spec
  if (is_sharded(candidates)) {
    signal_error(
      "no_data",
      "`candidates` must be in this process, not on shards."
    )
  }
  if (is.null(spec)) {
    return(build_task_list_query(fit, candidates, weights, FALSE, FALSE))
  }
  has_task <- any(spec$required_columns$task %in% names(candidates))
  roles <- c("predictors", if (has_task) "task", "weights")
  build_frame_query(
    fit,
    build_new_frame(spec, candidates, "candidates", roles, weights)
  )
}

#' @param query From `new_query()`.
#' @inheritParams suggest_rows
#' @return Indices of the query's rows.
#' @noRd
select_query_rows <- function(fit, query, size, control) {
  if (anyNA(query$weights)) {
    signal_error("weights", "The `weights` of `candidates` must have no NA.")
  }
  weights <- if (is.null(query$weights)) 1 else as.double(query$weights)
  if (!is.null(fit$family)) {
    weights <- weights * compute_expected_information(fit, query, control)
  }
  1L +
    check_core_result(cpp_select_rows(
      query$tasks$rows,
      rep_len(weights, sum(query$tasks$sizes)),
      stack_labelled_rows(fit, query$task_indices),
      fit$standardised_model,
      size,
      control
    ))
}
