# One fold of `cv_metaridge()`: its fits, and their scores on held-out tasks.

#' @param problem From `prepare_fit_problem()`.
#' @param rows From `arrange_cv_rows()`.
#' @param is_held_out Logical vector, by the tasks' rank.
#' @inheritParams cv_metaridge
#' @return `NULL` if no task is tested. Otherwise `models`, their names, and
#'   matrices of sums with a row per tested task: `totals` (of rows and weight),
#'   and one for each score, with a column per context size within model.
#' @noRd
score_fold <- function(problem, rows, is_held_out, context_size, level) {
  is_tested <- is_held_out & tabulate(rows$index) > max(context_size)
  if (!any(is_tested)) {
    return(NULL)
  }
  fits <- fit_fold_models(
    problem,
    select_cv_rows(rows, which(!is_held_out[rows$index]))
  )
  held_out <- which(is_tested[rows$index])
  position <- rows$position[held_out]
  test_indices <- held_out[position > max(context_size)]
  test <- select_cv_rows(rows, test_indices)
  test_tasks <- stack_tasks(test, sum(is_tested))
  ids <- as.character(seq_len(sum(is_tested)))
  batches <- lapply(context_size, function(size) {
    if (size == 0) {
      return(new_labelled_batch())
    }
    context <- select_cv_rows(rows, held_out[position <= size])
    new_labelled_batch(
      ids,
      context[names(context) != "groups"],
      TRUE,
      groups = context$groups
    )
  })
  score_batch <- function(batch, fit) {
    fit <- add_labelled_batch(fit, batch, problem$control)
    query <- new_query(
      test_tasks,
      match_tasks(fit$task_table, ids),
      levels = locate_levels(fit, test$levels, test$groups)
    )
    if (!is.null(fit$family)) {
      return(score_family_rows(fit, query, test, level, problem$control))
    }
    distribution <- predict_distribution(
      fit,
      query,
      "prediction",
      problem$control
    )
    errors <- test$y - distribution$location
    list(
      squared_error = errors^2,
      log_density = compute_log_density(distribution, test$y),
      is_covered = as.double(
        abs(errors) <= compute_margin(fit, distribution, level)
      )
    )
  }
  scores <- lapply(names(fits), function(model) {
    if (model == "pooled") {
      rep(list(score_batch(new_labelled_batch(), fits$pooled)), length(batches))
    } else {
      lapply(batches, score_batch, fits[[model]])
    }
  })
  scores <- unlist(scores, recursive = FALSE)
  weights <- if (is.null(rows$weights)) 1 else rows$weights[test_indices]
  sum_by_task <- function(x) unname(rowsum(x, test$index, reorder = FALSE))
  sum_scores <- function(name) {
    sum_by_task(do.call(cbind, lapply(scores, `[[`, name)))
  }
  totals <- sum_by_task(cbind(
    rep(1, length(test$y)),
    weights,
    is.null(problem$settings$family) * log(weights) / 2
  ))
  list(
    models = names(fits),
    totals = cbind(rows = totals[, 1], weight = totals[, 2]),
    squared_error = sum_scores("squared_error"),
    # Gaussian rows are multiplied by the square roots of their weights.
    log_density = sum_scores("log_density") + totals[, 3],
    is_covered = sum_scores("is_covered"),
    # For a family: the response, the weight, and the fit's prediction by size.
    predicted_rows = if (!is.null(problem$settings$family)) {
      predictions <- lapply(scores[seq_along(batches)], `[[`, "prediction")
      cbind(test$y, weights, do.call(cbind, predictions))
    }
  )
}

#' The fit and its baselines, on the training rows of a fold
#'
#' @inheritParams score_fold
#' @param rows Indexed rows.
#' @noRd
fit_fold_models <- function(problem, rows) {
  task_count <- max(rows$index, 0)
  if (task_count < 2) {
    signal_error(
      "task",
      "With one fold held out, {task_count} task{?s} remain{?s/}, but a fit",
      "requires 2. Use more `folds` or more tasks."
    )
  }
  input <- problem$input
  input$tasks <- new_local_tasks(
    stack_tasks(rows, task_count)$rows,
    input$tasks$shape
  )
  input[c("groups", "root_weights")] <- list(rows$groups, NULL)
  input$ids <- as.character(seq_len(task_count))
  input$has_numeric_ids <- TRUE
  problem$input <- input
  if (!is.null(problem$settings$family)) {
    return(fit_family_fold_models(problem))
  }
  problem$keep_data <- FALSE
  fit <- fit_problem(problem)
  warn_unconverged(fit)
  intercept <- input$layout$intercept
  problem <- convert_to_baseline_problem(problem, fit)
  problem$settings <- new_estimator_settings("reml", NULL, NULL, NULL, TRUE)
  baseline <- fit_problem(problem)
  c(
    list(metaridge = fit),
    if (intercept > 0) list(`random intercept` = baseline),
    list(pooled = convert_to_pooled_fit(baseline, rows))
  )
}

#' The problem with one varying column, and no shared effects
#' @param fit The fit to `problem`.
#' @noRd
convert_to_baseline_problem <- function(problem, fit) {
  intercept <- problem$input$layout$intercept
  # Without an intercept, any one column gives the pooled fit its coordinates.
  column <- if (intercept > 0) {
    intercept
  } else {
    setdiff(fit$random_columns, fit$null_space$columns)[1]
  }
  problem$input$layout$groups <- list(new_column_group(column, 1L))
  problem$input$layout$factors <- NULL
  problem
}

#' Replace what a fit predicts from by pooled least squares
#'
#' The standardised design of the mean is orthonormal, so nothing is solved.
#'
#' @param fit A fit with a `mean_model`.
#' @param rows Its indexed rows.
#' @noRd
convert_to_pooled_fit <- function(fit, rows) {
  model <- fit$standardised_model
  basis <- fit$mean_model$fixed_basis
  row_count <- length(rows$y)
  residuals <- (rows$y - rows$x %*% model$transform[, ncol(model$transform)]) /
    model$scale
  coefficients <- crossprod(
    fit$mean_model$coefficient_map,
    crossprod(rows$x, residuals)
  ) /
    (model$scale * row_count)
  model$residual_variance <- max(
    sum(residuals^2) - row_count * sum(coefficients^2),
    0
  ) /
    (row_count - ncol(basis))
  model$mean <- drop(basis %*% coefficients)
  model$mean_covariance <- compute_tcrossprod(basis, basis) *
    model$residual_variance /
    row_count
  model$between_mean_covariance <- 0 * model$mean_covariance
  fit$standardised_model <- model
  fit$sigma2 <- model$residual_variance * model$scale^2
  fit["unidentified_cause"] <- list(NULL)
  remove_random_effects(fit)
}
