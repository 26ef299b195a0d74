# From model frames to design matrices. X is the fixed-effects design and Z the
# random-effects design. The core reads one matrix with the columns of both.

#' The matrix X, then each Z that differs from it
#'
#' @param design_terms List of terms, without a response.
#' @param frame Model frame.
#' @param contrasts `NULL`, or a list with the contrasts of each design.
#' @noRd
build_design_matrices <- function(design_terms, frame, contrasts = NULL) {
  for (j in seq_len(length(attr(attr(frame, "terms"), "variables")) - 1)) {
    x <- .subset2(frame, j)
    if (!is.object(x) || is.matrix(x)) {
      next
    }
    # A factor of one level is a constant column, which has no contrasts.
    if (!is.factor(x) || nlevels(x) == 1) frame[[j]] <- as.double(x)
  }
  lapply(seq_along(design_terms), function(k) {
    x <- bind_numeric_terms(design_terms[[k]], frame)
    if (is.null(x)) {
      x <- stats::model.matrix.default(design_terms[[k]], frame, contrasts[[k]])
    }
    x
  })
}

#' The design of terms that are each one numeric column, or else `NULL`
#'
#' `model.matrix()` would take longer than the fit of a small model.
#'
#' @param terms Terms without a response.
#' @param frame Model frame.
#' @noRd
bind_numeric_terms <- function(terms, frame) {
  labels <- attr(terms, "term.labels")
  factors <- attr(terms, "factors")
  columns <- .subset(frame, get_variable_indices(terms, frame))
  if (sum(factors > 0) != length(labels) || any(attr(terms, "order") > 1)) {
    return(NULL)
  }
  columns <- columns[
    (seq_along(factors)[factors > 0] - 1) %% length(columns) + 1
  ]
  if (!all(find_bare_numbers(columns))) {
    return(NULL)
  }
  has_intercept <- attr(terms, "intercept") == 1
  x <- cpp_bind_columns(columns, .row_names_info(frame, 2L), has_intercept)
  dimnames(x) <- list(NULL, c(if (has_intercept) "(Intercept)", labels))
  attr(x, "assign") <- c(if (has_intercept) 0L, seq_along(labels))
  x
}

#' One matrix with the columns of X, then those of Z that X lacks
#'
#' @param matrices From `build_design_matrices()`.
#' @param random_only_columns From `match_design_columns()`.
#' @noRd
join_design_matrices <- function(matrices, random_only_columns) {
  x <- matrices[[1]]
  for (k in seq_along(matrices)[-1]) {
    if (length(random_only_columns[[k]]) > 0) {
      x <- cbind(x, matrices[[k]][, random_only_columns[[k]], drop = FALSE])
    }
  }
  x
}

#' Find each matrix's columns in the joined design
#'
#' @param matrices From `build_design_matrices()`.
#' @param design_terms List of their terms.
#' @return `list(indices, random_only_columns)`, each with an integer vector per
#'   matrix: its columns in the joined design, and those of them that no earlier
#'   matrix has.
#' @noRd
match_design_columns <- function(matrices, design_terms) {
  # A name is not unique: factor `wave` and numeric `wave2` both give "wave2".
  get_keys <- function(k) {
    labels <- c("", attr(design_terms[[k]], "term.labels"))
    term <- labels[attr(matrices[[k]], "assign") + 1]
    make.unique(paste(nchar(term), term, dimnames(matrices[[k]])[[2]]))
  }
  # For each column of the joined design: its key, its matrix and its index.
  keys <- if (length(matrices) > 1) get_keys(1)
  positions <- seq_len(dim(matrices[[1]])[2])
  owners <- rep(1L, length(positions))
  indices <- list(positions)
  random_only_columns <- list(integer())
  for (k in seq_along(matrices)[-1]) {
    z <- matrices[[k]]
    z_keys <- get_keys(k)
    matches <- match(z_keys, keys)
    # One key can denote an indicator in one matrix and a contrast in another.
    if (!is.null(attr(z, "contrasts"))) {
      for (j in which(!is.na(matches))) {
        known <- matrices[[owners[matches[j]]]][, positions[matches[j]]]
        if (any(z[, j] != known)) matches[j] <- NA
      }
    }
    unmatched <- which(is.na(matches))
    matches[unmatched] <- length(keys) + seq_along(unmatched)
    keys <- c(keys, z_keys[unmatched])
    owners <- c(owners, rep(k, length(unmatched)))
    positions <- c(positions, unmatched)
    random_only_columns[[k]] <- unmatched
    indices[[k]] <- matches
  }
  list(indices = indices, random_only_columns = random_only_columns)
}

#' Check the column limit before the design is built
#'
#' @param design_terms List of terms.
#' @param frame Model frame.
#' @param wide_indices Integer vector: the columns of `frame` that may give
#'   several columns of a design.
#' @param control A `metaridge_control`.
#' @noRd
check_design_width <- function(design_terms, frame, wide_indices, control) {
  for (terms in design_terms) {
    coding <- attr(terms, "factors")
    if (length(coding) == 0) {
      next
    }
    indices <- if (length(wide_indices) > 0) get_variable_indices(terms, frame)
    widths <- rep(1, dim(coding)[2])
    for (i in seq_along(indices)[indices %in% wide_indices]) {
      x <- .subset2(frame, indices[i])
      is_used <- coding[i, ] > 0
      # A coding of 1 means contrasts, which have one column fewer.
      widths[is_used] <- widths[is_used] *
        if (is_text(x)) {
          length(list_distinct_text(x)) - (coding[i, is_used] == 1)
        } else {
          NCOL(x)
        }
    }
    check_column_count(
      sum(widths) + 1,
      control,
      sprintf(
        "`%s` alone gives %.0f; is it an id? ",
        colnames(coding)[which.max(widths)],
        max(widths)
      )
    )
  }
}

#' The rows of a frame, weighted and with the offset subtracted
#'
#' @param x The design of `frame`.
#' @param frame Model frame with the response first, and no missing values.
#' @param spec From `new_design_spec()`.
#' @param levels `NULL`, or the `levels` of `index_levels()`.
#' @return `list(x, y, task, levels, log_weight_sum)`, without the rows of
#'   weight zero.
#' @noRd
build_weighted_rows <- function(x, frame, levels = NULL, spec = NULL) {
  y <- check_response(.subset2(frame, 1), names(frame)[1])
  offset <- stats::model.offset(frame)
  rows <- list(x = x, y = y, task = .subset2(frame, "(task)"))
  rows$levels <- levels
  if (!is.null(spec$response_coding)) {
    return(attach_row_extras(rows, .subset2(frame, "(weights)"), offset))
  }
  if (!is.null(offset)) {
    rows$y <- y - as.double(offset)
  }
  apply_weights(rows, .subset2(frame, "(weights)"))
}

#' @param rows `list(x, y, task)`, and optionally `levels`.
#' @param weights `NULL`, or a numeric vector without missing values.
#' @inherit build_weighted_rows return
#' @noRd
apply_weights <- function(rows, weights) {
  if (is.null(weights)) {
    return(c(rows, log_weight_sum = 0))
  }
  is_positive <- weights > 0
  root_weights <- sqrt(weights[is_positive])
  rows <- lapply(rows, slice_rows, is_positive)
  rows$x <- rows$x * root_weights
  rows$y <- rows$y * root_weights
  c(rows, log_weight_sum = 2 * sum(log(root_weights)))
}
