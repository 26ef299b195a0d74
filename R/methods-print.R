# Printing a fit and its summary.

# Limits on printed output, so that it fits on a screen.
max_printed_rows <- 20
max_printed_correlations <- 10

print_truncated <- function(x, title, digits, ...) {
  if (NROW(x) == 0) {
    return(invisible())
  }
  cat("\n", title, "\n", sep = "")
  print(utils::head(x, max_printed_rows), digits = digits, ...)
  if (NROW(x) > max_printed_rows) {
    cat("... and", NROW(x) - max_printed_rows, "more\n")
  }
}

#' @param table From `build_coefficient_table()`.
#' @param digits Integer.
#' @noRd
format_coefficient_table <- function(table, digits) {
  format_column <- function(j, name) {
    values <- table[, j]
    switch(
      name,
      df = sprintf("%.1f", values),
      `Pr(>|z|)` = ,
      `Pr(>|t|)` = vapply(values, format.pval, "", max(digits - 2, 1)),
      format(values, digits = digits)
    )
  }
  columns <- Map(format_column, seq_len(ncol(table)), colnames(table))
  array(unlist(columns), dim(table), dimnames(table))
}

#' @rdname summary.metaridge
#' @export
print.metaridge <- function(x, digits = 4, ...) {
  check_dots_empty(...)
  fit <- upgrade_fit(x)
  caveat <- get_variance_caveat(fit)
  writeLines(format_fit_header(fit))
  print_truncated(fixef(fit), "Mean coefficients:", digits)
  title <- paste0("SD between ", describe_tasks(fit), caveat, ":")
  print_truncated(sqrt(diag(VarCorr(fit))), title, digits)
  for (factor in lapply(fit$factors, summarise_factor)) {
    title <- paste0("SD between levels of ", factor$name, caveat, ":")
    print_truncated(factor$sd, title, digits)
  }
  print_curve_table(fit$curves$table, digits)
  if (is.null(fit$family)) {
    cat("\nResidual SD:", format(sigma(fit), digits = digits), "\n")
  }
  invisible(x)
}

#' @rdname summary.metaridge
#' @export
print.summary.metaridge <- function(x, digits = 4, ...) {
  check_dots_empty(...)
  writeLines(x$header)
  print_truncated(
    format_coefficient_table(x$coefficients, digits),
    paste0(
      "Mean coefficients",
      if (isTRUE(x$is_robust)) " (standard errors clustered by task)",
      ":"
    ),
    digits,
    quote = FALSE,
    right = TRUE
  )
  if (length(x$aliased) > 0) {
    cat(
      "Set to 0, since other columns explain them:",
      toString(x$aliased),
      "\n"
    )
  }
  print_variances(
    x,
    paste0("Between ", c(x$task_label, "tasks")[1], x$caveat, ":"),
    digits
  )
  for (factor in x$other_factors) {
    print_variances(
      factor,
      paste0("Between levels of ", factor$name, x$caveat, ":"),
      digits
    )
  }
  if (!is.null(x$sigma)) {
    cat("Residual SD:", format(x$sigma, digits = digits), "\n")
  }
  print_variance_shares(x$variance_shares)
  print_curve_table(x$curves, digits)
  print_truncated(
    rbind(
      `Residual SD` = x$task_scales$noise_sd,
      `Multiplier of the SDs` = x$task_scales$prior_sd
    ),
    "Scales differ by task; quantiles over tasks:",
    digits
  )
  if (!is.null(x$structure)) {
    writeLines(c("", x$structure))
  }
  if (!is.null(x$held_out)) {
    gains <- sprintf(
      "%.1f%% (%.1f)",
      100 * x$held_out$gain,
      100 * x$held_out$se
    )
    table <- cbind(
      MSE = format(x$held_out$mse, digits = digits),
      `Gain of this fit (SE)` = c("", gains[-1])
    )
    rownames(table) <- x$held_out$model
    print_truncated(
      table,
      "On held-out tasks, each row predicted from the task's others:",
      digits,
      quote = FALSE,
      right = TRUE
    )
  }
  invisible(x)
}

#' @param x A list with `sd` and `correlation`.
#' @param title String.
#' @param digits Integer.
#' @noRd
print_variances <- function(x, title, digits) {
  table <- cbind(SD = format(x$sd, digits = digits))
  p <- length(x$sd)
  if (p > 1 && p <= max_printed_correlations) {
    correlations <- ifelse(
      lower.tri(x$correlation),
      sprintf("%.2f", x$correlation),
      ""
    )
    colnames(correlations) <- c("Corr", rep("", p - 1))
    table <- cbind(table, correlations[, -p, drop = FALSE])
  }
  print_truncated(table, title, digits, quote = FALSE, right = TRUE)
}
