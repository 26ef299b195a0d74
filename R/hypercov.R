#' Estimate how coefficients vary across tasks
#'
#' The estimators of Jin, Balasubramanian and Paul (2024), as the paper states
#' them: zero mean, no rescaling and no tuning. Task l has `y = X b + e`, where
#' `b` has covariance `omega / p` and `e` has variance `sigma2`. To predict,
#' prefer [metaridge()].
#'
#' `"moment"` minimises, over positive semidefinite matrices,
#' \deqn{\frac1L \sum_l \| y y' - X \Omega X' / p - \sigma^2 I \|_F^2 +
#'   \lambda \sum_{i \ne j} |\Omega_{ij}|,}
#' which is the paper's equation (16) at `lambda = 0` and (19) otherwise.
#' `"correlation"` is its equation (20): the diagonal comes from the first `L0`
#' tasks of full column rank, and the penalised correlation matrix from all the
#' others. See `vignette("estimators")`.
#'
#' @param tasks A task list (see [metaridge-package]), or [shard_tasks()].
#' @param method String: `"moment"` or `"correlation"`.
#' @param lambda Number, not negative: the weight of the L1 penalty.
#' @param L0 Positive integer, for `"correlation"`. `NULL` takes all tasks of
#'   full rank, but at most half of the tasks.
#' @param sigma2 Number, not negative: the noise variance. `NULL` estimates it:
#'   from the residuals within tasks if they have ten degrees of freedom, and
#'   otherwise by one step of Fisher scoring for it and Omega together.
#' @param solver String. `"auto"` gives exact zeros and an exactly singular
#'   optimum. `"riemannian"` is a slower method whose iterates are all positive
#'   definite.
#' @param control A [metaridge_control()].
#' @return A list of class `hypercov`:
#' * `omega`: the p x p estimate;
#' * `sigma2`, `lambda`, `L0`: the values used;
#' * `objective`: the value of the objective, with its penalty;
#' * `gap`: how far that may be above the minimum, relative to the objective's
#'   quadratic term. It is a bound up to 32 columns, and an estimate beyond;
#' * `converged`: `FALSE`, with a warning, if the tolerance was not met;
#' * `identified`: `FALSE`, with a warning, if other matrices fit equally well;
#' * `passes`: the number of passes over the tasks;
#' * `trace`: a data frame of the objective and gap by iteration.
#' @examples
#' omega <- toeplitz(c(16, 5, 0, 0, 0))
#' tasks <- simulate_tasks(500, 10, omega)
#' fit <- hypercov(tasks, lambda = 5)
#' fit
#' round(fit$omega, 1)
#' plot(fit)
#' hypercov(tasks, "correlation", L0 = 200, solver = "riemannian")
#' @export
hypercov <- function(
  tasks,
  method = "moment",
  lambda = 0,
  L0 = NULL,
  sigma2 = NULL,
  solver = c("auto", "riemannian"),
  control = metaridge_control()
) {
  method <- check_choice(method, "method", list_methods("is_penalised"))
  settings <- new_estimator_settings(method, lambda, L0, sigma2, FALSE, solver)
  control <- check_control(control, allow_start = settings$riemannian)
  control <- attach_progress_bar(control, "Estimating")
  tasks <- validate_tasks(tasks)
  if (!is.null(control$start)) {
    settings$start <- check_covariance(
      control$start,
      "start",
      tasks$shape,
      TRUE
    )
  }
  new_hypercov(
    run_hypercov(tasks, settings, integer(), control)$fit,
    tasks,
    settings
  )
}

run_hypercov <- function(tasks, settings, folds, control) {
  check_column_count(tasks$shape$column_count, control)
  check_operator(control, tasks$shape$column_count)
  run_estimator(tasks, folds, control, function(source) {
    cpp_fit_hypercov(source, settings, control)
  })
}

#' A `hypercov`, with a warning if it is unconverged or unidentified
#'
#' @param core_result List from the core.
#' @param tasks Local or sharded tasks.
#' @param settings From `new_estimator_settings()`.
#' @noRd
new_hypercov <- function(core_result, tasks, settings) {
  names <- tasks$shape$column_names
  fit <- c(
    core_result,
    list(
      method = settings$method,
      solver = if (settings$riemannian) "riemannian" else "auto",
      n_tasks = length(tasks$sizes)
    )
  )
  dimnames(fit$omega) <- if (!is.null(names)) list(names, names)
  fit["L0"] <- list(if (get_estimator(fit$method)$has_two_stages) fit$L0)
  fit$trace <- build_trace_frame(fit$trace)
  class(fit) <- "hypercov"
  warn_unconverged(fit)
  if (!fit$identified) {
    signal_warning(
      "unidentified",
      "Omega is not identified: a column is zero or a",
      "combination of others, or the designs are too few or too short. The",
      "result is one of several matrices that fit the data equally well."
    )
  }
  fit
}

#' @param trace Matrix with columns for the objective and the gap.
#' @noRd
build_trace_frame <- function(trace) {
  count <- dim(trace)[1]
  `attributes<-`(
    list(seq_len(count), trace[, 1], trace[, 2]),
    list(
      names = c("iteration", "objective", "gap"),
      class = "data.frame",
      row.names = .set_row_names(count)
    )
  )
}

# The printed rank counts the eigenvalues of the correlation matrix above this:
# ten times the default `tol`.
printed_rank_tolerance <- 1e-5

#' @export
print.hypercov <- function(x, ...) {
  check_dots_empty(...)
  p <- nrow(x$omega)
  equation <- if (!is.null(x$L0)) {
    20
  } else if (x$lambda > 0) {
    19
  } else {
    16
  }
  zero_count <- sum(x$omega[lower.tri(x$omega)] == 0)
  writeLines(c(
    sprintf(
      "Hyper-covariance of %d columns from %d tasks: %s estimator (%d)",
      p,
      x$n_tasks,
      x$method,
      equation
    ),
    paste0(
      sprintf("lambda %.4g, sigma2 %.4g", x$lambda, x$sigma2),
      if (!is.null(x$L0)) paste(", L0", x$L0)
    ),
    sprintf(
      "Rank %d; %d of %d covariances are zero",
      sum(
        compute_eigenvalues(compute_correlations(x$omega)) >
          printed_rank_tolerance
      ),
      zero_count,
      choose(p, 2)
    ),
    sprintf(
      "%s after %d passes: objective %.7g, relative gap %.1e",
      if (x$converged) "Converged" else "NOT converged",
      x$passes,
      x$objective,
      x$gap
    ),
    if (!x$identified) "Omega is not identified: other matrices fit as well"
  ))
  invisible(x)
}
