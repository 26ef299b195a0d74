#' Methods for a fit
#'
#' The accessors of `lm()` and lme4. `fixef()`, `ranef()` and `VarCorr()` are
#' the generics of nlme, which lme4 shares.
#'
#' @param object,x,formula A [metaridge()] fit.
#' @param ... For `update()`, named arguments of [metaridge()] to change; `NULL`
#'   restores the default. For the others it must be empty.
#' @return
#' * `coef()`: a matrix of tasks x terms. `ranef()`: the same for the varying
#'   terms, less the mean. Of `s(x)`, these and the next have the linear term.
#' * `fixef()`: the mean coefficients; 0 for an aliased column, which is a
#'   combination of earlier ones. `vcov()`: their covariance. `confint()`: their
#'   t intervals. Both are NA for what the data do not identify, and
#'   [summary.metaridge()] says how they are computed.
#' * `confint(method = "boot")`: percentile intervals for the standard
#'   deviations, correlations, `sigma` and mean coefficients, with the row names
#'   of lme4's `oldNames = FALSE`. It simulates `nsim` responses and fits each
#'   on the stored design, with a progress bar in an interactive session. A fit
#'   by a method other than `"reml"` or `"ml"` is first fitted again without
#'   shrinkage. A correlation's interval omits the replicates in which a
#'   variance is zero.
#' * `VarCorr()`: the covariance matrix of the varying coefficients, `omega /
#'   p`. `sigma()`: the standard deviation of the noise; 1 for a binary or
#'   count response. `family()`: a family object.
#' * `logLik()`: the restricted log-likelihood for `"reml"`, and otherwise the
#'   log-likelihood at the estimate. For `"auto"` its degrees of freedom are NA,
#'   and so are `AIC()` and `BIC()`: compare models with `"ml"`.
#' * `fitted()`, `residuals()`: one value per row of the fit, with its row name.
#'   The fitted values are `predict(type = "response")`, and a binomial response
#'   counts as a proportion.
#' * `weights()`, `na.action()`: as for `lm()`.
#' * `terms()`, `model.matrix()`: those of the mean, with a column per element
#'   of `fixef()`. `df.residual()`: rows less parameters, as in lme4; no test
#'   uses it.
#' * `simulate()`: a data frame with a column of responses per simulation, each
#'   from new coefficients for every task and level, and the attribute `"seed"`.
#' * `update()`: a new fit, adapted to the same rows as `object` unless
#'   `keep_data = FALSE` is among the changes. It finds the data where the
#'   original call did; for a fit from [readRDS()] or with `keep_data = FALSE`,
#'   where `update()` is called.
#' @examples
#' fit <- metaridge(distance ~ age | Subject, nlme::Orthodont, method = "reml")
#' head(coef(fit))
#' head(ranef(fit))
#' fixef(fit)
#' vcov(fit)
#' confint(fit)
#' VarCorr(fit)
#' c(sigma(fit), nobs(fit), logLik(fit))
#' head(cbind(fitted(fit), residuals(fit), simulate(fit, 2, seed = 1)))
#' formula(update(fit, . ~ . + I(age^2), method = "ml"))
#' @name metaridge-methods
NULL

#' @rdname metaridge-methods
#' @param group `NULL` for the task factor, or a string that names a grouping
#'   factor, such as `"school"` or `"class:school"`.
#' @export
coef.metaridge <- function(object, ..., group = NULL) {
  check_dots_empty(...)
  fit <- upgrade_fit(object)
  factor <- list_grouping_factors(fit)[[locate_group(fit, group)]]
  compute_level_coefficients(fit, factor)
}

#' The matrix that takes standardised random effects to the user's, before the
#' scale of the response
#' @param fit A fit in the current format.
#' @noRd
get_random_transform <- function(fit) {
  model <- fit$standardised_model
  model$transform[
    fit$random_columns,
    seq_len(nrow(model$covariance_factor)),
    drop = FALSE
  ]
}

#' @rdname metaridge-methods
#' @param condVar Must be `FALSE`: conditional variances are not returned.
#' @method ranef metaridge
#' @export
ranef.metaridge <- function(object, ..., condVar = FALSE, group = NULL) {
  check_dots_empty(...)
  fit <- upgrade_fit(object)
  if (check_flag(condVar, "condVar")) {
    signal_error(
      "argument",
      "`condVar = TRUE` is not supported. For each task's standard errors, use",
      "`tidy(fit, \"ran_vals\")`."
    )
  }
  compute_level_effects(list_grouping_factors(fit)[[locate_group(fit, group)]])
}

#' @rdname metaridge-methods
#' @method fixef metaridge
#' @export
fixef.metaridge <- function(object, ...) {
  check_dots_empty(...)
  fit <- upgrade_fit(object)
  fit$mu[fit$fixed_columns]
}

#' @rdname metaridge-methods
#' @param sigma An argument of nlme's generic. It must be 1.
#' @method VarCorr metaridge
#' @export
VarCorr.metaridge <- function(x, sigma = 1, ..., group = NULL) {
  check_dots_empty(...)
  if (check_number(sigma, "sigma") != 1) {
    signal_error("argument", "`sigma` must be 1; it is {sigma}.")
  }
  fit <- upgrade_fit(x)
  list_grouping_factors(fit)[[locate_group(fit, group)]]$covariance
}

#' @rdname metaridge-methods
#' @export
sigma.metaridge <- function(object, ...) {
  check_dots_empty(...)
  sqrt(upgrade_fit(object)$sigma2)
}

#' @rdname metaridge-methods
#' @param complete Flag: include the aliased columns?
#' @param task `NULL`, or the id of one task: `vcov()` then gives the posterior
#'   covariance of its row of `coef()`, which includes the uncertainty of the
#'   mean. It is NA between a varying coefficient and a fixed factor of 300
#'   levels or more.
#' @export
vcov.metaridge <- function(object, complete = TRUE, ..., task = NULL) {
  check_dots_empty(...)
  fit <- upgrade_fit(object)
  if (!is.null(task)) {
    is_included <- check_flag(complete, "complete") |
      !list_coefficient_columns(fit) %in% fit$aliased_columns
    return(compute_task_covariance(fit, task)[
      is_included,
      is_included,
      drop = FALSE
    ])
  }
  result <- compute_mean_covariance(fit)
  is_included <- check_flag(complete, "complete") |
    !fit$fixed_columns %in% fit$aliased_columns
  result[is_included, is_included, drop = FALSE]
}

#' @rdname metaridge-methods
#' @param parm Names or numbers of the rows of `confint()`; all if omitted.
#' @param method String: `"Wald"`, or `"boot"` for the parametric bootstrap.
#' @param level Number between 0 and 1.
#' @export
confint.metaridge <- function(
  object,
  parm,
  level = 0.95,
  ...,
  method = "Wald",
  nsim = 1000,
  seed = NULL
) {
  check_dots_empty(...)
  fit <- upgrade_fit(object)
  level <- check_level(level)
  if (check_interval_method(method, "method", names(match.call()))) {
    parm <- if (!missing(parm)) parm
    return(select_bootstrap_intervals(fit, parm, level, nsim, seed))
  }
  table <- build_coefficient_table(fit)
  bounds <- compute_t_interval(
    fixef(fit),
    table[, "Std. Error"],
    table[, "df"],
    level
  )
  if (missing(parm)) bounds else bounds[parm, , drop = FALSE]
}

#' @rdname metaridge-methods
#' @export
logLik.metaridge <- function(object, ...) {
  check_dots_empty(...)
  fit <- upgrade_fit(object)
  structure(
    -fit$deviance / 2,
    nobs = fit$nobs,
    df = if (get_estimator(fit$method)$is_stacked) NA_real_ else fit$df,
    class = "logLik"
  )
}

#' @rdname metaridge-methods
#' @param use.fallback Flag that functions of stats pass. The count is always
#'   known, so no fallback is needed.
#' @export
nobs.metaridge <- function(object, use.fallback = FALSE, ...) {
  check_dots_empty(...)
  upgrade_fit(object)$nobs
}

#' Name one value per training row, and pad the rows that `na.exclude` dropped
#' @inheritParams pad_excluded_rows
#' @noRd
label_training_rows <- function(fit, values) {
  names(values) <- if (!is.null(fit$frame)) row.names(fit$frame)
  pad_excluded_rows(fit, values)
}

compute_fitted_values <- function(fit) {
  query <- build_training_query(fit)
  predict_query(fit, query, "response", "none", NA, metaridge_control())
}

#' @rdname metaridge-methods
#' @export
fitted.metaridge <- function(object, ...) {
  check_dots_empty(...)
  fit <- upgrade_fit(object)
  check_has_data(fit, "`fitted()`")
  label_training_rows(fit, compute_fitted_values(fit))
}

#' @rdname metaridge-methods
#' @param type `"response"`, or `"pearson"` for residuals times the square root
#'   of their `weights`, over that of the family's variance function. For a
#'   binary or count response, also `"deviance"`.
#' @export
residuals.metaridge <- function(object, type = "response", ...) {
  check_dots_empty(...)
  fit <- upgrade_fit(object)
  type <- check_choice(type, "type", list_residual_types(fit))
  check_has_data(fit, "`residuals()`")
  if (!is.null(fit$family)) {
    return(label_training_rows(fit, compute_family_residuals(fit, type)))
  }
  values <- get_training_response(fit) - compute_fitted_values(fit)
  weights <- fit$frame[["(weights)"]]
  if (type == "pearson" && !is.null(weights)) {
    values <- values * sqrt(weights)
  }
  label_training_rows(fit, values)
}

#' @rdname metaridge-methods
#' @export
weights.metaridge <- function(object, ...) {
  check_dots_empty(...)
  fit <- upgrade_fit(object)
  if (!is.null(fit$design_spec$weights_code) || needs_trials(fit, NULL)) {
    check_has_data(fit, "`weights()`")
    pad_excluded_rows(fit, copy_value(fit$frame[["(weights)"]]))
  }
}

#' @rdname metaridge-methods
#' @export
na.action.metaridge <- function(object, ...) {
  check_dots_empty(...)
  fit <- upgrade_fit(object)
  if (!is.null(fit$design_spec)) {
    check_has_data(fit, "`na.action()`")
    attr(fit$frame, "na.action")
  }
}

check_has_formula <- function(fit) {
  if (is.null(fit$design_spec)) {
    signal_error("formula", "A fit to a task list has no formula.")
  }
}

#' @rdname metaridge-methods
#' @export
formula.metaridge <- function(x, ...) {
  check_dots_empty(...)
  fit <- upgrade_fit(x)
  check_has_formula(fit)
  result <- fit$design_spec$formula
  original <- restore_call(fit, environment(result))$formula
  `environment<-`(result, environment(original))
}

#' @rdname metaridge-methods
#' @export
model.frame.metaridge <- function(formula, ...) {
  check_dots_empty(...)
  fit <- upgrade_fit(formula)
  check_has_formula(fit)
  check_has_data(fit, "`model.frame()`")
  copy_frame(fit$frame)
}
