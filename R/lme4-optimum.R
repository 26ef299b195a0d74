# Our optimum in the form that lme4's optimisers return, checked by lme4's own
# deviance function.

# The largest difference between our criterion and lme4's at the same
# parameters. For glmer it includes the error of lme4's inner iteration, whose
# determinant has the weights of the step before the last.
max_criterion_difference <- c(lmer = 1e-3, glmer = 0.05)

# A finite-difference Hessian in m parameters takes 2 m^2 evaluations. For a
# linear model it only checks convergence, and up to this m it takes fewer than
# lme4's optimiser. For other families it gives the standard errors, and the
# limit is lme4 2's `check.conv.nparmax`.
max_differentiated_parameters <- c(lmer = 6, glmer = 19)

#' Why the solver does not fit a parsed model, or `NULL`
#' @inheritParams build_lme4_problem
#' @noRd
find_unsupported_feature <- function(parsed, response) {
  if (any(list_term_structures(parsed) == "other")) {
    "the solver fits only unstructured and heterogeneous diagonal covariances"
  } else if (any(response$weights == 0)) {
    "some rows have weight zero, and lme4 counts them as observations"
  } else if (any(vapply(parsed$reTrms$flist, nlevels, 1L) < 2)) {
    "a grouping factor has one level"
  }
}

#' Run the solver on a parsed model
#'
#' @inheritParams build_lme4_problem
#' @return `list(start, parameters, criterion)`, the solution as lme4's argument
#'   `start` and as that of its deviance function; or `list(failure)`, the
#'   reason.
#' @noRd
solve_lme4_model <- function(parsed, response, node_count = 1) {
  failure <- find_unsupported_feature(parsed, response)
  if (!is.null(failure)) {
    return(list(failure = failure))
  }
  fit <- tryCatch(
    {
      problem <- build_lme4_problem(parsed, response, node_count)
      fit_problem(problem)
    },
    metaridge_error = function(e) sub("[.]$", "", conditionMessage(e))
  )
  if (is.character(fit)) {
    return(list(failure = fit))
  }
  if (!is.null(fit$separating_columns)) {
    return(list(failure = "the fixed effects separate the response"))
  }
  if (!fit$converged || fit$sigma2 == 0) {
    return(list(failure = "the solver did not converge"))
  }
  start <- list(theta = extract_theta(fit, problem))
  start$fixef <- if (!is.null(fit$family)) unname(fixef(fit))
  list(
    start = start,
    parameters = unlist(start, use.names = FALSE),
    criterion = fit$deviance
  )
}

#' One of lme4's stages of optimisation, as `function(start, control, verbose)`
#'
#' @param optimise `lme4::optimizeLmer()` or `lme4::optimizeGlmer()`.
#' @param devfun lme4's deviance function.
#' @param ... Further arguments of `optimise`.
#' @noRd
new_lme4_search <- function(optimise, devfun, ...) {
  function(start, control, verbose) {
    optimise(
      devfun,
      optimizer = get_last_optimizer(control),
      restart_edge = control$restart_edge,
      boundary.tol = control$boundary.tol,
      start = start,
      verbose = verbose,
      control = control$optCtrl,
      calc.derivs = control$calc.derivs,
      use.last.params = control$use.last.params,
      ...
    )
  }
}

get_last_optimizer <- function(control) {
  optimizers <- c(control$optimizer)
  optimizers[[length(optimizers)]]
}

#' The result of a search that stays at its start
#'
#' @param search From `new_lme4_search()`.
#' @param start Its argument.
#' @param value Number: the criterion there.
#' @param has_derivatives Flag.
#' @noRd
build_stationary_optimum <- function(search, start, value, has_derivatives) {
  return_start <- function(fn, par, lower, upper, control) {
    list(par = par, fval = value, conv = 0, feval = 1, message = "metaridge")
  }
  control <- list(
    optimizer = return_start,
    restart_edge = FALSE,
    boundary.tol = 0,
    optCtrl = list(),
    calc.derivs = has_derivatives,
    # This omits a further evaluation, which only derivatives make necessary.
    use.last.params = !has_derivatives
  )
  search(start, control, 0L)
}

#' Add lme4's criterion to a solution as `value`, or a `failure` if it differs
#' from ours or exceeds that of the user's `start`. lme4's Laplace criterion
#' differs for a link that is not canonical, since it has the expected
#' information; the solution then `is_good_start`.
#'
#' @param solution From `solve_lme4_model()`.
#' @inheritParams new_lme4_search
#' @inheritParams build_stationary_optimum
#' @param model_type String: `"lmer"` or `"glmer"`.
#' @noRd
verify_solution <- function(solution, devfun, search, start, model_type) {
  if (!is.null(solution$failure)) {
    return(solution)
  }
  tolerance <- max_criterion_difference[[model_type]]
  compute_value <- function(x) tryCatch(devfun(x), error = function(e) NA)
  start_value <- if (!is.null(start)) {
    # lme4 validates `start`, and converts it to a vector.
    parameters <- build_stationary_optimum(search, start, NA, FALSE)$par
    compute_value(parameters)
  }
  value <- solution$value <- compute_value(solution$parameters)
  state <- environment(devfun)
  # lme4's quadrature may omit the log likelihood of the saturated model.
  constants <- c(
    0,
    if (isTRUE(state$nAGQ > 1)) state$resp$aic() - state$resp$resDev()
  )
  is_verified <- function(value) {
    isTRUE(any(abs(value + constants - solution$criterion) <= tolerance))
  }
  if (model_type == "glmer" && is.finite(value) && !is_verified(value)) {
    # The error of lme4's inner iteration grows with the rows. It vanishes if
    # that iteration starts from the predictor at which it ended.
    state$lp0 <- state$resp$eta - state$baseOffset
    value <- solution$value <- compute_value(solution$parameters)
  }
  if (!is_verified(value)) {
    solution$failure <- sprintf(
      "lme4's criterion at the solution is %.4f, and the solver's is %.4f",
      value,
      solution$criterion
    )
    solution$is_good_start <- model_type == "glmer" && is.finite(value)
  } else if (isTRUE(start_value < value - tolerance)) {
    solution$failure <- "`start` has a lower criterion than the solution"
  }
  solution
}

report_lme4_fallback <- function(failure) {
  signal_message(
    "lme4_optimizer",
    sprintf("Fitting with lme4's optimizer: %s.", failure)
  )
}

#' A verified solution as lme4's optimum, after any search that `control` names
#'
#' @inheritParams verify_solution
#' @param control The user's control object.
#' @param default The default of its `optimizer`.
#' @param verbose Integer.
#' @noRd
accept_solution <- function(solution, search, control, default, verbose) {
  if (verbose > 0) {
    cat(sprintf("metaridge: criterion %.6f\n", solution$value))
  }
  if (length(control$optCtrl) == 0 && identical(control$optimizer, default)) {
    return(build_stationary_optimum(
      search,
      solution$start,
      solution$value,
      control$calc.derivs
    ))
  }
  signal_message(
    "lme4_continuation",
    "The optimizer in `control` continues from metaridge's optimum. Omit",
    "`optimizer` and `optCtrl` to save that time."
  )
  search(solution$start, control, verbose)
}

#' Is the finite-difference Hessian computed?
#'
#' @param control The user's control object.
#' @param call The matched call. In lme4 1.1 only it tells an explicit
#'   `calc.derivs = TRUE` from the default.
#' @inheritParams verify_solution
#' @noRd
needs_derivatives <- function(control, call, devfun, model_type) {
  has_automatic_default <- !is.null(control$checkConv$check.conv.nobsmax)
  is_explicit <- isFALSE(control$calc.derivs) ||
    has_automatic_default && isTRUE(control$calc.derivs) ||
    "calc.derivs" %in% names(call$control) && !is.null(control$calc.derivs)
  if (is_explicit) {
    return(control$calc.derivs)
  }
  state <- environment(devfun)
  length(state$lower) <= max_differentiated_parameters[[model_type]] &&
    length(state$resp$y) < min(control$checkConv$check.conv.nobsmax, Inf)
}
