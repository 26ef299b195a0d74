# The hypothesis of each term of the fixed effects, as a matrix of full row rank
# with a column per fixed effect. The types are those of Goodnight (1980), as
# lmerTest defines them.

#' Which terms contain which?
#'
#' @param fixed From `describe_fixed_design()`.
#' @param matches_covariates Flag: must both terms have the same numeric
#'   variables, as in SAS and lmerTest? In car they need not.
#' @return Logical matrix: is the row's term contained in the column's?
#' @noRd
find_containment <- function(fixed, matches_covariates) {
  incidence <- as.matrix(attr(fixed$terms, "factors") > 0)
  if (length(incidence) == 0) {
    return(matrix(FALSE, 0, 0))
  }
  sizes <- colSums(incidence)
  is_contained <- crossprod(incidence) == sizes & outer(sizes, sizes, "<")
  if (matches_covariates) {
    variables <- .subset(fixed$frame, get_variable_names(fixed$terms))
    is_covariate <- vapply(variables, FUN.VALUE = NA, function(x) {
      !is.factor(x) && !is.logical(x) && !is.matrix(x)
    })
    counts <- colSums(incidence & is_covariate)
    is_contained <- is_contained & outer(counts, counts, "==")
  }
  is_contained
}

#' Rows of the identity matrix
#' @param is_selected Logical vector.
#' @noRd
build_selection <- function(is_selected) {
  rows <- matrix(0, sum(is_selected), length(is_selected))
  rows[cbind(seq_len(nrow(rows)), which(is_selected))] <- 1
  rows
}

#' A matrix whose columns have the inner products of those of X
#'
#' @param fit A fit in the current format, without sparse factors.
#' @return Double matrix with a column per fixed effect that is not aliased.
#' @noRd
compute_design_root <- function(fit) {
  kept <- list_dense_effects(fit)
  if (!has_gaussian_response(fit)) {
    # Without a linear model's sums of squares, the metric is the information.
    is_kept <- fit$fixed_columns %in% kept
    upper <- chol(fit$vcov[is_kept, is_kept, drop = FALSE])
    return(t(backsolve(upper, diag(length(kept)))))
  }
  # The map makes the weighted design orthonormal, which saves a pass.
  map <- c(fit$mean_model, fit$shared_model$satterthwaite)$coefficient_map
  weights <- .subset2(fit$frame, "(weights)")
  if (!is.null(map) && is.null(weights) && ncol(map) == length(kept)) {
    return(solve(map[kept, , drop = FALSE], tol = 0))
  }
  is_used <- if (is.null(weights)) TRUE else weights > 0
  x <- build_dense_design(fit, fit$frame)[is_used, kept, drop = FALSE]
  qr.R(qr(x, tol = 0))
}

#' The hypothesis that a term adds nothing to all terms but the `later` ones
#'
#' @inheritParams find_containment
#' @param root From `compute_design_root()`.
#' @param term Integer.
#' @param later Integer vector of terms.
#' @noRd
build_sequential_hypothesis <- function(fixed, root, term, later) {
  kept <- which(!fixed$is_aliased)
  stage <- (fixed$assignment[kept] == term) +
    2 * (fixed$assignment[kept] %in% later)
  order <- order(stage)
  upper <- qr.R(qr(root[, order, drop = FALSE], tol = 0))
  hypothesis <- matrix(0, sum(stage == 1), length(fixed$assignment))
  hypothesis[, kept[order]] <- (upper / diag(upper))[stage[order] == 1, ]
  hypothesis
}

#' Type III hypotheses, which do not depend on the coding of factors
#'
#' With an indicator for every cell, each coefficient of treatment contrasts is
#' an estimable function. A term's are made orthogonal to those of the terms
#' that contain it.
#'
#' @param fit A fit in the current format.
#' @inheritParams find_containment
#' @param is_contained From `find_containment()`.
#' @return `function(term)`.
#' @noRd
prepare_type3_hypotheses <- function(fit, fixed, is_contained) {
  factors <- .subset(fixed$frame, names(attr(fixed$design, "contrasts")))
  if (length(factors) == 0 && !any(fixed$is_aliased)) {
    # Independent columns without contrasts need no recoding or projection.
    return(function(term) build_selection(fixed$assignment == term))
  }
  build_coded_design <- function(has_reference) {
    contrasts <- lapply(factors, function(x) {
      stats::contr.treatment(max(nlevels(x), 2), contrasts = has_reference)
    })
    build_dense_design(fit, fixed$frame, if (length(factors) > 0) contrasts)
  }
  treatment <- build_coded_design(TRUE)
  decomposition <- qr(treatment, tol = negligible_share)
  independent <- sort(decomposition$pivot[seq_len(decomposition$rank)])
  if (
    length(factors) == 0 ||
      identical(dim(treatment), dim(fixed$design)) &&
        all(treatment == fixed$design)
  ) {
    # The fit has decided which of these columns are aliased.
    independent <- list_dense_effects(fit)
  }
  labels <- attr(fit$design_spec$design_terms[[1]], "term.labels")
  indices <- c(0, match(labels, attr(fixed$terms, "term.labels")))
  assignment <- indices[attr(treatment, "assign")[independent] + 1]
  treatment <- treatment[, independent, drop = FALSE]
  functions <- express_columns(build_coded_design(FALSE), treatment)
  recoding <- matrix(0, ncol(treatment), length(fixed$assignment))
  recoding[, fixed$is_dense & !fixed$is_aliased] <- express_columns(
    fixed$design[, list_dense_effects(fit), drop = FALSE],
    treatment
  )
  function(term) {
    is_own <- assignment == term
    if (!any(is_own)) {
      return(build_selection(fixed$assignment == term & !fixed$is_dense))
    }
    is_higher <- assignment %in% which(is_contained[term, ])
    projection <- express_columns(
      t(functions[is_own, , drop = FALSE]),
      t(functions[is_higher, , drop = FALSE])
    )
    hypothesis <- recoding[is_own, , drop = FALSE] -
      crossprod(projection, recoding[is_higher, , drop = FALSE])
    # Contrasts with fewer columns than levels make some rows dependent.
    decomposition <- qr(t(hypothesis), tol = negligible_share)
    hypothesis[decomposition$pivot[seq_len(decomposition$rank)], , drop = FALSE]
  }
}

#' The part of a hypothesis that no other term's aliased column confounds
#'
#' @param hypothesis Double matrix.
#' @inheritParams find_containment
#' @param related Integer vector: the term, and those that it may involve.
#' @noRd
restrict_to_estimable <- function(hypothesis, fixed, related) {
  is_unrelated <- !fixed$assignment[fixed$is_aliased] %in% related
  aliasing <- fixed$aliasing[, is_unrelated, drop = FALSE]
  confounding <- multiply_with_exact_zeros(hypothesis, aliasing)
  if (all(confounding == 0)) {
    return(hypothesis)
  }
  decomposition <- qr(confounding, tol = negligible_share)
  complement <- qr.Q(decomposition, complete = TRUE)[,
    -seq_len(decomposition$rank),
    drop = FALSE
  ]
  crossprod(complement, hypothesis)
}

#' `a %*% b`, with 0 where its terms cancel up to rounding error
#' @param a,b Double matrices.
#' @noRd
multiply_with_exact_zeros <- function(a, b) {
  product <- a %*% b
  product * (abs(product) > negligible_share * abs(a) %*% abs(b))
}

#' @param fit A fit in the current format.
#' @inheritParams find_containment
#' @param type String: `"I"`, `"II"`, `"III"`, or `"marginal"` for the
#'   hypothesis that a term's coefficients are zero.
#' @return A list of hypotheses, named by term.
#' @noRd
build_term_hypotheses <- function(fit, fixed, type) {
  labels <- attr(fixed$terms, "term.labels")
  if (length(labels) == 0 || all(fixed$is_aliased)) {
    return(list())
  }
  is_contained <- find_containment(fixed, type != "marginal")
  if (type == "I") {
    is_contained <- upper.tri(is_contained)
  }
  has_sparse_factors <- !all(fixed$is_dense)
  if (has_sparse_factors && type %in% c("I", "II") && any(is_contained)) {
    signal_error(
      "argument",
      "`type = \"{type}\"` is not available for this model, which has a fixed",
      "factor of {min_sparse_levels} levels or more. Use `type = \"III\"`."
    )
  }
  is_sequential <- type == "I" &
    !has_sparse_factors |
    type == "II" & rowSums(is_contained) > 0
  # lmerTest tests a single term as in type I, whatever the type.
  if (length(labels) == 1 && type != "marginal" && !has_sparse_factors) {
    type <- "I"
    is_sequential <- TRUE
  }
  root <- if (any(is_sequential)) compute_design_root(fit)
  build_type3_hypothesis <- if (type == "III") {
    prepare_type3_hypotheses(fit, fixed, is_contained)
  }
  hypotheses <- lapply(seq_along(labels), function(term) {
    later <- which(is_contained[term, ])
    hypothesis <- if (type == "III") {
      build_type3_hypothesis(term)
    } else if (is_sequential[term]) {
      build_sequential_hypothesis(fixed, root, term, later)
    } else {
      build_selection(fixed$assignment == term & !fixed$is_aliased)
    }
    restrict_to_estimable(hypothesis, fixed, c(term, later))
  })
  stats::setNames(hypotheses, labels)
}
