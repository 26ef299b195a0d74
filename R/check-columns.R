# Checks of single columns of a model frame.

# Heuristics for text that is a failed import, set by convention.
# The number of distinct values that are inspected.
max_inspected_values <- 1000
# The proportion of them that must look like numbers, dates or missing values.
min_numeric_proportion <- 0.6
# A factor with this many levels or fewer is taken as intended.
max_intended_levels <- 5
# This many whole numbers or fewer, such as months, are category codes.
max_category_codes <- 12

#' Is each string a day, month and year, in any order, with or without a time?
#' @param text Character vector in lower case.
#' @noRd
is_date_text <- function(text) {
  months <- paste(tolower(c(month.name, "sept", month.abb)), collapse = "|")
  text <- sub(sprintf("[-/. ]*(%s)[-/., ]*", months), "-1-", text)
  text <- sub("^-1-([0-9]+)(st|nd|rd|th)?[-/., ]+", "1-\\1-", text)
  grepl("^[0-9]{1,4}[-/.][0-9]{1,2}[-/.][0-9]{1,4}([ t].*)?$", text)
}

#' Signal an error for numbers or dates that were read as text
#'
#' @param x Character vector or factor.
#' @param name String: the column.
#' @noRd
check_text_column <- function(x, name) {
  values <- utils::head(list_distinct_text(x), max_inspected_values)
  text <- normalise_labels(values)
  is_parsed <- !is.na(suppressWarnings(as.numeric(text)))
  is_missing <- grepl("^(#?n[./]?a[.n]?|null|missing|#.*!|[-.?]+)$", text)
  is_number <- is_parsed |
    grepl(
      "^[-+\\p{Sc}(\u2212 ]*[0-9][0-9.,'\\h]*[%\\p{Sc})]?$",
      text,
      perl = TRUE
    )
  is_majority <- function(flags) {
    any(flags) && mean(flags | is_missing) > min_numeric_proportion
  }
  is_date <- is_date_text(text)
  if (is.character(x) && is_majority(is_date)) {
    signal_error(
      "column",
      "Column `{name}` holds dates as text, such as",
      "{format_values(values[is_date])}. Convert it with `as.Date()`, or write",
      "`factor()` around it if each date is a category."
    )
  }
  has_few_levels <- length(values) <= max_intended_levels && !any(is_missing)
  is_intended <- is.factor(x) && (all(is_parsed) || has_few_levels)
  if (!is_majority(is_number) || is_intended) {
    return(invisible())
  }
  if (length(values) <= max_category_codes && all(grepl("^[0-9]+$", text))) {
    return(signal_message(
      "codes",
      sprintf("Column `%s` holds numbers as text;", name),
      "they are used as categories."
    ))
  }
  signal_error(
    "column",
    "Column `{name}` holds numbers that were read as text, such as",
    "{format_values(if (all(is_parsed)) values else values[!is_parsed])}.",
    "Convert it to numeric (see `dec` and `na.strings` in `read.csv()`), or",
    "write `factor()` around it if its values are categories."
  )
}

#' The response as a double vector
#' @param y Vector or matrix.
#' @param name String.
#' @noRd
check_response <- function(y, name) {
  if (is_text(y)) {
    if (is.character(y)) {
      suppressMessages(check_text_column(y, name))
    }
    signal_error(
      "column",
      "The response `{name}` is",
      "{if (is.factor(y)) 'a factor' else 'text'}, with values such as",
      "{format_values(list_distinct_text(y))}; it must be numeric, unless it",
      "has two levels and `family` is `binomial`."
    )
  }
  if (NCOL(y) != 1 || is.complex(y)) {
    signal_error("column", "The response `{name}` must be one numeric column.")
  }
  as.double(y)
}

#' @param weights Vector or `NULL`; it may have missing values.
#' @noRd
check_weights <- function(weights) {
  is_valid <- is.null(weights) ||
    all(is.na(weights)) ||
    is.numeric(weights) &&
      NCOL(weights) == 1 &&
      !any(weights < 0 | is.infinite(weights), na.rm = TRUE)
  if (!is_valid) {
    signal_error(
      "argument",
      "`weights` must be finite numbers that are not negative."
    )
  }
  weights
}

#' The index of the first value that the core cannot compute with, or NA
#' @param x Double vector or matrix.
#' @param allow_na Flag: are missing values valid?
#' @noRd
find_invalid_value <- function(x, allow_na) {
  if (cpp_is_in_range(x)) {
    return(NA)
  }
  is_too_large <- abs(unclass(x)) > get_core_limit("max_magnitude")
  match(TRUE, if (allow_na) is_too_large else is_too_large | is.na(x))
}

#' @param x Column of a model frame.
#' @param name String.
#' @param frame The model frame, for its row names.
#' @noRd
check_column_range <- function(x, name, frame) {
  index <- if (is.double(x)) find_invalid_value(x, allow_na = TRUE) else NA
  if (!is.na(index)) {
    signal_error(
      "column",
      "Column `{name}` has {format(unclass(x)[index])} in row",
      "{rownames(frame)[(index - 1) %% nrow(frame) + 1]}.",
      "Values must be finite, with magnitude at most",
      "{get_core_limit('max_magnitude')}."
    )
  }
}
