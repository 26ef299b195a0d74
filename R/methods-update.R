#' @rdname metaridge-methods
#' @param formula. A formula such as `. ~ . + z`; see [update.formula()].
#' @param evaluate Flag: fit, or return the call?
#' @export
update.metaridge <- function(object, formula., ..., evaluate = TRUE) {
  fit <- upgrade_fit(object)
  caller <- parent.frame()
  original <- restore_call(fit, caller)
  changes <- as.list(match.call(expand.dots = FALSE)$...)
  if (sum(nzchar(names(changes))) < length(changes)) {
    signal_error("argument", "The arguments in `...` must be named.")
  }
  call <- original$call
  call[[1]] <- quote(metaridge)
  environments <- original$environments
  formula <- if (!"x" %in% names(changes)) original$formula
  is_on_shards <- isTRUE(fit$design_spec$is_sharded)
  if (is_on_shards) {
    formula <- NULL
  }
  new_code <- changes[names(changes) %in% c("subset", "weights")]
  if (!missing(formula.)) {
    check_has_formula(fit)
    if (is_on_shards) {
      signal_error(
        "argument",
        "The shards have the formula. Pass the new one to `shard_tasks()`."
      )
    }
    formula. <- stats::as.formula(formula., caller)
    formula <- update_formula(formula(fit), formula.)
    environment(formula) <- environment(original$formula)
    call$x <- `attributes<-`(formula, NULL)
    new_code <- c(new_code, formula.)
  }
  for (name in names(changes)) {
    is_removed <- is.null(changes[[name]])
    if (!is_removed || name %in% names(call)) {
      call[[name]] <- changes[[name]]
    }
    environments[[name]] <- if (!is_removed) caller
  }
  if (!check_flag(evaluate, "evaluate")) {
    return(call)
  }
  if (!is.null(formula)) {
    formula <- bind_new_variables(formula, original$formula, new_code, caller)
  }
  result <- refit_call(call, environments, formula)
  if ("keep_data" %in% names(changes) && count_tasks(result$task_table) == 0) {
    return(result)
  }
  has_same_design <- missing(formula.) &&
    !any(names(changes) %in% c("x", "data", "subset", "weights", "na.action"))
  readapt_fit(result, fit, has_same_design)
}

#' Let a formula find the variables that an update introduces
#'
#' @param formula,original_formula Formulas.
#' @param new_code List of the expressions that `update()` received.
#' @param caller The environment from which it was called.
#' @noRd
bind_new_variables <- function(formula, original_formula, new_code, caller) {
  if (identical(caller, environment(formula))) {
    return(formula)
  }
  names <- unlist(lapply(new_code, all.names))
  env <- new.env(parent = environment(formula))
  for (name in setdiff(names, all.names(original_formula))) {
    value <- find_variable(name, caller)
    if (!is.null(value) && !identical(value, get0(name, globalenv()))) {
      env[[name]] <- value
    }
  }
  if (length(env) > 0) `environment<-`(formula, env) else formula
}

#' Evaluate a call of `metaridge()` whose arguments have separate environments
#' @inheritParams record_call
#' @noRd
refit_call <- function(call, environments, formula) {
  values <- new.env(parent = topenv())
  values$x <- formula
  symbolic_call <- call
  # `metaridge()` evaluates `subset` and `weights` in the data.
  for (name in setdiff(names(call)[-1], c("subset", "weights"))) {
    symbolic_call[[name]] <- as.name(name)
    if (name == "x" && !is.null(formula)) {
      next
    }
    values[[name]] <- withCallingHandlers(
      eval(call[[name]], environments[[name]]),
      error = function(e) {
        if (!inherits(e, "metaridge_error")) {
          signal_error(
            "argument",
            "`update()` cannot evaluate `{name}`: {conditionMessage(e)}.",
            "Pass `{name}` to `update()`."
          )
        }
      }
    )
  }
  fit <- eval(symbolic_call, values)
  record <- record_call(
    call,
    environments,
    if (inherits(values$x, "formula")) values$x,
    keep_data = count_tasks(fit$task_table) > 0
  )
  fit[c("call", "call_context")] <- record
  fit
}

#' Adapt a refitted model to the rows that the old fit was adapted to
#'
#' @param fit,old Fits in the current format.
#' @param has_same_design Flag: are the formula and the data unchanged?
#' @noRd
readapt_fit <- function(fit, old, has_same_design) {
  table <- old$task_table
  if (length(table$segments) == 0) {
    return(fit)
  }
  has_sharded_tasks <- any(table$sharded_indices > table$training_count)
  entries <- unlist(table$adapted_data, recursive = FALSE)
  has_columns <- !is.null(fit$design_spec) &&
    !is.null(old$design_spec) &&
    all(lengths(entries) > 0)
  can_reuse_rows <- identical(fit$shape, old$shape) &&
    (has_same_design || is.null(fit$design_spec))
  if (has_sharded_tasks || !has_columns && !can_reuse_rows) {
    signal_lost_adaptation("they are not stored in a form that applies to it.")
  }
  control <- metaridge_control()
  add_batch <- function(fit, batch) {
    # New training data may include the adapted rows.
    if (fit$nobs != old$nobs) {
      batch <- drop_training_rows(fit, batch)
    }
    suppressMessages(add_labelled_batch(fit, batch, control))
  }
  if (!has_columns) {
    rows <- get_adapted_rows(table)
    ids <- get_task_ids(table)[unique(rows$index)]
    rows$index <- match(rows$index, unique(rows$index))
    fit$task_table["adapted_data"] <- list(table$adapted_data)
    return(add_batch(
      fit,
      new_labelled_batch(
        ids,
        rows,
        table$has_numeric_ids,
        table$has_positional_ids
      )
    ))
  }
  for (entry in entries) {
    batch <- tryCatch(
      suppressMessages(
        read_labelled_batch(fit, entry$columns, "newdata", entry$weights)
      ),
      metaridge_error = function(e) signal_lost_adaptation(conditionMessage(e))
    )
    fit <- store_adapted_data(
      add_batch(fit, batch),
      entry$columns,
      entry$weights
    )
  }
  fit
}

signal_lost_adaptation <- function(reason) {
  signal_error(
    "no_data",
    "`update()` cannot give the new model the rows from `adapt()`: {reason}",
    "Update the fit from before `adapt()`, and adapt the result."
  )
}

#' @param fit A fit in the current format.
#' @param batch From `new_labelled_batch()`.
#' @noRd
drop_training_rows <- function(fit, batch) {
  table <- fit$task_table
  indices <- match_tasks(table, batch$ids)
  if (all(is.na(indices))) {
    return(batch)
  }
  table$segments <- list()
  training <- collect_labelled_rows(table, indices, fit$shape$column_count)
  located <- batch$rows
  located$levels <- locate_levels(fit, located$levels, batch$groups)
  rows <- filter_indexed_rows(
    batch$rows,
    !find_repeated_rows(located, training)
  )
  batch$ids <- batch$ids[unique(rows$index)]
  rows$index <- match(rows$index, unique(rows$index))
  batch$rows <- rows
  batch
}
