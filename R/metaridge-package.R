#' @description
#' metaridge learns how the coefficients of many small regressions vary
#' together, and predicts a new task from a few rows.
#'
#' Start with [metaridge()], [predict.metaridge()] and [adapt()].
#' [cv_metaridge()] measures the error on new tasks, and [suggest_rows()]
#' chooses the rows to label. The estimators of the paper, exactly as it states
#' them, are [hypercov()], [cv_hypercov()], [ridge_coef()] and [ridge_risk()].
#'
#' @section Task lists:
#' A task list is `list(list(X = , y = ), ...)`, optionally named. Each `X` is a
#' numeric matrix or data frame with the same p columns, and `y` has one number
#' per row. Named columns may come in any order. Tasks may differ in size, be
#' shorter than p or be rank deficient. No intercept is added.
#'
#' @section Conditions:
#' Errors inherit from `metaridge_error`, warnings from `metaridge_warning` and
#' messages from `metaridge_message`. A second class gives the cause, such as
#' `metaridge_error_task`, `metaridge_error_column`, `metaridge_error_argument`,
#' `metaridge_error_formula`, `metaridge_error_limit`, `metaridge_error_worker`,
#' `metaridge_warning_convergence` or `metaridge_message_new_tasks`.
#'
#' @references Jin, Balasubramanian and Paul (2024). Meta-learning with
#'   generalized ridge regression: high-dimensional asymptotics, optimality and
#'   hyper-covariance estimation. \doi{10.48550/arXiv.2403.19720}
#' @useDynLib metaridge, .registration = TRUE
#' @importFrom Rcpp sourceCpp
#' @importFrom stats coef confint fitted formula logLik model.frame na.action
#' @importFrom stats anova df.residual drop1 family model.matrix terms
#' @importFrom stats nobs predict residuals sigma simulate update vcov weights
#' @aliases metaridge-package NULL
#' @keywords internal
"_PACKAGE"

#' @importFrom nlme fixef
#' @export
nlme::fixef

#' @importFrom nlme ranef
#' @export
nlme::ranef

#' @importFrom nlme VarCorr
#' @export
nlme::VarCorr

#' @importFrom generics tidy
#' @export
generics::tidy

#' @importFrom generics glance
#' @export
generics::glance

#' @importFrom generics augment
#' @export
generics::augment
