# From the model that lme4 parsed to a problem for `fit_problem()`, and from the
# fit to lme4's parameters.

#' The dense design of one random-effects term
#'
#' @param zt The term's element of `Ztlist`: a compressed sparse column matrix
#'   with a row per level and column name, and a column per row of the data.
#' @param names Character vector: the term's column names.
#' @noRd
extract_term_design <- function(zt, names) {
  row_count <- zt@Dim[2]
  z <- matrix(0, row_count, length(names), dimnames = list(NULL, names))
  rows <- rep.int(seq_len(row_count), diff(zt@p))
  z[rows + as.double(row_count) * (zt@i %% length(names))] <- zt@x
  z
}

#' Each term's covariance: `"unstructured"`, `"diagonal"` or `"other"`
#' @inheritParams join_lme4_designs
#' @noRd
list_term_structures <- function(parsed) {
  # lme4 1.1 has no `reCovs`, and no structures.
  vapply(seq_along(parsed$reTrms$cnms), FUN.VALUE = "", function(k) {
    covariance <- parsed$reTrms$reCovs[[k]]
    if (is.null(covariance) || inherits(covariance, "Covariance.us")) {
      "unstructured"
    } else if (inherits(covariance, "Covariance.diag") && !covariance@hom) {
      "diagonal"
    } else {
      "other"
    }
  })
}

#' One matrix with the columns of X, then those of the terms that X lacks
#'
#' @param parsed From `lme4::lFormula()` or `lme4::glFormula()`.
#' @return `list(x, term_columns)`, with an integer vector per term. Two terms
#'   of one grouping factor never share a column.
#' @noRd
join_lme4_designs <- function(parsed) {
  terms <- parsed$reTrms
  term_factors <- attr(terms$flist, "assign")
  x <- parsed$X
  attributes(x) <- list(dim = dim(x), dimnames = list(NULL, colnames(x)))
  term_columns <- list()
  for (k in seq_along(terms$cnms)) {
    z <- extract_term_design(terms$Ztlist[[k]], terms$cnms[[k]])
    used <- unlist(term_columns[which(term_factors == term_factors[k])])
    columns <- match(colnames(z), colnames(x))
    for (j in which(!is.na(columns))) {
      if (columns[j] %in% used || any(z[, j] != x[, columns[j]])) {
        columns[j] <- NA
      }
    }
    if (anyNA(columns)) {
      x <- cbind(x, z[, is.na(columns), drop = FALSE])
      columns[is.na(columns)] <- utils::tail(
        seq_len(ncol(x)),
        sum(is.na(columns))
      )
    }
    term_columns[[k]] <- columns
  }
  list(x = x, term_columns = term_columns)
}

#' @inheritParams join_lme4_designs
#' @param design From `join_lme4_designs()`.
#' @param factor_order Integer vector: indices of lme4's grouping factors, the
#'   task factor first.
#' @noRd
build_lme4_layout <- function(parsed, design, factor_order) {
  flist <- parsed$reTrms$flist
  is_diagonal <- list_term_structures(parsed) == "diagonal"
  is_intercept <- colnames(design$x) == "(Intercept)"
  factors <- lapply(factor_order, function(k) {
    terms <- which(attr(flist, "assign") == k)
    blocks <- do.call(
      c,
      lapply(terms, function(term) {
        columns <- design$term_columns[[term]]
        if (is_diagonal[term]) as.list(columns) else list(columns)
      })
    )
    groups <- Map(new_column_group, blocks, seq_along(blocks))
    list(name = names(flist)[k], groups = groups)
  })
  layout <- list(
    groups = factors[[1]]$groups,
    fixed = seq_len(ncol(parsed$X)),
    intercept = c(which(is_intercept), 0L)[1]
  )
  layout$factors <- if (length(factors) > 1) factors
  layout
}

#' Give rows the weights and the offset of lme4's response module
#'
#' @param rows Indexed rows.
#' @inheritParams build_lme4_problem
#' @param family From `check_family()`.
#' @noRd
weigh_lme4_rows <- function(rows, response, family) {
  weights <- if (any(response$weights != 1)) response$weights + 0
  if (is.null(family)) {
    rows$y <- check_response(rows$y - response$offset, "y")
    return(apply_weights(rows, weights))
  }
  if (is_binomial(family)) {
    check_proportions(rows$y, weights, "y")
  } else {
    check_counts(rows$y, "y")
  }
  attach_row_extras(
    rows,
    weights,
    if (any(response$offset != 0)) response$offset
  )
}

#' @inheritParams join_lme4_designs
#' @param response lme4's response module, which has converted a binomial
#'   response to proportions and weights.
#' @param node_count Integer: the argument `nAGQ`.
#' @return A problem as from `prepare_fit_problem()`, with each term's
#'   `term_columns` in the design, `term_factors` in the fit, and
#'   `term_structures`.
#' @noRd
build_lme4_problem <- function(parsed, response, node_count) {
  control <- metaridge_control()
  method <- if (isTRUE(as.logical(parsed$REML))) "reml" else "ml"
  settings <- new_estimator_settings(method, NULL, NULL, NULL, TRUE)
  if (!is.null(parsed$family)) {
    settings$family <- check_family(parsed$family, node_count, settings)
  }
  flist <- parsed$reTrms$flist
  term_factors <- attr(flist, "assign")
  design <- join_lme4_designs(parsed)
  check_column_count(ncol(design$x), control)
  widths <- rowsum(lengths(design$term_columns), term_factors)
  level_counts <- vapply(flist, nlevels, 1L, USE.NAMES = FALSE)
  factor_order <- order(-widths, -level_counts)
  levels <- lapply(unname(flist[factor_order]), as.integer)
  ids <- lapply(unname(flist[factor_order]), levels)
  rows <- list(x = design$x, y = response$y + 0, index = levels[[1]])
  rows$levels <- do.call(cbind, levels[-1])
  rows <- weigh_lme4_rows(rows, response, settings$family)
  list(
    input = new_fit_input(
      stack_tasks(rows, length(ids[[1]])),
      ids[[1]],
      TRUE,
      build_lme4_layout(parsed, design, factor_order),
      log_weight_sum = rows$log_weight_sum,
      groups = lapply(ids[-1], function(x) {
        list(ids = x, has_numeric_ids = TRUE)
      })
    ),
    settings = settings,
    uses_raw_units = FALSE,
    keep_data = TRUE,
    control = control,
    term_columns = design$term_columns,
    term_factors = match(term_factors, factor_order),
    term_structures = list_term_structures(parsed)
  )
}

#' The lower triangular `l` with a non-negative diagonal and `l l' = x`
#'
#' A QR decomposition of a square root is stable for a singular `x`, where
#' Cholesky's recurrence is not. The columns are scaled first, so that their
#' units do not decide the rank.
#'
#' @param x Positive semidefinite matrix.
#' @noRd
compute_lower_factor <- function(x) {
  sd <- sqrt(pmax(diag(x), 0))
  if (length(sd) == 1 || all(sd == 0)) {
    return(diag(sd, length(sd)))
  }
  root <- compute_psd_factor(compute_correlations(x))
  padded <- matrix(0, nrow(x), nrow(x))
  padded[seq_len(ncol(root)), ] <- t(root)
  upper <- qr.R(qr(padded, tol = 0))
  sd * t(upper * ifelse(diag(upper) < 0, -1, 1))
}

#' lme4's theta: the lower triangle of each term's relative covariance factor,
#' or only the diagonal of a diagonal one
#'
#' @param fit From `fit_problem()`.
#' @param problem From `build_lme4_problem()`.
#' @noRd
extract_theta <- function(fit, problem) {
  factors <- list_grouping_factors(fit)
  extract_term <- function(columns, k, structure) {
    indices <- match(columns, factors[[k]]$columns)
    covariance <- factors[[k]]$covariance[indices, indices, drop = FALSE]
    lower <- compute_lower_factor(covariance / fit$sigma2)
    if (structure == "diagonal") {
      sqrt(rowSums(lower^2))
    } else {
      lower[lower.tri(lower, diag = TRUE)]
    }
  }
  unlist(Map(
    extract_term,
    problem$term_columns,
    problem$term_factors,
    problem$term_structures
  ))
}
