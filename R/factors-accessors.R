# Every grouping factor of a fit in one form, for the methods that take `group`.

#' @param fit A fit in the current format.
#' @return A list that starts with the task factor. Each element has `name`,
#'   `ids`, `level_count`, `columns`, `blocks`, `covariance` and `rank`, and
#'   `effects`, which `scale` times `transform` takes to the design's columns.
#' @noRd
list_grouping_factors <- function(fit) {
  model <- fit$standardised_model
  spec <- fit$design_spec
  task <- list(
    name = if (is.null(spec)) "task" else deparse_code(spec$task),
    ids = get_task_ids(fit$task_table),
    level_count = fit$n_tasks,
    columns = fit$random_columns,
    blocks = fit$random_blocks,
    covariance = fit$omega / nrow(fit$omega),
    rank = fit$rank,
    effects = get_task_effects(fit$task_table),
    scale = model$scale,
    transform = model$transform[,
      seq_len(nrow(model$covariance_factor)),
      drop = FALSE
    ]
  )
  c(list(task), lapply(fit$factors, c, list(scale = 1)))
}

#' The index in `list_grouping_factors()` of the factor that the user names
#'
#' @inheritParams list_grouping_factors
#' @param group The user's argument: `NULL`, or a string. The components of an
#'   interaction may be in any order.
#' @noRd
locate_group <- function(fit, group) {
  if (is.null(group)) {
    return(1L)
  }
  names <- vapply(list_grouping_factors(fit), `[[`, "", "name")
  index <- NA
  if (rlang::is_string(group)) {
    split_names <- function(x) lapply(strsplit(x, ":", fixed = TRUE), sort)
    index <- match(group, names, match(split_names(group), split_names(names)))
  }
  if (is.na(index)) {
    signal_error(
      "argument",
      "`group` must name a grouping factor, one of {format_values(names)}; it",
      "is {describe_value(group)}."
    )
  }
  index
}

#' The indices in `fit$mu` of the columns of `coef()`, which has no curves
#' @inheritParams list_grouping_factors
#' @noRd
list_coefficient_columns <- function(fit) {
  if (is.null(fit$shared_model)) {
    return(seq_along(fit$mu))
  }
  curve_columns <- unlist(lapply(fit$design_spec$curves, `[[`, "columns"))
  union(fit$fixed_columns, setdiff(seq_along(fit$mu), curve_columns))
}

#' @param factor An element of `list_grouping_factors()`.
#' @noRd
compute_level_effects <- function(factor) {
  transform <- factor$scale * factor$transform[factor$columns, , drop = FALSE]
  result <- compute_tcrossprod(factor$effects, transform)
  dimnames(result) <- list(factor$ids, colnames(factor$covariance))
  result
}

#' @inheritParams compute_level_effects
#' @inheritParams list_grouping_factors
#' @noRd
compute_level_coefficients <- function(fit, factor) {
  effects <- compute_level_effects(factor)
  columns <- list_coefficient_columns(fit)
  result <- matrix(
    rep(fit$mu[columns], each = nrow(effects)),
    nrow(effects),
    length(columns),
    dimnames = list(rownames(effects), names(fit$mu)[columns])
  )
  varying <- match(factor$columns, columns)
  result[, varying] <- result[, varying] + effects
  result
}

#' The fit, with new effects for all levels of its other grouping factors
#' @inheritParams list_grouping_factors
#' @param control A `metaridge_control`.
#' @noRd
draw_level_effects <- function(fit, control) {
  for (k in seq_along(fit$factors)) {
    factor <- fit$factors[[k]]
    fit$factors[[k]]$effects <- draw_normal_rows(
      length(factor$ids),
      sigma(fit) * factor$relative_factor,
      control
    )
  }
  fit
}
