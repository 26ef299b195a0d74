#' Measure the error on new tasks
#'
#' Holds out each fold of tasks in turn and fits the others. Each held-out task
#' then shows `context_size` of its rows, and its test rows are predicted as
#' [predict.metaridge()] would. Two baselines with the same mean terms do the
#' same: pooled least squares, which ignores the context, and a random
#' intercept, fitted by REML, if the model has an intercept. They have no
#' curves, and no grouping factor but the task factor, whose levels are the ones
#' held out.
#'
#' A task's test rows are all but its first `max(context_size)`, so they are the
#' same at every size, and a task with no more rows is only trained on. Rows are
#' taken in the order of `order_by`, and otherwise in a fixed pseudo-random
#' order. The result depends neither on R's random numbers nor on the tasks'
#' labels. Statistics in a term, such as a spline's knots, come from all rows.
#'
#' @param x A formula or a task list, as in [metaridge()].
#' @param data Data frame with the formula's variables.
#' @param ... Named arguments of [metaridge()], such as `method` and `weights`.
#' @param context_size Vector of whole numbers: how many rows a held-out task
#'   shows. `NULL` gives up to four sizes from 0 to half of the median task's
#'   rows, and at most 10.
#' @param folds The number of folds, or a vector with one fold id per task in
#'   the order of `coef()`'s rows.
#' @param order_by `NULL`, a column of `data` (bare or as a string), or a vector
#'   with one value per row, such as a time. The earliest rows are the context.
#'   For a task list, the vector follows the rows of its tasks in turn.
#' @param level Number between 0 and 1: that of the prediction intervals.
#' @return A list of class `cv_metaridge`, with `level`, `fold_count`, the
#'   `task_count` and `row_count` that were tested, and `results`, a data frame
#'   with a row per `context_size` and `model`:
#' * `mse`: the mean squared error, weighted if the rows have weights;
#' * `log_density`: the mean log predictive density of a row;
#' * `coverage`: the proportion of rows within their prediction interval;
#' * `gain`: the proportion of a baseline's `mse` that the fit saves;
#' * `log_density_gain`: the fit's `log_density` less the baseline's;
#' * `mse_se`, `gain_se`, `log_density_gain_se`: standard errors over tasks,
#'   paired for the gains. They treat the tasks as independent.
#'
#' For a binary or count response the baselines have the same family, and the
#' random intercept is fitted by `"auto"`. `results` also has `log_loss`, which
#' is minus `log_density`. The data frame `calibration` has the fit's mean
#' `predicted` and `observed` response, and the `weight`, in each decile of its
#' predictions at each `context_size`.
#' @seealso [learning_curve()] for the error that the model expects.
#' @examples
#' cv <- cv_metaridge(height ~ age | Subject, nlme::Oxboys, order_by = age)
#' cv
#' plot(cv)
#' @export
cv_metaridge <- function(
  x,
  data,
  ...,
  context_size = NULL,
  folds = 5,
  order_by = NULL,
  level = 0.95
) {
  level <- check_level(level)
  context_size <- check_number(
    context_size,
    "context_size",
    whole = TRUE,
    allow_vector = TRUE,
    allow_null = TRUE
  )
  if (is_sharded(x)) {
    signal_error(
      "no_data",
      "`cv_metaridge()` requires the tasks in this process, not on shards."
    )
  }
  if ("keep_data" %in% ...names()) {
    warn_ignored_argument("keep_data", "in `cv_metaridge()`")
  }
  problem <- if (missing(data)) {
    capture_fit_problem(x, ...)
  } else {
    capture_fit_problem(x, data, ...)
  }
  input <- problem$input
  times <- evaluate_order_by(
    rlang::enquo(order_by),
    if (!missing(data)) data,
    input
  )
  rows <- arrange_cv_rows(input, times)
  context_size <- choose_context_sizes(context_size, input$tasks$sizes)
  task_folds <- assign_folds(folds, rows$task_ranks)[order(rows$task_ranks)]
  scores <- lapply(sort(unique(task_folds)), function(fold) {
    score_fold(problem, rows, task_folds == fold, context_size, level)
  })
  cv <- new_cv_metaridge(scores, context_size, level)
  attach_calibration(cv, scores, problem$settings$family)
}

# The default context sizes, as fractions of the largest, which is at most
# `max_default_context_size`. Chosen for the plot.
default_context_fractions <- c(0, 0.2, 0.5, 1)
max_default_context_size <- 10

#' @param context_size `NULL`, or an integer vector.
#' @param task_sizes Integer vector.
#' @noRd
choose_context_sizes <- function(context_size, task_sizes) {
  if (is.null(context_size)) {
    largest <- min(stats::median(task_sizes) %/% 2, max_default_context_size)
    context_size <- as.integer(ceiling(default_context_fractions * largest))
  }
  test_count <- sum(task_sizes > max(context_size))
  if (test_count < 2) {
    signal_error(
      "argument",
      "At least 2 tasks must have more rows than the largest `context_size`,",
      "{max(context_size)}, but {test_count} {?has/have}. Lower `context_size`."
    )
  }
  sort(unique(context_size))
}

#' @param scores List with the result of `score_fold()` for each fold.
#' @inheritParams cv_metaridge
#' @noRd
new_cv_metaridge <- function(scores, context_size, level) {
  fold_count <- length(scores)
  scores <- scores[lengths(scores) > 0]
  bind_folds <- function(name) do.call(rbind, lapply(scores, `[[`, name))
  totals <- bind_folds("totals")
  errors <- bind_folds("squared_error")
  densities <- bind_folds("log_density")
  models <- scores[[1]]$models
  fit_columns <- rep(seq_along(context_size), length(models))
  is_baseline <- replace(rep(1, ncol(errors)), fit_columns, NA)
  mse <- estimate_ratio(errors, totals[, "weight"])
  ratio <- estimate_ratio(errors[, fit_columns, drop = FALSE], errors)
  difference <- estimate_ratio(
    densities[, fit_columns, drop = FALSE] - densities,
    totals[, "rows"]
  )
  row_count <- sum(totals[, "rows"])
  results <- list(
    context_size = context_size[fit_columns],
    model = rep(models, each = length(context_size)),
    mse = mse$estimate,
    mse_se = mse$se,
    log_density = colSums(densities) / row_count,
    coverage = colSums(bind_folds("is_covered")) / row_count,
    gain = is_baseline * (1 - ratio$estimate),
    gain_se = is_baseline * ratio$se,
    log_density_gain = is_baseline * difference$estimate,
    log_density_gain_se = is_baseline * difference$se
  )
  structure(
    list(
      results = list2DF(lapply(results, `[`, order(fit_columns))),
      level = level,
      fold_count = fold_count,
      task_count = nrow(totals),
      row_count = row_count
    ),
    class = "cv_metaridge"
  )
}

#' The ratios of column sums, with standard errors by the delta method
#'
#' @param numerator Double matrix with a row per task.
#' @param denominator The same, or a vector for all columns.
#' @noRd
estimate_ratio <- function(numerator, denominator) {
  count <- nrow(numerator)
  denominator <- matrix(denominator, count, ncol(numerator))
  totals <- colSums(denominator)
  ratio <- colSums(numerator) / totals
  residuals <- numerator - rep(ratio, each = count) * denominator
  list(
    estimate = ratio,
    se = sqrt(colSums(residuals^2) * count / (count - 1)) / totals
  )
}

#' @rdname cv_metaridge
#' @param digits Integer: significant digits.
#' @export
print.cv_metaridge <- function(x, digits = 4, ...) {
  check_dots_empty(...)
  results <- x$results
  format_gain <- function(template, gain, se) {
    ifelse(is.na(gain), "", sprintf(template, gain, se))
  }
  cat(sprintf(
    "%.0f test rows in %d held-out tasks, %d folds; %s%% intervals\n",
    x$row_count,
    x$task_count,
    x$fold_count,
    format(100 * x$level)
  ))
  cat("Gains are the fit's over each baseline, with paired standard errors\n\n")
  table <- cbind(
    Context = ifelse(
      duplicated(results$context_size),
      "",
      results$context_size
    ),
    Model = results$model,
    MSE = format(results$mse, digits = digits),
    Gain = format_gain(
      "%.1f%% (%.1f)",
      100 * results$gain,
      100 * results$gain_se
    ),
    `Log dens.` = sprintf("%.3f", results$log_density),
    Gain = format_gain(
      "%.3f (%.3f)",
      results$log_density_gain,
      results$log_density_gain_se
    ),
    Coverage = sprintf("%.1f%%", 100 * results$coverage)
  )
  if (!is.null(x$family)) {
    colnames(table)[5] <- "Log loss"
    table[, 5] <- sprintf("%.3f", results$log_loss)
    # An interval for one binary row is nearly always from 0 to 1.
    table <- table[, c(1:6, if (x$family != "binomial") 7), drop = FALSE]
  }
  rownames(table) <- character(nrow(table))
  print(table, quote = FALSE, right = TRUE)
  invisible(x)
}
