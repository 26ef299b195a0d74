# A fit in two stages: from the arguments of `metaridge()` to a problem, and
# from the problem, or one with other tasks, to the fit.

#' @param arguments The environment of a call of `metaridge()`.
#' @param supplied Character vector: the names of the supplied arguments.
#' @param allows_sparse Flag: may large fixed factors be sparse?
#' @return `list(input, settings, uses_raw_units, folds, keep_data, control,
#'   extras)`. `extras` has the expressions `subset` and `weights`, if supplied.
#' @noRd
prepare_fit_problem <- function(arguments, supplied, allows_sparse = TRUE) {
  method <- check_choice(arguments$method, "method", names(estimators))
  settings <- new_estimator_settings(
    method,
    arguments$lambda,
    arguments$L0,
    arguments$sigma2,
    TRUE,
    arguments$solver
  )
  # Building the default family object takes a twentieth of a small fit.
  family <- if (any(supplied == "family" | supplied == "nAGQ")) {
    check_family(arguments$family, arguments$nAGQ, settings)
  }
  settings$family <- family
  control <- check_control(arguments$control, allow_start = FALSE)
  keep_data <- check_flag(arguments$keep_data, "keep_data")
  scaling <- choose_standardisation(
    settings,
    check_flag(arguments$standardize, "standardize")
  )
  x <- get("x", arguments)
  check_metaridge_arguments(x, supplied, settings)
  check_shard_arguments(arguments, supplied)
  has_mean <- check_flag(arguments$mean, "mean")
  extras <- list()
  shards <- if (is_frame_shards(x)) x
  input <- if (is_formula_input(x)) {
    is_supplied <- function(name) has_argument(name, arguments, supplied)
    extras$subset <- if (is_supplied("subset")) substitute(subset, arguments)
    extras$weights <- if (is_supplied("weights")) substitute(weights, arguments)
    data <- if (is_supplied("data")) arguments$data
    if (!is.null(shards)) {
      x <- shards$formula
      data <- shards$header
    }
    design <- learn_design(
      x,
      data,
      extras,
      arguments$na.action,
      keep_data,
      control,
      all(
        allows_sparse,
        has_mean,
        !get_estimator(method)$is_penalised,
        !identical(settings$sigma2, 0),
        is.null(family)
      ),
      family,
      shards
    )
    if (is.null(shards)) {
      build_formula_input(design, scaling$grouping)
    } else {
      build_sharded_input(design, scaling$grouping)
    }
  } else {
    build_task_list_input(x, scaling$grouping, control)
  }
  if (!has_mean) {
    input$layout$fixed <- integer()
    input$layout$mean_curves <- NULL
  }
  if (
    "folds" %in%
      supplied &&
      needs_folds(settings) &&
      has_shared_effects(input$layout)
  ) {
    warn_ignored_argument("folds", "on a model with shared effects")
  }
  check_fit_input(input, settings, control)
  check_family_input(input, family, keep_data)
  list(
    input = input,
    settings = settings,
    uses_raw_units = scaling$uses_raw_units,
    folds = arguments$folds,
    keep_data = keep_data,
    control = control,
    extras = extras
  )
}

#' Was the argument `name` given, and not passed on as missing by a wrapper?
#' @inheritParams prepare_fit_problem
#' @noRd
has_argument <- function(name, arguments, supplied) {
  any(supplied == name) && !eval(call("missing", as.name(name)), arguments)
}

#' The problem that `metaridge(...)` would fit, but with every fixed factor
#' dense, since some of its tasks may lack a level
#' @noRd
capture_fit_problem <- function(...) {
  capture_arguments <- metaridge
  body(capture_arguments) <- quote({
    check_dots_empty(...)
    prepare_fit_problem(environment(), names(match.call()), FALSE)
  })
  capture_arguments(...)
}

#' @param problem From `prepare_fit_problem()`.
#' @param call_record From `record_call()`, or `NULL` for an internal fit.
#' @noRd
fit_problem <- function(problem, call_record = NULL) {
  input <- problem$input
  settings <- problem$settings
  control <- attach_progress_bar(problem$control, "Fitting")
  if (has_shared_effects(input$layout)) {
    core_result <- estimate_shared_model(input, settings, control)
    fit <- new_metaridge(
      core_result,
      input,
      settings,
      call_record,
      problem$keep_data
    )
    return(attach_shared_effects(fit, core_result, input, control))
  }
  # The core then replaces these folds, and uses only their number.
  settings$has_content_folds <- get_estimator(settings$method)$is_stacked &&
    length(problem$folds) == 1
  folds <- if (needs_folds(settings)) {
    ids <- input$ids
    is_sorted <- input$has_numeric_ids || settings$has_content_folds
    assign_folds(
      problem$folds,
      if (is_sorted) seq_along(ids) else rank_ids(ids)
    )
  }
  settings$folds <- max(folds, 0L) + 1L
  layout <- c(input$layout, uses_raw_units = problem$uses_raw_units)
  folds <- as.integer(folds)
  core_result <- if (is.null(settings$family)) {
    fit_source <- function(source) {
      cpp_fit_model(source, layout, settings, control)
    }
    run_estimator(input$tasks, folds, control, fit_source, problem$keep_data)
  } else {
    estimate_family_model(input, settings, folds, control, problem$keep_data)
  }
  new_metaridge(core_result, input, settings, call_record, problem$keep_data)
}

#' Check that each supplied argument applies to the input and the method
#'
#' @param x The argument of `metaridge()`.
#' @param supplied Character vector: the names of the supplied arguments.
#' @param settings From `new_estimator_settings()`.
#' @noRd
check_metaridge_arguments <- function(x, supplied, settings) {
  if (is.character(x)) {
    signal_error(
      "argument",
      "`x` is text. Convert it to a formula with `as.formula()`."
    )
  }
  if (!is_formula_input(x)) {
    if (any(c("data", "subset", "weights") %in% supplied)) {
      signal_error(
        "argument",
        "`data`, `subset` and `weights` require a formula in `x`, as",
        "in `metaridge(y ~ x | task, data)`."
      )
    }
    if ("na.action" %in% supplied) {
      warn_ignored_argument("na.action", "on a task list")
    }
  }
  if ("folds" %in% supplied && !needs_folds(settings)) {
    warn_ignored_argument("folds", "on a fit without cross-validation")
  }
  if (
    "standardize" %in% supplied && !get_estimator(settings$method)$is_penalised
  ) {
    warn_ignored_argument("standardize", "on a method without `lambda`")
  }
}
