# The input of `metaridge()`, from a formula or from a task list.

#' @param tasks Local or sharded tasks.
#' @param ids Character vector, one per task.
#' @param has_numeric_ids Flag: are the ids numbers in increasing order?
#' @param layout See `design-layout.R`.
#' @param design_spec,frame From `learn_design()`; `NULL` for a task list.
#' @param log_weight_sum Number: the sum of the logarithms of the weights.
#' @param groups From `index_levels()`.
#' @param root_weights `NULL`, or the numbers by which the rows are multiplied.
#' @noRd
new_fit_input <- function(
  tasks,
  ids,
  has_numeric_ids,
  layout,
  design_spec = NULL,
  frame = NULL,
  log_weight_sum = 0,
  groups = NULL,
  root_weights = NULL
) {
  if (!has_numeric_ids) {
    warn_similar_labels(ids, "Task ids")
  }
  as.list.environment(environment())
}

#' @param design From `learn_design()`.
#' @param grouping As for `build_column_groups()`.
#' @noRd
build_formula_input <- function(design, grouping) {
  spec <- design$design_spec
  x <- join_design_matrices(design$matrices, spec$random_only_columns)
  x <- append_curve_columns(x, spec$curves, design$frame)
  frame <- design$frame
  weights <- .subset2(frame, "(weights)")
  # Rows of weight zero give a factor no level.
  is_used <- if (is.null(weights)) TRUE else weights > 0
  levels <- index_levels(spec, frame, is_used)
  rows <- build_weighted_rows(x, frame, levels$levels, spec)
  indexed <- index_tasks(rows$task)
  rows$index <- indexed$index
  new_fit_input(
    stack_tasks(rows, length(indexed$ids)),
    indexed$ids,
    indexed$has_numeric_ids,
    build_formula_layout(design, grouping),
    spec,
    frame,
    rows$log_weight_sum,
    levels$groups,
    if (!is.null(weights)) sqrt(weights[is_used])
  )
}

build_task_list_input <- function(x, grouping, control) {
  tasks <- validate_tasks(x)
  check_column_count(tasks$shape$column_count, control)
  is_unnamed <- is.null(tasks$ids)
  new_fit_input(
    tasks,
    if (is_unnamed) {
      as.character(seq_along(tasks$sizes))
    } else {
      check_task_names(tasks$ids)
    },
    is_unnamed,
    build_task_list_layout(tasks, grouping)
  )
}

check_fit_input <- function(input, settings, control) {
  method <- settings$method
  if (length(input$ids) < 2) {
    signal_error(
      "task",
      "At least 2 tasks are required to estimate how tasks differ, but",
      if (length(input$ids) == 0) {
        "every row has weight zero."
      } else {
        "there is a single task, {format_values(input$ids)}. Use `lm()`."
      }
    )
  }
  check_random_columns(input$layout, input$tasks$shape)
  if (has_shared_effects(input$layout)) {
    return(check_shared_input(input, settings, control))
  }
  if (
    get_estimator(method)$is_penalised &&
      length(unique(get_random_blocks(input$layout))) > 1
  ) {
    signal_error(
      "formula",
      "`method = \"{method}\"` requires one random-effects term, with `|`. For",
      "uncorrelated terms, use",
      "{.or {.val {list_methods('is_penalised', FALSE)}}}."
    )
  }
  check_operator(control, length(get_random_columns(input$layout)))
  check_row_count(input, control)
}

#' @param layout A layout, or one of its `factors`.
#' @param shape From `new_shape()`.
#' @noRd
check_random_columns <- function(layout, shape) {
  columns <- get_random_columns(layout)
  if (length(columns) == 0) {
    signal_error(
      "formula",
      "No term of the formula varies by",
      if (is.null(layout$name)) "task." else "`{layout$name}`."
    )
  }
  if (anyDuplicated(columns)) {
    columns <- shape$column_names[columns[duplicated(columns)]]
    signal_error(
      "formula",
      "Column {format_values(columns[1])} appears in two",
      "random-effects terms of the formula. Remove one; for an intercept, use",
      "`0 +`."
    )
  }
}

# Rows whose Gram matrix has a larger ratio of its extreme eigenvalues are
# linearly independent beyond doubt: it is 1e6 times the rounding error.
min_gram_eigenvalue_ratio <- 1e-10

#' Signal early that the fixed effects leave no residual degrees of freedom
#'
#' The core decides this too, but only after standardising the columns, in time
#' cubic in their number. Doubtful cases are left to it.
#'
#' @param input From `new_fit_input()`.
#' @param control A `metaridge_control`.
#' @noRd
check_row_count <- function(input, control) {
  row_count <- sum(as.double(input$tasks$sizes))
  if (row_count > length(input$layout$fixed) || is_sharded(input$tasks)) {
    return(invisible())
  }
  x <- extract_task_rows(input$tasks$rows, seq_along(input$ids))$x
  x <- x[, input$layout$fixed, drop = FALSE]
  x <- x / rep(pmax(sqrt(colSums(x^2)), .Machine$double.xmin), each = nrow(x))
  values <- compute_eigenvalues(compute_tcrossprod(x, x, control))
  if (min(values) > min_gram_eigenvalue_ratio * max(values)) {
    signal_too_few_rows(row_count, row_count)
  }
}
