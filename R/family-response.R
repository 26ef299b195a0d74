# Binary and count responses in a model frame, and their rows. In a frame, a
# binomial response is the proportion of successes, and `(weights)` has the
# number of trials.

#' Convert the response of the training frame to numbers
#'
#' @param frame Model frame, which may have missing values.
#' @param family From `check_family()`.
#' @return `list(frame, coding)`. `coding` is `NULL` for a Gaussian response,
#'   and otherwise `list(family_name, levels, has_trials)`: the `levels` of
#'   failure and success if it is text, and whether it has two columns.
#' @noRd
learn_response_coding <- function(frame, family) {
  if (is.null(family)) {
    return(list(frame = frame))
  }
  y <- .subset2(frame, 1)
  coding <- list(
    family_name = family$name,
    levels = NULL,
    has_trials = is_binomial(family) && NCOL(y) == 2
  )
  if (is_binomial(family) && is_text(y)) {
    y <- replace_blanks(y)
    levels <- if (is.factor(y)) {
      levels(droplevels(y))
    } else {
      sort(unique(y), method = "radix")
    }
    if (length(levels) != 2) {
      signal_error(
        "response",
        "The binomial response `{names(frame)[1]}` must have 2 levels; it has",
        "{length(levels)}: {format_values(levels)}."
      )
    }
    coding$levels <- copy_value(levels)
  }
  list(frame = encode_response(frame, coding), coding = coding)
}

#' @param values A model frame or a named list, with the response first.
#' @param coding From `learn_response_coding()`.
#' @noRd
encode_response <- function(values, coding) {
  if (is.null(coding)) {
    return(values)
  }
  name <- names(values)[1]
  y <- .subset2(values, 1)
  weights <- check_weights(.subset2(values, "(weights)"))
  if (coding$has_trials) {
    check_trial_matrix(y, name, weights)
    weights <- values[["(weights)"]] <- as.double(y[, 1] + y[, 2])
    y <- y[, 1] / pmax(weights, 1)
  } else if (!is.null(coding$levels)) {
    y <- match_response_levels(replace_blanks(y), name, coding$levels)
  }
  y <- check_response(y, name)
  if (coding$family_name == "binomial") {
    check_proportions(y, weights, name)
  } else {
    check_counts(y, name)
  }
  values[[1]] <- y
  values
}

match_response_levels <- function(y, name, levels) {
  indices <- match(as.character(y), levels)
  is_unknown <- is.na(indices) & !is.na(y)
  if (any(is_unknown)) {
    signal_error(
      "response",
      "The response `{name}` has {format_values(unique(y[is_unknown]))}, but",
      "its levels in the fit are {format_values(levels)}."
    )
  }
  indices - 1
}

check_trial_matrix <- function(y, name, weights) {
  if (!is.numeric(y) || NCOL(y) != 2) {
    signal_error(
      "response",
      "The response `{name}` must have 2 numeric columns: the successes and",
      "the failures."
    )
  }
  if (!is.null(weights)) {
    signal_error(
      "argument",
      "`weights` cannot be combined with the response `{name}`, whose row sums",
      "are the numbers of trials."
    )
  }
  check_counts(y, name)
}

# The tolerance of `glm()` on a whole number, as in the core.
count_tolerance <- 1e-3

is_fractional <- function(x) abs(x - round(x)) >= count_tolerance

#' Signal an error for the first of the `is_invalid` values of a response
#' @param requirement String: the rest of the sentence.
#' @noRd
check_response_values <- function(y, is_invalid, name, requirement) {
  index <- which(is_invalid)[1]
  if (!is.na(index)) {
    signal_error(
      "response",
      "The response `{name}` has {format(y[index])} in row",
      "{(index - 1) %% NROW(y) + 1}, {requirement}"
    )
  }
}

check_counts <- function(y, name) {
  check_response_values(y, y < 0, name, "but a count cannot be negative.")
  check_response_values(
    y,
    is_fractional(y),
    name,
    paste(
      "but a count must be a whole number. For a rate, give the count as the",
      "response and add `offset(log(exposure))`."
    )
  )
}

check_proportions <- function(y, weights, name) {
  is_other <- y != 0 & y != 1
  if (!any(is_other, na.rm = TRUE)) {
    return(invisible())
  }
  check_response_values(
    y,
    y < 0 | y > 1,
    name,
    paste(
      "but a binomial response must be from 0 to 1. For numbers of successes,",
      "use `cbind(successes, failures)`; for other codes, use a factor."
    )
  )
  trials <- if (is.null(weights)) 1 else weights
  check_response_values(
    y,
    is_other & trials > 0 & (is_fractional(y * trials) | y * trials < 0.5),
    name,
    paste(
      "which is not a whole number of successes. A proportion requires its",
      "number of trials as `weights`."
    )
  )
}

#' The counterpart of `apply_weights()`: the rows stay as they are, and `extras`
#' has their offsets and weights, unless there are none
#'
#' @inheritParams apply_weights
#' @param offset `NULL`, or a numeric vector.
#' @noRd
attach_row_extras <- function(rows, weights, offset = NULL) {
  if (!is.null(weights) || !is.null(offset)) {
    rows$extras <- fill_row_extras(rows)
    rows$extras[, 1] <- if (is.null(offset)) 0 else offset
  }
  if (!is.null(weights)) {
    rows$extras[, 2] <- weights
    rows <- filter_indexed_rows(rows, weights > 0)
  }
  c(rows, log_weight_sum = 0)
}

#' The `extras` of rows, or else offsets of 0 and weights of 1
#' @noRd
fill_row_extras <- function(rows) {
  if (!is.null(rows$extras)) {
    return(rows$extras)
  }
  cbind(double(NROW(rows$x)), rep(1, NROW(rows$x)))
}

#' Rows for the core, which reads the `extras` as two more columns of the design
#' @param rows Rows in the form that the core reads.
#' @noRd
append_row_extras <- function(rows) {
  if (!is.null(rows$extras)) {
    rows$x <- cbind(rows$x, rows$extras)
  }
  rows
}

#' Signal the core's error about the responses of a task list
#' @param result From the core, with its `error_code`.
#' @noRd
signal_response_error <- function(result) {
  if (result$error_code == "constant_response") {
    signal_error(
      "response",
      "The response is",
      if (result$counts[1] == 0) "zero, or a failure," else "a success",
      "in every row, so its mean has no finite estimate."
    )
  }
  signal_error(
    "response",
    "The response `y` is invalid in {result$counts[1]} row{?s}: a binomial",
    "response must be 0 or 1, and a count a whole number that is not negative."
  )
}

#' Must the numbers of trials come from a two-column response?
#' @param fit A fit in the current format.
#' @param weights `NULL`, or the numbers of trials that the user gave.
#' @noRd
needs_trials <- function(fit, weights) {
  is.null(weights) && isTRUE(fit$design_spec$response_coding$has_trials)
}
