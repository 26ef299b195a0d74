# The types of columns, and the conversion of new columns to the training types.

# Doubles represent every integer below this.
max_exact_integer <- 2^53

# For messages. A fit stores the codes, which are the names.
column_type_labels <- c(
  numeric = "numeric",
  logical = "logical",
  character = "text",
  factor = "text or a factor",
  date = "a Date",
  datetime = "a date-time",
  duration = "a difftime",
  other = "of another type"
)

time_type_codes <- c("date", "datetime", "duration")

is_text <- function(x) is.character(x) || is.factor(x)

#' Which elements are numeric vectors without attributes?
#'
#' They need no conversion, so most loops over columns skip them.
#'
#' @param columns List without a class.
#' @noRd
find_bare_numbers <- function(columns) {
  is_bare <- logical(length(columns))
  for (j in seq_along(columns)) {
    is_bare[j] <- is.null(attributes(columns[[j]])) && is.numeric(columns[[j]])
  }
  is_bare
}

list_distinct_text <- function(x) {
  values <- if (is.factor(x)) levels(x) else unique(x)
  values[!is.na(values)]
}

#' Replace empty and whitespace-only text by NA
#' @param x Vector.
#' @noRd
replace_blanks <- function(x) {
  if (!is_text(x)) {
    return(x)
  }
  indices <- cpp_find_blanks(if (is.character(x)) x else levels(x))
  if (length(indices) > 0) {
    x[if (is.character(x)) indices else unclass(x) %in% indices] <- NA
  }
  x
}

#' Convert the classes of haven and bit64, and POSIXlt, to base vectors
#'
#' An `integer64` that doubles cannot represent is unchanged: it may be an id.
#'
#' @param x A column of the user's data.
#' @noRd
convert_column <- function(x) {
  if (!is.object(x)) {
    return(x)
  }
  if (inherits(x, "haven_labelled")) {
    values <- as.vector(unclass(x))
    limits <- attr(x, "na_range")
    values[values %in% attr(x, "na_values")] <- NA
    if (!is.null(limits)) {
      values[which(values >= limits[1] & values <= limits[2])] <- NA
    }
    return(values)
  }
  if (inherits(x, "integer64")) {
    values <- convert_integer64(x)
    return(
      if (any(abs(values) >= max_exact_integer, na.rm = TRUE)) x else values
    )
  }
  if (inherits(x, "POSIXlt")) as.POSIXct(x) else x
}

convert_integer64 <- function(x) {
  # Without bit64's methods, R reads the bits as a double.
  loadNamespace("bit64")
  values <- suppressWarnings(as.double(x))
  attributes(values) <- attributes(x)[
    names(attributes(x)) %in% c("dim", "dimnames")
  ]
  values
}

#' An evaluated variable as a base vector, a factor, a time or a matrix
#'
#' @param x Vector or matrix.
#' @param is_task Flag: does it hold task ids?
#' @noRd
normalise_variable <- function(x, is_task = FALSE) {
  if (is.null(attributes(x))) {
    return(if (is.character(x) && !is_task) enc2utf8(x) else x)
  }
  oldClass(x) <- setdiff(oldClass(x), "AsIs")
  x <- convert_column(x)
  if (inherits(x, "integer64")) {
    x <- if (is_task) convert_integer64_ids(x) else convert_integer64(x)
  }
  if (is.object(x) && !inherits(x, c("factor", "Date", "POSIXt", "difftime"))) {
    if (is_task) {
      return(x)
    }
    x <- if (is.matrix(x) || is.character(x) || is.logical(x)) {
      unclass(x)
    } else {
      as.double(x)
    }
  }
  x <- strip_attributes(x)
  if (length(dim(x)) == 1) {
    dim(x) <- NULL
  }
  x
}

get_type_code <- function(x) {
  if (is.factor(x)) {
    "factor"
  } else if (is.numeric(x)) {
    "numeric"
  } else if (is.character(x) || is.logical(x)) {
    typeof(x)
  } else if (inherits(x, "Date")) {
    "date"
  } else if (inherits(x, "POSIXt")) {
    "datetime"
  } else if (inherits(x, "difftime")) {
    "duration"
  } else {
    "other"
  }
}

#' All that the numeric coding of a column depends on
#'
#' @param x Vector or matrix.
#' @return A list with `code` and, where they apply, `levels`, `is_ordered`,
#'   `units`, `time_zone`, `width` and `column_names`.
#' @noRd
new_column_type <- function(x) {
  type <- list(code = get_type_code(x))
  if (is.null(attributes(x))) {
    return(type)
  }
  type$levels <- levels(x)
  type$is_ordered <- if (is.ordered(x)) TRUE
  type$units <- if (type$code == "duration") units(x)
  type$time_zone <- attr(x, "tzone")
  if (is.matrix(x)) {
    type$width <- ncol(x)
    type$column_names <- colnames(x)
  }
  copy_value(type)
}

#' A variable of new data, coded as in the fit
#'
#' @param x Vector or matrix.
#' @param name String.
#' @param type From `new_column_type()`.
#' @noRd
conform_variable <- function(x, name, type) {
  if (type$code == "other") {
    return(x)
  }
  if (length(type) > 1 || !is.null(attributes(x))) {
    x <- conform_width(x, name, type)
  }
  if (!is.null(type$levels)) {
    return(match_levels(x, type$levels, name))
  }
  code <- get_type_code(x)
  if (code == type$code) {
    return(conform_time(x, type))
  }
  if (all(is.na(x))) {
    return(rep(if (type$code == "logical") NA else NA_real_, NROW(x)))
  }
  if (code == "logical" && type$code == "numeric") {
    return(x + 0)
  }
  signal_type_mismatch(x, name, type)
}

#' A column that a call in the formula reads, converted to its training type
#'
#' A factor gets the training levels first, so that its codes are unchanged.
#'
#' @inheritParams conform_variable
#' @noRd
conform_input <- function(x, name, type) {
  if (type$code == "factor") {
    text <- format_ids(x)
    levels <- union(format_ids(type$levels), text[!is.na(text)])
    return(factor(text, levels, ordered = isTRUE(type$is_ordered)))
  }
  if (type$code == "character") {
    return(if (is.character(x)) x else format_ids(x))
  }
  if (type$code == "numeric" && is_text(x)) {
    values <- suppressWarnings(as.numeric(as.character(x)))
    if (identical(is.na(values), is.na(replace_blanks(x)))) x <- values
  }
  if (type$code == "logical" && is.numeric(x)) {
    return(x)
  }
  conform_variable(x, name, type)
}

conform_time <- function(x, type) {
  if (type$code == "duration" && !is.null(type$units)) {
    units(x) <- type$units
  } else if (type$code == "datetime") {
    attr(x, "tzone") <- type$time_zone
  }
  x
}

conform_width <- function(x, name, type) {
  if (is.data.frame(x)) {
    x <- as.matrix(x)
  }
  width <- if (is.null(type$width)) 1 else type$width
  if (is.na(width) || is.logical(x) && !is.matrix(x) && all(is.na(x))) {
    return(x)
  }
  if (NCOL(x) != width) {
    signal_error(
      "column",
      "Column `{name}` had width {width} in the fit, but here it has",
      "width {NCOL(x)}."
    )
  }
  if (is.null(type$width)) {
    return(if (is.matrix(x)) x[, 1] else x)
  }
  indices <- match_column_names(
    colnames(x),
    type$column_names,
    sprintf("Matrix `%s`", name),
    "column"
  )
  x <- if (is.null(indices)) as.matrix(x) else x[, indices, drop = FALSE]
  colnames(x) <- type$column_names
  x
}

#' A factor with the training levels, or an error that names a new level
#'
#' @param x Vector.
#' @param levels Character vector.
#' @param name String.
#' @noRd
match_levels <- function(x, levels, name) {
  text <- format_ids(replace_blanks(x))
  keys <- format_ids(levels)
  codes <- match(text, keys)
  if (anyNA(codes)) {
    unmatched <- which(is.na(codes))
    codes[unmatched] <-
      match(normalise_unicode(text[unmatched]), normalise_unicode(keys))
  }
  is_new <- is.na(codes) & !is.na(text)
  if (any(is_new)) {
    signal_new_level(name, unique(text[is_new]), levels)
  }
  structure(codes, levels = levels, class = "factor")
}

signal_new_level <- function(name, new_levels, levels) {
  signal_error(
    "column",
    "Column `{name}` has a new level that is not in the training data:",
    "{format_values(new_levels)}. Its levels are {format_values(levels)}."
  )
}

signal_type_mismatch <- function(x, name, type) {
  signal_error(
    "column",
    "Column `{name}` was {column_type_labels[[type$code]]} in the fit, but",
    "here it is {column_type_labels[[get_type_code(x)]]}, with values such as",
    "{format_values(unique(x))}."
  )
}
