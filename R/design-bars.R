# The random-effects terms of a formula: `(x | g)`, `(x || g)`, and lme4's
# `us(x | g)` and `diag(x | g)`.

# The covariance structures that are fitted, with the equivalent bar.
covariance_structures <- c(us = "|", diag = "||")

#' The bar of a random-effects term, or `NULL` for any other expression
#' @param x Language object: one operand of a right-hand side.
#' @noRd
extract_bar <- function(x) {
  if (!is.call(x) || length(x) < 2 || !is_bar(x[[2]])) {
    return(NULL)
  }
  if (is_call_to(x, "(")) {
    return(x[[2]])
  }
  if (is_call_to(x, c("cs", "ar1"))) {
    signal_error(
      "formula",
      "The covariance structure `{as.character(x[[1]])}()` is not supported.",
      "Use `us()`, which is `(x | g)`, or `diag()`, which is `(x || g)`."
    )
  }
  if (!is_call_to(x, names(covariance_structures))) {
    return(NULL)
  }
  if (length(x) > 2) {
    signal_error(
      "formula",
      "`{as.character(x[[1]])}()` takes one term and no other argument; the",
      "formula has `{deparse1(x)}`."
    )
  }
  bar <- x[[2]]
  if (is_call_to(bar, "|")) {
    bar[[1]] <- as.name(covariance_structures[[as.character(x[[1]])]])
  }
  bar
}

#' Separate the random-effects terms from a right-hand side
#'
#' @param x Language object.
#' @return `list(fixed, bars)`; `fixed` is `NULL` if there are only bars.
#' @noRd
split_bars <- function(x) {
  bar <- extract_bar(x)
  if (!is.null(bar)) {
    return(list(fixed = NULL, bars = list(bar)))
  }
  names <- all.names(x)
  has_bar <- any(names == "|" | names == "||")
  if (!has_bar || !is_call_to(x, c("+", "-")) || length(x) != 3) {
    return(list(fixed = x, bars = list()))
  }
  left <- split_bars(x[[2]])
  right <- if (is_call_to(x, "+")) split_bars(x[[3]]) else list(fixed = x[[3]])
  fixed <- if (is.null(right$fixed)) {
    left$fixed
  } else {
    as.call(c(x[[1]], left$fixed, right$fixed))
  }
  list(fixed = fixed, bars = c(left$bars, right$bars))
}

#' One bar for each grouping factor: `(x | a/b)` gives `b:a` and `a`
#' @param bars List of bars.
#' @noRd
expand_bars <- function(bars) {
  if (length(bars) == 0) {
    signal_error(
      "formula",
      "The formula names no task. Write `y ~ x | task` or",
      "`y ~ x + (x | task)`."
    )
  }
  expanded <- lapply(bars, function(bar) {
    lapply(expand_group(bar[[3]]), function(group) {
      bar[[3]] <- group
      bar
    })
  })
  unlist(expanded, recursive = FALSE)
}

#' @param group Language object: the right side of a bar.
#' @return A list of grouping expressions.
#' @noRd
expand_group <- function(group) {
  if (is.name(group)) {
    return(list(group))
  }
  while (is_call_to(group, "(")) {
    group <- group[[2]]
  }
  # Loading reformulas takes longer than most fits.
  components <- split_interaction(group)
  if (!any(vapply(components, is_call_to, NA, c("/", "+", "*", "%in%")))) {
    return(list(group))
  }
  lapply(reformulas::findbars(call("(", call("|", 1, group))), `[[`, 3)
}

#' The components of a grouping expression `a:b:c`, as a list
#' @param group Language object.
#' @noRd
split_interaction <- function(group) {
  if (is_call_to(group, "(")) {
    return(split_interaction(group[[2]]))
  }
  if (!is_call_to(group, ":")) {
    return(list(group))
  }
  c(split_interaction(group[[2]]), split_interaction(group[[3]]))
}

#' The columns of a model frame that hold the grouping factors' ids
#' @param count Integer: the number of factors. The task factor is the first.
#' @noRd
list_group_columns <- function(count) {
  c("(task)", if (count > 1) sprintf("(group %d)", 2:count))
}

#' The order of the grouping factors that puts the task factor first: the one
#' with most random-effects columns, then most levels
#'
#' @param model_spec From `new_model_spec()`.
#' @param frame The training frame.
#' @param matrices From `build_design_matrices()`.
#' @param curves From `learn_curves()`.
#' @param shards `NULL`, or the `shards` of `sample_training_columns()`.
#' @noRd
order_groups <- function(model_spec, frame, matrices, curves, shards = NULL) {
  indices <- seq_along(model_spec$groups)
  widths <- double(length(indices))
  for (term in model_spec$random_terms) {
    sizes <- count_curve_columns(term$curves, curves, "level")
    widths[term$group_index] <- widths[term$group_index] +
      ncol(matrices[[term$design_index]]) +
      sum(sizes)
  }
  level_counts <- if (is.null(shards)) {
    vapply(
      .subset(frame, list_group_columns(length(indices))),
      function(ids) length(unique(unclass(ids))),
      1L
    )
  } else {
    vapply(shards$groups, `[[`, 1L, "level_count")
  }
  first <- order(-widths, -level_counts)[1]
  c(first, indices[-first])
}
