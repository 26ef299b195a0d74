# One type for each column of several files. A *prototype* is a vector or matrix
# without rows that has the type, levels and other attributes of a column.

#' The prototype of each column over all pieces
#'
#' @param shards A `metaridge_frame_shards`.
#' @param names Character vector of columns that some piece has.
#' @param value_names Character vector: those that are not only ids. For an id,
#'   the order of an ordered factor is not part of the model.
#' @noRd
merge_shard_columns <- function(shards, names, value_names) {
  pieces <- unlist(call_shards(shards, describe_shard_columns, names), FALSE)
  lapply(stats::setNames(nm = names), function(name) {
    columns <- lapply(pieces, `[[`, name)
    is_absent <- vapply(columns, is.null, NA)
    if (any(is_absent)) {
      signal_error(
        "column",
        "Column `{name}` is in {format_values(shards$files[!is_absent][1])},",
        "but not in {format_values(shards$files[is_absent])}. Check the",
        "separator and the header row."
      )
    }
    # A reader gives an arbitrary type to a column without values.
    is_typed <- vapply(columns, `[[`, NA, "has_values")
    is_typed[1] <- is_typed[1] || !any(is_typed)
    prototypes <- lapply(columns[is_typed], `[[`, "prototype")
    names(prototypes) <- shards$files[is_typed]
    if (!name %in% value_names) {
      prototypes <- lapply(prototypes, function(x) {
        `oldClass<-`(x, setdiff(oldClass(x), "ordered"))
      })
    }
    merge_prototypes(prototypes, name, shards)
  })
}

#' A string that is equal for columns that can be concatenated as they are
#' @param x A prototype.
#' @noRd
describe_storage <- function(x) {
  label <- if (inherits(x, "integer64")) {
    "integer64"
  } else {
    column_type_labels[[get_type_code(x)]]
  }
  if (length(dim(x)) == 2) {
    sprintf("%s with %d columns (%s)", label, ncol(x), toString(colnames(x)))
  } else {
    label
  }
}

#' @param prototypes List of one column's prototypes, named by file.
#' @param name String: the column.
#' @param shards A `metaridge_frame_shards`.
#' @noRd
merge_prototypes <- function(prototypes, name, shards) {
  types <- vapply(prototypes, describe_storage, "")
  has_only <- function(...) all(types %in% column_type_labels[c(...)])
  is_factor <- vapply(prototypes, is.factor, NA)
  if (has_only("numeric", "logical")) {
    return(unlist(lapply(prototypes, as.vector), use.names = FALSE))
  }
  if (all(is_factor)) {
    return(merge_factors(prototypes, name))
  }
  if (all(types == types[1])) {
    return(prototypes[[1]])
  }
  if (!has_only("numeric", "character", "factor")) {
    signal_type_conflict(name, types)
  }
  values <- unlist(call_shards(shards, list_shard_text, name), FALSE)
  names(values) <- shards$files
  values <- values[names(prototypes)]
  is_number <- types == "numeric"
  if (any(is_number)) {
    check_number_spelling(unlist(values[!is_number]), name, types)
    signal_message(
      "mixed_types",
      sprintf("Column `%s` is numeric in some files, but is used as", name),
      sprintf(
        "text since it is text in %s.",
        format_values(names(types)[!is_number])
      )
    )
  }
  if (!any(is_factor)) {
    return(character())
  }
  prototypes[!is_factor] <- lapply(values[!is_factor], function(x) factor(x)[0])
  merge_factors(prototypes, name)
}

#' @param name String: the column.
#' @param types From `describe_storage()`, named by file.
#' @param detail String: a sentence, or empty.
#' @noRd
signal_type_conflict <- function(name, types, detail = "") {
  types <- types[!duplicated(types)]
  types <- paste(types, "in", encodeString(names(types), quote = "\""))
  signal_error(
    "column",
    "Column `{name}` is {types}.{detail} Give it one type",
    "in every file, as with `colClasses` in `read.csv()`."
  )
}

#' Signal an error if reading some files as numbers may have changed their text,
#' as from "007" to 7
#'
#' @param text Character vector: the values of the files that have text.
#' @inheritParams signal_type_conflict
#' @noRd
check_number_spelling <- function(text, name, types) {
  numbers <- suppressWarnings(as.numeric(text))
  is_changed <- !is.na(numbers) & format_ids(numbers) != text
  if (any(is_changed)) {
    signal_type_conflict(
      name,
      types,
      sprintf(
        " As numbers, values such as %s lose their spelling.",
        format_values(unique(text[is_changed]))
      )
    )
  }
}

#' The prototype with the levels of all factors, in an order that agrees with
#' each factor's if there is one: that of a factor with all levels, else sorted
#'
#' @inheritParams merge_prototypes
#' @noRd
merge_factors <- function(prototypes, name) {
  level_sets <- unique(lapply(prototypes, levels))
  widest <- prototypes[[which.max(vapply(prototypes, nlevels, 1L))]]
  all_levels <- unique(unlist(level_sets))
  has_order <- function(levels) {
    is_subsequence <- function(x) isFALSE(is.unsorted(match(x, levels)))
    all(unlist(level_sets) %in% levels) &&
      all(vapply(level_sets, is_subsequence, NA))
  }
  is_ordered <- vapply(prototypes, is.ordered, NA)
  if (has_order(levels(widest)) && all(is_ordered == is.ordered(widest))) {
    return(widest)
  }
  if (any(is_ordered)) {
    signal_error(
      "column",
      "Column `{name}` is an ordered factor in",
      "{format_values(names(prototypes)[is_ordered])}, but the files do not",
      "determine one order of {format_values(all_levels)}. Give it the same",
      "levels in every file."
    )
  }
  numbers <- suppressWarnings(as.numeric(all_levels))
  orders <- list(
    if (!anyNA(numbers)) all_levels[order(numbers)],
    sort(all_levels, na.last = TRUE)
  )
  levels <- c(Filter(has_order, orders), list(all_levels))[[1]]
  structure(integer(), levels = levels, class = "factor")
}

#' One piece's column, in the type of its prototype
#'
#' @param x Vector or matrix, after `convert_column()`.
#' @param prototype From `merge_prototypes()`.
#' @noRd
conform_piece <- function(x, prototype) {
  if (!has_values(x)) {
    return(slice_rows(prototype, rep(NA_integer_, NROW(x))))
  }
  if (is.numeric(x) && is_text(prototype)) {
    x <- format_ids(x)
  }
  if (!is.factor(prototype)) {
    return(conform_time(x, new_column_type(prototype)))
  }
  codes <- if (is.factor(x)) {
    match(levels(x), levels(prototype))[x]
  } else {
    match(x, levels(prototype))
  }
  `attributes<-`(codes, attributes(unname(prototype)))
}

has_values <- function(x) !anyNA(x) || !all(is.na(x))

#' Concatenate vectors or matrices of one type, with the first one's attributes
#' @param parts List of them.
#' @noRd
bind_values <- function(parts) {
  if (length(dim(parts[[1]])) == 2) {
    return(do.call(rbind, unname(parts)))
  }
  values <- unlist(lapply(parts, unclass), FALSE, FALSE)
  retained <- attributes(parts[[1]])
  `attributes<-`(
    values,
    retained[!names(retained) %in% c("names", "dim", "dimnames")]
  )
}
