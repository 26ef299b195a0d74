#' Give a fit the labelled rows of new or known tasks
#'
#' The mean, the covariance and the noise variance stay as they are; only the
#' coefficients of these tasks change. Adapting in two batches is the same as in
#' one. Rows that the fit already holds count twice, and a message counts them.
#'
#' For a Gaussian response and one grouping factor, the time depends on the new
#' rows, and hardly on the number of tasks or on a task's earlier rows. A binary
#' or count response reads all rows of the tasks of `newdata`.
#'
#' With several grouping factors, the effects of the other factors' training
#' levels are held. The tasks of `newdata`, the levels nested in them and all
#' new levels are solved for jointly, so tasks that share a new level inform
#' each other. Each call solves for all rows that were adapted so far.
#'
#' @section Unnamed task lists:
#' The tasks of an unnamed list given to `adapt()`, or as `context`, are new
#' tasks called `"new1"`, `"new2"`, and so on. Any later unnamed list means
#' those same tasks, by position. Before that, an unnamed list in `predict()`
#' means the tasks of the fit if they were unnamed too and it is as long. Where
#' two readings are possible, a message says which applies. Name the tasks to
#' avoid it.
#'
#' @param fit A [metaridge()] fit.
#' @param newdata Data frame with the response, the predictors and the task. A
#'   message counts the rows with missing values, which are dropped. For a fit
#'   to a task list, a task list.
#' @param control A [metaridge_control()], for its `threads`.
#' @param weights Numeric vector with one value, or one per row; it may refer to
#'   columns of `newdata`. `NULL` evaluates the fit's `weights`, if it has any,
#'   on `newdata`; it is an error if that is not possible.
#' @return The fit.
#' @examples
#' growth <- as.data.frame(nlme::Orthodont)
#' new <- growth$Subject == "M01"
#' fit <- metaridge(distance ~ age | Subject, growth[!new, ])
#' fit <- adapt(fit, growth[new, ][1:2, ])
#' coef(fit)["M01", ]
#' predict(fit, growth[new, ][3:4, ])
#' @export
adapt <- function(fit, newdata, control = metaridge_control(), weights = NULL) {
  fit <- upgrade_fit(fit)
  # On a classed list, each `$` searches for a method.
  class <- oldClass(fit)
  fit <- unclass(fit)
  control <- check_control(control)
  if (!missing(weights)) {
    weights <- evaluate_weights(rlang::enquo(weights), newdata)
  }
  batch <- read_labelled_batch(fit, newdata, "newdata", weights)
  fit <- add_labelled_batch(fit, batch, control)
  if (!is.null(fit$design_spec) && length(batch$ids) > 0) {
    fit <- store_adapted_data(fit, newdata, weights)
  }
  `oldClass<-`(fit, class)
}

#' Labelled rows to add to a fit
#'
#' @param ids Character vector of the tasks that have rows.
#' @param rows Indexed rows, with `index` into `ids`; `NULL` for sharded tasks.
#' @param has_numeric_ids,is_positional Flags: were the ids numbers, and was the
#'   input an unnamed list?
#' @param shards `NULL`, or a `metaridge_shards`.
#' @param inestimable_ids Character vector: the tasks with rows that
#'   `check_estimable()` marks.
#' @param groups From `index_levels()`: the ids that `rows$levels` index.
#' @noRd
new_labelled_batch <- function(
  ids = character(),
  rows = NULL,
  has_numeric_ids = FALSE,
  is_positional = FALSE,
  shards = NULL,
  inestimable_ids = character(),
  groups = NULL
) {
  as.list.environment(environment())
}

#' @param fit A fit in the current format.
#' @param data The user's argument.
#' @param argument String: its name.
#' @param weights `NULL`, or a vector that replaces the fit's weights.
#' @noRd
read_labelled_batch <- function(fit, data, argument, weights = NULL) {
  if (is.null(fit$design_spec)) {
    return(read_labelled_tasks(fit, data, argument, weights))
  }
  roles <- c("response", "predictors", "task", "weights")
  frame <- build_new_frame(fit$design_spec, data, argument, roles, weights)
  is_complete <- stats::complete.cases(frame)
  if (!all(is_complete)) {
    signal_message(
      "dropped_rows",
      sprintf("Dropped %d of %d rows", sum(!is_complete), nrow(frame)),
      sprintf("of `%s` for missing values.", argument)
    )
    frame <- frame[is_complete, , drop = FALSE]
  }
  if (!any(is_complete)) {
    return(new_labelled_batch())
  }
  x <- apply_design(fit$design_spec, frame, fit$shape)
  is_inestimable <- check_estimable(fit, x, argument)
  weights <- .subset2(frame, "(weights)")
  levels <- index_levels(
    fit$design_spec,
    frame,
    if (is.null(weights)) TRUE else weights > 0
  )
  rows <- build_weighted_rows(x, frame, levels$levels, fit$design_spec)
  indexed <- index_tasks(rows$task)
  indexed_rows <- list(
    x = `dimnames<-`(rows$x, NULL),
    y = copy_value(rows$y),
    index = indexed$index
  )
  indexed_rows$levels <- rows$levels
  indexed_rows$extras <- rows$extras
  new_labelled_batch(
    indexed$ids,
    indexed_rows,
    indexed$has_numeric_ids,
    inestimable_ids = if (any(is_inestimable)) {
      index_tasks(frame[["(task)"]][is_inestimable])$ids
    },
    groups = levels$groups
  )
}

#' @inheritParams read_labelled_batch
#' @noRd
read_labelled_tasks <- function(fit, data, argument, weights) {
  tasks <- validate_tasks(data, fit$shape, allow_empty = TRUE)
  is_positional <- is.null(tasks$ids)
  if (is_positional) {
    ids <- make_positional_ids(length(tasks$sizes))
    report_positional_batch(fit$task_table, argument)
  } else {
    ids <- check_task_names(tasks$ids)
  }
  if (is_sharded(tasks)) {
    if (!is.null(weights)) {
      signal_error("argument", "`weights` does not apply to sharded tasks.")
    }
    return(new_labelled_batch(ids, NULL, is_positional, is_positional, tasks))
  }
  rows <- extract_task_rows(tasks$rows, seq_along(ids))
  inestimable_ids <- ids[rows$index[check_estimable(fit, rows$x, argument)]]
  if (!is.null(weights)) {
    weights <- recycle_weights(weights, length(rows$y))
    if (anyNA(weights)) {
      signal_error("argument", "For a task list, `weights` must have no NA.")
    }
  }
  weigh_rows <- if (is.null(fit$family)) apply_weights else attach_row_extras
  rows <- weigh_rows(rows, weights)
  used <- unique(rows$index)
  rows$index <- match(rows$index, used)
  rows$log_weight_sum <- NULL
  new_labelled_batch(
    ids[used],
    rows,
    is_positional,
    is_positional,
    NULL,
    inestimable_ids
  )
}

report_positional_batch <- function(table, argument) {
  if (table$has_positional_ids || table$has_numeric_ids) {
    signal_message(
      "unnamed_tasks",
      sprintf("The unnamed tasks of `%s` are read as", argument),
      "\"new1\", \"new2\" and so on,",
      if (table$has_positional_ids) {
        "and their rows join those of the earlier unnamed list, by position."
      } else {
        "and not as the training tasks."
      },
      "Name the tasks to choose."
    )
  }
}

#' @param fit A fit in the current format.
#' @param batch From `new_labelled_batch()`.
#' @param control A `metaridge_control`.
#' @noRd
add_labelled_batch <- function(fit, batch, control) {
  if (length(batch$ids) == 0) {
    return(fit)
  }
  if (!is.null(batch$rows$levels)) {
    fit <- append_levels(fit, batch$groups)
    batch$rows$levels <- locate_levels(fit, batch$rows$levels, batch$groups)
  }
  table <- fit$task_table
  candidates <- find_candidate_tasks(table, batch$ids)
  indices <- match_tasks(table, batch$ids, candidates)
  is_new <- is.na(indices)
  new_ids <- batch$ids[is_new]
  warn_similar_ids(candidates, new_ids, batch$has_numeric_ids, TRUE)
  posterior <- condition_on_batch(fit, batch, indices, control)
  indices[is_new] <- count_tasks(table) + seq_along(new_ids)
  rows <- batch$rows
  if (is.null(rows)) {
    table$sharded_indices <- c(table$sharded_indices, indices)
    rows <- make_empty_rows(fit$shape$column_count)
  }
  rows$index <- indices[rows$index]
  order <- order_integers(indices)
  segment <- new_task_segment(
    indices[order],
    new_ids,
    posterior$effects[order, , drop = FALSE],
    rows,
    posterior$summaries[order]
  )
  segments <- append_task_segment(
    table$segments,
    segment,
    # With shared levels, a batch may change every adapted task.
    if (has_shared_levels(fit)) Inf else min_segment_size_ratio
  )
  if (length(batch$inestimable_ids) > 0) {
    table$inestimable_indices <- union(
      table$inestimable_indices,
      indices[batch$ids %in% batch$inestimable_ids]
    )
  }
  table$has_positional_ids <- table$has_positional_ids || batch$is_positional
  table$has_numeric_ids <- table$has_numeric_ids && batch$has_numeric_ids
  fit <- replace_element(
    fit,
    "task_table",
    replace_element(table, "segments", segments)
  )
  if (has_shared_levels(fit)) update_adapted_effects(fit, control) else fit
}

#' The `effects` of a batch's tasks, given all their rows, and their `summaries`
#'
#' With shared levels the effects are 0, until `update_adapted_effects()`.
#'
#' @inheritParams add_labelled_batch
#' @param indices Integer vector: each task's index in the task table, or NA.
#' @noRd
condition_on_batch <- function(fit, batch, indices, control) {
  model <- fit$standardised_model
  is_known <- !is.na(indices)
  if (!is.null(batch$shards)) {
    if (any(is_known)) {
      signal_error(
        "no_data",
        "Sharded tasks must be new, but the fit already has",
        "{format_values(batch$ids[is_known])}."
      )
    }
    return(list(effects = compute_task_effects(batch$shards, model, control)))
  }
  rows <- batch$rows
  evidence <- NULL
  if (any(is_known)) {
    evidence <- collect_task_evidence(fit, indices)
    report_repeated_rows(count_repeated_rows(fit, rows, indices, evidence))
    rows <- bind_indexed_rows(evidence$rows, rows)
  }
  if (has_shared_levels(fit)) {
    effects <- matrix(0, length(indices), ncol(fit$task_table$effects))
    return(list(effects = effects))
  }
  if (!is.null(fit$family)) {
    tasks <- stack_tasks(rows, length(indices))
    return(list(effects = compute_task_effects(tasks, model, control)))
  }
  rows <- stack_rows(rows$x, rows$y, rows$index, length(indices))
  rows$summaries <- evidence$summaries
  update_gaussian_tasks(rows, model, control)
}

#' @inheritParams condition_on_batch
#' @param rows The batch's indexed rows.
#' @param evidence From `collect_task_evidence()`.
#' @noRd
count_repeated_rows <- function(fit, rows, indices, evidence) {
  stored <- evidence$rows
  if (!is.null(evidence$summaries)) {
    indices[lengths(evidence$summaries) == 0] <- NA
    found <- search_labelled_rows(fit$task_table, indices, rows)
    stored <- bind_indexed_rows(stored, found)
  }
  is_repeated <- find_repeated_rows(rows, stored)
  # Distinct binary or count observations often have equal rows.
  sum(is_repeated) * (is.null(fit$family) || all(is_repeated))
}

report_repeated_rows <- function(count) {
  if (count > 0) {
    signal_message(
      "repeated_rows",
      sprintf(
        ngettext(count, "%d labelled row equals", "%d labelled rows equal"),
        count
      ),
      "rows that the fit already holds for the same task. Both copies count;",
      "pass only new rows to count each once."
    )
  }
}

#' Store a copy of the columns that the model reads, for `update()`
#' @inheritParams read_labelled_batch
#' @noRd
store_adapted_data <- function(fit, data, weights) {
  names <- unlist(fit$design_spec$required_columns, use.names = FALSE)
  columns <- .subset(data, match(unique.default(names), names(data), 0L))
  for (j in seq_along(columns)) {
    columns[[j]] <- copy_value(strip_attributes(convert_column(columns[[j]])))
  }
  entry <- list(
    columns = columns,
    weights = if (!is.null(weights)) copy_value(normalise_variable(weights))
  )
  table <- fit$task_table
  blocks <- append_adapted_data(table$adapted_data, entry)
  replace_element(
    fit,
    "task_table",
    replace_element(table, "adapted_data", blocks)
  )
}
