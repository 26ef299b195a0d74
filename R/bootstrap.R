# The parametric bootstrap: responses are simulated from a likelihood fit, and
# the model is fitted to each on the stored design.

# The most responses that are simulated at a time, in values: 8 MB.
max_simulated_values <- 2^20

#' A function that takes a fit to its parameters, in the order of `tidy()`
#'
#' @param fit A fit in the current format.
#' @param scale String: `"sdcor"` or `"vcov"`.
#' @return `list(names, extract_parameters)`. The names are those of lme4's
#'   `confint(oldNames = FALSE)`, and the fixed effects come first.
#' @noRd
prepare_parameter_extraction <- function(fit, scale) {
  factors <- list_grouping_factors(fit)
  pairs <- lapply(factors, function(factor) {
    is_free <- outer(factor$blocks, factor$blocks, "==")
    which(lower.tri(is_free) & is_free, arr.ind = TRUE)
  })
  name_factor <- function(factor, pairs) {
    terms <- colnames(factor$covariance)
    c(
      sprintf("sd_%s|%s", terms, factor$name),
      sprintf("cor_%s.%s|%s", terms[pairs[, 1]], terms[pairs[, 2]], factor$name)
    )
  }
  has_sigma <- has_gaussian_response(fit)
  extract_parameters <- function(fit) {
    covariances <- c(
      list(fit$omega / nrow(fit$omega)),
      lapply(fit$factors, `[[`, "covariance")
    )
    values <- fit$mu[fit$fixed_columns]
    for (k in seq_along(covariances)) {
      x <- covariances[[k]]
      variances <- x[seq.int(1, length(x), nrow(x) + 1)]
      entries <- x[pairs[[k]]]
      if (scale == "sdcor") {
        variances <- sqrt(variances)
        products <- variances[pairs[[k]][, 1]] * variances[pairs[[k]][, 2]]
        # A correlation with an effect of no variance is undefined.
        entries <- entries / replace(products, products == 0, NA)
      }
      values <- c(values, variances, entries)
    }
    c(values, if (has_sigma) fit$sigma2^if (scale == "sdcor") 0.5 else 1)
  }
  list(
    names = c(
      names(fixef(fit)),
      unlist(Map(name_factor, factors, pairs)),
      if (has_sigma) "sigma"
    ),
    extract_parameters = extract_parameters
  )
}

#' The fit from which the bootstrap simulates, and the problem that it refits
#'
#' A shrunk estimate would centre the intervals away from the true variances.
#'
#' @inheritParams prepare_parameter_extraction
#' @return `list(fit, problem)`.
#' @noRd
prepare_bootstrap <- function(fit) {
  has_likelihood <- !is.null(get_estimator(fit$method)$criterion)
  method <- if (has_likelihood) {
    fit$method
  } else if (has_gaussian_response(fit)) {
    "reml"
  } else {
    "ml"
  }
  problem <- restore_problem(fit, method, "The bootstrap")
  is_count <- !has_gaussian_response(fit) && !is_binomial(fit$family)
  if (is_count && !all(.subset2(fit$frame, "(weights)") %in% 0:1)) {
    signal_error(
      "weights",
      "The bootstrap cannot simulate counts with `weights`. Repeat the rows,",
      "or use `offset(log(exposure))`."
    )
  }
  if (!has_likelihood) {
    report_refit(method, "for the bootstrap, which needs an unshrunk estimate")
    fit <- refit_problem(replace(problem, "keep_data", TRUE))
  }
  defects <- c(describe_unidentified(fit), describe_separation(fit))
  if (length(defects) > 0) {
    signal_error(
      "unidentified",
      "The bootstrap requires a unique, finite estimate. {defects[1]}"
    )
  }
  if (!is.null(fit$frame)) {
    # simulate() then pads no excluded rows.
    attr(fit$frame, "na.action") <- NULL
    # It also gives a binomial response as a proportion.
    fit$design_spec$response_coding <- NULL
    # A row of weight zero has no response to simulate, and is not refitted.
    weights <- .subset2(fit$frame, "(weights)")
    fit$frame[["(weights)"]] <- if (!is.null(weights)) weights + (weights == 0)
  }
  list(fit = fit, problem = problem)
}

#' Percentile intervals for all parameters
#'
#' @inheritParams prepare_parameter_extraction
#' @param level Number between 0 and 1.
#' @param nsim,seed The user's arguments.
#' @return A matrix with a row per parameter, in the order of `tidy()`.
#' @noRd
compute_bootstrap_intervals <- function(fit, level, nsim, seed, scale) {
  nsim <- check_number(nsim, "nsim", min = 2, whole = TRUE)
  seed <- check_number(seed, "seed", -.Machine$integer.max, TRUE, FALSE, TRUE)
  bootstrap <- prepare_bootstrap(fit)
  parameters <- prepare_parameter_extraction(bootstrap$fit, scale)
  if (!is.null(seed)) {
    set_local_seed(seed)
  }
  control <- attach_progress_bar(metaridge_control(), "Bootstrap")
  replicates <- matrix(NA_real_, nsim, length(parameters$names))
  colnames(replicates) <- parameters$names
  batch_size <- ceiling(max_simulated_values / fit$nobs)
  is_converged <- logical(nsim)
  for (first in seq(0, nsim - 1, batch_size)) {
    responses <- simulate(bootstrap$fit, min(batch_size, nsim - first))
    for (j in seq_along(responses)) {
      problem <- replace_response(bootstrap$problem, .subset2(responses, j))
      refit <- fit_problem(problem)
      is_converged[first + j] <- refit$converged
      replicates[first + j, ] <- parameters$extract_parameters(refit)
      if (control$progress) control$progress_callback((first + j) / nsim)
    }
  }
  if (!all(is_converged)) {
    signal_warning(
      "convergence",
      "{sum(!is_converged)} of the {nsim} bootstrap refits did not converge.",
      "The intervals include their last iterates."
    )
  }
  replicates[, which(find_unidentified_effects(bootstrap$fit))] <- NA
  tails <- (1 + c(-1, 1) * level) / 2
  # Type 6 is the order statistic (nsim + 1) p of Davison and Hinkley (1997).
  bounds <- t(apply(replicates, 2, stats::quantile, tails, TRUE, type = 6))
  colnames(bounds) <- colnames(compute_t_interval(0, 1, 1, level))
  bounds
}

#' The result of `confint(method = "boot")`, in lme4's order
#'
#' @inheritParams compute_bootstrap_intervals
#' @param parm `NULL`, or the user's argument.
#' @noRd
select_bootstrap_intervals <- function(fit, parm, level, nsim, seed) {
  names <- prepare_parameter_extraction(fit, "sdcor")$names
  is_fixed <- seq_along(names) <= length(fit$fixed_columns)
  indices <- stats::setNames(order(is_fixed), names[order(is_fixed)])
  if (!is.null(parm)) {
    indices <- indices[parm]
  }
  if (anyNA(indices)) {
    signal_error(
      "argument",
      "`parm` must select among {.val {names[order(is_fixed)]}}; it is",
      "{describe_value(parm)}."
    )
  }
  bounds <- compute_bootstrap_intervals(fit, level, nsim, seed, "sdcor")
  bounds[indices, , drop = FALSE]
}

#' Is the method of intervals the bootstrap? If not, warn of its arguments.
#'
#' @param method The user's argument.
#' @param name String: its name.
#' @param supplied Character vector: the names of the supplied arguments.
#' @noRd
check_interval_method <- function(method, name, supplied) {
  is_bootstrap <- check_choice(method, name, c("wald", "boot")) == "boot"
  if (!is_bootstrap) {
    for (argument in intersect(c("nsim", "seed"), supplied)) {
      warn_ignored_argument(argument, sprintf("without `%s = \"boot\"`", name))
    }
  }
  is_bootstrap
}

#' Seed R's generator until the calling function ends
#' @param seed Integer.
#' @noRd
set_local_seed <- function(seed) {
  if (!exists(".Random.seed", globalenv())) {
    stats::runif(1)
  }
  state <- get(".Random.seed", globalenv())
  restore <- call("assign", ".Random.seed", state, globalenv())
  do.call(on.exit, list(restore, add = TRUE), envir = parent.frame())
  set.seed(seed)
}
