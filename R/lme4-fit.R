#' lme4's models and objects, with metaridge's solver
#'
#' Write `fit_lmer()` for `lmer()`, or `fit_glmer()` for `glmer()`, and change
#' nothing else. lme4 reads the formula and the data, metaridge finds the
#' optimum, and lme4 builds its own fitted object there. Everything that is
#' built on lme4 then works: `update()`, `confint()`, `bootMer()`, lmerTest,
#' emmeans, performance and broom.mixed among others. lme4 must be installed.
#'
#' @section When lme4's optimizer runs:
#' lme4 evaluates its own criterion at the solution. If that differs from the
#' solver's, or the solver does not fit the model, lme4's optimizer fits it, and
#' a message of class `metaridge_message_lme4_optimizer` gives the reason. The
#' solver does not fit weights of zero, or lme4 2's `cs()`, `ar1()` and
#' `diag(hom = TRUE)`. Its families are `binomial()`, with the logit, probit or
#' complementary log-log link, and `poisson()` with the log link; it does not
#' fit `nAGQ = 0`, or a response with separation. For the probit and
#' complementary log-log links, lme4's Laplace approximation is not the
#' solver's, so its optimizer usually continues from the solution.
#'
#' An `optimizer` or `optCtrl` in `control` is run from the solution, with a
#' message. Omit them for speed. `refit()`, `bootMer()` and `profile()` are
#' lme4's, and use its optimizer.
#'
#' @section Derivatives:
#' lme4 checks convergence by a finite-difference Hessian, which
#' `performance::check_convergence()` reads too. `fit_lmer()` computes it for up
#' to 6 covariance parameters. In `fit_glmer()` it also gives the standard
#' errors, and is computed for up to 19 parameters, the fixed effects included;
#' beyond, as in lme4 2, the standard errors take the covariance as known. To
#' compute it for any model, write `calc.derivs = TRUE` in the call of
#' `lmerControl()` or `glmerControl()`. The solver's exact gradient replaces
#' lme4's check of the gradient, unless `control` changes `check.conv.grad`.
#'
#' @param formula,data,REML,control,devFunOnly As in [lme4::lmer()].
#' @param subset,weights,na.action,offset,contrasts As in [lme4::lmer()].
#' @param start As in [lme4::lmer()]. The solver needs none. If its criterion is
#'   lower than the solution's, lme4's optimizer runs from it.
#' @param verbose Integer. If positive, print the criterion of the solution, and
#'   the steps of any of lme4's optimizers.
#' @return An `lmerMod` or `glmerMod`; see [lme4::merMod-class]. If lmerTest is
#'   attached the first is an `lmerModLmerTest`, as from lmerTest's `lmer()`.
#'   `fit@optinfo$message` is `"metaridge"` if no optimizer of lme4 ran.
#' @seealso [metaridge()], which scales further and adapts to new groups;
#'   `vignette("from-lme4")`.
#' @examplesIf requireNamespace("lme4", quietly = TRUE)
#' fit <- fit_lmer(distance ~ age + Sex + (age | Subject), nlme::Orthodont)
#' summary(fit)
#' anova(update(fit, . ~ . - Sex), fit)
#' fit_glmer(cbind(incidence, size - incidence) ~ period + (1 | herd),
#'   data = lme4::cbpp, family = binomial
#' )
#' @export
fit_lmer <- function(
  formula,
  data = NULL,
  REML = TRUE,
  control = lme4::lmerControl(),
  start = NULL,
  verbose = 0L,
  subset,
  weights,
  na.action,
  offset,
  contrasts = NULL,
  devFunOnly = FALSE
) {
  check_lme4_installed("fit_lmer()")
  call <- match.call()
  caller <- parent.frame()
  if (is.list(control) && !inherits(control, "lmerControl")) {
    control <- do.call(lme4::lmerControl, control)
  }
  # Nothing is to be optimised, or lme4 has an error message for `control`.
  if (devFunOnly || !is.list(control) || length(control$optimizer) == 0) {
    return(delegate_to_lme4(call, "lmer", caller))
  }
  parsing_call <- call
  parsing_call$control <- control
  parsed <- evaluate_in_lme4(parsing_call, "lFormula", caller)
  if (NCOL(parsed$fr[[1]]) > 1) {
    signal_error("column", "The response must be a vector; it is a matrix.")
  }
  devfun <- lme4::mkLmerDevfun(
    parsed$fr,
    parsed$X,
    parsed$reTrms,
    parsed$REML,
    start,
    verbose,
    control
  )
  optimum <- optimise_lmer(devfun, parsed, control, start, verbose, call)
  fit <- build_lme4_object(optimum, devfun, parsed, control, call)
  if ("package:lmerTest" %in% search()) {
    fit <- convert_to_lmer_test(fit, caller)
  }
  fit
}

#' @inheritParams build_lme4_object
#' @param start,verbose The arguments of `fit_lmer()`.
#' @return The result of `lme4::optimizeLmer()`.
#' @noRd
optimise_lmer <- function(devfun, parsed, control, start, verbose, call) {
  # lme4 2 omits the derivatives of a singular fit, unless they are requested.
  is_forced <- isTRUE(control$calc.derivs) &&
    "force.calc.derivs" %in% names(formals(asNamespace("lme4")$optwrap))
  search <- if (is_forced) {
    new_lme4_search(lme4::optimizeLmer, devfun, force.calc.derivs = TRUE)
  } else {
    new_lme4_search(lme4::optimizeLmer, devfun)
  }
  control$calc.derivs <- needs_derivatives(control, call, devfun, "lmer")
  state <- environment(devfun)
  initial_theta <- state$pp$theta + 0
  solution <- solve_lme4_model(parsed, state$resp)
  solution <- verify_solution(solution, devfun, search, start, "lmer")
  if (is.null(solution$failure)) {
    default <- formals(lme4::lmerControl)$optimizer
    return(accept_solution(solution, search, control, default, verbose))
  }
  report_lme4_fallback(solution$failure)
  state$pp$setTheta(initial_theta)
  search(start, control, verbose)
}

#' lmerTest's subclass of a fit
#'
#' @param fit An `lmerMod`.
#' @param caller The environment in which lmerTest evaluates its call again.
#' @noRd
convert_to_lmer_test <- function(fit, caller) {
  eval(as.call(list(lmerTest::as_lmerModLmerTest, fit)), caller)
}
