# The checks and conversions of the training frame's columns.

#' Check a training frame, drop its missing values and convert text to factors
#'
#' @param frame From `evaluate_training_frame()`.
#' @param model_spec From `new_model_spec()`.
#' @param na_action Function, its name, or `NULL`.
#' @param control A `metaridge_control`.
#' @noRd
clean_training_frame <- function(frame, model_spec, na_action, control) {
  if (nrow(frame) == 0) {
    signal_error("rows", "The data have no rows.")
  }
  labels <- names(frame)
  group_indices <- match(list_group_columns(length(model_spec$groups)), labels)
  labels[group_indices] <- vapply(model_spec$groups, deparse_code, "")
  unchecked <- list_unchecked_columns(unclass(frame))
  has_na <- logical(length(labels))
  for (j in unchecked) {
    x <- .subset2(frame, j)
    if (!j %in% group_indices && is_text(x)) {
      frame[[j]] <- x <- replace_blanks(x)
    }
    has_na[j] <- anyNA(if (is.factor(x)) unclass(x) else x)
    if (has_na[j] && all(is.na(x))) {
      signal_error("column", "Column `{labels[j]}` is entirely missing (NA).")
    }
  }
  if (any(has_na)) {
    frame <- drop_missing_rows(frame, na_action, labels[has_na])
  }
  if (1 %in% unchecked) {
    check_response(.subset2(frame, 1), labels[1])
  }
  for (j in unchecked) {
    check_column_range(.subset2(frame, j), labels[j], frame)
  }
  check_weights(.subset2(frame, "(weights)"))
  predictors <- get_predictor_indices(model_spec$frame_terms)
  code_text_predictors(
    frame,
    model_spec,
    predictors[predictors %in% unchecked],
    labels,
    control
  )
}

#' Check the predictors' text and width, and convert text to factors
#'
#' @param predictors Integer vector: the predictors of `frame` that may be text
#'   or matrices.
#' @param labels Character vector: each column's name in messages.
#' @inheritParams clean_training_frame
#' @noRd
code_text_predictors <- function(
  frame,
  model_spec,
  predictors,
  labels,
  control
) {
  terms <- model_spec$frame_terms
  text_indices <- predictors[vapply(.subset(frame, predictors), is_text, NA)]
  for (j in text_indices) {
    x <- frame[[j]]
    if (is.factor(x) && any(tabulate(x, nlevels(x)) == 0)) {
      frame[[j]] <- x <- droplevels(x)
    }
    if (is.name(attr(terms, "variables")[[j + 1]])) {
      check_text_column(x, labels[j])
    }
  }
  check_design_width(model_spec$design_terms, frame, predictors, control)
  for (j in text_indices) {
    if (is.character(frame[[j]])) {
      frame[[j]] <- factor(frame[[j]])
    }
    levels <- normalise_unicode(enc2utf8(levels(frame[[j]])))
    if (anyDuplicated(levels)) {
      frame[[j]] <- factor(frame[[j]], levels(frame[[j]]), levels)
    }
    warn_similar_labels(
      levels(frame[[j]]),
      sprintf("Levels of `%s`", labels[j])
    )
  }
  frame
}

#' The indices of the columns other than bare numbers that are all in range
#' @param columns List without a class.
#' @noRd
list_unchecked_columns <- function(columns) {
  is_valid <- find_bare_numbers(columns)
  for (j in seq_along(columns)[is_valid]) {
    x <- columns[[j]]
    is_valid[j] <- if (is.double(x)) cpp_is_in_range(x) else !anyNA(x)
  }
  seq_along(columns)[!is_valid]
}

#' @param labels Character vector: the columns that have NA.
#' @inheritParams clean_training_frame
#' @noRd
drop_missing_rows <- function(frame, na_action, labels) {
  terms <- attr(frame, "terms")
  if (!is.null(na_action)) {
    frame <- withCallingHandlers(
      match.fun(na_action)(frame),
      error = function(e) {
        signal_error(
          "column",
          "`na.action` rejected the missing values in",
          "{format_values(labels)}: {conditionMessage(e)}."
        )
      }
    )
  }
  if (nrow(frame) == 0 || any(vapply(frame, anyNA, NA))) {
    signal_error(
      "column",
      "There are missing values in {format_values(labels)}, and",
      if (nrow(frame) == 0) "no row is complete." else "`na.action` kept them."
    )
  }
  attr(frame, "terms") <- terms
  frame
}
