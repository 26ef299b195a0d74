# Likelihood-ratio tests between fits.

#' Names for the arguments of `anova()`
#' @param code List of their expressions.
#' @noRd
label_fits <- function(code) {
  labels <- paste0("model", seq_along(code))
  is_name <- vapply(code, is.name, NA)
  labels[is_name] <- vapply(code[is_name], as.character, "")
  is_named <- nzchar(rlang::names2(code))
  labels[is_named] <- names(code)[is_named]
  make.unique(labels)
}

#' @param fits Named list of fits in the current format.
#' @noRd
check_same_rows <- function(fits) {
  describe_rows <- function(fit) {
    check_has_data(fit, "A comparison of fits")
    response <- get_training_response(fit)
    weights <- .subset2(fit$frame, "(weights)")
    list(
      `numbers of rows` = length(response),
      responses = response,
      weights = if (is.null(weights)) {
        rep(1, length(response))
      } else {
        as.double(weights)
      },
      `kinds of response` = has_gaussian_response(
        fit
      )
    )
  }
  first <- describe_rows(fits[[1]])
  for (name in names(fits)[-1]) {
    is_same <- mapply(identical, first, describe_rows(fits[[name]]))
    if (!all(is_same)) {
      signal_error(
        "rows",
        "`{names(fits)[1]}` and `{name}` have different",
        "{names(first)[!is_same][1]}, so their likelihoods cannot be compared.",
        "Fit both to the same rows; missing values may have removed some."
      )
    }
  }
}

#' Restricted likelihoods are comparable only for the same matrix X
#' @inheritParams check_same_rows
#' @noRd
check_same_fixed_design <- function(fits) {
  extract_design <- function(fit) {
    x <- stats::model.matrix(fit)
    unname(x[, order(colnames(x)), drop = FALSE])
  }
  first <- extract_design(fits[[1]])
  for (fit in fits) {
    if (fit$method != "reml" || !identical(extract_design(fit), first)) {
      signal_error(
        "argument",
        "`refit = FALSE` requires fits by \"ml\", or fits by \"reml\" with the",
        "same fixed effects."
      )
    }
  }
}

#' Fit a problem from `restore_problem()`, with a warning unless it converges
#' @noRd
refit_problem <- function(problem) {
  fit <- fit_problem(problem)
  warn_unconverged(fit)
  fit
}

report_refit <- function(method, reason) {
  signal_message("refit", sprintf("Refitting by \"%s\" %s.", method, reason))
}

#' The p-value of a likelihood ratio, or NA without degrees of freedom
#' @noRd
compute_ratio_p_value <- function(statistic, df) {
  stats::pchisq(statistic, replace(df, df == 0, NA), lower.tail = FALSE)
}

#' @inheritParams check_same_rows
#' @param refit Flag.
#' @noRd
compare_fits <- function(fits, refit) {
  check_same_rows(fits)
  formulas <- vapply(fits, FUN.VALUE = "", function(fit) {
    spec <- fit$design_spec
    if (is.null(spec)) "a task list" else deparse1(spec$formula)
  })
  is_other <- vapply(fits, `[[`, "", "method") != "ml"
  if (any(is_other) && refit) {
    problems <- lapply(
      fits[is_other],
      restore_problem,
      "ml",
      "A refit by \"ml\""
    )
    report_refit("ml", "for the likelihood ratio")
    fits[is_other] <- lapply(problems, refit_problem)
  } else if (any(is_other)) {
    check_same_fixed_design(fits)
  }
  node_counts <- unique(unlist(lapply(fits, function(x) x$family$node_count)))
  if (length(node_counts) > 1) {
    signal_error(
      "argument",
      "The fits have different `nAGQ`, {.val {node_counts}}, so their",
      "likelihoods have different errors. Use one value for all."
    )
  }
  order <- order(vapply(fits, `[[`, 1, "df"))
  counts <- vapply(fits[order], `[[`, 1, "df")
  deviance <- vapply(fits[order], `[[`, 1, "deviance")
  statistic <- c(NA, pmax(-diff(deviance), 0))
  df <- c(NA, diff(counts))
  table <- data.frame(
    npar = counts,
    AIC = deviance + 2 * counts,
    BIC = deviance + log(fits[[1]]$nobs) * counts,
    logLik = -deviance / 2,
    deviance = deviance,
    Chisq = statistic,
    Df = df,
    `Pr(>Chisq)` = compute_ratio_p_value(statistic, df),
    check.names = FALSE
  )
  new_anova_table(
    table,
    c("Models:", paste0(names(fits), ": ", formulas)[order])
  )
}

#' @param fit A fit in the current format.
#' @param fixed From `describe_fixed_design()`.
#' @param scope Character vector of terms.
#' @noRd
compare_dropped_terms <- function(fit, fixed, scope) {
  problem <- restore_problem(fit, "ml", "`drop1(test = \"Chisq\")`")
  terms <- match(scope, attr(fixed$terms, "term.labels"))
  if (any(!fixed$is_dense & fixed$assignment %in% terms)) {
    signal_error(
      "argument",
      "`drop1(test = \"Chisq\")` cannot drop a fixed factor of",
      "{min_sparse_levels} levels or more. Leave it out of `scope`, or compare",
      "two fits with `anova()`."
    )
  }
  if (fit$method != "ml") {
    report_refit("ml", "for the likelihood ratio")
  }
  full <- if (fit$method == "ml") fit else refit_problem(problem)
  reduced <- lapply(terms, function(term) {
    dropped <- fit$fixed_columns[fixed$assignment == term]
    problem$input$layout$fixed <- setdiff(problem$input$layout$fixed, dropped)
    refit_problem(problem)[c("df", "deviance")]
  })
  counts <- c(full$df, vapply(reduced, `[[`, 1, "df"))
  deviance <- c(full$deviance, vapply(reduced, `[[`, 1, "deviance"))
  df <- c(NA, full$df - counts[-1])
  statistic <- c(NA, pmax(deviance[-1] - full$deviance, 0))
  table <- data.frame(
    npar = df,
    AIC = deviance + 2 * counts,
    LRT = statistic,
    `Pr(Chi)` = compute_ratio_p_value(statistic, df),
    row.names = c("<none>", scope),
    check.names = FALSE
  )
  heading <- c(
    "Single term deletions by likelihood ratio",
    describe_curve_tests(fit)
  )
  new_anova_table(table, heading)
}
