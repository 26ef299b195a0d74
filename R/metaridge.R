#' Learn from many small regressions
#'
#' Fits a model in which every task (a customer, store, school, patient) has its
#' own coefficients, drawn around a common mean with a covariance that is
#' learned from all tasks. [predict.metaridge()] then needs only a few rows of a
#' new task.
#'
#' @section Methods:
#' * `"auto"` blends diagonal, sparse, low-rank and full estimates of the
#'   covariance, with weights chosen on held-out tasks. Unless `sigma2` is
#'   given, it also learns how tasks differ in noise and in the size of their
#'   effects, if they do; `sigma()` and `VarCorr()` are then averages over
#'   tasks. The mean is the generalized least-squares estimate. It uses no
#'   random numbers, and does not depend on task labels, on the order of rows or
#'   terms, on units, on the coding of factors or, with an intercept, on
#'   origins. Use it to predict.
#' * `"reml"` and `"ml"` give the fit of `lme4::lmer()`. A singular covariance
#'   is an ordinary result. Use them to test and to report variances.
#' * `"moment"` and `"correlation"` are the estimators of [hypercov()], applied
#'   to the residuals from the mean.
#'
#' @section Formulas:
#' In `y ~ x1 + x2 | task` every term varies by task, and `.` stands for all
#' other columns. In lme4's `y ~ x1 + z + (x1 | task)` only the terms before the
#' bar vary. `0 +`, `offset()` and several bars for the same task work as in
#' lme4. `||` makes all the columns uncorrelated, those of a factor too. lme4's
#' `us(x | g)` is `(x | g)`, and `diag(x | g)` is `(x || g)`; `cs()` and `ar1()`
#' are refused. In lme4, `y ~ x | task` without parentheses, and `||` with a
#' factor, mean other models.
#'
#' There may be any number of grouping factors, crossed as in
#' `(x | a) + (1 | b)` or nested as in `(1 | a/b)`; `a:b` makes one factor of
#' two columns. The *task factor* is the one with most random-effects columns,
#' then most levels. See `vignette("factors")`.
#'
#' `s(x)` is the linear term `x` plus a curve whose smoothness is learned, for a
#' number, date or time. Outside a bar it is in the mean, and inside each level
#' has its own. `s(x, k = )` sets the number of basis functions, which is
#' otherwise 24 in the mean and 10 per level. Beyond the training range a curve
#' continues linearly. With fewer than five distinct values it is the linear
#' term. See `vignette("curves")`.
#'
#' A fixed factor of 300 levels or more is held sparsely if it is a main effect
#' with treatment contrasts, beside an intercept, and in no other term.
#'
#' Several factors, curves and sparse factors are *shared effects*. `"moment"`
#' and `"correlation"` fit neither of the first two. With shared effects
#' `"auto"` uses no folds: it shrinks each REML covariance towards a diagonal,
#' and that towards one variance for all slopes, by the fraction of the gain in
#' likelihood that chance would give. It learns scales per task only if curves
#' are the only shared effects.
#'
#' Statistics in a term, such as `mean(x)` in `I(x - mean(x))` or the breaks of
#' `cut(x, 3)`, keep their training values for new rows. A term such as
#' `rank(x)`, whose value depends on the other rows in any other way, can be
#' fitted but not evaluated on new rows. The fit stores the values and functions
#' that the formula uses, and no other column or object.
#'
#' @section Binary and count responses:
#' A binomial response is 0 or 1; logical; a factor or text with two levels, of
#' which the second is success (text is sorted as in the C locale);
#' `cbind(successes, failures)`; or a proportion with its number of trials as
#' `weights`. A count is a whole number that is not negative. The negative
#' binomial has the variance `mu + mu^2 / theta`, and `theta` is estimated.
#'
#' `"ml"` maximises the Laplace approximation, as `lme4::glmer()` does, or with
#' `nAGQ` an adaptive Gauss-Hermite quadrature. Laplace's variances are biased
#' if tasks have few binary rows. `"auto"` integrates by expectation
#' propagation, which has far less bias, and blends its estimates of the
#' covariance on held-out tasks. A weak prior, half-normal with scale 10, keeps
#' its standard deviations finite. With 500 tasks or more for each variance and
#' covariance, it fits them all without blending. The other methods require a
#' Gaussian response.
#'
#' Separation in the fixed effects and an overdispersed Poisson fit each give a
#' warning. See `vignette("conjoint")`.
#'
#' @param x A formula, a task list (see [metaridge-package]), or
#'   [shard_tasks()]. A task list's constant column serves as its intercept.
#' @param data Data frame with the formula's variables.
#' @param method String; see Methods.
#' @param lambda,L0 For `"moment"` and `"correlation"`: as in [hypercov()].
#'   `NULL` or a vector is tuned as in [cv_hypercov()].
#' @param sigma2 Number, not negative: the noise variance. `NULL` estimates it.
#' @param mean Flag: learn the mean of the coefficients? If `FALSE` it is zero.
#' @param ... Must be empty.
#' @param family `gaussian()`, `binomial()` with the link `"logit"`, `"probit"`
#'   or `"cloglog"`, `poisson()`, or `"negative_binomial"`: an object, a
#'   function or a name.
#' @param nAGQ Whole number from 1 to 100, for `"ml"` with a binary or count
#'   response: the quadrature's nodes per varying column. Above 1 it requires
#'   one grouping factor with at most 3 varying columns, and no `s()`.
#' @param subset,weights,na.action As in [lm()], for a formula or for shards
#'   with one. A row's noise has variance `sigma2 / weights`. For the other
#'   families, a weight multiplies the row's log likelihood. Empty text cells
#'   count as missing.
#' @param folds The number of folds, or a vector with one fold id per task in
#'   the order of `coef()`'s rows. Given a number, `"auto"` deals the tasks to
#'   folds by their data.
#' @param standardize Flag, for `"moment"` and `"correlation"`: does `lambda`
#'   apply to centred and scaled columns and response, not to the user's units?
#'   To repeat a tuned fit, give its `lambda` and `standardize = TRUE`.
#' @param solver String, for `"moment"` and `"correlation"`: as in [hypercov()].
#' @param keep_data Flag. `FALSE` keeps only what new tasks need, which is a few
#'   kilobytes and holds no row of the data. That includes the ids and effects
#'   of every other grouping factor that is not nested in the tasks, and up to
#'   7 quantiles of each variable in an `s()`.
#' @param control A [metaridge_control()].
#' @return A list of class `metaridge`, which [saveRDS()] keeps whole. See
#'   [metaridge-methods]. These elements may be read:
#' * `omega`: p times the covariance of the task factor's p varying
#'   coefficients;
#' * `mu`: the mean of every coefficient; `sigma2`: the noise variance;
#' * `theta`: the negative binomial's, if that is the family;
#' * `rank`: the rank of `omega`; `converged`: a flag;
#' * `identified`: `FALSE` if other variances fit the data equally well;
#' * `lambda`, `L0`: the values used; `cv`: how they were tuned, if they were.
#' @examples
#' schools <- as.data.frame(nlme::MathAchieve)
#' new <- schools$School == "1224"
#' fit <- metaridge(MathAch ~ SES + Minority + Sex | School, schools[!new, ])
#' summary(fit)
#'
#' # Five pupils of a new school are enough to adapt to it.
#' pupils <- schools[new, ]
#' predict(fit, pupils[6:8, ], context = pupils[1:5, ], interval = "prediction")
#'
#' metaridge(distance ~ age + Sex + (age | Subject), nlme::Orthodont, "reml")
#'
#' # Nested factors, and a curve per task.
#' metaridge(yield ~ nitro + (1 | Block / Variety), nlme::Oats, "reml")
#' metaridge(weight ~ s(Time) | Plot, nlme::Soybean)
#'
#' cases <- cbind(ncases, ncontrols) ~ as.integer(alcgp) + (1 | agegp)
#' metaridge(cases, esoph, family = binomial)
#' @export
metaridge <- function(
  x,
  data,
  method = "auto",
  lambda = NULL,
  L0 = NULL,
  sigma2 = NULL,
  mean = TRUE,
  ...,
  family = stats::gaussian(),
  nAGQ = 1,
  subset,
  weights,
  na.action = getOption("na.action"),
  folds = 5,
  standardize = is.null(lambda),
  solver = c("auto", "riemannian"),
  keep_data = TRUE,
  control = metaridge_control()
) {
  check_dots_empty(...)
  call <- match.call()
  problem <- prepare_fit_problem(environment(), names(call))
  # Through a wrapper's `...`, the matched call has only `..1`.
  call[names(problem$extras)] <- problem$extras
  if (!problem$keep_data || is_sharded(x)) {
    # The fit will have no rows from which to compute it on demand.
    estimator <- get_estimator(problem$settings$method)
    problem$settings$mean_inference <- estimator$mean_inference
  }
  is_formula <- inherits(x, "formula")
  # lapply() passes `X[[i]]`, whose value changes after this call.
  if (identical(call[[1]], quote(FUN))) {
    call$x <- x
    if (is_formula && !missing(data)) call$data <- data
  }
  environments <- repeat_environment(call, parent.frame())
  record <- record_call(
    call,
    environments,
    if (is_formula) x,
    problem$keep_data
  )
  fit <- store_problem(fit_problem(problem, record), problem)
  warn_unidentified(fit)
  warn_family_misfit(fit)
  warn_unconverged(fit)
  fit
}
