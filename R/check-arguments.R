#' Check a numeric argument
#'
#' @param x The argument.
#' @param name String: its name.
#' @param min Number: the minimum.
#' @param whole,allow_vector,allow_null Flags: must it be a whole number, may it
#'   be a vector, and may it be `NULL`?
#' @return `x` as a double or integer vector without attributes.
#' @noRd
check_number <- function(
  x,
  name,
  min = 0,
  whole = FALSE,
  allow_vector = FALSE,
  allow_null = FALSE
) {
  if (allow_null && is.null(x)) {
    return(NULL)
  }
  is_valid <- is.numeric(x) &&
    (length(x) == 1 || allow_vector && length(x) > 0) &&
    all(is.finite(x) & x >= min) &&
    (!whole || all(x == round(x) & x <= .Machine$integer.max))
  if (!is_valid) {
    signal_error(
      "argument",
      "`{name}` must be {if (allow_vector) 'one or more' else 'one'}",
      "{if (whole) 'whole' else 'finite'}",
      "{if (allow_vector) 'numbers' else 'number'},",
      "{if (min == 0) 'not negative' else paste('at least', min)};",
      "it is {describe_value(x)}."
    )
  }
  if (whole) as.integer(x) else as.double(x)
}

check_flag <- function(x, name) {
  if (!is.logical(x) || length(x) != 1 || is.na(x)) {
    signal_error(
      "argument",
      "`{name}` must be TRUE or FALSE; it is {describe_value(x)}."
    )
  }
  if (x) TRUE else FALSE
}

check_level <- function(level, name = "level") {
  level <- check_number(level, name)
  if (level == 0 || level >= 1) {
    signal_error("argument", "`{name}` must be between 0 and 1; it is {level}.")
  }
  level
}

#' One of `choices`, in any letter case; the first if `x` is all of them
#'
#' @param x The argument.
#' @param name String: its name.
#' @param choices Character vector in lower case.
#' @noRd
check_choice <- function(x, name, choices) {
  if (identical(x, choices)) {
    return(choices[1])
  }
  index <- if (is.character(x) && length(x) == 1) match(x, choices)
  if (anyNA(index)) {
    index <- pmatch(tolower(x), choices)
  }
  if (is.null(index) || is.na(index)) {
    signal_error(
      "argument",
      "`{name}` must be one of {.val {choices}}; it is {describe_value(x)}."
    )
  }
  choices[index]
}

# The equivalents of arguments of lm() and lme4.
foreign_argument_hints <- c(
  formula = "Pass the formula first, without a name.",
  REML = "Fit with `method = \"reml\"` or `method = \"ml\"`.",
  contrasts = "Set them on the factor, with `contrasts(data$f) <- `.",
  offset = "Write `offset()` in the formula.",
  allow.new.levels = "New tasks are always allowed.",
  se.fit = "Use `interval = \"confidence\"`."
)

# The largest edit distance at which an argument counts as misspelt.
max_edit_distance <- 2

#' Signal an error if the caller's `...` is not empty
#' @noRd
check_dots_empty <- function(...) {
  if (...length() == 0) {
    return(invisible())
  }
  name <- setdiff(...names(), c("", NA))[1]
  if (is.null(name) || is.na(name)) {
    count <- ...length() # nolint: object_usage_linter.
    signal_error(
      "argument",
      "`...` must be empty; received {count} unnamed argument{?s}."
    )
  }
  caller <- sys.function(sys.parent()) # nolint: object_usage_linter.
  signal_error(
    "argument",
    "Unknown argument `{name}`. {suggest_argument(name, caller)}"
  )
}

#' @param name String: an argument that `caller` does not have.
#' @param caller Function.
#' @noRd
suggest_argument <- function(name, caller) {
  parameters <- setdiff(names(formals(caller)), "...")
  distance <- utils::adist(name, parameters, ignore.case = TRUE)
  if (name %in% names(foreign_argument_hints)) {
    foreign_argument_hints[[name]]
  } else if (min(distance) <= max_edit_distance) {
    sprintf("Did you mean `%s`?", parameters[which.min(distance)])
  } else if (name %in% names(formals(metaridge_control))) {
    "It belongs in `control = metaridge_control()`."
  } else {
    sprintf("The arguments are %s.", toString(sprintf("`%s`", parameters)))
  }
}

#' The permutation that puts named columns in the expected order
#'
#' Columns without names are matched by position.
#'
#' @param actual,expected Character vectors of equal length, or `NULL`.
#' @param subject String: the start of the error message.
#' @param cause String: the suffix of the error's class.
#' @return An integer vector, or `NULL` if the order is already correct.
#' @noRd
match_column_names <- function(actual, expected, subject, cause) {
  if (all(actual == expected | !nzchar(actual) | !nzchar(expected))) {
    return(NULL)
  }
  indices <- match(expected, actual)
  is_absent <- is.na(indices) | duplicated(indices)
  if (any(is_absent)) {
    signal_error(
      cause,
      "{subject} has the columns {format_values(actual)}, and lacks",
      "{format_values(expected[is_absent])}."
    )
  }
  indices
}
