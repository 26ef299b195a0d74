#' @rdname fit_lmer
#' @param family,nAGQ,mustart,etastart As in [lme4::glmer()].
#' @export
fit_glmer <- function(
  formula,
  data = NULL,
  family = stats::gaussian,
  control = lme4::glmerControl(),
  start = NULL,
  verbose = 0L,
  nAGQ = 1L,
  subset,
  weights,
  na.action,
  offset,
  contrasts = NULL,
  mustart,
  etastart,
  devFunOnly = FALSE
) {
  check_lme4_installed("fit_glmer()")
  call <- match.call()
  caller <- parent.frame()
  # Nothing is to be optimised, or lme4 has a message for `control`.
  is_standard <- inherits(control, "glmerControl") &&
    length(unlist(control$optimizer)) > 0
  if (devFunOnly || !is_standard) {
    return(delegate_to_lme4(call, "glmer", caller))
  }
  if (is.character(family)) {
    family <- get(family, caller, mode = "function")
  }
  if (is.function(family)) {
    family <- family()
  }
  solution <- list(failure = find_unsupported_family(family, nAGQ))
  if (is.null(solution$failure)) {
    parsing_call <- call
    parsing_call[c("family", "control")] <- list(family, control)
    parsed <- evaluate_in_lme4(parsing_call, "glFormula", caller)
    devfun <- build_glmer_devfun(parsed, control)
    solution <- solve_lme4_model(parsed, environment(devfun)$resp, nAGQ)
  }
  if (is.null(solution$failure)) {
    # Each inner iteration of lme4 starts from the predictor that this leaves.
    try(devfun(solution$start$theta), silent = TRUE)
    devfun <- lme4::updateGlmerDevfun(devfun, parsed$reTrms, nAGQ)
    search <- new_lme4_search(
      lme4::optimizeGlmer,
      devfun,
      nAGQ = nAGQ,
      stage = 2
    )
    solution <- verify_solution(solution, devfun, search, start, "glmer")
  }
  if (!is.null(solution$failure)) {
    report_lme4_fallback(solution$failure)
    if (!isTRUE(solution$is_good_start)) {
      return(delegate_to_lme4(call, "glmer", caller))
    }
  }
  control$calc.derivs <- needs_derivatives(control, call, devfun, "glmer")
  default <- eval(formals(lme4::glmerControl)$optimizer)
  optimum <- if (is.null(solution$failure)) {
    accept_solution(solution, search, control, default, verbose)
  } else {
    search(solution$start, control, verbose)
  }
  build_lme4_object(optimum, devfun, parsed, control, call)
}

#' Why the solver does not fit a family, or `NULL`
#' @param family,node_count The arguments `family` and `nAGQ` of `fit_glmer()`.
#' @noRd
find_unsupported_family <- function(family, node_count) {
  is_supported <- inherits(family, "family") &&
    family$family %in% c("binomial", "poisson") &&
    family$link %in% family_links[[family$family]]
  if (!is_supported) {
    "the solver does not fit this `family` or link"
  } else if (isTRUE(node_count == 0)) {
    "the solver does not fit `nAGQ = 0`"
  }
}

#' lme4's deviance function of theta alone
#' @inheritParams build_lme4_object
#' @noRd
build_glmer_devfun <- function(parsed, control) {
  control$nAGQ0initStep <- TRUE
  arguments <- c(
    parsed[c("fr", "X", "reTrms", "family")],
    list(nAGQ = 0L, control = control)
  )
  # The function finds lme4's own through the environment of this call.
  do.call(lme4::mkGlmerDevfun, arguments, envir = asNamespace("lme4"))
}
