#' Other packages on a fit
#'
#' These packages work on a [metaridge()] fit. None is required: their methods
#' are registered when they load. All use `fixef()` and `vcov()`, so the default
#' method's standard errors are cluster-robust. For any other package that knows
#' lme4, use [fit_lmer()].
#'
#' * **emmeans**: `emmeans()`, `emtrends()` and all that follows them, with
#'   Satterthwaite's degrees of freedom at any number of rows. A mean or
#'   contrast that depends on an aliased column is `nonEst`. The fit must have
#'   its training data.
#' * **car**: `Anova(fit, type, test.statistic)` with car's types II and III,
#'   and `linearHypothesis(fit, hypothesis.matrix, rhs, test)`. The test is
#'   `"Chisq"` or `"F"`, as in [anova.metaridge()]. Unlike that of `anova()`,
#'   car's type III depends on the coding of factors.
#' * **multcomp**: `glht()`, with the normal distribution unless `df` is given.
#' * **marginaleffects**: `predictions()`, `comparisons()`, `slopes()` and their
#'   averages. As for lme4, the standard errors are those of the fixed effects
#'   alone, and `re.form = NA` gives the population. Also as for lme4, and
#'   unlike in `predict()`, the response scale is the inverse link of the linear
#'   predictor.
#' * **performance**: `check_singularity()` is `TRUE` if the covariance of a
#'   grouping factor has less than full rank.
#'
#' emmeans and marginaleffects refuse a fit with `s()` in its mean, and emmeans
#' one with a fixed factor of 300 levels or more. Where a term transforms a
#' column, as `log(x)` does, they read it from the `data` of the fit's call,
#' which must be unchanged.
#'
#' @examplesIf requireNamespace("emmeans", quietly = TRUE)
#' fit <- metaridge(score ~ Machine | Worker, nlme::Machines, "reml")
#' emmeans::emmeans(fit, pairwise ~ Machine)
#' @name metaridge-packages
NULL

#' The columns of the training data that the model reads, for the fit's rows
#'
#' @param fit A fit in the current format.
#' @param roles Character vector, as for `build_new_frame()`.
#' @param subject String: what requires them.
#' @noRd
recover_training_columns <- function(fit, roles, subject) {
  check_has_formula(fit)
  check_has_data(fit, subject)
  spec <- fit$design_spec
  names <- unique(unlist(spec$required_columns[roles], use.names = FALSE))
  stored <- fit$frame
  if ("task" %in% roles) {
    groups <- c(list(spec$task_code), lapply(spec$other_groups, `[[`, "code"))
    columns <- list_group_columns(length(groups))
    for (k in which(lengths(groups) == 1)) {
      code <- groups[[k]][[1]]
      if (is.name(code) && !as.character(code) %in% names(stored)) {
        stored[[as.character(code)]] <- stored[[columns[k]]]
      }
    }
  }
  if (all(names %in% names(stored))) {
    return(stored[names])
  }
  original <- restore_call(fit, globalenv())
  data <- tryCatch(
    {
      data <- eval(original$call$data, original$environments$data)
      data <- as.data.frame(data)
      rows <- match(attr(stored, "row.names"), attr(data, "row.names"))
      data <- data[rows, names, drop = FALSE]
      frame <- build_new_frame(spec, data, "data", roles)
      extract_values <- function(x) lapply(.subset(x, names(frame)), as.vector)
      if (isTRUE(all.equal(extract_values(frame), extract_values(stored)))) data
    },
    error = function(e) NULL
  )
  if (is.null(data)) {
    signal_error(
      "no_data",
      "{subject} requires the column{?s} {.val {setdiff(names,",
      "names(stored))}}, but the `data` of the fit's call is absent or has",
      "changed. Pass the data, or fit again."
    )
  }
  data
}

#' Signal an error for a mean with curves, whose errors `vcov()` lacks
#' @inheritParams recover_training_columns
#' @noRd
check_linear_mean <- function(fit, subject) {
  if (!is.null(fit$shared_model$mean_curves)) {
    signal_error(
      "formula",
      "{subject} does not support `s()` in the mean. Use",
      "`predict(re.form = NA, interval = \"confidence\")`, or a basis such as",
      "`splines::ns()`."
    )
  }
}

#' `fixef()` without the aliased columns
#' @inheritParams recover_training_columns
#' @noRd
get_estimable_effects <- function(fit) {
  fit$mu[setdiff(fit$fixed_columns, fit$aliased_columns)]
}
