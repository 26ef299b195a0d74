# Calling lme4, and building its fitted object.

check_lme4_installed <- function(subject) {
  if (!requireNamespace("lme4", quietly = TRUE)) {
    signal_error(
      "package",
      "`{subject}` requires the package lme4. Install it, or use `metaridge()`."
    )
  }
}

#' Evaluate a call of ours as a call of one of lme4's functions
#'
#' @param call The matched call.
#' @param name String: the function.
#' @param env The caller's environment.
#' @noRd
evaluate_in_lme4 <- function(call, name, env) {
  call[[1]] <- call("::", quote(lme4), as.name(name))
  eval(call, env)
}

#' lme4's fitted object, after its checks of convergence
#'
#' @param optimum From `lme4::optimizeLmer()` or `lme4::optimizeGlmer()`.
#' @param devfun lme4's deviance function, last evaluated at the optimum.
#' @inheritParams join_lme4_designs
#' @inheritParams needs_derivatives
#' @noRd
build_lme4_object <- function(optimum, devfun, parsed, control, call) {
  state <- environment(devfun)
  # refit() and profile() search with the optimiser that the object names.
  attr(optimum, "optimizer") <- get_last_optimizer(control)
  # The solver has checked the exact gradient. lme4's finite differences include
  # the error of its inner iteration, and would warn at the optimum.
  default <- eval(
    formals(lme4::lmerControl)$check.conv.grad,
    asNamespace("lme4")
  )
  has_default_check <- identical(control$checkConv$check.conv.grad, default)
  if (has_default_check && identical(optimum$message, "metaridge")) {
    control$checkConv$check.conv.grad$action <- "ignore"
  }
  arguments <- list(
    derivs = attr(optimum, "derivs"),
    coefs = optimum$par,
    ctrl = control$checkConv,
    lbound = state$lower,
    ubound = state$upper,
    nobs = nrow(parsed$fr),
    ndim = length(state$lower)
  )
  is_accepted <- names(arguments) %in% names(formals(lme4::checkConv))
  convergence <- do.call(lme4::checkConv, arguments[is_accepted])
  call$formula <- parsed$formula
  lme4::mkMerMod(state, optimum, parsed$reTrms, parsed$fr, call, convergence)
}

#' Let lme4 fit a call alone, and keep our function in the object's call
#' @inheritParams evaluate_in_lme4
#' @noRd
delegate_to_lme4 <- function(call, name, env) {
  result <- evaluate_in_lme4(call, name, env)
  if (isS4(result)) {
    result@call[[1]] <- call[[1]]
  }
  result
}
