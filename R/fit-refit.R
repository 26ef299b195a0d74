# Fitting a model again to the rows that a fit stores, without its call.

#' Keep in a fit what its rows, frame and design lack of its problem
#'
#' @param fit From `fit_problem()`.
#' @param problem From `prepare_fit_problem()`.
#' @noRd
store_problem <- function(fit, problem) {
  if (!is.null(fit$task_table$rows)) {
    input <- problem$input
    limits <- c("tol", "max_iter", "max_columns", "max_shared_columns")
    fit$problem <- list(
      input = input[
        !names(input) %in% c("tasks", "ids", "frame", "design_spec")
      ],
      settings = problem$settings,
      control = unclass(problem$control)[limits]
    )
  }
  fit
}

#' The problem of a fit, for a likelihood method
#'
#' @param fit A fit in the current format.
#' @param method String: `"reml"` or `"ml"`.
#' @param subject String: what requires it.
#' @noRd
restore_problem <- function(fit, method, subject) {
  check_has_data(fit, subject)
  if (is.null(fit$problem)) {
    signal_outdated_fit(subject)
  }
  table <- fit$task_table
  input <- fit$problem$input
  input$tasks <- build_stored_tasks(fit)
  input$ids <- table$ids
  input[c("frame", "design_spec")] <- fit[c("frame", "design_spec")]
  settings <- fit$problem$settings
  likelihood <- new_estimator_settings(method, NULL, NULL, NULL, TRUE)
  is_replaced <- setdiff(names(likelihood), "sigma2")
  settings[is_replaced] <- likelihood[is_replaced]
  if (identical(settings$family$approximation, "propagation")) {
    settings$family$approximation <- "laplace"
  }
  list(
    input = input,
    settings = settings,
    uses_raw_units = FALSE,
    # Without rows, a fit with shared effects would compute each level's errors.
    keep_data = has_shared_effects(input$layout),
    control = check_control(c(fit$problem$control, progress = FALSE))
  )
}

#' @param fit A fit in the current format, with its data.
#' @noRd
build_stored_tasks <- function(fit) {
  rows <- fit$task_table$rows
  sizes <- rows$sizes
  if (is.null(sizes)) {
    sizes <- lengths(lapply(rows$tasks, `[[`, 2), FALSE)
  }
  new_local_tasks(rows, fit$shape, sizes)
}

signal_outdated_fit <- function(subject) {
  signal_error(
    "no_data",
    "{subject} is not available for a fit that an earlier version of metaridge",
    "saved. Fit it again with `update()`."
  )
}

#' A problem with another response
#'
#' @param problem From `restore_problem()`.
#' @param response One number per row of the frame, or of the task list.
#' @noRd
replace_response <- function(problem, response) {
  rows <- problem$input$tasks$rows
  frame <- problem$input$frame
  if (is.null(frame)) {
    sizes <- problem$input$tasks$sizes
    responses <- split(response, rep.int(seq_along(sizes), sizes))
    rows$tasks <- Map(replace, rows$tasks, 2, lapply(responses, list))
  } else if (!is.null(problem$settings$family)) {
    weights <- .subset2(frame, "(weights)")
    rows$y <- if (is.null(weights)) response else response[weights > 0]
  } else {
    frame[[1]] <- response
    rows$y <- build_weighted_rows(NULL, frame)$y
  }
  problem$input$tasks$rows <- rows
  problem
}
