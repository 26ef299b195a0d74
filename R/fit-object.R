# The fit. `docs/fit-format.md` describes its elements.

#' @param core_result List from `cpp_fit_model()`.
#' @param input From `new_fit_input()`.
#' @param settings From `new_estimator_settings()`.
#' @param call_record From `record_call()`.
#' @param keep_data Flag.
#' @noRd
new_metaridge <- function(
  core_result,
  input,
  settings,
  call_record,
  keep_data
) {
  estimator <- get_estimator(settings$method)
  shape <- input$tasks$shape
  column_names <- shape$column_names
  if (is.null(column_names)) {
    column_names <- paste0("x", seq_len(shape$column_count))
  }
  random_columns <- get_random_columns(input$layout)
  fixed_columns <- input$layout$fixed
  if (is.null(input$design_spec)) {
    random_columns <- sort(random_columns)
    fixed_columns <- sort(fixed_columns)
  }
  random_blocks <- get_random_blocks(input$layout)
  extract_submatrix <- function(x, indices) {
    x <- x[indices, indices, drop = FALSE]
    dimnames(x) <- list(column_names[indices], column_names[indices])
    x
  }
  tuning <- core_result$tuning
  cause <- if (nzchar(core_result$unidentified)) core_result$unidentified
  model <- core_result$standardised_model
  fit <- list(
    format = current_fit_format,
    call = call_record$call,
    call_context = call_record$context,
    method = settings$method,
    omega = length(random_columns) *
      extract_submatrix(core_result$sigma, random_columns),
    mu = stats::setNames(core_result$coefficients, column_names),
    sigma2 = core_result$sigma2,
    rank = core_result$rank,
    converged = core_result$converged,
    gap = core_result$gap,
    trace = build_trace_frame(core_result$trace),
    lambda = tuning$fit$lambda,
    L0 = if (estimator$has_two_stages) tuning$fit$L0,
    cv = if (length(tuning$loss) > 0) new_cv_hypercov(tuning, settings),
    identified = is.null(cause) && !isFALSE(tuning$fit$identified),
    unidentified_cause = cause,
    stacking = if (!is.null(core_result$variance_proportions)) {
      summarise_stacking(core_result, input)
    },
    task_scales = summarise_task_scales(model),
    random_columns = random_columns,
    random_blocks = random_blocks,
    fixed_columns = fixed_columns,
    aliased_columns = core_result$aliased + 1L,
    null_space = if (length(core_result$null_columns) > 0) {
      list(
        basis = core_result$null_space,
        tolerance = core_result$null_tolerance,
        columns = core_result$null_columns + 1L
      )
    },
    vcov = extract_submatrix(core_result$covariance, fixed_columns),
    mean_model = core_result$mean_model,
    mean_inference = core_result$mean_inference,
    deviance = core_result$deviance - input$log_weight_sum,
    df = length(fixed_columns) -
      length(core_result$aliased) +
      sum(choose(tabulate(random_blocks) + 1, 2)) +
      is.null(settings$sigma2),
    nobs = sum(as.double(input$tasks$sizes)),
    n_tasks = length(input$ids),
    standardised_model = model,
    design_spec = input$design_spec,
    shape = shape,
    task_table = if (keep_data) {
      build_task_table(input, core_result)
    } else {
      new_task_table(character(), matrix(0, 0, nrow(model$covariance_factor)))
    },
    frame = if (keep_data) input$frame
  )
  class(fit) <- "metaridge"
  attach_family(fit, core_result, input)
}

# In the order of the core's results.
stacking_candidates <-
  c("intercept", "identity", "diagonal", "sparse", "low_rank", "full")
stacking_baselines <-
  c("this fit", "pooled least squares", "random intercept", "scaled ridge")

#' The candidates' proportions of variance, and held-out errors with paired SEs
#'
#' @inheritParams new_metaridge
#' @noRd
summarise_stacking <- function(core_result, input) {
  totals <- core_result$squared_errors
  products <- core_result$error_products
  task_count <- length(input$ids)
  ratio <- ifelse(totals > 0, totals[1] / totals, 1)
  sum_squares <-
    products[1, 1] - 2 * ratio * products[1, ] + ratio^2 * diag(products)
  cv_errors <- list2DF(list(
    model = stacking_baselines,
    mse = core_result$standardised_model$scale^2 *
      totals /
      sum(as.double(input$tasks$sizes)),
    gain = 1 - ratio,
    se = sqrt(pmax(sum_squares, 0) * task_count / (task_count - 1)) /
      pmax(totals, .Machine$double.xmin)
  ))
  if (!input$layout$intercept %in% get_random_columns(input$layout)) {
    cv_errors <- cv_errors[stacking_baselines != "random intercept", ]
  }
  list(
    variance_proportions = stats::setNames(
      core_result$variance_proportions,
      stacking_candidates
    ),
    cv_errors = cv_errors
  )
}

#' @param fit A fit in the current format.
#' @param subject String: what requires the training data.
#' @noRd
check_has_data <- function(fit, subject) {
  if (is.null(fit$task_table$rows)) {
    signal_error(
      "no_data",
      "{subject} is not available: the fit stores no training data",
      "(`keep_data = FALSE`, or sharded input)."
    )
  }
}

#' Pad one value per training row with NA, if the fit used `na.exclude`
#'
#' @param fit A fit in the current format.
#' @param values Vector or matrix.
#' @noRd
pad_excluded_rows <- function(fit, values) {
  stats::naresid(attr(fit$frame, "na.action"), values)
}

#' The response of each training row that has no missing value
#' @param fit A fit in the current format, with its data.
#' @noRd
get_training_response <- function(fit) {
  if (is.null(fit$frame)) {
    return(concatenate_responses(fit$task_table$rows))
  }
  as.double(fit$frame[[1]])
}
