# The methods for car and multcomp, whose defaults would read `coef()` as the
# fixed effects.

#' @exportS3Method car::Anova
Anova.metaridge <- function(mod, type = "II", test.statistic = "Chisq", ...) {
  check_dots_empty(...)
  fit <- upgrade_fit(mod)
  type <- check_test_type(type, c("II", "III"))
  fixed <- describe_fixed_design(fit, "`Anova()`")
  test <- check_wald_test(fit, test.statistic, "test.statistic")
  hypotheses <- build_term_hypotheses(fit, fixed, "marginal")
  if (type == "II") {
    hypotheses[] <- adjust_for_relatives(fit, fixed, hypotheses)
  } else if (any(fixed$assignment == 0)) {
    intercept <- build_selection(fixed$assignment == 0)
    intercept <- restrict_to_estimable(intercept, fixed, 0)
    hypotheses <- c(list(`(Intercept)` = intercept), hypotheses)
  }
  table <- tabulate_tests(fit, hypotheses, test, sprintf("Type %s tests", type))
  if (test == "Chisq") {
    return(table)
  }
  columns <- c(
    F = "F value",
    Df = "NumDF",
    Df.res = "DenDF",
    `Pr(>F)` = "Pr(>F)"
  )
  new_anova_table(
    stats::setNames(table[columns], names(columns)),
    attr(table, "heading")
  )
}

#' car's type II: a term's coefficients, given that those of the terms that
#' contain it are zero
#'
#' @inheritParams build_term_hypotheses
#' @param hypotheses The marginal ones, from `build_term_hypotheses()`.
#' @noRd
adjust_for_relatives <- function(fit, fixed, hypotheses) {
  is_contained <- find_containment(fixed, matches_covariates = FALSE)
  lapply(seq_along(hypotheses), function(term) {
    hypothesis <- hypotheses[[term]]
    is_relative <- fixed$assignment %in%
      which(is_contained[term, ]) &
      !fixed$is_aliased
    if (any(is_relative) && !all(find_unidentified_effects(fit))) {
      kept <- !fixed$is_aliased
      hypothesis[, is_relative] <- -t(solve(
        fit$vcov[is_relative, is_relative],
        tcrossprod(
          fit$vcov[is_relative, kept, drop = FALSE],
          hypothesis[, kept, drop = FALSE]
        ),
        tol = 0
      ))
    }
    hypothesis
  })
}

#' @exportS3Method car::linearHypothesis
linearHypothesis.metaridge <- function(
  model,
  hypothesis.matrix,
  rhs = NULL,
  test = "Chisq",
  ...
) {
  check_dots_empty(...)
  fit <- upgrade_fit(model)
  test <- check_wald_test(fit, test)
  names <- names(fixef(fit))
  hypothesis <- rbind(hypothesis.matrix)
  if (is.character(hypothesis.matrix)) {
    parsed <- rbind(car::makeHypothesis(names, hypothesis.matrix, rhs))
    hypothesis <- parsed[, seq_along(names), drop = FALSE]
    rhs <- parsed[, ncol(parsed)]
  }
  rhs <- check_hypothesis(fit, hypothesis, rhs)
  result <- test_hypotheses(fit, list(hypothesis + 0), test, rhs)
  count <- nrow(hypothesis)
  table <- if (test == "F") {
    list(
      Res.Df = result$DenDF + c(count, 0),
      Df = c(NA, count),
      F = c(NA, result[["F value"]]),
      `Pr(>F)` = c(NA, result[["Pr(>F)"]])
    )
  } else {
    lapply(result[c("Df", "Chisq", "Pr(>Chisq)")], function(x) c(NA, x))
  }
  heading <- c(
    "Linear hypothesis test\n\nHypothesis:",
    car::printHypothesis(hypothesis, rhs, names),
    "\nModel 1: restricted model\nModel 2: the fit\n"
  )
  structure(
    new_anova_table(list2DF(table), heading),
    value = hypothesis %*% fixef(fit) - rhs,
    vcov = compute_contrast_covariance(hypothesis, vcov(fit))
  )
}

#' @param fit A fit in the current format.
#' @param hypothesis,rhs The user's matrix, and its values or `NULL`.
#' @return One value per row of `hypothesis`.
#' @noRd
check_hypothesis <- function(fit, hypothesis, rhs) {
  count <- length(fit$fixed_columns)
  is_valid <- is.numeric(hypothesis) &&
    ncol(hypothesis) == count &&
    all(is.finite(hypothesis)) &&
    qr(t(hypothesis))$rank == nrow(hypothesis)
  if (!is_valid) {
    signal_error(
      "argument",
      "`hypothesis.matrix` must have linearly independent rows of {count}",
      "finite number{?s}, one per element of `fixef()`."
    )
  }
  check_estimable_contrasts(fit, hypothesis)
  rhs <- check_number(if (is.null(rhs)) 0 else rhs, "rhs", -Inf, FALSE, TRUE)
  if (!length(rhs) %in% c(1, nrow(hypothesis))) {
    signal_error(
      "argument",
      "`rhs` must have length 1 or {nrow(hypothesis)}; it has {length(rhs)}."
    )
  }
  rep_len(rhs, nrow(hypothesis))
}

#' @exportS3Method multcomp::modelparm
modelparm.metaridge <- function(model, coef., vcov., df = NULL, ...) {
  fit <- upgrade_fit(model)
  count <- length(fit$fixed_columns)
  # glht() has no hook for its contrasts, and misjudges which are estimable.
  contrasts <- get0("linfct", parent.frame(), inherits = FALSE)
  if (is.matrix(contrasts) && ncol(contrasts) == count) {
    check_estimable_contrasts(fit, contrasts)
  }
  if (missing(coef.)) {
    coef. <- fixef(fit)
  }
  if (missing(vcov.)) {
    vcov. <- vcov(fit)
    is_aliased <- fit$fixed_columns %in% fit$aliased_columns
    vcov.[is_aliased, ] <- vcov.[, is_aliased] <- 0
  }
  evaluate_argument <- function(x) if (is.function(x)) x(fit) else x
  parameters <- list(
    coef = evaluate_argument(coef.),
    vcov = as.matrix(evaluate_argument(vcov.)),
    # multcomp reads 0 as the normal distribution.
    df = check_number(c(df, 0)[1], "df"),
    estimable = rep(TRUE, count)
  )
  if (any(c(length(parameters$coef), dim(parameters$vcov)) != count)) {
    signal_error(
      "argument",
      "`coef.` and `vcov.` must match the {count} element{?s} of `fixef()`."
    )
  }
  structure(parameters, class = "modelparm")
}
