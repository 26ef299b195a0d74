# From this magnitude on, as a timestamp with microseconds, the digits beyond
# the 15 of as.character() are data. Below it they are rounding error, so that
# 0.1 + 0.2 and 0.3 are one id.
min_full_precision_id <- 1e9

#' Task ids as UTF-8 text that depends on each value alone
#'
#' A number, its text and its factor give the same id.
#'
#' @param x Vector of ids.
#' @noRd
format_ids <- function(x) {
  if (is.double(x) && !is.object(x)) {
    return(format_numeric_ids(x))
  }
  text <- as.character(x)
  if (is.integer(x)) {
    return(text)
  }
  # R writes 100000 as "1e+05".
  indices <- which(grepl("e+", text, fixed = TRUE, useBytes = TRUE))
  text <- enc2utf8(text)
  if (length(indices) > 0) {
    numbers <- suppressWarnings(as.numeric(text[indices]))
    is_number <- !is.na(numbers) & as.character(numbers) == text[indices]
    text[indices[is_number]] <- sprintf("%.0f", numbers[is_number])
  }
  text
}

format_numeric_ids <- function(x) {
  is_whole <- is.finite(x) & x == round(x)
  if (all(is_whole) && all(abs(x) <= .Machine$integer.max)) {
    return(as.character(as.integer(x)))
  }
  # Adding 0 turns -0 into 0.
  text <- ifelse(is_whole, sprintf("%.0f", x + 0), as.character(x))
  replace(text, is.na(x), NA)
}

#' Ids in the current id format, which also separates instants and long decimals
#' @param x Vector of ids.
#' @noRd
format_task_ids <- function(x) {
  if (inherits(x, "POSIXct")) {
    seconds <- round(as.double(x), 6)
    fraction <- sub("[.]?0*$", "", sprintf("%.6f", seconds %% 1))
    text <- format(.POSIXct(floor(seconds), "UTC"), "%Y-%m-%d %H:%M:%S")
    text <- paste0(text, substring(fraction, 2), " UTC", recycle0 = TRUE)
    return(replace(text, is.na(x), NA))
  }
  text <- format_ids(x)
  if (is.double(x) && !is.object(x)) {
    indices <- which(abs(x) >= min_full_precision_id & x != round(x))
    indices <- indices[as.numeric(text[indices]) != x[indices]]
    text[indices] <- sprintf("%.17g", x[indices])
  }
  text
}

#' Text in Unicode normal form C, where an accented letter has one encoding
#'
#' @param text Character vector, after `enc2utf8()`.
#' @param ... Arguments of `utf8::utf8_normalize()`.
#' @noRd
normalise_unicode <- function(text, ...) {
  indices <- cpp_find_non_ascii(text)
  if (length(indices) > 0) {
    indices <-
      indices[Encoding(text[indices]) == "UTF-8" & validUTF8(text[indices])]
    text[indices] <- utf8::utf8_normalize(text[indices], ...)
  }
  text
}

#' Ids as a factor of their exact digits, in numeric order
#' @param x An `integer64` vector.
#' @noRd
convert_integer64_ids <- function(x) {
  factor(as.character(x), as.character(sort(unique(x))))
}

#' One id per row, from the components of a grouping expression `a:b`
#'
#' @param components List of vectors.
#' @param id_format Integer. Format 1 escapes no colon, and writes times in
#'   their own time zone.
#' @noRd
combine_ids <- function(components, id_format) {
  components <- lapply(components, function(x) {
    warn_inexact_ids(x)
    replace_blanks(x)
  })
  x <- components[[1]]
  if (
    length(components) == 1 &&
      (id_format > 1 || identical(format_ids(x), format_task_ids(x)))
  ) {
    return(x)
  }
  # Each distinct combination is formatted once.
  codes <- lapply(components, function(x) {
    if (is.factor(x) && !anyNA(x)) as.integer(x) else match(x, x)
  })
  key <- if (length(codes) == 1) match(x, x) else codes[[1]]
  for (code in codes[-1]) {
    key <- key * (max(code, 0) + 1) + code
    key <- match(key, key)
  }
  is_first <- key == seq_along(key)
  components <- lapply(components, `[`, is_first)
  text <- lapply(components, function(x) {
    if (id_format == 1) {
      return(format_ids(x))
    }
    text <- format_task_ids(x)
    if (is.numeric(x)) text else gsub("([:\\\\])", "\\\\\\1", text)
  })
  ids <- do.call(paste, c(unname(text), sep = ":"))
  ids <- replace(ids, Reduce(`|`, lapply(components, is.na)), NA)
  ids[cumsum(is_first)[key]]
}

warn_inexact_ids <- function(x) {
  if (!is.double(x) || is.object(x)) {
    return(invisible())
  }
  largest <- max(-min(x, 0, na.rm = TRUE), x, na.rm = TRUE)
  if (is.finite(largest) && largest >= max_exact_integer) {
    signal_warning(
      "inexact_ids",
      "Task ids such as {sprintf('%.0f', largest)} exceed 2^53, so different",
      "ids may have been rounded to one number when they were read. Read the",
      "column as text, as with `colClasses = \"character\"`."
    )
  }
}

#' Assign an index to the task of each row
#'
#' @param task Vector with one id per row, and no NA.
#' @return `list(index, ids, has_numeric_ids)`: each row's task from 1, each
#'   task's id as text, and whether the ids are numbers in increasing order.
#' @noRd
index_tasks <- function(task) {
  if (is.factor(task)) {
    is_used <- tabulate(task, nlevels(task)) > 0
    index <- if (all(is_used)) as.integer(task) else cumsum(is_used)[task]
    ids <- format_ids(levels(task)[is_used])
  } else {
    is_indexable <- is.integer(task) || is.double(task) || is.character(task)
    indexed <- cpp_index_values(if (is_indexable) task else as.character(task))
    index <- indexed[[1]]
    values <- task[indexed[[2]]]
    needs_order <- length(values) > 1 &&
      (is.character(values) || is.object(values) || is.unsorted(values))
    if (needs_order) {
      keys <- if (is.character(values)) enc2utf8(values) else values
      order <- order(keys, method = "radix")
      values <- values[order]
      index <- replace(order, order, seq_along(order))[index]
    }
    ids <- format_task_ids(values)
  }
  if (is_text(task)) {
    ids <- normalise_unicode(ids)
  }
  # Distinct whole numbers have distinct text.
  is_whole <- is.numeric(task) &&
    (is.integer(task) || all(values == round(values)))
  if (!is_whole && anyDuplicated(ids)) {
    index <- match(ids, unique(ids))[index]
    ids <- unique(ids)
  }
  list(index = index, ids = ids, has_numeric_ids = is.numeric(task))
}

#' Each id's rank in an order that depends on the ids alone
#' @param ids Character vector.
#' @noRd
rank_ids <- function(ids) {
  numbers <- suppressWarnings(as.numeric(ids))
  order(order(numbers, ids, method = "radix"))
}

#' @param names Character vector: the names of a task list.
#' @noRd
check_task_names <- function(names) {
  ids <- normalise_unicode(format_ids(copy_value(names)))
  if (anyNA(ids) || !all(nzchar(ids))) {
    signal_error(
      "task",
      "Task {which(is.na(ids) | !nzchar(ids))[1]} has no name.",
      "Name every task or none."
    )
  }
  if (anyDuplicated(ids)) {
    signal_error(
      "task",
      "Two tasks are named {format_values(ids[anyDuplicated(ids)])}."
    )
  }
  ids
}

make_positional_ids <- function(count) paste0("new", seq_len(count))

normalise_labels <- function(text) {
  if (!all(validUTF8(text))) {
    text <- iconv(text, "UTF-8", "UTF-8", sub = "byte")
  }
  tolower(gsub("^[\\h\\v]+|[\\h\\v]+$", "", text, perl = TRUE))
}

#' Text that is equal for similar labels
#' @param labels Character vector.
#' @noRd
compute_label_keys <- function(labels) {
  keys <- normalise_labels(normalise_unicode(labels, map_compat = TRUE))
  has_period <- endsWith(keys, ".")
  keys[has_period] <- sub("[.]$", "", keys[has_period])
  keys
}

#' Warn of labels that are probably spellings of one label
#'
#' @param labels Character vector without duplicates.
#' @param subject String that starts the message.
#' @param known_labels Character vector of other labels to compare with.
#' @noRd
warn_similar_labels <- function(labels, subject, known_labels = character()) {
  # A hash is much faster than the key of an ASCII label, and rules out most.
  keys <- c(labels, known_labels)
  indices <- cpp_find_non_ascii(keys)
  if (length(indices) > 0) {
    keys[indices] <- compute_label_keys(keys[indices])
  }
  if (anyDuplicated.default(cpp_hash_ids(keys)) == 0) {
    return(invisible())
  }
  keys <- compute_label_keys(c(labels, known_labels))
  is_similar <- duplicated(keys, fromLast = TRUE)[seq_along(labels)]
  if (any(is_similar)) {
    signal_warning(
      "similar_labels",
      "{subject} differ only by case, surrounding spaces, a final period or",
      "Unicode form, and are treated as different:",
      "{format_values(c(labels, known_labels)[keys == keys[is_similar][1]])}",
      "({sum(is_similar)} such label{?s}). If they are the same, normalise",
      "them, for example with `tolower(trimws())`."
    )
  }
}
