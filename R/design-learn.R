# Learning a design: all that is needed to code new data as the training data
# were coded. `design-apply.R` applies it.

# The spelling of task ids; see `combine_ids()`.
current_id_format <- 2L

#' Learn the design of a formula
#'
#' @param formula A formula.
#' @param data Data frame, list, matrix or `NULL`.
#' @param extras List with the expressions `subset` and `weights`, if supplied.
#' @param na_action Function, its name, or `NULL`.
#' @param keep_data Flag.
#' @param control A `metaridge_control`.
#' @param allows_sparse Flag: may large fixed factors be sparse?
#' @param family From `check_family()`.
#' @param shards `NULL`, or the sharded data frames whose columns `data` names.
#'   The frame and the matrices then have only a sample of the rows.
#' @return `list(model_spec, design_spec, frame, matrices, column_indices,
#'   shards)`. The task factor is the first of the groups of `model_spec`.
#' @noRd
learn_design <- function(
  formula,
  data,
  extras,
  na_action,
  keep_data,
  control,
  allows_sparse = FALSE,
  family = NULL,
  shards = NULL
) {
  if (is.matrix(data)) {
    data <- as.data.frame(data)
  }
  if (!is.null(data) && !is.list(data)) {
    signal_error(
      "argument",
      "`data` must be a data frame; it is {describe_value(data)}."
    )
  }
  check_term_count(formula, data, control)
  code <- extract_embedded_objects(formula, extras$weights)
  extras$weights <- code$weights
  model_spec <- new_model_spec(code$formula, data)
  if (is.null(shards)) {
    training <- collect_training_columns(model_spec, data, extras, keep_data)
  } else {
    training <-
      sample_training_columns(shards, model_spec, extras, keep_data, family)
    shards <- training$shards
    extras$subset <- NULL
  }
  evaluated <- evaluate_training_frame(model_spec, training, extras)
  response <- learn_response_coding(evaluated$frame, family)
  frame <- clean_training_frame(response$frame, model_spec, na_action, control)
  design_terms <- lapply(model_spec$design_terms, function(terms) {
    stats::delete.response(detach_terms(terms))
  })
  sparse <- if (allows_sparse) {
    learn_sparse_factors(design_terms, model_spec, frame, control, shards)
  }
  if (!is.null(sparse)) {
    design_terms[[1]] <- sparse$terms
  }
  matrices <- build_design_matrices(design_terms, frame)
  columns <- match_design_columns(matrices, design_terms)
  column_count <- max(unlist(columns$indices), 0L)
  curves <- learn_curves(model_spec, frame, column_count, control, shards)
  group_types <- lapply(evaluated$group_components, lapply, new_task_type)
  if (length(group_types) > 1) {
    order <- order_groups(model_spec, frame, matrices, curves, shards)
    model_spec <- reorder_groups(model_spec, order)
    group_types <- group_types[order]
    group_columns <- list_group_columns(length(order))
    names(frame)[match(group_columns[order], names(frame))] <- group_columns
  }
  has_weights <- !is.null(.subset2(frame, "(weights)"))
  variables <- freeze_model_variables(
    frame,
    model_spec$groups,
    if (has_weights) code$weights,
    training
  )
  design_spec <- new_design_spec(
    formula = `environment<-`(model_spec$formula, globalenv()),
    task = model_spec$groups[[1]],
    terms = variables$terms,
    design_terms = design_terms,
    task_code = variables$group_code[[1]],
    weights_code = variables$weights_code,
    required_columns = variables$required_columns,
    failures = variables$failures,
    has_general_calls = variables$has_general_calls,
    input_types = variables$input_types,
    column_types = lapply(
      .subset(frame, seq_len(length(attr(variables$terms, "variables")) - 1)),
      new_column_type
    ),
    task_types = group_types[[1]],
    id_format = current_id_format,
    contrasts = lapply(matrices, attr, "contrasts"),
    random_only_columns = columns$random_only_columns
  )
  if (length(group_types) > 1) {
    design_spec$other_groups <- Map(
      list,
      code = variables$group_code[-1],
      types = group_types[-1]
    )
  }
  design_spec$curves <- if (length(curves) > 0) curves
  design_spec$sparse_factors <- sparse$factors
  design_spec$response_coding <- response$coding
  if (!keep_data) {
    check_frozen(
      design_spec,
      names(design_spec$failures),
      "`keep_data = FALSE`"
    )
  }
  attr(frame, "terms") <- design_spec$terms
  list(
    model_spec = model_spec,
    design_spec = design_spec,
    frame = if (keep_data) copy_frame(frame) else frame,
    matrices = matrices,
    column_indices = columns$indices,
    shards = shards
  )
}

#' @param model_spec From `new_model_spec()`.
#' @param order A permutation of its groups.
#' @noRd
reorder_groups <- function(model_spec, order) {
  model_spec$groups <- model_spec$groups[order]
  model_spec$random_terms <- lapply(model_spec$random_terms, function(term) {
    term$group_index <- match(term$group_index, order)
    term
  })
  model_spec
}

#' The design of a fit; `docs/fit-format.md` describes each element
#' @noRd
new_design_spec <- function(
  formula,
  task,
  terms,
  design_terms,
  task_code,
  weights_code,
  required_columns,
  failures,
  has_general_calls,
  input_types,
  column_types,
  task_types,
  id_format,
  contrasts,
  random_only_columns
) {
  spec <- as.list.environment(environment())
  spec$predictor_terms <- stats::delete.response(terms)
  class(spec) <- "metaridge_design_spec"
  spec
}

detach_terms <- function(terms) `environment<-`(terms, baseenv())

#' The type of a task column, without its levels, which are ids
#' @param x Vector.
#' @noRd
new_task_type <- function(x) {
  if (is_text(x)) list(code = "character") else new_column_type(x)
}

#' A model frame that shares no memory with the user's data
#' @noRd
copy_frame <- function(frame) {
  attributes <- attributes(frame)
  attributes$names <- copy_value(attributes$names)
  attributes$row.names <- copy_value(.row_names_info(frame, 0L))
  `attributes<-`(lapply(unclass(frame), copy_value), attributes)
}

#' Freeze the response, the predictors, the grouping factors and the weights
#'
#' @param frame The training frame, whose terms have `predvars`.
#' @param groups List of grouping expressions.
#' @param weights Language object or `NULL`.
#' @param training From `collect_training_columns()`.
#' @return A list of arguments of `new_design_spec()`.
#' @noRd
freeze_model_variables <- function(frame, groups, weights, training) {
  terms <- attr(frame, "terms")
  code <- as.vector(attr(terms, "predvars"), "list")[-1]
  components <- lapply(groups, split_interaction)
  task_code <- unlist(components, recursive = FALSE)
  frozen_code <- c(code, task_code, if (!is.null(weights)) list(weights))
  roles <- rep(
    c("response", "predictors", "task", "weights"),
    c(1, length(code) - 1, length(task_code), !is.null(weights))
  )
  # A name is its own frozen form.
  is_name <- vapply(frozen_code, is.name, NA)
  columns <- vector("list", length(roles))
  columns[is_name] <- lapply(frozen_code[is_name], as.character)
  failures <- list()
  has_general_calls <- FALSE
  for (i in seq_along(roles)[!is_name]) {
    variable <- freeze_variable(frozen_code[[i]], training, roles[i] == "task")
    if (!is.null(variable$failure)) {
      failures[[roles[i]]] <- list(
        label = switch(
          roles[i],
          task = deparse1(frozen_code[[i]]),
          weights = "weights",
          names(frame)[i]
        ),
        reason = variable$failure
      )
    }
    frozen_code[i] <- list(variable$code)
    columns[i] <- list(variable$columns)
    has_general_calls <- has_general_calls || variable$is_verified
  }
  attr(terms, "predvars") <- as.call(c(
    quote(list),
    frozen_code[seq_along(code)]
  ))
  is_call <- !is_name
  is_call[is_call] <- vapply(frozen_code[is_call], is.call, NA)
  group_code <- components
  last <- length(code)
  for (k in seq_along(components)) {
    group_code[[k]] <- frozen_code[last + seq_along(components[[k]])]
    last <- last + length(components[[k]])
  }
  required_columns <- list()
  for (role in unique.default(roles)) {
    required_columns[role] <- list(unique.default(unlist(columns[
      roles == role
    ])))
  }
  list(
    terms = detach_terms(terms),
    group_code = group_code,
    weights_code = if (!is.null(weights)) frozen_code[[length(roles)]],
    required_columns = required_columns,
    failures = failures,
    has_general_calls = has_general_calls,
    input_types = learn_input_types(columns[is_call], roles[is_call], training)
  )
}

#' The types of the columns that calls read
#'
#' The type of a bare column is that of its variable, and is not repeated.
#'
#' @param columns List with the names of the columns of each call.
#' @param roles Character vector: the role of each call.
#' @param training From `collect_training_columns()`.
#' @noRd
learn_input_types <- function(columns, roles, training) {
  inputs <- training$columns[unique.default(unlist(columns))]
  types <- lapply(inputs, new_column_type)
  for (name in names(inputs)) {
    is_id <- !name %in% unlist(columns[roles != "task"])
    if (is_id && is.factor(inputs[[name]])) {
      types[[name]] <- list(code = "other")
    }
  }
  types
}

#' Signal an error if a variable could not be frozen
#'
#' The weights are exempt, since they can be passed as an argument.
#'
#' @param spec From `new_design_spec()`.
#' @param roles Character vector of "response", "predictors" and "task".
#' @param subject String: what requires new rows to be evaluated.
#' @noRd
check_frozen <- function(spec, roles, subject) {
  if (length(spec$failures) == 0) {
    return(invisible())
  }
  for (failure in spec$failures[setdiff(roles, "weights")]) {
    if (!is.null(failure)) {
      signal_error(
        "formula",
        "{subject} requires evaluating `{failure$label}` on new rows, which is",
        "not possible: {failure$reason}. Compute it as a column of the data,",
        "and fit again."
      )
    }
  }
}
