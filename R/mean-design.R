# The terms and the design matrix of the fixed effects.

#' The terms of the fixed effects, with the response and without `predvars`
#'
#' Sparse factors come last.
#'
#' @param fit A fit in the current format, to a formula.
#' @noRd
build_fixed_terms <- function(fit) {
  spec <- fit$design_spec
  variables <- as.list(attr(spec$terms, "variables"))[-1]
  is_sparse <- get_variable_names(spec$terms) %in% names(spec$sparse_factors)
  formula <- stats::formula(spec$terms)
  formula[[3]] <- Reduce(
    function(a, b) call("+", a, b),
    variables[is_sparse],
    spec$design_terms[[1]][[2]]
  )
  stats::terms(formula)
}

#' The columns of X for some rows, without those of sparse factors
#'
#' @inheritParams build_fixed_terms
#' @param frame Model frame.
#' @param contrasts Named list: the contrasts of each factor.
#' @noRd
build_dense_design <- function(
  fit,
  frame,
  contrasts = fit$design_spec$contrasts[[1]]
) {
  terms <- fit$design_spec$design_terms[1]
  build_design_matrices(terms, frame, list(contrasts))[[1]]
}

#' Each fixed effect's index among the terms of `build_fixed_terms()`
#'
#' @inheritParams build_fixed_terms
#' @param dense_design From `build_dense_design()`.
#' @noRd
assign_fixed_terms <- function(fit, dense_design) {
  sparse <- fit$design_spec$sparse_factors
  assignment <- attr(dense_design, "assign")
  if (!is.null(sparse)) {
    terms <- build_fixed_terms(fit)
    incidence <- attr(terms, "factors") > 0
    labels <- attr(fit$design_spec$design_terms[[1]], "term.labels")
    assignment <- c(0L, match(labels, colnames(incidence)))[assignment + 1]
    length(assignment) <- fit$shape$column_count
    for (name in names(sparse)) {
      term <- which(incidence[match(name, get_variable_names(terms)), ])
      assignment <- c(
        assignment,
        rep(term, length(sparse[[name]]$column_names))
      )
    }
  }
  unname(assignment[fit$fixed_columns])
}

#' @rdname metaridge-methods
#' @export
terms.metaridge <- function(x, ...) {
  check_dots_empty(...)
  fit <- upgrade_fit(x)
  check_has_formula(fit)
  terms <- build_fixed_terms(fit)
  frozen <- fit$design_spec$terms
  indices <- match(get_variable_names(terms), get_variable_names(frozen))
  attr(terms, "predvars") <- attr(frozen, "predvars")[c(1, indices + 1)]
  environment(terms) <- list2env(
    list(.match_levels = match_levels),
    parent = environment(frozen)
  )
  terms
}

#' @rdname metaridge-methods
#' @export
model.matrix.metaridge <- function(object, ...) {
  check_dots_empty(...)
  fit <- upgrade_fit(object)
  check_has_data(fit, "`model.matrix()`")
  if (is.null(fit$design_spec)) {
    tasks <- seq_len(fit$task_table$training_count)
    x <- extract_task_rows(fit$task_table$rows, tasks)$x
    dimnames(x) <- list(NULL, names(fit$mu))
    return(x[, fit$fixed_columns, drop = FALSE])
  }
  dense <- build_dense_design(fit, fit$frame)
  x <- matrix(
    0,
    nrow(dense),
    length(fit$fixed_columns),
    dimnames = list(rownames(dense), names(fixef(fit)))
  )
  is_dense <- fit$fixed_columns <= fit$shape$column_count
  x[, is_dense] <- dense[, fit$fixed_columns[is_dense]]
  contrasts <- attr(dense, "contrasts")
  first <- fit$shape$column_count
  for (name in names(fit$design_spec$sparse_factors)) {
    codes <- as.integer(fit$frame[[name]]) - 1
    rows <- which(codes > 0)
    x[cbind(rows, match(first + codes[rows], fit$fixed_columns))] <- 1
    first <- first + nlevels(fit$frame[[name]]) - 1
    contrasts[name] <- list("contr.treatment")
  }
  structure(x, assign = assign_fixed_terms(fit, dense), contrasts = contrasts)
}

has_gaussian_response <- function(fit) is.null(fit$family)

#' @rdname metaridge-methods
#' @export
df.residual.metaridge <- function(object, ...) {
  check_dots_empty(...)
  fit <- upgrade_fit(object)
  fit$nobs - fit$df
}

#' Are the columns of a double matrix linearly independent?
#'
#' Their Gram matrix settles most cases, many times faster than `qr()`.
#' @noRd
has_full_rank <- function(x) {
  transposed <- t(x) / pmax(sqrt(colSums(x^2)), .Machine$double.xmin)
  values <- compute_eigenvalues(compute_tcrossprod(transposed, transposed))
  min(values, Inf) > min_gram_eigenvalue_ratio * max(values, 0) ||
    qr(x)$rank == ncol(x)
}

# A sample of this many rows, and as many again per 50 fixed effects, nearly
# always spans the rows of X.
spanning_sample_size <- 1000

#' Rows of the model frame whose design has the same row space as X
#' @inheritParams build_fixed_terms
#' @noRd
select_spanning_rows <- function(fit) {
  weights <- .subset2(fit$frame, "(weights)")
  rows <- if (is.null(weights)) seq_len(nrow(fit$frame)) else which(weights > 0)
  kept <- list_dense_effects(fit)
  size <- spanning_sample_size * (1 + length(kept) / 50)
  while (size < length(rows)) {
    # Multiples of the golden ratio are spread evenly, and have no period.
    positions <- (seq_len(size) * (sqrt(5) - 1) / 2) %% 1
    indices <- rows[unique(ceiling(positions * length(rows)))]
    frame <- fit$frame[indices, , drop = FALSE]
    if (has_full_rank(build_dense_design(fit, frame)[, kept, drop = FALSE])) {
      return(frame)
    }
    size <- 10 * size
  }
  fit$frame[rows, , drop = FALSE]
}

#' The columns of `build_dense_design()` that are fixed effects, and not aliased
#' @inheritParams build_fixed_terms
#' @noRd
list_dense_effects <- function(fit) {
  columns <- setdiff(fit$fixed_columns, fit$aliased_columns)
  columns[columns <= fit$shape$column_count]
}

#' What the hypotheses about terms need to know of the fixed effects
#'
#' @inheritParams build_fixed_terms
#' @param subject String: what requires it.
#' @return A list with `terms`; the spanning `frame` and its dense `design`; for
#'   each fixed effect, `assignment`, `is_aliased` and `is_dense`; and
#'   `aliasing`, whose columns give the aliased columns as combinations of all.
#' @noRd
describe_fixed_design <- function(fit, subject) {
  check_has_formula(fit)
  check_has_data(fit, subject)
  frame <- select_spanning_rows(fit)
  design <- build_dense_design(fit, frame)
  is_aliased <- fit$fixed_columns %in% fit$aliased_columns
  kept <- list_dense_effects(fit)
  aliasing <- matrix(0, length(is_aliased), sum(is_aliased))
  aliasing[match(kept, fit$fixed_columns), ] <- express_columns(
    design[, fit$fixed_columns[is_aliased], drop = FALSE],
    design[, kept, drop = FALSE]
  )
  list(
    terms = build_fixed_terms(fit),
    frame = frame,
    design = design,
    assignment = assign_fixed_terms(fit, design),
    is_aliased = is_aliased,
    is_dense = fit$fixed_columns <= fit$shape$column_count,
    aliasing = aliasing
  )
}

# A smaller part of a column than this is rounding error. It is the tolerance of
# lm() for aliasing.
negligible_share <- 1e-7

#' The coefficients of `columns` in `basis`, with exact zeros
#'
#' @param columns Double matrix.
#' @param basis Double matrix of full column rank, with as many rows.
#' @noRd
express_columns <- function(columns, basis) {
  if (ncol(columns) == 0 || ncol(basis) == 0) {
    return(matrix(0, ncol(basis), ncol(columns)))
  }
  coefficients <- qr.coef(qr(basis, tol = 0), columns)
  thresholds <- negligible_share *
    outer(1 / sqrt(colSums(basis^2)), sqrt(colSums(columns^2)))
  unname(coefficients * (abs(coefficients) > thresholds))
}
