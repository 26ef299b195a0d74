#' Summarise a fit
#'
#' For `method = "auto"` the summary says what structure was found, and compares
#' the fit with simpler models. Each task is held out in turn with its fold, and
#' each of its rows is predicted from its other rows. The gain is the proportion
#' of a simpler model's squared error that the fit saves; its standard error is
#' paired by task. The few blend weights were chosen on the same folds, which
#' biases the gain upwards slightly when there are few tasks.
#'
#' @section Tests of the mean:
#' `summary()`, `tidy()` and `confint()` use Student's t with Satterthwaite's
#' degrees of freedom. Rows from [adapt()] do not count.
#'
#' For `"reml"` and `"ml"` the standard errors are the model's, and the degrees
#' of freedom are lmerTest's, from the observed Hessian. With few tasks, `"ml"`
#' understates the variances, and its intervals are too short.
#'
#' The other methods shrink the covariance, so their standard errors are
#' cluster-robust by task. They are Bell and McCaffrey's CR2, on rows whitened
#' by the fitted covariance. A coefficient that one task alone determines gets
#' the model's variance for that part.
#'
#' Large models are approximated. With over 300 covariance parameters, `"reml"`
#' and `"ml"` take the cluster-robust degrees of freedom, which are smaller, if
#' these are all at least 100. They always do with over 2,080 parameters, or if
#' parameters times the square of the q fixed effects exceed 2^24. The
#' cluster-robust degrees of freedom approximate a term of relative size q /
#' tasks if q > 32 and there are at least 5q tasks, or if q > 256.
#'
#' With `s()`, several grouping factors or a fixed factor of 300 levels or more,
#' every method has the model's standard errors and Satterthwaite's degrees of
#' freedom. For the default, and for more than about a thousand levels, those
#' come from the average information. If parameters times q^2 exceed 2^24, a
#' contrast gets the least of its coefficients' degrees of freedom; with over
#' 2,100 parameters, they follow from the factors' numbers of levels. With
#' these models the default has no held-out comparison; use
#' [cv_metaridge()].
#'
#' A binary or count response has Wald's z tests, with the model's standard
#' errors at the estimated covariance, and no held-out comparison.
#'
#' A fit of format 1 keeps its standard errors and normal intervals, and has no
#' p-values.
#'
#' @param object,x A [metaridge()] fit, or for `print()` also its summary.
#' @param digits Integer: significant digits.
#' @param ... Must be empty.
#' @return A list of class `summary.metaridge`, with:
#' * `coefficients`: a matrix of `Estimate`, `Std. Error`, `df`, `t value` and
#'   `Pr(>|t|)`;
#' * `sd` and `correlation` of the varying coefficients, and `sigma`;
#' * `variance_shares`: the adjusted intraclass correlation `icc`, `r2_marginal`
#'   and `r2_conditional` of Nakagawa, Johnson and Schielzeth (2017). Variances
#'   are averaged over the training rows, the noise's as `sigma2 / weights`. A
#'   binomial response has its link's latent variance for one trial, and a count
#'   the log-normal approximation at the mean count. They are NA for a fit
#'   without its rows;
#' * `other_factors`: for each other grouping factor, its `name`, `sd` and
#'   `correlation`;
#' * `curves`: `NULL`, or a data frame with a row for each curve in the mean and
#'   in each `group`. It has the basis size `k`, and what the curve adds to its
#'   linear term: the `sd` over the training rows, the `variance_share` of the
#'   response's variance and, for the mean, the effective degrees of freedom
#'   `edf`;
#' * `task_scales`: `NULL` if all tasks have one scale. Otherwise the 10%, 50%
#'   and 90% quantiles over tasks of the noise SD, `noise_sd`, and of the
#'   multiplier of `sd`, `prior_sd`;
#' * for `"auto"`: `structure` (words), `shares` (of the variance between tasks,
#'   by candidate) and `held_out` (a data frame of `model`, `mse`, `gain` and
#'   `se`).
#' @examples
#' summary(metaridge(MathAch ~ SES + Sex | School, nlme::MathAchieve))
#' @export
summary.metaridge <- function(object, ...) {
  check_dots_empty(...)
  fit <- upgrade_fit(object)
  table <- build_coefficient_table(fit)
  if (!has_mean_inference(fit)) {
    table <- table[, !colnames(table) %in% c("df", "Pr(>|t|)"), drop = FALSE]
  }
  if (!is.null(fit$family)) {
    table <- convert_to_z_table(table)
  }
  proportions <- fit$stacking$variance_proportions
  structure(
    list(
      header = format_fit_header(fit),
      coefficients = table,
      is_robust = has_robust_covariance(fit),
      aliased = names(fit$mu)[fit$aliased_columns],
      sd = sqrt(diag(VarCorr(fit))),
      correlation = compute_correlations(fit$omega),
      other_factors = lapply(fit$factors, summarise_factor),
      curves = fit$curves$table,
      sigma = if (is.null(fit$family)) sigma(fit),
      variance_shares = if (has_mean_inference(fit)) {
        compute_variance_shares(fit)
      },
      task_scales = fit$task_scales,
      structure = if (!is.null(proportions)) describe_structure(proportions),
      shares = proportions,
      held_out = fit$stacking$cv_errors,
      task_label = describe_tasks(fit),
      caveat = get_variance_caveat(fit)
    ),
    class = "summary.metaridge"
  )
}

summarise_factor <- function(factor) {
  list(
    name = factor$name,
    sd = sqrt(diag(factor$covariance)),
    correlation = compute_correlations(factor$covariance)
  )
}

#' How printed output refers to the tasks
#' @noRd
describe_tasks <- function(fit) {
  if (is.null(fit$factors)) {
    "tasks"
  } else {
    paste("levels of", deparse_code(fit$design_spec$task))
  }
}

get_variance_caveat <- function(fit) {
  if (!is.null(fit$unidentified_cause)) " (not identified)"
}

format_fit_header <- function(fit) {
  p <- nrow(fit$omega)
  adapted_count <- count_tasks(fit$task_table) - fit$task_table$training_count
  criterion <- get_estimator(fit$method)$criterion
  c(
    paste0(
      "metaridge fit, method \"",
      fit$method,
      "\"",
      if (!is.null(fit$lambda)) sprintf(", lambda %.4g", fit$lambda),
      if (!is.null(fit$L0)) paste(", L0", fit$L0),
      if (!is.null(fit$cv)) " (tuned)"
    ),
    if (!is.null(fit$design_spec)) {
      strwrap(paste("Formula:", deparse1(fit$design_spec$formula)), exdent = 2)
    },
    format_family_header(fit),
    paste0(
      sprintf("%.0f rows in %d tasks", fit$nobs, fit$n_tasks),
      if (!is.null(fit$factors)) {
        sprintf(" (%s)", deparse_code(fit$design_spec$task))
      },
      if (adapted_count > 0) sprintf("; adapted to %d more", adapted_count)
    ),
    if (!is.null(fit$factors)) {
      counts <- vapply(fit$factors, FUN.VALUE = "", function(factor) {
        sprintf("%d levels of %s", factor$level_count, factor$name)
      })
      strwrap(paste("Other factors:", toString(counts)), exdent = 2)
    },
    if (!is.null(attr(fit$frame, "na.action"))) {
      stats::naprint(attr(fit$frame, "na.action"))
    } else if (isTRUE(fit$design_spec$omitted_count > 0)) {
      sprintf(
        "%.0f observations deleted due to missingness",
        fit$design_spec$omitted_count
      )
    },
    sprintf("Covariance between tasks: rank %d of %d", fit$rank, p),
    if (!is.null(criterion)) sprintf("%s: %.3f", criterion, fit$deviance),
    if (!is.null(fit$unidentified_cause)) {
      strwrap(describe_unidentified(fit), exdent = 2)
    } else if (!fit$identified) {
      "The covariance is not identified: others fit as well"
    },
    if (!fit$converged) "The solver did NOT converge"
  )
}

# Candidates with a smaller proportion of the variance are not described.
min_described_proportion <- 0.05

#' @param proportions Named numeric vector that sums to 1 or 0.
#' @noRd
describe_structure <- function(proportions) {
  if (sum(proportions) == 0) {
    return(
      "The tasks do not differ detectably: the fit is one pooled regression."
    )
  }
  descriptions <- c(
    intercept = "a random intercept (tasks differ in level)",
    identity = "slopes that vary independently, all by about as much",
    diagonal = "independent coefficients, some varying more than others",
    sparse = "sparse correlations (some pairs of coefficients move together)",
    low_rank = "low rank (a few common factors move many coefficients)",
    full = "a full, unstructured covariance"
  )
  proportions <- sort(proportions, decreasing = TRUE)
  proportions <- proportions[proportions >= min_described_proportion]
  c(
    "The variation between tasks is best described as:",
    sprintf("  %3.0f%% %s", 100 * proportions, descriptions[names(proportions)])
  )
}
