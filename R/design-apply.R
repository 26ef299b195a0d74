# Applying a design: from new data to model frames and design matrices.

#' Evaluate frozen code
#'
#' @param code Language object, from `freeze_variable()`.
#' @param columns Named list of columns.
#' @param row_count Integer.
#' @param env Environment of the functions.
#' @param is_general Flag: may the code call any function?
#' @noRd
evaluate_variable <- function(code, columns, row_count, env, is_general) {
  if (is.name(code)) {
    return(columns[[as.character(code)]])
  }
  # Many functions drop the dimensions of one row, or read it as a parameter.
  if (is_general && row_count == 1) {
    columns <- lapply(columns, slice_rows, c(1, 1))
    return(slice_rows(evaluate_variable(code, columns, 2, env, TRUE), 1))
  }
  helpers <- list(.row_count = row_count, .match_levels = match_levels)
  tryCatch(eval(code, c(columns, helpers), env), error = function(e) {
    # Splines cannot be evaluated without one value that is not missing.
    inputs <- columns[names(columns) %in% all.vars(code)]
    is_empty <- vapply(inputs, function(x) all(is.na(x)), NA)
    if (any(is_empty)) rep(NA, row_count) else stop(e)
  })
}

#' Evaluate some variables on new data
#'
#' @param code Named list of frozen code.
#' @param columns From `select_new_columns()`.
#' @param spec From `new_design_spec()`.
#' @param row_count Integer.
#' @param is_task Flag: are they the components of the task?
#' @noRd
evaluate_new_variables <- function(
  code,
  columns,
  spec,
  row_count,
  is_task = FALSE
) {
  values <- code
  for (j in seq_along(code)) {
    values[j] <- list(
      if (is.name(code[[j]])) {
        columns$bare[[as.character(code[[j]])]]
      } else {
        evaluate_new_call(code[[j]], names(code)[j], columns, spec, row_count)
      }
    )
  }
  check_variables(values, row_count, is_task)
}

#' @param code Call.
#' @param name String: the variable.
#' @inheritParams evaluate_new_variables
#' @noRd
evaluate_new_call <- function(code, name, columns, spec, row_count) {
  env <- environment(spec$terms)
  inputs <- columns$inputs[names(columns$inputs) %in% all.vars(code)]
  evaluate_inputs <- function(inputs) {
    evaluate_variable(code, inputs, row_count, env, spec$has_general_calls)
  }
  value <- withCallingHandlers(evaluate_inputs(inputs), error = function(e) {
    if (!inherits(e, "metaridge_error")) {
      signal_error(
        "column",
        "`{name}` cannot be evaluated on the new rows: {conditionMessage(e)}."
      )
    }
  })
  if (!spec$has_general_calls) {
    return(value)
  }
  for (column in names(inputs)) {
    x <- inputs[[column]]
    levels <- spec$input_types[[column]]$levels
    if (is.null(levels) || nlevels(x) == length(levels)) {
      next
    }
    # The code of a new level is arbitrary, so the value must not depend on it.
    new_levels <- levels(x)[-seq_along(levels)]
    shifted <- make.unique(c(levels(x), "unused"))
    shifted <- c(levels, shifted[length(shifted)], new_levels)
    x <- factor(x, shifted, ordered = is.ordered(x))
    if (
      !has_same_values(evaluate_inputs(replace(inputs, column, list(x))), value)
    ) {
      signal_new_level(column, new_levels, levels)
    }
  }
  if (is.atomic(value) && anyNA(value) && NROW(value) == row_count) {
    is_undefined <- !stats::complete.cases(value) &
      stats::complete.cases(inputs)
    if (any(is_undefined)) {
      signal_warning(
        "undefined_term",
        "`{name}` is NA in {sum(is_undefined)} row{?s} without missing values.",
        "They may be outside the range of the training data."
      )
    }
  }
  value
}

#' The columns of new data that some variables read
#'
#' @inheritParams build_new_frame
#' @return `list(bare, inputs)`: the columns, and the same in their training
#'   types for use in calls.
#' @noRd
select_new_columns <- function(spec, data, argument, roles) {
  names <- unlist(spec$required_columns[roles], use.names = FALSE)
  if (!all(names %in% names(data))) {
    signal_error(
      "column",
      "`{argument}` has no column {format_values(setdiff(names, names(data)))}."
    )
  }
  inputs <- bare <- select_columns(data, unique(names), argument)
  for (name in names(spec$input_types)) {
    if (name %in% names) {
      inputs[[name]] <- conform_input(
        bare[[name]],
        name,
        spec$input_types[[name]]
      )
    }
  }
  list(bare = bare, inputs = inputs)
}

#' The model frame of new data, coded as in the fit, with its missing values
#'
#' @param spec From `new_design_spec()`.
#' @param data The user's argument.
#' @param argument String: its name.
#' @param roles Character vector: "predictors", and those of "response", "task"
#'   and "weights" that are required.
#' @param weights `NULL`, or a vector that replaces the fit's weights.
#' @noRd
build_new_frame <- function(spec, data, argument, roles, weights = NULL) {
  check_is_not_frame_shards(data)
  if (!is.list(data) || is.null(names(data))) {
    signal_error(
      "argument",
      "`{argument}` must be a data frame, as in the fit."
    )
  }
  check_frozen(spec, roles, sprintf("`%s`", argument))
  if (!is.null(weights) || is.null(spec$weights_code)) {
    roles <- roles[roles != "weights"]
  } else if ("weights" %in% roles) {
    check_weights_available(spec, data, argument)
  }
  columns <- select_new_columns(spec, data, argument, roles)
  row_names <- if (is.data.frame(data)) .row_names_info(data, 0L)
  row_count <- if (is.data.frame(data)) {
    .row_names_info(data, 2L)
  } else {
    NROW(c(columns$bare, data)[[1]])
  }
  has_response <- "response" %in% roles
  terms <- if (has_response) spec$terms else spec$predictor_terms
  types <- if (has_response) spec$column_types else spec$column_types[-1]
  code <- as.list(attr(terms, "predvars"))[-1]
  names(code) <- names(types)
  if ("weights" %in% roles) {
    code[["(weights)"]] <- spec$weights_code
  }
  values <- evaluate_new_variables(code, columns, spec, row_count)
  for (j in seq_along(types)) {
    conform_column <- if (has_response && j == 1) {
      conform_response
    } else {
      conform_variable
    }
    values[[j]] <- conform_column(values[[j]], names(types)[j], types[[j]])
  }
  if (!is.null(weights)) {
    values[["(weights)"]] <- recycle_weights(weights, row_count)
  }
  check_weights(values[["(weights)"]])
  if (has_response) {
    values <- encode_response(values, spec$response_coding)
  }
  checked_count <- length(values)
  if ("task" %in% roles) {
    task <- list(code = spec$task_code, types = spec$task_types)
    groups <- c(list(task), spec$other_groups)
    values[list_group_columns(length(groups))] <-
      lapply(groups, evaluate_new_ids, spec, columns, row_count)
  }
  frame <- new_model_frame(values, terms, row_count, row_names)
  for (j in seq_len(checked_count)) {
    check_column_range(values[[j]], names(values)[j], frame)
  }
  frame
}

#' @inheritParams conform_variable
#' @noRd
conform_response <- function(x, name, type) {
  is_time <- c(type$code, get_type_code(x)) %in% time_type_codes
  if (any(is_time)) conform_variable(x, name, type) else x
}

#' Each new row's id in one grouping factor
#' @param group `list(code, types)`, each with an element per component.
#' @inheritParams evaluate_new_variables
#' @noRd
evaluate_new_ids <- function(group, spec, columns, row_count) {
  types <- group$types
  code <- stats::setNames(group$code, names(types))
  components <- evaluate_new_variables(code, columns, spec, row_count, TRUE)
  for (j in seq_along(types)) {
    # An instant or a duration has no one spelling to compare with other types.
    codes <- c(types[[j]]$code, get_type_code(components[[j]]))
    if (codes[1] != "other" && any(codes %in% c("datetime", "duration"))) {
      is_clock_time <- codes[1] == "character" &&
        inherits(components[[j]], "hms")
      if (!is_clock_time) {
        components[[j]] <-
          conform_variable(components[[j]], names(types)[j], types[[j]])
      }
    }
  }
  combine_ids(components, spec$id_format)
}

check_weights_available <- function(spec, data, argument) {
  absent <- setdiff(spec$required_columns$weights, names(data))
  failure <- spec$failures$weights
  if (length(absent) > 0 || !is.null(failure)) {
    signal_error(
      "weights",
      "The fit has weights, but those of `{argument}` are unknown:",
      if (is.null(failure)) {
        "it has no column {format_values(absent)}."
      } else {
        "`weights` cannot be evaluated on new rows, since {failure$reason}."
      },
      if (argument == "context") {
        "Pass these rows to `adapt()`, with `weights`."
      } else {
        "Pass them as `weights`."
      }
    )
  }
}

#' @param weights The user's argument: one number, or one per row.
#' @param row_count Integer.
#' @noRd
recycle_weights <- function(weights, row_count) {
  if (!length(weights) %in% c(1, row_count)) {
    signal_error(
      "argument",
      "`weights` must have length 1 or {row_count}; it has {length(weights)}."
    )
  }
  rep_len(as.double(check_weights(normalise_variable(weights))), row_count)
}

#' The value of a `weights` argument, which may refer to columns of `data`
#'
#' @param quosure The argument, from `rlang::enquo()`.
#' @param data The rows that it applies to.
#' @noRd
evaluate_weights <- function(quosure, data) {
  columns <- if (is.data.frame(data)) {
    select_columns(data, intersect(all.vars(quosure), names(data)), "newdata")
  }
  rlang::eval_tidy(quosure, columns)
}

#' The design matrix of new rows
#'
#' @param spec From `new_design_spec()`.
#' @param frame Model frame with at least one row, and no missing values.
#' @param shape The fit's `shape`.
#' @noRd
apply_design <- function(spec, frame, shape) {
  x <- join_design_matrices(
    build_design_matrices(spec$design_terms, frame, spec$contrasts),
    spec$random_only_columns
  )
  x <- append_curve_columns(x, spec$curves, frame)
  # A fit of format 1 without its rows does not know the shapes of its matrices.
  if (ncol(x) != shape$column_count) {
    signal_error(
      "column",
      "The new rows give {ncol(x)} design column{?s}, but the fit has",
      "{shape$column_count}. Check the width of each matrix column."
    )
  }
  names <- dimnames(x)[[2]]
  if (!identical(names, shape$column_names) && !anyDuplicated(names)) {
    indices <- match(shape$column_names, names)
    if (!anyNA(indices)) x <- x[, indices, drop = FALSE]
  }
  x
}
