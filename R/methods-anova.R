#' Test terms, and compare fits
#'
#' `anova(fit)` tests each term of the mean, and `drop1(fit)` each term that no
#' other contains. `anova(a, b)` compares fits by their likelihood ratio. All
#' need the fit's training data, so not `keep_data = FALSE` or shards.
#'
#' @section Tests of terms:
#' For `"reml"` and `"ml"` the hypotheses, F values and Satterthwaite's degrees
#' of freedom are lmerTest's. Type III does not depend on the coding of factors.
#' Type II tests a term after all that do not contain it, and type I after all
#' earlier ones. `f` is contained in `f:g` for a factor `g`, but not in `f:x`
#' for a numeric `x`.
#'
#' Where the standard errors are cluster-robust (see [summary.metaridge()]), a
#' term of several columns gets Hotelling's test. It is NA if the term has too
#' many columns for the number of tasks. Families other than the Gaussian get
#' Wald's chi-squared test.
#'
#' Of a term that others explain, only the estimable part is tested, and none
#' gives 0 degrees of freedom and NA. Of `s(x)`, the linear term is tested. A
#' fixed factor of 300 levels or more pools the degrees of freedom of its
#' coefficients, and allows types I and II only where they equal type III.
#'
#' @section Likelihood ratios:
#' The fits must have the same rows in the same order, and each should be nested
#' in the next larger one. Fits by other methods are fitted again by `"ml"`, on
#' their stored design. The test of a variance, whose null value is on the
#' boundary, is conservative.
#'
#' @param object A [metaridge()] fit.
#' @param ... For `anova()`, further fits. For `drop1()` it must be empty.
#' @param type `"III"`, `"II"` or `"I"`, or that number.
#' @param test `NULL` for the family's default, `"F"` or `"Chisq"`. In
#'   `anova()`, `"Chisq"` is Wald's test. In `drop1()` it is the
#'   likelihood-ratio test, as in lme4; `"LRT"` means the same, and `"Wald"` is
#'   Wald's chi-squared test.
#' @param refit Flag. `FALSE` compares the restricted likelihoods of `"reml"`
#'   fits with the same fixed effects.
#' @param scope Character vector of terms, or a formula; by default all that can
#'   be dropped.
#' @return A data frame of class `anova`, with a row per term or per fit.
#' @seealso [metaridge-packages] for emmeans, car, multcomp and marginaleffects.
#' @examples
#' oats <- transform(nlme::Oats, nitro = factor(nitro), Plot = Block:Variety)
#' formula <- yield ~ Variety * nitro + (1 | Block) + (1 | Plot)
#' fit <- metaridge(formula, oats, "reml")
#' anova(fit)
#' drop1(fit, test = "Chisq")
#' anova(update(fit, . ~ . - Variety:nitro), fit)
#' @export
anova.metaridge <- function(
  object,
  ...,
  type = "III",
  test = NULL,
  refit = TRUE
) {
  if (...length() > 0) {
    fits <- list(object, ...)
    if (!all(vapply(fits, inherits, NA, "metaridge"))) {
      if (any(nzchar(names(fits)))) {
        check_dots_empty(...)
      }
      signal_error("argument", "`...` must have only fits from `metaridge()`.")
    }
    if (!missing(type)) {
      warn_ignored_argument("type", "on a comparison of fits")
    }
    if (!is.null(test)) {
      check_choice(test, "test", c("chisq", "lrt"))
    }
    names(fits) <- label_fits(as.list(substitute(list(object, ...)))[-1])
    return(compare_fits(lapply(fits, upgrade_fit), check_flag(refit, "refit")))
  }
  if (!missing(refit)) {
    warn_ignored_argument("refit", "on a single fit")
  }
  fit <- upgrade_fit(object)
  type <- check_test_type(type, c("I", "II", "III"))
  fixed <- describe_fixed_design(fit, "`anova()`")
  test <- check_wald_test(fit, test)
  hypotheses <- build_term_hypotheses(fit, fixed, type)
  tabulate_tests(fit, hypotheses, test, sprintf("Type %s tests", type))
}

#' @param type The user's argument.
#' @param choices Character vector of Roman numerals.
#' @noRd
check_test_type <- function(type, choices) {
  spellings <- c(choices, match(choices, c("I", "II", "III")))
  index <- if (is.atomic(type) && length(type) == 1) match(type, spellings)
  if (!isTRUE(index > 0)) {
    signal_error(
      "argument",
      "`type` must be one of {.val {spellings}}; it is {describe_value(type)}."
    )
  }
  rep(choices, 2)[index]
}

new_anova_table <- function(table, heading) {
  structure(table, heading = heading, class = c("anova", "data.frame"))
}

#' The table of `test_hypotheses()`, with a heading that explains it
#'
#' @inheritParams test_hypotheses
#' @param title String.
#' @noRd
tabulate_tests <- function(fit, hypotheses, test, title) {
  table <- test_hypotheses(fit, hypotheses, test)
  is_empty <- vapply(hypotheses, nrow, 1L) == 0
  is_untested <- is.na(table[[ncol(table)]]) & !is_empty
  list_terms <- function(label, is_listed) {
    if (any(is_listed)) {
      paste0(label, ": ", toString(row.names(table)[is_listed]))
    }
  }
  heading <- c(
    paste0(
      title,
      if (test == "F") {
        " with Satterthwaite's method"
      } else {
        " by Wald's chi-squared"
      },
      if (has_robust_covariance(fit)) ", clustered by task"
    ),
    describe_curve_tests(fit),
    list_terms("Not estimable", is_empty),
    describe_unidentified(fit),
    describe_separation(fit),
    if (is.null(fit$unidentified_cause) && has_robust_covariance(fit)) {
      list_terms("Too few tasks to test; use method \"reml\"", is_untested)
    }
  )
  structure(new_anova_table(table, heading), hypotheses = hypotheses)
}

describe_curve_tests <- function(fit) {
  if (!is.null(fit$shared_model$mean_curves)) {
    "Of each s(), only the linear term is tested"
  }
}

#' @rdname anova.metaridge
#' @export
drop1.metaridge <- function(object, scope, ..., test = NULL) {
  check_dots_empty(...)
  fit <- upgrade_fit(object)
  fixed <- describe_fixed_design(fit, "`drop1()`")
  hypotheses <- build_term_hypotheses(fit, fixed, "marginal")
  droppable <- as.character(intersect(
    stats::drop.scope(fixed$terms),
    names(hypotheses)
  ))
  if (missing(scope)) {
    scope <- droppable
  } else if (inherits(scope, "formula")) {
    scope <- stats::update.formula(stats::formula(fixed$terms), scope)
    scope <- attr(stats::terms(scope), "term.labels")
  }
  if (!is.character(scope) || !all(scope %in% droppable)) {
    signal_error(
      "argument",
      "`scope` must name terms that no other contains, among",
      "{format_values(droppable)}; it is {describe_value(scope)}."
    )
  }
  scope <- unique(scope)
  if (!is.null(test)) {
    test <- check_choice(test, "test", c("f", "chisq", "lrt", "wald"))
    if (test %in% c("chisq", "lrt")) {
      return(compare_dropped_terms(fit, fixed, scope))
    }
  }
  test <- check_wald_test(fit, if (identical(test, "wald")) "Chisq" else test)
  tabulate_tests(fit, hypotheses[scope], test, "Single term deletions")
}
