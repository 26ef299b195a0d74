#' Tune lambda and L0 by cross-validation over tasks
#'
#' Each estimate is scored by the objective of [hypercov()] on the held-out
#' tasks, after whitening them, so that no task counts for more than its rank.
#' The score is per task, and relative to the best diagonal matrix in which all
#' columns explain the same variance: a negative score beats that matrix.
#'
#' The automatic path starts at the smallest lambda that gives a diagonal
#' matrix, and falls by 30% a step to a thousandth of it, in at most 20 values.
#' It stops once the score, for every `L0`, has risen twice in a row and is more
#' than one standard error above its minimum. The geometric means of the best
#' lambda and its neighbours are then scored too. To look for a second minimum
#' at smaller values, give `lambda`.
#'
#' Estimates without a fold are computed to a relative error of about 0.002,
#' which is enough to rank them. `best` meets the `tol` of `control`.
#'
#' @inheritParams hypercov
#' @param lambda Numeric vector, all of whose values are scored, or `NULL` for
#'   the automatic path.
#' @param L0 Integer vector, for `"correlation"`. `NULL` tries 10% to 70% of the
#'   tasks, as far as there are tasks of full rank. Held-out tasks leave both
#'   stages.
#' @param folds The number of folds, or a vector with one fold id per task. No
#'   random numbers are used.
#' @return A list of class `cv_hypercov`:
#' * `lambda`, `L0`: the pair with the minimum score;
#' * `lambda_1se`, `L0_1se`: the pair with the largest lambda whose score is
#'   within one standard error of the minimum;
#' * `results`: a data frame of `lambda`, `L0`, `score` and its `se`, with a row
#'   for each pair that was scored;
#' * `best`: the [hypercov()] on all tasks at `lambda` and `L0`.
#' @examples
#' tasks <- simulate_tasks(200, 20, toeplitz(c(16, 5, rep(0, 8))))
#' cv <- cv_hypercov(tasks)
#' cv
#' plot(cv)
#' plot(cv_hypercov(tasks, "correlation"))
#' @export
cv_hypercov <- function(
  tasks,
  method = "moment",
  lambda = NULL,
  L0 = NULL,
  sigma2 = NULL,
  folds = 5,
  control = metaridge_control()
) {
  method <- check_choice(method, "method", list_methods("is_penalised"))
  settings <- new_estimator_settings(method, lambda, L0, sigma2, TRUE)
  control <- check_control(control, allow_start = FALSE)
  control <- attach_progress_bar(control, "Cross-validating")
  tasks <- validate_tasks(tasks)
  folds <- assign_folds(folds, seq_along(tasks$sizes))
  settings$folds <- max(folds) + 1L
  tuning <- run_hypercov(tasks, settings, folds, control)
  new_cv_hypercov(tuning, settings, new_hypercov(tuning$fit, tasks, settings))
}

#' @param tuning List from the core.
#' @param settings From `new_estimator_settings()`.
#' @param best A `hypercov`; `NULL` within a `metaridge`.
#' @noRd
new_cv_hypercov <- function(tuning, settings, best = NULL) {
  has_two_stages <- get_estimator(settings$method)$has_two_stages
  results <- list2DF(list(
    lambda = rep(tuning$lambda, length(tuning$L0)),
    L0 = rep(
      if (has_two_stages) tuning$L0 else NA_integer_,
      each = length(tuning$lambda)
    ),
    score = tuning$loss,
    se = tuning$se
  ))
  index <- tuning$best
  within_se <- which(results$score <= results$score[index] + results$se[index])
  index_1se <-
    within_se[order(-results$lambda[within_se], results$score[within_se])[1]]
  structure(
    list(
      lambda = results$lambda[index],
      L0 = if (has_two_stages) results$L0[index],
      lambda_1se = results$lambda[index_1se],
      L0_1se = if (has_two_stages) results$L0[index_1se],
      results = results,
      method = settings$method,
      folds = settings$folds,
      best = best
    ),
    class = "cv_hypercov"
  )
}

#' @export
print.cv_hypercov <- function(x, ...) {
  check_dots_empty(...)
  format_setting <- function(label, lambda, L0) {
    paste0(
      sprintf("%s lambda %.4g", label, lambda),
      if (!is.null(L0)) paste(", L0", L0)
    )
  }
  writeLines(c(
    sprintf(
      "%d-fold cross-validation of the %s estimator over %d settings",
      x$folds,
      x$method,
      nrow(x$results)
    ),
    format_setting("Least score:  ", x$lambda, x$L0),
    format_setting("Within one SE:", x$lambda_1se, x$L0_1se)
  ))
  invisible(x)
}
