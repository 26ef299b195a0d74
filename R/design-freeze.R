# Freezing turns a variable of the formula into a function of one row alone: the
# training statistics and the user's objects in it become constants.

# Base functions that act on each element separately.
elementwise_functions <- c(
  c("(", "I", "+", "-", "*", "/", "^", "%%", "%/%", "ifelse", "is.na"),
  c("==", "!=", "<", ">", "<=", ">=", "&", "|", "!", "pmin", "pmax"),
  c("log", "log2", "log10", "log1p", "exp", "expm1", "sqrt", "abs", "sign"),
  c("sin", "cos", "tanh", "floor", "ceiling", "round", "as.numeric")
)

factor_functions <- c("factor", "as.factor", "ordered", "as.ordered")

# The relative difference that rounding may cause between a row evaluated alone
# and in a batch. It is the default of all.equal().
rowwise_tolerance <- sqrt(.Machine$double.eps)

#' Freeze one variable
#'
#' @param code Language object, after `makepredictcall()`.
#' @param training From `collect_training_columns()`.
#' @param is_task Flag: does it give task ids, whose levels are not fixed?
#' @return `list(code, columns, is_verified, failure)`: code for
#'   `evaluate_variable()`, the columns that it reads, whether it required
#'   verification, and `NULL` or the reason why it cannot be frozen.
#' @noRd
freeze_variable <- function(code, training, is_task = FALSE) {
  for (variable in training$precomputed) {
    if (!identical(variable$code, code)) {
      next
    }
    if (is.null(variable$frozen)) {
      code <- variable$replacement
    } else if (variable$is_task == is_task) {
      return(variable$frozen)
    }
  }
  frozen <- if (is.name(code)) code else freeze_simple_call(code, training)
  if (!is.null(frozen)) {
    return(list(code = frozen, columns = all.vars(frozen), is_verified = FALSE))
  }
  state <- list2env(training)
  state$is_task <- is_task
  state$identifiers <- list_identifiers(code, training$env)
  tryCatch(
    suppressMessages(suppressWarnings({
      expected <- eval(code, training$columns, training$env)
      frozen <- freeze_call(code, expected, state, is_outermost = TRUE)
      columns <- intersect(all.vars(frozen), state$used_columns)
      verify_rowwise(frozen, expected, training$columns[columns], is_task)
      list(code = frozen, columns = columns, is_verified = TRUE)
    })),
    error = function(e) {
      list(code = NA, is_verified = FALSE, failure = conditionMessage(e))
    }
  )
}

#' Frozen code for a call that needs no evaluation to be trusted, or `NULL`
#' @inheritParams freeze_variable
#' @noRd
freeze_simple_call <- function(code, training) {
  if (is_elementwise(code, training)) {
    return(code)
  }
  name <- sub("^(base|stats|splines)::", "", deparse1(code[[1]]))
  has_constant_parameters <- switch(
    name,
    offset = ,
    factor = ,
    as.factor = length(code) == 2,
    poly = "coefs" %in% names(code),
    ns = ,
    bs = "Boundary.knots" %in% names(code),
    FALSE
  )
  if (
    !has_constant_parameters ||
      !is_elementwise(code[[2]], training) ||
      length(all.vars(code[-2])) > 0
  ) {
    return(NULL)
  }
  if (is.name(code[[1]])) {
    code[1] <- list(qualify_function(
      name,
      get0(name, training$env, "function")
    ))
  }
  if (!is.null(code[[1]])) code
}

is_elementwise <- function(code, training) {
  if (is.name(code)) {
    column <- training$columns[[as.character(code)]]
    return(!is.null(column) && !is.object(column))
  }
  if (!is.call(code)) {
    return(is.atomic(code) && length(code) == 1)
  }
  name <- as.character(code[[1]])
  is_call_to(code, elementwise_functions) &&
    identical(get(name, training$env, mode = "function"), baseenv()[[name]]) &&
    all(vapply(as.list(code)[-1], is_elementwise, NA, training))
}

#' Freeze an argument of a call
#'
#' @param code Language object or constant.
#' @param state Environment with the elements of `training` and those that
#'   `capture_value()` reads. It collects `used_columns`.
#' @noRd
freeze_argument <- function(code, state) {
  if (!is.language(code) || identical(code, substitute())) {
    return(code)
  }
  is_column <- is.name(code) && as.character(code) %in% names(state$columns)
  if (is_column || is_call_to(code, "~")) {
    columns <- intersect(all.vars(code), names(state$columns))
    state$used_columns <- c(state$used_columns, columns)
    return(code)
  }
  # With non-standard evaluation, an argument may have no value of its own.
  value <- tryCatch(eval(code, state$columns, state$env), error = identity)
  if (inherits(value, "error")) {
    return(if (is.call(code)) freeze_call(code, NULL, state) else code)
  }
  has_rows <- state$row_count %in% c(length(value), dim(value))
  if (is.call(code) && has_rows) {
    return(freeze_call(code, value, state))
  }
  reference <- if (is.name(code) && is.function(value)) {
    qualify_function(as.character(code), value)
  }
  if (is.null(reference)) capture_value(value, state) else reference
}

#' Freeze a call that has one value per row
#'
#' @param code Call.
#' @param value Its value on the training rows.
#' @inheritParams freeze_argument
#' @param is_outermost Flag: is it the whole variable?
#' @noRd
freeze_call <- function(code, value, state, is_outermost = FALSE) {
  if (is_call_to(code, "$")) {
    # `data$x` is the column `x`.
    if (identical(value, state$columns[[as.character(code[[3]])]])) {
      return(freeze_argument(as.name(code[[3]]), state))
    }
    code[2] <- list(freeze_argument(code[[2]], state))
    return(code)
  }
  if (is_call_to(code, "rep") && length(unique(value)) == 1) {
    return(call("rep", unique(value), quote(.row_count)))
  }
  code <- freeze_parameters(code, value, state, is_outermost)
  if (is.name(code[[1]])) {
    name <- as.character(code[[1]])
    callee <- find_variable(name, state$env, "function")
    reference <- if (!is.null(callee)) qualify_function(name, callee)
    if (!is.null(callee)) {
      code[[1]] <- c(reference, capture_value(callee, state))[[1]]
    }
  } else if (!is_call_to(code[[1]], c("::", ":::"))) {
    code[[1]] <- freeze_argument(code[[1]], state)
  }
  for (i in seq_along(code)[-1]) {
    code[i] <- list(freeze_argument(code[[i]], state))
  }
  # Subtraction chooses the units from the smallest difference in the batch.
  if (inherits(value, "difftime")) call("units<-", code, units(value)) else code
}

#' Make explicit the parameters that a function derives from its argument
#' @inheritParams freeze_call
#' @noRd
freeze_parameters <- function(code, value, state, is_outermost) {
  name <- sub("^base::", "", deparse1(code[[1]]))
  evaluate_code <- function(x) eval(x, state$columns, state$env)
  if (is.null(value)) {
    return(code)
  }
  if (name == "cut") {
    code <- match.call(cut.default, code)
    x <- evaluate_code(code$x)
    breaks <- evaluate_code(code$breaks)
    if (is.numeric(x) && length(breaks) == 1) {
      code$breaks <- compute_cut_breaks(x, breaks)
    }
  } else if (name == "scale") {
    code[[1]] <- quote(scale)
    code <- stats::makepredictcall(value, code)
  } else if (name %in% factor_functions && !state$is_task) {
    code <- match.call(factor, code)
    if (is.null(code$levels) && !(is_outermost && length(code) == 2)) {
      code[[1]] <- quote(factor)
      code$ordered <- is.ordered(value)
      code$levels <- levels(factor(evaluate_code(code$x)))
      code$x <- call(".match_levels", code$x, code$levels, deparse1(code$x))
    }
  } else if (!is_outermost) {
    code <- stats::makepredictcall(value, code)
  }
  code
}

#' The breaks of `cut(x, count)`, as `?cut` defines them
#' @param x Numeric vector.
#' @param count Integer: the number of intervals.
#' @noRd
compute_cut_breaks <- function(x, count) {
  limits <- range(x, na.rm = TRUE)
  breaks <- seq.int(limits[1], limits[2], length.out = as.integer(count + 1))
  replace(breaks, c(1, length(breaks)), limits + c(-1, 1) * diff(limits) / 1000)
}

#' Check that frozen code reproduces the training values in any batch
#'
#' @param code Frozen code.
#' @param expected Vector or matrix: the variable on all training rows.
#' @param columns List of the training columns that `code` reads.
#' @inheritParams freeze_variable
#' @noRd
verify_rowwise <- function(code, expected, columns, is_task) {
  if (length(columns) == 0 && !".row_count" %in% all.vars(code)) {
    stop("it is not computed from columns of the data")
  }
  row_count <- NROW(expected)
  # A dependence on other rows is most visible at extremes and missing values.
  rows <- lapply(c(columns, list(expected)), function(x) {
    x <- if (is.character(x)) x == x[1] else unclass(x)
    indices <- if (is.atomic(x)) {
      c(which.min(x), which.max(x), match(TRUE, is.na(x), 1))
    }
    (indices - 1) %% row_count + 1
  })
  rows <- unique(c(unlist(rows), row_count, ceiling(row_count / 2)))
  for (batch in c(list(seq_len(row_count), rev(rows)), rows)) {
    inputs <- lapply(columns, slice_rows, batch)
    if (is_task) {
      inputs <- lapply(inputs, function(x) if (is.factor(x)) factor(x) else x)
    }
    actual <- evaluate_variable(code, inputs, length(batch), baseenv(), TRUE)
    if (!has_same_values(actual, slice_rows(expected, batch))) {
      stop(
        if (length(batch) == row_count) {
          "its value cannot be reproduced from the columns that it names"
        } else {
          "its value in one row depends on the other rows"
        }
      )
    }
  }
}

has_same_values <- function(actual, expected) {
  if (all(is.na(expected))) {
    return(all(is.na(actual)))
  }
  if (is_text(expected)) {
    return(identical(as.character(actual), as.character(expected)))
  }
  actual <- as.double(actual)
  expected <- as.double(expected)
  scale <- max(abs(expected[is.finite(expected)]), 0)
  identical(is.na(actual), is.na(expected)) &&
    all(abs(actual - expected) <= rowwise_tolerance * scale, na.rm = TRUE)
}

#' @param x Vector, matrix or data frame.
#' @param rows Integer or logical vector.
#' @noRd
slice_rows <- function(x, rows) {
  if (length(dim(x)) == 2) x[rows, , drop = FALSE] else x[rows]
}
