# From formulas to model specifications.

is_call_to <- function(x, names) {
  is.call(x) && is.name(x[[1]]) && any(as.character(x[[1]]) == names)
}

is_bar <- function(x) is_call_to(x, c("|", "||"))

#' The variables of some expressions
#' @param ... Language objects, or lists of them.
#' @noRd
list_variables <- function(...) all.vars(as.call(c(quote(list), ...)))

#' Parse either form of the model formula
#'
#' @param formula A formula.
#' @param data Data frame or `NULL`, for the meaning of `.`.
#' @return A model specification:
#' * `formula`: the formula, with the `.` of the short form expanded;
#' * `frame_terms`: terms with every variable but the grouping factors;
#' * `design_terms`: list of terms: those of X, then those of each Z that
#'   differs from X. They have `x` in place of `s(x)`;
#' * `mean_curves`: the `curves` of X, from `extract_curves()`;
#' * `random_terms`: for each bar, `list(design_index, is_correlated,
#'   group_index, curves)`;
#' * `groups`: list of the distinct grouping expressions.
#' @noRd
new_model_spec <- function(formula, data) {
  if (length(formula) != 3) {
    signal_error(
      "formula",
      "The formula requires a response, as in `y ~ x | task`."
    )
  }
  rhs <- formula[[3]]
  parts <- if (is_bar(rhs)) {
    list(fixed = rhs[[2]], bars = list(rhs))
  } else {
    split_bars(rhs)
  }
  bars <- expand_bars(parts$bars)
  groups <- unique.default(lapply(bars, `[[`, 3))
  fixed <- extract_curves(parts$fixed, environment(formula))
  all_terms <- if (is.null(fixed$rhs)) 1 else fixed$rhs
  dot_columns <- get_dot_columns(formula, groups, data)
  design_terms <- list(build_terms(formula, all_terms, dot_columns))
  random_terms <- list()
  for (bar in bars) {
    design_index <- 1L
    random <- extract_curves(bar[[2]], environment(formula))
    if (!identical(random$rhs, fixed$rhs)) {
      terms <- build_terms(formula, random$rhs, dot_columns)
      if (!has_same_terms(terms, design_terms[[1]])) {
        design_terms <- c(design_terms, list(terms))
        design_index <- length(design_terms)
        all_terms <- call("+", all_terms, call("(", random$rhs))
      }
    }
    random_terms[[length(random_terms) + 1]] <- list(
      design_index = design_index,
      is_correlated = is_call_to(bar, "|"),
      group_index = match(TRUE, vapply(groups, identical, NA, bar[[3]])),
      curves = random$curves
    )
  }
  frame_terms <- if (length(design_terms) == 1) {
    design_terms[[1]]
  } else {
    build_terms(formula, all_terms, dot_columns)
  }
  if (is_bar(rhs)) {
    formula[[3]][[2]] <- if (length(fixed$curves) == 0) {
      design_terms[[1]][[3]]
    } else {
      build_terms(formula, rhs[[2]], dot_columns)[[3]]
    }
  }
  list(
    formula = formula,
    frame_terms = frame_terms,
    design_terms = design_terms,
    random_terms = random_terms,
    mean_curves = fixed$curves,
    groups = groups
  )
}

#' The operands of `a + b + c`, as a list
#'
#' A long sum is a deep tree, so its left operands are visited in a loop.
#'
#' @param x Language object.
#' @noRd
split_sum <- function(x) {
  operands <- list()
  while (is_call_to(x, "+") && length(x) == 3) {
    operands[length(operands) + 1] <- list(x[[3]])
    x <- x[[2]]
  }
  c(list(x), rev.default(operands))
}

#' Check the column limit on a formula that is not yet parsed
#'
#' `terms()` takes quadratic time in the number of terms, and overflows R's
#' protection stack.
#'
#' @inheritParams new_model_spec
#' @param control A `metaridge_control`.
#' @noRd
check_term_count <- function(formula, data, control) {
  rhs <- formula[[length(formula)]]
  names <- all.names(formula)
  if (length(names) <= control$max_columns && !any(names == ".")) {
    return(invisible())
  }
  operands <- split_sum(if (is_bar(rhs)) rhs[[2]] else rhs)
  if (length(operands) > control$max_columns) {
    check_column_count(sum(!vapply(operands, is_call_to, NA, "(")), control)
  }
  names <- all.vars(formula)
  if ("." %in% names) {
    count <- sum(!names(data) %in% names)
    is_dot_power <- function(x) is_call_to(x, "^") && "." %in% all.vars(x)
    has_pairs <- any(vapply(operands, is_dot_power, NA))
    check_column_count(
      1 + count + has_pairs * choose(count, 2),
      control,
      "They come from `.` in the formula. "
    )
  }
}

#' A data frame without values that defines `.`, or `NULL` if there is no `.`
#'
#' @inheritParams new_model_spec
#' @param groups List of grouping expressions.
#' @noRd
get_dot_columns <- function(formula, groups, data) {
  if ("." %in% all.vars(formula[[3]])) {
    names <- names(data)[!names(data) %in% list_variables(groups)]
    list2DF(stats::setNames(rep(list(logical()), length(names)), names))
  }
}

#' @param formula A formula, for its response and environment.
#' @param rhs Language object: the right-hand side.
#' @param dot_columns From `get_dot_columns()`.
#' @noRd
build_terms <- function(formula, rhs, dot_columns) {
  formula[[3]] <- rhs
  has_dot <- !is.null(dot_columns)
  terms <- stats::terms.formula(formula, data = dot_columns, simplify = has_dot)
  names <- all.names(rhs)
  if (has_dot && any(names == "-")) {
    # `. - id` leaves `id` among the variables until the formula is reparsed.
    terms <- stats::terms(stats::formula(terms))
  }
  if (any(names == "|" | names == "||")) {
    if (any(vapply(attr(terms, "variables"), is_bar, NA))) {
      signal_error(
        "formula",
        "The formula has a misplaced `|`. Write `y ~ x | task`, or put each",
        "random-effects term in parentheses: `y ~ x + (x | a) + (1 | b)`."
      )
    }
  }
  terms
}

#' @param terms,fixed_terms Terms of a bar, and of the fixed effects.
#' @noRd
has_same_terms <- function(terms, fixed_terms) {
  is.null(attr(terms, "offset")) &&
    attr(terms, "intercept") == attr(fixed_terms, "intercept") &&
    identical(attr(terms, "term.labels"), attr(fixed_terms, "term.labels"))
}

#' Apply an update such as `. ~ . + z` to either form of the formula
#' @param old,new Formulas.
#' @noRd
update_formula <- function(old, new) {
  rhs_index <- length(new)
  bar <- old[[3]]
  if (!is_bar(bar) && !is_bar(new[[rhs_index]])) {
    return(stats::update.formula(old, new))
  }
  if (length(split_bars(new[[rhs_index]])$bars) > 0) {
    old[[3]] <- call("+", bar[[2]], call("(", bar))
    return(stats::update.formula(old, new))
  }
  old[[3]] <- if (is_bar(bar)) bar[[2]] else c(split_bars(bar)$fixed, 1)[[1]]
  if (is_bar(new[[rhs_index]])) {
    bar <- new[[rhs_index]]
    new[[rhs_index]] <- bar[[2]]
  }
  result <- stats::update.formula(old, new)
  bar[[2]] <- result[[3]]
  result[[3]] <- bar
  result
}
