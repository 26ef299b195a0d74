# The model frame of the training data.

#' The columns that a model reads, from `data` or the formula's environment
#'
#' @param model_spec From `new_model_spec()`.
#' @param data Data frame, list or `NULL`.
#' @param extras List of the expressions `weights` and `subset`.
#' @param keep_data Flag.
#' @return `list(columns, env, row_count, row_names, data_names, max_length)`.
#'   `max_length` is the length of the longest constant that the fit may store.
#'   `sample_training_columns()` adds `precomputed` and `shards`.
#' @noRd
collect_training_columns <- function(model_spec, data, extras, keep_data) {
  variables <- attr(model_spec$frame_terms, "variables")
  env <- environment(model_spec$frame_terms)
  names <- list_variables(variables, model_spec$groups, extras)
  training <- list(
    columns = select_columns(data, names[names %in% names(data)], "data"),
    env = env,
    data_names = names(data)
  )
  if (is.data.frame(data)) {
    row_count <- nrow(data)
    training$row_names <- .row_names_info(data, 0L)
  } else {
    row_count <- NROW(evaluate_training_code(variables[2], training)[[1]])
  }
  for (name in names[!names %in% names(data)]) {
    value <- convert_column(find_variable(name, env))
    if (is.atomic(value) && !is.null(value) && NROW(value) == row_count) {
      training$columns[[name]] <- value
    }
  }
  training$row_count <- row_count
  # Half of the rows covers the distinct values of a continuous column.
  training$max_length <- if (keep_data) {
    Inf
  } else {
    min(max(row_count / 2, max_parameter_length), row_count - 1)
  }
  training
}

#' @param data Data frame or list.
#' @param names Character vector of columns that it has.
#' @param argument String: the name of `data`, for messages.
#' @return A list of columns, after `convert_column()`.
#' @noRd
select_columns <- function(data, names, argument) {
  if (anyDuplicated(names(data))) {
    duplicates <- intersect(names, names(data)[duplicated(names(data))])
    if (length(duplicates) > 0) {
      signal_error(
        "column",
        "`{argument}` has several columns named {format_values(duplicates)}."
      )
    }
  }
  lapply(.subset(data, names), convert_column)
}

#' @param expressions List of language objects.
#' @param training From `collect_training_columns()`.
#' @return A list of their values.
#' @noRd
evaluate_training_code <- function(expressions, training) {
  for (variable in training$precomputed) {
    is_same <- vapply(as.list(expressions), identical, NA, variable$code)
    expressions[is_same] <- list(variable$replacement)
  }
  code <- as.call(c(list, as.list(expressions)))
  withCallingHandlers(
    eval(code, training$columns, training$env),
    error = function(e) signal_evaluation_error(e, all.vars(code), training)
  )
}

#' @param error The condition that evaluation signalled.
#' @param names Character vector: the variables of the code.
#' @inheritParams evaluate_training_code
#' @noRd
signal_evaluation_error <- function(error, names, training) {
  is_absent <- function(name) {
    value <- find_variable(name, training$env)
    is.null(value) || is.function(value)
  }
  data_names <- enc2utf8(as.character(training$data_names))
  absent <- Filter(is_absent, setdiff(names, data_names))
  if (length(absent) > 0) {
    signal_error(
      "column",
      "The data have no column {format_values(absent)}.",
      "They have {format_values(data_names)}.",
      if (any(tolower(absent) %in% tolower(data_names))) {
        "Letter case matters."
      } else if (length(absent) > 1) {
        "If they come from a file, check its separator and its header row."
      }
    )
  }
  # Text inside a call, such as log(price), fails before it can be checked.
  text <- Filter(function(name) is_text(training$columns[[name]]), names)
  signal_error(
    "column",
    "The formula cannot be evaluated on the data:",
    "{conditionMessage(error)}.",
    if (length(text) > 0) "Text columns: {format_values(text)}."
  )
}

format_variable <- function(x) {
  if (is.name(x)) as.character(x) else deparse1(x, backtick = is.call(x))
}

#' The column names that `model.frame()` gives the variables of `terms`
#' @noRd
list_term_variables <- function(terms) {
  as.vector(attr(terms, "variables"), "list")[-1]
}

get_variable_names <- function(terms) {
  vapply(list_term_variables(terms), format_variable, "")
}

#' @param values Named list of vectors and matrices.
#' @param row_count Integer: the number of rows that each must have.
#' @param is_task Flag: are they task ids?
#' @return The list, after `normalise_variable()`.
#' @noRd
check_variables <- function(values, row_count, is_task = FALSE) {
  is_valid <- find_bare_numbers(values) & lengths(values) == row_count
  for (j in seq_along(values)[!is_valid]) {
    x <- convert_column(values[[j]])
    if (!is.atomic(x) || is.null(x) || NROW(x) != row_count) {
      signal_error(
        "column",
        "`{names(values)[j]}` must be a vector or matrix with {row_count}",
        "row{?s}; it has type {typeof(x)} and {NROW(x)} row{?s}."
      )
    }
    values[[j]] <- normalise_variable(x, is_task)
  }
  values
}

#' @param values Named list of columns, from `check_variables()`.
#' @param terms Terms whose variables are the first columns.
#' @param row_count Integer.
#' @param row_names `NULL`, or row names in R's internal form.
#' @noRd
new_model_frame <- function(values, terms, row_count, row_names) {
  attributes(values) <- list(
    names = names(values),
    terms = terms,
    row.names = if (is.null(row_names)) {
      .set_row_names(row_count)
    } else {
      row_names
    },
    class = "data.frame"
  )
  values
}

#' The model frame of the training data, with its missing values
#'
#' @inheritParams collect_training_columns
#' @param training From `collect_training_columns()`.
#' @return `list(frame, group_components)`. The frame's terms have `predvars`.
#' @noRd
evaluate_training_frame <- function(model_spec, training, extras) {
  row_count <- training$row_count
  terms <- model_spec$frame_terms
  code <- attr(terms, "variables")
  values <- evaluate_training_code(as.list(code)[-1], training)
  names(values) <- get_variable_names(terms)
  group_columns <- list_group_columns(length(model_spec$groups))
  if (anyDuplicated(c(names(values), group_columns, "(weights)"))) {
    signal_error(
      "column",
      "A column has the name of another variable of the formula, or the",
      "reserved name \"(task)\" or \"(weights)\". Rename it."
    )
  }
  for (j in seq_along(values)) {
    if (is.call(code[[j + 1]])) {
      code[[j + 1]] <- stats::makepredictcall(values[[j]], code[[j + 1]])
    }
  }
  attr(terms, "predvars") <- code
  components <- lapply(model_spec$groups, evaluate_group_components, training)
  extras <- if (length(extras) > 0) evaluate_training_code(extras, training)
  values[["(weights)"]] <- extras$weights
  values <- check_variables(values, row_count)
  values[group_columns] <- lapply(components, combine_ids, current_id_format)
  frame <- new_model_frame(values, terms, row_count, training$row_names)
  if (!is.null(extras$subset)) {
    frame <- frame[extras$subset, , drop = FALSE]
  }
  list(frame = frame, group_components = components)
}

#' @param group A grouping expression, such as `a:b`.
#' @inheritParams evaluate_training_code
#' @return A named list with the ids of each component.
#' @noRd
evaluate_group_components <- function(group, training) {
  code <- split_interaction(group)
  ids <- evaluate_training_code(code, training)
  names(ids) <- vapply(code, deparse_code, "")
  check_variables(ids, training$row_count, is_task = TRUE)
}

deparse_code <- function(x) if (is.name(x)) as.character(x) else deparse1(x)

#' The indices of the variables of `terms` that occur in a term
#' @noRd
get_predictor_indices <- function(terms) {
  factors <- attr(terms, "factors")
  size <- dim(factors)
  if (is.null(size)) {
    return(integer())
  }
  seq_len(size[1])[.rowSums(factors, size[1], size[2]) > 0]
}

#' The indices in `frame` of the variables of `terms`
#' @noRd
get_variable_indices <- function(terms, frame) {
  variables <- list_term_variables(terms)
  frame_variables <- list_term_variables(attr(frame, "terms"))
  # match() deparses the elements of a list that are calls.
  indices <- seq_along(variables) + length(frame_variables) - length(variables)
  if (identical(variables, frame_variables[indices])) {
    indices
  } else {
    match(variables, frame_variables)
  }
}
