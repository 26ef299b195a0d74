#' The properties of an estimator
#'
#' @param grouping String: how columns are grouped for standardisation; see
#'   `build_column_groups()`. `"joint"` suits an estimate that is the same in
#'   any basis.
#' @param criterion `NULL`, or the printed name of the likelihood criterion that
#'   it minimises.
#' @param mean_inference String: `"reml"` or `"ml"` for Satterthwaite's degrees
#'   of freedom under that criterion, or `"cluster_robust"`.
#' @param is_stacked Flag: does it stack candidates on held-out tasks? Such an
#'   estimate always needs folds, and has no parameter count.
#' @param is_penalised Flag: is it an estimator of `hypercov()`, with `lambda`,
#'   `solver` and `standardize`?
#' @param has_two_stages Flag: does it take `L0`?
#' @param fits_families Flag: does it fit binary and count responses?
#' @noRd
define_estimator <- function(
  grouping = "joint",
  criterion = NULL,
  mean_inference = "cluster_robust",
  is_stacked = FALSE,
  is_penalised = FALSE,
  has_two_stages = FALSE,
  fits_families = FALSE
) {
  as.list(environment())
}

# The only table of methods. Other code tests properties, never names.
estimators <- list(
  auto = define_estimator("term", is_stacked = TRUE, fits_families = TRUE),
  reml = define_estimator(
    criterion = "REML criterion",
    mean_inference = "reml"
  ),
  ml = define_estimator(
    criterion = "Deviance",
    mean_inference = "ml",
    fits_families = TRUE
  ),
  moment = define_estimator("column", is_penalised = TRUE),
  correlation = define_estimator(
    "column",
    is_penalised = TRUE,
    has_two_stages = TRUE
  )
)

get_estimator <- function(method) estimators[[method]]

#' The names of the methods with a property
#' @param property String: a flag of `define_estimator()`.
#' @param value Flag: its required value.
#' @noRd
list_methods <- function(property, value = TRUE) {
  names(estimators)[vapply(estimators, `[[`, NA, property) == value]
}

#' The estimator's options, as the C++ core reads them
#'
#' @param method,solver Strings.
#' @param lambda,L0,sigma2 The user's arguments.
#' @param can_tune Flag: may `lambda` and `L0` be vectors, and `lambda` `NULL`?
#' @noRd
new_estimator_settings <- function(
  method,
  lambda,
  L0,
  sigma2,
  can_tune,
  solver = "auto"
) {
  solver <- check_choice(solver, "solver", c("auto", "riemannian"))
  check_applicability(!is.null(L0), "L0", method, "has_two_stages")
  check_applicability(!is.null(lambda), "lambda", method, "is_penalised")
  check_applicability(solver != "auto", "solver", method, "is_penalised")
  list(
    method = method,
    lambda = as.double(check_number(
      lambda,
      "lambda",
      allow_vector = can_tune,
      allow_null = can_tune
    )),
    L0 = as.integer(check_number(
      L0,
      "L0",
      min = 1,
      whole = TRUE,
      allow_vector = can_tune,
      allow_null = TRUE
    )),
    sigma2 = check_number(sigma2, "sigma2", allow_null = TRUE),
    riemannian = solver == "riemannian",
    start = NULL,
    folds = 1L,
    has_content_folds = FALSE
  )
}

#' @param is_supplied Flag: did the user supply the argument?
#' @param name,method Strings: the argument and the method.
#' @param property String: the flag of the methods that take the argument.
#' @noRd
check_applicability <- function(is_supplied, name, method, property) {
  if (is_supplied && !get_estimator(method)[[property]]) {
    signal_error(
      "argument",
      "`{name}` applies only if `method` is",
      "{.or {.val {list_methods(property)}}}; it is {.val {method}}."
    )
  }
}

#' How the C++ core standardises the columns
#'
#' @param settings From `new_estimator_settings()`.
#' @param standardize Flag.
#' @return `list(grouping, uses_raw_units)`.
#' @noRd
choose_standardisation <- function(settings, standardize) {
  estimator <- get_estimator(settings$method)
  if (!estimator$is_penalised) {
    return(list(grouping = estimator$grouping, uses_raw_units = FALSE))
  }
  # Without a penalty, a one-stage estimate is the same in any basis.
  is_invariant <- !estimator$has_two_stages && identical(settings$lambda, 0)
  list(
    grouping = if (standardize && !is_invariant) {
      estimator$grouping
    } else {
      "joint"
    },
    uses_raw_units = !standardize && !is_invariant
  )
}

needs_folds <- function(settings) {
  estimator <- get_estimator(settings$method)
  estimator$is_stacked ||
    estimator$is_penalised && length(settings$lambda) != 1 ||
    estimator$has_two_stages && length(settings$L0) != 1
}
