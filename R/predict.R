#' Predict known and new tasks
#'
#' A task's coefficients are the generalized ridge estimate from all its
#' labelled rows: those of the fit, of [adapt()] and of `context`. A task with
#' no labelled rows gets the mean coefficients, and one message counts such
#' tasks. A row's prediction does not depend on the other rows of `newdata`.
#'
#' Intervals and densities are Student's t, and include the uncertainty of the
#' task's coefficients and of the mean. If a proportion s of a row's variance is
#' due to the covariance between tasks, the estimated variances give it
#' `1 / df = s^2 / (tasks - 1) + (1 - s)^2 / (rows - fixed effects)`. So few
#' tasks widen the interval of a new task, but hardly that of a task with many
#' rows.
#'
#' With several grouping factors, an unseen level of any of them gets the mean,
#' and its variance widens the interval. Each such variance has its factor's
#' levels less one as degrees of freedom. Intervals come from the joint
#' posterior of all effects, which takes about a fifth of the time of a fit.
#' With `keep_data = FALSE` they neglect the posterior covariance between two
#' levels, beyond what the mean causes.
#'
#' Where the default has found that tasks differ in scale, each task's rows also
#' update its noise variance and the variance of its coefficients. Noisy tasks
#' then get wider intervals, and tasks with few rows fewer degrees of freedom.
#'
#' A row that depends on a coefficient that the training data do not identify,
#' such as that of a column that was constant, gets a warning and NA bounds. So
#' do the rows of a task that has such a row in `context` or from [adapt()].
#'
#' @section Binary and count responses:
#' A row's linear predictor has a normal posterior, which includes the
#' uncertainty of the mean. `"link"` is its centre: the mode for `"ml"`, and
#' otherwise the mean. `"response"` and `"log_density"` integrate over it, by
#' expectation propagation for every method. So `"response"` is not the inverse
#' link of `"link"`, and with `re.form = NA` it is the average over tasks.
#'
#' A prediction interval is on the response scale. Its bounds are counts or
#' proportions of successes, so it covers at least `level`. The numbers of
#' trials are `weights`, or else the row sums of a two-column response in
#' `newdata`.
#'
#' @inheritSection adapt Unnamed task lists
#' @param object A [metaridge()] fit.
#' @param newdata Data frame with the predictors and the task. For a fit to a
#'   task list, a task list, in which `y` is not needed. If omitted, the rows of
#'   the fit.
#' @param context `NULL`, or labelled rows for [adapt()] to take first.
#' @param interval String: `"confidence"` for a row's expected response, and
#'   `"prediction"` for the response itself.
#' @param level Number between 0 and 1.
#' @param ... Must be empty.
#' @param type String. `"link"` gives the linear predictor, and `"response"` the
#'   expected response; they are equal for the Gaussian family. `"log_density"`
#'   gives the logarithm of the predictive density of each row's response, which
#'   `newdata` must then have.
#' @param re.form `NULL` uses each task's coefficients. `NA` or `~0` predicts
#'   the population mean, and needs no task column; its prediction interval is
#'   that of a new task.
#' @param weights For a prediction interval or a density: a numeric vector with
#'   one value, or one per row of `newdata`, to whose columns it may refer.
#'   `NULL` evaluates the fit's `weights`, if it has any, on `newdata`. It does
#'   not apply to `context`; use [adapt()].
#' @param control A [metaridge_control()], for its `threads`.
#' @return A numeric vector with one value per row, in order; NA where the row
#'   has a missing value. With an interval, a matrix of `fit`, `lwr` and `upr`.
#' @examples
#' growth <- as.data.frame(nlme::Orthodont)
#' fit <- metaridge(distance ~ age | Subject, growth)
#' seen <- data.frame(Subject = "new", age = c(8, 10), distance = c(27, 29))
#' ahead <- data.frame(Subject = c("new", "M01"), age = 14)
#' predict(fit, ahead, context = seen, interval = "prediction")
#' predict(fit, data.frame(age = 14), re.form = NA)
#' predict(fit, cbind(ahead, distance = 31), seen, type = "log_density")
#' @export
predict.metaridge <- function(
  object,
  newdata = NULL,
  context = NULL,
  interval = c("none", "confidence", "prediction"),
  level = 0.95,
  ...,
  type = c("link", "response", "log_density"),
  re.form = NULL,
  weights = NULL,
  control = metaridge_control()
) {
  check_dots_empty(...)
  fit <- upgrade_fit(object)
  interval <-
    check_choice(interval, "interval", c("none", "confidence", "prediction"))
  type <- check_prediction_type(fit, type, !missing(type), interval)
  is_density <- type == "log_density"
  has_noise <- is_density || interval == "prediction"
  if (!missing(level)) {
    level <- check_level(level)
    if (interval == "none") warn_ignored_argument("level", "without `interval`")
  }
  control <- check_control(control)
  is_population <- check_re_form(re.form)
  if (!missing(weights)) {
    weights <- evaluate_weights(rlang::enquo(weights), newdata)
  }
  if (!is.null(weights) && !has_noise) {
    warn_ignored_argument(
      "weights",
      "without a prediction interval or a density"
    )
  }
  batch <- NULL
  if (!is.null(context) && is_population) {
    warn_ignored_argument("context", "with `re.form = NA`")
  } else if (!is.null(context)) {
    batch <- read_labelled_batch(fit, context, "context")
    fit <- add_labelled_batch(fit, batch, control)
  }
  query <- if (is.null(newdata)) {
    build_training_query(fit, weights)
  } else if (is.null(fit$design_spec)) {
    is_reported <- isTRUE(batch$is_positional)
    build_task_list_query(
      fit,
      newdata,
      weights,
      is_population,
      is_reported,
      is_density
    )
  } else {
    roles <- list_query_roles(
      fit,
      is_population,
      is_density,
      has_noise,
      weights
    )
    frame <- build_new_frame(
      fit$design_spec,
      newdata,
      "newdata",
      roles,
      weights
    )
    build_frame_query(fit, frame, is_labelled = is_density)
  }
  if (is_density && is.null(newdata)) {
    query$response <- get_training_response(fit)
  }
  if (is_population) {
    query <- convert_to_population_query(fit, query)
  }
  result <- predict_query(fit, query, type, interval, level, control)
  if (is.null(newdata)) pad_excluded_rows(fit, result) else result
}

#' @inheritParams predict.metaridge
#' @param is_supplied Flag: did the user supply `type`?
#' @noRd
check_prediction_type <- function(fit, type, is_supplied, interval) {
  type <- check_choice(type, "type", c("link", "response", "log_density"))
  if (type == "log_density" && interval != "none") {
    signal_error("argument", "`type = \"log_density\"` has no `interval`.")
  }
  if (is.null(fit$family) || interval != "prediction") {
    return(type)
  }
  if (is_supplied && type == "link") {
    signal_error(
      "argument",
      "For the {fit$family$name} family, `interval = \"prediction\"` requires",
      "`type = \"response\"`."
    )
  }
  "response"
}

#' The `roles` of `build_new_frame()` that a prediction reads
#' @noRd
list_query_roles <- function(
  fit,
  is_population,
  is_density,
  has_noise,
  weights
) {
  c(
    "predictors",
    if (!is_population) "task",
    if (has_noise) "weights",
    if (is_density || has_noise && needs_trials(fit, weights)) "response"
  )
}

remove_random_effects <- function(fit) {
  fit$standardised_model$covariance_factor[] <- 0
  fit$standardised_model$task_scales <- NULL
  fit
}

#' Does `re.form` request the population mean?
#' @noRd
check_re_form <- function(re_form) {
  if (is.null(re_form)) {
    return(FALSE)
  }
  is_empty_formula <- inherits(re_form, "formula") &&
    identical(as.list(re_form)[-1], list(0))
  if (!identical(re_form, NA) && !is_empty_formula) {
    signal_error("argument", "`re.form` must be NULL, NA or `~0`.")
  }
  TRUE
}

#' @param fit A fit in the current format.
#' @param query From `new_query()`.
#' @param effects Double matrix with a row per task of the query.
#' @param control A `metaridge_control`.
#' @noRd
compute_linear_predictor <- function(fit, query, effects, control) {
  values <- predict_tasks(query$tasks, fit$standardised_model, effects, control)
  if (!is.null(query$levels)) {
    values <- values + sum_level_effects(fit, query$tasks$rows$x, query$levels)
  }
  if (is.null(query$offset)) values else values + as.double(query$offset)
}

#' Each row's expected response, without the rows that have missing values
#' @inheritParams compute_linear_predictor
#' @noRd
predict_location <- function(fit, query, control) {
  if (is.null(query$tasks)) {
    return(double())
  }
  effects <- get_task_effects(fit$task_table, query$task_indices)
  compute_linear_predictor(fit, query, effects, control)
}

#' @inheritParams compute_linear_predictor
#' @inheritParams predict.metaridge
#' @noRd
predict_query <- function(fit, query, type, interval, level, control) {
  if (!is.null(fit$family)) {
    return(predict_family_query(fit, query, type, interval, level, control))
  }
  if (query$is_population && interval == "confidence") {
    fit <- remove_random_effects(fit)
  }
  pad_rows <- function(values) pad_missing_rows(values, query$is_complete)
  if (type == "log_density") {
    distribution <- predict_distribution(fit, query, "prediction", control)
    return(pad_rows(compute_log_density(distribution, query$response)))
  }
  if (interval == "none") {
    return(pad_rows(predict_location(fit, query, control)))
  }
  distribution <- predict_distribution(fit, query, interval, control)
  values <- pad_rows(distribution$location)
  margin <- pad_rows(compute_margin(fit, distribution, level))
  cbind(fit = values, lwr = values - margin, upr = values + margin)
}

pad_missing_rows <- function(values, is_complete) {
  if (all(is_complete)) {
    return(values)
  }
  replace(rep(NA_real_, length(is_complete)), is_complete, values)
}
