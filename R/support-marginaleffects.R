# The methods for marginaleffects, for insight, through which it reads a model,
# and for performance.

.onLoad <- function(libname, pkgname) {
  classes <- union(getOption("marginaleffects_model_classes"), "metaridge")
  options(marginaleffects_model_classes = classes)
}

#' @exportS3Method marginaleffects::get_coef
get_coef.metaridge <- function(model, ...) {
  get_estimable_effects(upgrade_fit(model))
}

#' @exportS3Method marginaleffects::set_coef
set_coef.metaridge <- function(model, coefs, ...) {
  fit <- upgrade_fit(model)
  columns <- setdiff(fit$fixed_columns, fit$aliased_columns)
  changes <- replace(0 * fit$mu, columns, coefs - fit$mu[columns])
  fit$mu <- fit$mu + changes
  # The last column of the transform is the offset of the coefficients.
  transform <- fit$standardised_model$transform
  last <- ncol(transform)
  transform[, last] <- transform[, last] + changes[seq_len(nrow(transform))]
  fit$standardised_model$transform <- transform
  fit
}

#' @exportS3Method marginaleffects::get_vcov
get_vcov.metaridge <- function(model, vcov = NULL, ...) {
  if (isFALSE(vcov)) {
    return(NULL)
  }
  fit <- upgrade_fit(model)
  check_linear_mean(fit, "marginaleffects")
  if (is.null(vcov) || isTRUE(vcov)) {
    return(stats::vcov(fit, complete = FALSE))
  }
  if (!is.matrix(vcov)) {
    signal_error(
      "argument",
      "`vcov` must be TRUE, FALSE or a matrix; it is {describe_value(vcov)}."
    )
  }
  NextMethod()
}

#' @exportS3Method marginaleffects::get_predict
get_predict.metaridge <- function(
  model,
  newdata = NULL,
  type = "response",
  re.form = NULL,
  ...
) {
  type <- check_choice(c(type, "response")[1], "type", c("response", "link"))
  if ("context" %in% ...names()) {
    signal_error("argument", "Pass `context` to `adapt()`, and use its result.")
  }
  if (!is.null(newdata)) {
    newdata <- as.data.frame(newdata)
  }
  # marginaleffects predicts once per coefficient, so a message would repeat.
  estimate <- withCallingHandlers(
    suppressMessages(predict(model, newdata, re.form = re.form)),
    metaridge_warning_not_estimable = function(w) {
      signal_error("not_estimable", "Not estimable. {conditionMessage(w)}")
    }
  )
  if (type == "response") {
    estimate <- family(model)$linkinv(estimate)
  }
  rows <- if (is.null(newdata$rowid)) seq_along(estimate) else newdata$rowid
  data.frame(rowid = rows, estimate = unname(estimate))
}

#' @exportS3Method insight::get_data
get_data.metaridge <- function(x, ...) {
  roles <- c("response", "predictors", "task")
  recover_training_columns(upgrade_fit(x), roles, "`get_data()`")
}

#' @exportS3Method insight::find_formula
find_formula.metaridge <- function(x, ...) {
  fit <- upgrade_fit(x)
  check_has_formula(fit)
  rhs <- fit$design_spec$formula[[3]]
  bars <- expand_bars(if (is_bar(rhs)) list(rhs) else split_bars(rhs)$bars)
  random <- lapply(bars, function(bar) stats::as.formula(call("~", bar)))
  structure(
    list(
      conditional = stats::formula(build_fixed_terms(fit)),
      random = if (length(random) == 1) random[[1]] else random
    ),
    class = c("insight_formula", "list")
  )
}

#' @exportS3Method performance::check_singularity
check_singularity.metaridge <- function(x, tolerance, ...) {
  if (!missing(tolerance)) {
    warn_ignored_argument("tolerance", "on a fit, which knows its rank")
  }
  factors <- list_grouping_factors(upgrade_fit(x))
  any(vapply(factors, function(x) x$rank < length(x$columns), NA))
}
