# Wald tests of linear hypotheses about the fixed effects.

#' The covariance of the fixed effects and the degrees of freedom of contrasts,
#' in at most one pass over the rows
#'
#' @param fit A fit in the current format.
#' @param contrasts Double matrix with a column per fixed effect.
#' @return `list(covariance, df)`. Where the fit lacks what it needs, `df` is
#'   NA.
#' @noRd
infer_fixed_contrasts <- function(fit, contrasts) {
  columns <- fit$fixed_columns
  padded <- matrix(0, nrow(contrasts), length(fit$mu))
  padded[, columns] <- contrasts
  if (!has_gaussian_response(fit) || nrow(contrasts) == 0) {
    df <- rep(Inf, nrow(contrasts))
    return(list(covariance = compute_mean_covariance(fit), df = df))
  }
  if (!is.null(fit$mean_model)) {
    inference <- infer_contrasts(fit, padded)
    covariance <- fit$vcov
    if (has_robust_covariance(fit)) {
      covariance[] <- inference$covariance[columns, columns]
    }
    covariance <- mask_unidentified(fit, covariance)
    return(list(covariance = covariance, df = inference$df))
  }
  inference <- infer_mean(fit)
  df <- rep(NA_real_, nrow(contrasts))
  if (!is.null(fit$shared_model)) {
    dense <- seq_len(fit$shape$column_count)
    df <- compute_shared_df(fit, padded[, dense, drop = FALSE])
    df[rowSums(padded[, -dense, drop = FALSE] != 0) > 0] <- NA
  }
  is_single <- rowSums(contrasts != 0) == 1
  effects <- max.col(abs(contrasts[is_single, , drop = FALSE]), "first")
  df[is_single] <- inference$df[effects]
  list(covariance = inference$covariance, df = df)
}

#' The covariance of contrasts, which ignores the effects that they do not use
#'
#' @param contrasts Double matrix.
#' @param covariance Double matrix, which may have NA.
#' @noRd
compute_contrast_covariance <- function(contrasts, covariance) {
  is_used <- colSums(contrasts != 0) > 0
  contrasts <- contrasts[, is_used, drop = FALSE]
  covariance <- unname(covariance[is_used, is_used, drop = FALSE])
  if (anyNA(covariance) || length(contrasts) == 0) {
    return(matrix(NA_real_, nrow(contrasts), nrow(contrasts)))
  }
  compute_tcrossprod(compute_tcrossprod(contrasts, covariance), contrasts)
}

#' Contrasts that span a hypothesis, and are uncorrelated under the model
#'
#' The levels of a sparse factor stay as they are, since only they have degrees
#' of freedom.
#'
#' @inheritParams infer_fixed_contrasts
#' @param hypothesis Double matrix with a column per fixed effect.
#' @noRd
decorrelate_hypothesis <- function(fit, hypothesis) {
  is_sparse <- fit$fixed_columns > fit$shape$column_count
  if (nrow(hypothesis) < 2 || any(hypothesis[, is_sparse] != 0)) {
    return(hypothesis)
  }
  covariance <- compute_contrast_covariance(hypothesis, fit$vcov)
  if (anyNA(covariance)) {
    return(hypothesis)
  }
  crossprod(eigen(covariance, symmetric = TRUE)$vectors, hypothesis)
}

#' `estimate' covariance^-1 estimate`, or NA if `covariance` is singular
#' @noRd
compute_wald_statistic <- function(estimate, covariance) {
  if (
    length(estimate) == 0 || anyNA(covariance) || any(diag(covariance) <= 0)
  ) {
    return(NA_real_)
  }
  upper <- suppressWarnings(chol(stats::cov2cor(covariance), pivot = TRUE))
  if (attr(upper, "rank") < length(estimate)) {
    return(NA_real_)
  }
  scores <- (estimate / sqrt(diag(covariance)))[attr(upper, "pivot")]
  sum(backsolve(upper, scores, transpose = TRUE)^2)
}

#' The F distribution of a Wald statistic
#'
#' With the model's covariance it has the mean of a sum of squared t statistics
#' (Fai and Cornelius 1996). A cluster-robust covariance is estimated in every
#' direction, so the statistic is Hotelling's (Tipton and Pustejovsky 2015).
#'
#' @param df Double vector: the degrees of freedom of uncorrelated contrasts.
#' @param is_robust Flag.
#' @return `c(df, scale)`: the statistic times `scale` has the distribution.
#' @noRd
approximate_f_distribution <- function(df, is_robust) {
  k <- length(df)
  if (k == 0 || anyNA(df)) {
    return(c(NA, NA))
  }
  if (k == 1 || all(is.infinite(df))) {
    return(c(df[1], 1 / k))
  }
  if (is_robust) {
    wishart_df <- 1 / mean(1 / df)
    residual_df <- wishart_df - k + 1
    is_testable <- residual_df > 0
    return(
      if (is_testable) residual_df * c(1, 1 / (wishart_df * k)) else c(NA, NA)
    )
  }
  # A squared t statistic has no mean with at most 2 degrees of freedom.
  if (any(df <= 2)) {
    return(c(min(2, max(df)), 1 / k))
  }
  c(2 + 1 / mean(1 / (df - 2)), 1 / k)
}

#' Test hypotheses
#'
#' @inheritParams infer_fixed_contrasts
#' @param hypotheses Named list of double matrices of full row rank, with a
#'   column per fixed effect.
#' @param test String: `"F"` or `"Chisq"`.
#' @param rhs Double vector: the values of a single hypothesis, or 0.
#' @return A data frame with a row per hypothesis, and lmerTest's columns for F
#'   or car's for chi-squared.
#' @noRd
test_hypotheses <- function(fit, hypotheses, test, rhs = 0) {
  counts <- vapply(hypotheses, nrow, 1L)
  directions <- if (test == "F") {
    lapply(hypotheses, decorrelate_hypothesis, fit = fit)
  }
  none <- matrix(0, 0, length(fit$fixed_columns))
  inference <- infer_fixed_contrasts(
    fit,
    do.call(rbind, c(list(none), directions))
  )
  statistics <- vapply(hypotheses, FUN.VALUE = 1, function(hypothesis) {
    compute_wald_statistic(
      drop(hypothesis %*% fixef(fit)) - rhs,
      compute_contrast_covariance(hypothesis, inference$covariance)
    )
  })
  if (test == "Chisq") {
    columns <- list(
      Chisq = statistics,
      Df = counts,
      `Pr(>Chisq)` = stats::pchisq(statistics, counts, lower.tail = FALSE)
    )
  } else {
    owners <- factor(rep(seq_along(counts), counts), seq_along(counts))
    check_df_available(inference$df[!is.na(statistics[owners])], "An F test")
    distributions <- vapply(
      split(inference$df, owners),
      approximate_f_distribution,
      double(2),
      has_robust_covariance(fit)
    )
    f <- statistics * distributions[2, ]
    df <- replace(distributions[1, ], is.na(f), NA)
    columns <- list(
      `Sum Sq` = f * counts * fit$sigma2,
      `Mean Sq` = f * fit$sigma2,
      NumDF = counts,
      DenDF = df,
      `F value` = f,
      `Pr(>F)` = stats::pf(f, counts, df, lower.tail = FALSE)
    )
  }
  `row.names<-`(list2DF(lapply(columns, unname)), names(hypotheses))
}

check_df_available <- function(df, subject) {
  if (anyNA(df)) {
    signal_error(
      "no_data",
      "{subject} of this hypothesis requires degrees of freedom, which a fit",
      "has only for single coefficients if it stores no training data, or if",
      "they belong to a factor of {min_sparse_levels} levels or more. Use the",
      "chi-squared test."
    )
  }
}

#' The user's choice of a Wald test
#'
#' @inheritParams infer_fixed_contrasts
#' @param test `NULL` for the family's default, or a string.
#' @param name String: the argument.
#' @return `"F"` or `"Chisq"`.
#' @noRd
check_wald_test <- function(fit, test, name = "test") {
  is_gaussian <- has_gaussian_response(fit)
  if (is.null(test)) {
    test <- if (is_gaussian) "F" else "Chisq"
  }
  if (check_choice(test, name, c("f", "chisq")) == "chisq") {
    return("Chisq")
  }
  if (!is_gaussian) {
    signal_error(
      "argument",
      "`{name} = \"F\"` requires the Gaussian family. Use \"Chisq\"."
    )
  }
  if (!has_mean_inference(fit)) {
    signal_outdated_fit("An F test")
  }
  "F"
}

#' Signal an error if a contrast depends on an aliased column
#'
#' @inheritParams infer_fixed_contrasts
#' @noRd
check_estimable_contrasts <- function(fit, contrasts) {
  if (length(fit$aliased_columns) == 0) {
    return(invisible())
  }
  basis <- build_null_basis(fit, "A hypothesis on a fit with aliased columns")
  is_outside <- colSums(multiply_with_exact_zeros(contrasts, basis) != 0) > 0
  if (any(is_outside)) {
    aliased <- intersect(fit$fixed_columns, fit$aliased_columns) # nolint
    signal_error(
      "not_estimable",
      "The hypothesis is not estimable: it depends on the coefficient of",
      "{format_values(names(fit$mu)[aliased[is_outside]])}, which other",
      "columns explain."
    )
  }
}

#' A column for each aliased fixed effect, whose product with X is zero
#' @inheritParams describe_fixed_design
#' @noRd
build_null_basis <- function(fit, subject) {
  fixed <- describe_fixed_design(fit, subject)
  t(build_selection(fixed$is_aliased)) - fixed$aliasing
}
