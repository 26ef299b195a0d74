#' Tidy a fit
#'
#' The methods of the generics package, with the column names of broom.mixed.
#'
#' @param x A [metaridge()] fit.
#' @param effects Character vector, of `"fixed"` (the mean), `"ran_pars"`
#'   (standard deviations, and the correlations that the formula does not fix at
#'   zero), `"ran_vals"` (each task's departures from the mean) and
#'   `"ran_coefs"` (each task's coefficients). The last three have rows for
#'   every grouping factor, and omit curves. A task's standard errors are
#'   posterior ones, which include the uncertainty of the mean; they are NA for
#'   a task on shards. Those of the mean, and its p-values, are from
#'   [summary.metaridge()].
#' @param conf.int Flag: add intervals?
#' @param conf.level Number between 0 and 1.
#' @param scales `"sdcor"`, or `"vcov"` for variances and covariances in
#'   `"ran_pars"`. As in broom.mixed, it may have one element per element of
#'   `effects`, with NA for the others.
#' @param conf.method String: `"Wald"` for t intervals, which are NA for
#'   `"ran_pars"`; or `"boot"`, which gives `"fixed"` and `"ran_pars"` those of
#'   [confint.metaridge()]'s parametric bootstrap.
#' @param nsim,seed For the bootstrap: its size, and `NULL` or an integer seed.
#' @param exponentiate Flag: report the exponentials of coefficients and of
#'   their bounds, such as odds ratios? Standard errors follow by the delta
#'   method, and `"ran_pars"` are unchanged.
#' @param newdata `NULL` for the rows of the fit, or a data frame.
#' @param data `NULL`, or the data frame of the fit, whose other columns are
#'   then included.
#' @param ... For `augment()`, arguments of [predict.metaridge()], such as
#'   `context` and `interval`. For the others it must be empty.
#' @return A data frame: from `tidy()` with a row per estimate, from `glance()`
#'   with one row, which has the `variance_shares` of [summary.metaridge()], and
#'   from `augment()` the data with `.fitted`, with `.resid` if they have the
#'   response, and with `.lower` and `.upper` for an interval.
#'   `.resid` is on the response scale, whatever the `type` of `.fitted`.
#' @examples
#' fit <- metaridge(distance ~ age | Subject, nlme::Orthodont)
#' tidy(fit, conf.int = TRUE)
#' head(tidy(fit, "ran_coefs", conf.int = TRUE))
#' glance(fit)
#' head(augment(fit, interval = "confidence"))
#' @method tidy metaridge
#' @export
tidy.metaridge <- function(
  x,
  effects = c("fixed", "ran_pars"),
  conf.int = FALSE,
  conf.level = 0.95,
  ...,
  scales = "sdcor",
  conf.method = "Wald",
  nsim = 1000,
  seed = NULL,
  exponentiate = FALSE
) {
  check_dots_empty(...)
  fit <- upgrade_fit(x)
  choices <- c("fixed", "ran_pars", "ran_vals", "ran_coefs")
  effects <- vapply(effects, check_choice, "", "effects", choices)
  is_bootstrap <- check_interval_method(
    conf.method,
    "conf.method",
    names(match.call())
  )
  if (!missing(scales) && !"ran_pars" %in% effects) {
    warn_ignored_argument("scales", "without \"ran_pars\" in `effects`")
  }
  scale <- check_choice(scales[!is.na(scales)], "scales", c("sdcor", "vcov"))
  result <- rbind(
    if ("fixed" %in% effects) tidy_fixed_effects(fit),
    if ("ran_pars" %in% effects) tidy_variance_parameters(fit, scale),
    tidy_level_effects(fit, intersect(c("ran_vals", "ran_coefs"), effects))
  )
  if (!any(c("ran_vals", "ran_coefs") %in% effects)) {
    result$level <- NULL
  }
  level <- check_level(conf.level, "conf.level")
  if (check_flag(conf.int, "conf.int")) {
    bounds <- compute_t_interval(
      result$estimate,
      result$std.error,
      result$df,
      level
    )
    if (is_bootstrap) {
      intervals <- compute_bootstrap_intervals(fit, level, nsim, seed, scale)
      is_fixed <- seq_len(nrow(intervals)) <= length(fit$fixed_columns)
      is_listed <- ifelse(is_fixed, "fixed", "ran_pars") %in% effects
      bounds[seq_len(sum(is_listed)), ] <- intervals[is_listed, ]
    }
    result$conf.low <- unname(bounds[, 1])
    result$conf.high <- unname(bounds[, 2])
  } else if (is_bootstrap) {
    warn_ignored_argument("conf.method", "without `conf.int = TRUE`")
  } else if (!missing(conf.level) && missing(conf.int)) {
    warn_ignored_argument("conf.level", "without `conf.int = TRUE`")
  }
  if (check_flag(exponentiate, "exponentiate")) {
    result <- exponentiate_tidy_rows(result)
  }
  result
}

build_tidy_rows <- function(
  effect,
  group,
  term,
  estimate,
  level = NA,
  se = NA,
  df = NA,
  statistic = NA,
  p_value = NA
) {
  columns <- list(
    effect = effect,
    group = as.character(group),
    level = as.character(level),
    term = as.character(term),
    estimate = as.double(estimate),
    std.error = as.double(se),
    statistic = as.double(statistic),
    df = as.double(df),
    p.value = as.double(p_value)
  )
  list2DF(lapply(columns, rep_len, length(estimate)))
}

tidy_fixed_effects <- function(fit) {
  table <- build_coefficient_table(fit)
  build_tidy_rows(
    "fixed",
    NA,
    rownames(table),
    table[, "Estimate"],
    se = table[, "Std. Error"],
    df = table[, "df"],
    statistic = table[, "t value"],
    p_value = table[, "Pr(>|t|)"]
  )
}

#' @param effects Character vector of "ran_vals" and "ran_coefs".
#' @inheritParams tidy_variance_parameters
#' @noRd
tidy_level_effects <- function(fit, effects) {
  if (length(effects) == 0) {
    return(NULL)
  }
  factors <- list_grouping_factors(fit)
  compute_uncertainty <- prepare_level_uncertainty(
    fit,
    "`tidy()` of the levels of several factors"
  )
  tidy_factor <- function(k, effect) {
    includes_mean <- effect == "ran_coefs"
    values <- if (includes_mean) {
      compute_level_coefficients(fit, factors[[k]])
    } else {
      compute_level_effects(factors[[k]])
    }
    uncertainty <- compute_uncertainty(k, seq_len(nrow(values)), includes_mean)
    build_tidy_rows(
      effect,
      factors[[k]]$name,
      rep(colnames(values), each = nrow(values)),
      values,
      rownames(values),
      uncertainty$se,
      uncertainty$df
    )
  }
  do.call(
    rbind,
    Map(tidy_factor, seq_along(factors), rep(effects, each = length(factors)))
  )
}

#' @param fit A fit in the current format.
#' @param scale String: "sdcor" or "vcov".
#' @noRd
tidy_variance_parameters <- function(fit, scale) {
  is_raw <- scale == "vcov"
  prefix <- if (is_raw) c("var__", "cov__") else c("sd__", "cor__")
  tidy_factor <- function(factor) {
    covariance <- factor$covariance
    terms <- colnames(covariance)
    is_free <- outer(factor$blocks, factor$blocks, "==")
    pairs <- which(lower.tri(covariance) & is_free, arr.ind = TRUE)
    build_tidy_rows(
      "ran_pars",
      factor$name,
      c(
        paste0(prefix[1], terms),
        sprintf("%s%s.%s", prefix[2], terms[pairs[, 2]], terms[pairs[, 1]])
      ),
      if (is_raw) {
        c(diag(covariance), covariance[pairs])
      } else {
        c(sqrt(diag(covariance)), compute_correlations(covariance)[pairs])
      }
    )
  }
  residual <- build_tidy_rows(
    "ran_pars",
    "Residual",
    paste0(prefix[1], "Observation"),
    if (is_raw) fit$sigma2 else sigma(fit)
  )
  do.call(
    rbind,
    c(
      lapply(list_grouping_factors(fit), tidy_factor),
      if (is.null(fit$family)) list(residual)
    )
  )
}

#' @rdname tidy.metaridge
#' @method glance metaridge
#' @export
glance.metaridge <- function(x, ...) {
  check_dots_empty(...)
  fit <- upgrade_fit(x)
  data.frame(
    method = fit$method,
    nobs = fit$nobs,
    n_tasks = fit$n_tasks,
    rank = fit$rank,
    sigma = sigma(fit),
    logLik = as.double(logLik(fit)),
    AIC = stats::AIC(fit),
    BIC = stats::BIC(fit),
    converged = fit$converged,
    as.list(compute_variance_shares(fit))
  )
}
