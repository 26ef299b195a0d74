# The uncertainty of a fit with several factors: of its predictions, and of its
# levels' coefficients.

#' The joint posterior of all effects, the fixed ones included
#'
#' @param fit A fit with shared effects.
#' @param rows `list(x, y, index, levels)`: all labelled rows.
#' @param task_count Integer.
#' @inheritParams build_adaptation_problem
#' @param control A `metaridge_control`.
#' @return The core's result. Its factors are the tasks, then `fit$factors`.
#' @noRd
condition_on_all_rows <- function(fit, rows, task_count, queries, control) {
  model <- fit$shared_model
  levels <- rbind(rows$levels, queries$levels)
  fixed_transform <- model$satterthwaite$coefficient_map
  intercept <- diag(1, ncol(rows$x), 1)
  factors <- c(
    list(describe_random_factor(
      model$task,
      c(rows$index, queries$index),
      task_count
    )),
    lapply(seq_along(fit$factors), function(k) {
      factor <- fit$factors[[k]]
      describe_random_factor(factor, levels[, k], length(factor$ids))
    }),
    if (!is.null(model$mean_curves)) list(model$mean_curves),
    lapply(
      describe_sparse_levels(fit$design_spec$sparse_factors, levels),
      c,
      list(transform = intercept)
    ),
    list(list(transform = fixed_transform))
  )
  # The pooled fit is subtracted, so that no large mean cancels.
  transform <- fit$standardised_model$transform
  offset <- transform[, ncol(transform)]
  problem <- list(
    x = rbind(rows$x, queries$x),
    y = rows$y - drop(rows$x %*% offset),
    factors = factors,
    needs_covariances = TRUE
  )
  control$max_shared_columns <-
    max(control$max_shared_columns, model$max_shared_columns)
  result <- check_core_result(cpp_condition_effects(problem, control))
  if (!is.null(queries)) {
    result$means <- result$means + drop(queries$x %*% offset)
  }
  result
}

#' @inheritParams condition_on_all_rows
#' @noRd
condition_on_stored_rows <- function(fit, queries, control) {
  count <- count_tasks(fit$task_table)
  rows <- if (is.null(fit$family)) {
    collect_labelled_rows(
      fit$task_table,
      seq_len(count),
      fit$shape$column_count
    )
  } else {
    approximate_all_levels(fit, control)$rows
  }
  condition_on_all_rows(fit, rows, count, queries, control)
}

#' For each row i, the covariance block of its level times `z[i, ]`, as a row
#'
#' @param covariances A factor's element of the core's `covariances`.
#' @param levels Integer vector.
#' @param z Double matrix with a column per effect of a level.
#' @noRd
multiply_level_blocks <- function(covariances, levels, z) {
  total <- 0
  for (j in seq_len(ncol(z))) {
    columns <- covariances[, (levels - 1) * ncol(z) + j, drop = FALSE]
    total <- total + t(columns) * z[, j]
  }
  total
}

#' The counterpart of `compute_prediction_errors()` for several factors
#'
#' @inheritParams compute_prediction_errors
#' @param query From `new_query()`.
#' @param location Double vector: the predictions.
#' @noRd
compute_shared_errors <- function(
  fit,
  query,
  location,
  noise_multiples,
  control
) {
  queries <- list(
    x = query$tasks$rows$x,
    index = query$task_indices[get_row_tasks(query)],
    levels = query$levels
  )
  if (!is.null(query$offset)) {
    location <- location - as.double(query$offset)
  }
  variance <- if (is.null(fit$task_table$rows)) {
    check_rows_are_local(fit$task_table, queries$index)
    approximate_squared_errors(fit, queries, location, control)
  } else {
    # Adaptation holds the shared effects, so it misses the posterior mean.
    posterior <- condition_on_stored_rows(fit, queries, control)
    fit$sigma2 * posterior$variances + (posterior$means - location)^2
  }
  # Satterthwaite's sum of squared variances over their degrees of freedom.
  noise <- fit$sigma2 * noise_multiples
  squares <- noise^2 / compute_estimation_df(fit, 0)
  total <- variance + noise
  is_mean_only <- query$is_population && identical(noise_multiples, 0)
  posterior_df <- rep(fit$n_tasks - 1, length(variance))
  levels <- cbind(queries$index, queries$levels)
  task <- c(fit$shared_model$task, level_count = fit$n_tasks)
  factors <- c(list(task), fit$factors)
  for (k in seq_along(factors)) {
    factor <- factors[[k]]
    is_unseen <- is.na(levels[, k])
    if (any(is_unseen)) {
      df <- factor$level_count - 1
      posterior_df[is_unseen] <- pmin(posterior_df[is_unseen], df)
      z <- queries$x %*% (factor$transform %*% factor$relative_factor)
      prior <- (is_unseen & !is_mean_only) * fit$sigma2 * rowSums(z^2)
      total <- total + prior
      squares <- squares + prior^2 / df
    }
  }
  squares <- squares + variance^2 / posterior_df
  # A row of weight zero has an infinite noise variance.
  df <- ifelse(total > 0 & is.finite(total), total^2 / squares, Inf)
  list(scale = unname(sqrt(total)), df = unname(df))
}

#' `left[j, ] %*% block %*% right[j, ]`, by level and j
#'
#' @inheritParams multiply_level_blocks
#' @param left,right Double matrices with equally many rows.
#' @noRd
compute_level_forms <- function(covariances, levels, left, right) {
  p <- ncol(right)
  blocks <- covariances[,
    rep((levels - 1) * p, each = p) + seq_len(p),
    drop = FALSE
  ]
  products <- compute_tcrossprod(t(blocks), left) *
    t(right)[rep(seq_len(p), length(levels)), , drop = FALSE]
  matrix(
    .colSums(products, p, length(levels) * nrow(left)),
    length(levels),
    nrow(left)
  )
}

#' The uncertainty of any factor's levels, as a function
#'
#' @param fit A fit in the current format.
#' @param subject String: what requires it.
#' @return `function(k, indices, includes_mean, columns)`, which is
#'   `compute_task_uncertainty()` for factor `k` of `list_grouping_factors()`.
#' @noRd
prepare_level_uncertainty <- function(fit, subject) {
  if (!has_shared_levels(fit)) {
    return(function(k, ...) compute_task_uncertainty(fit, ...))
  }
  check_has_data(fit, subject)
  posterior <- condition_on_stored_rows(fit, NULL, metaridge_control())
  fixed_transform <- fit$shared_model$satterthwaite$coefficient_map
  function(k, indices, includes_mean, columns = NULL) {
    factor <- list_grouping_factors(fit)[[k]]
    if (is.null(columns)) {
      columns <-
        if (includes_mean) list_coefficient_columns(fit) else factor$columns
    }
    repeat_row <- function(x) {
      matrix(x, length(indices), length(x), byrow = TRUE)
    }
    mean_variances <- replace(
      double(length(fit$mu)),
      fit$fixed_columns,
      diag(fit$vcov)
    )
    variances <- includes_mean * repeat_row(mean_variances[columns])
    df <- repeat_row(fit$mean_inference$df[columns])
    varying <- columns[columns %in% factor$columns]
    j <- which(columns %in% factor$columns)
    z <- factor$transform[varying, , drop = FALSE]
    variances[, j] <- variances[, j] +
      fit$sigma2 *
        compute_level_forms(
          posterior$covariances[[k]],
          indices,
          cbind(
            z,
            2 * includes_mean * fixed_transform[varying, , drop = FALSE]
          ),
          z
        )
    df[, j] <- factor$level_count - 1
    is_inestimable <- k == 1 & indices %in% fit$task_table$inestimable_indices
    se <- mask_unidentified_errors(
      fit,
      sqrt(pmax(variances, 0)),
      columns,
      is_inestimable,
      includes_mean
    )
    list(se = se, df = df)
  }
}

#' The counterpart of `compute_task_covariance()` for several factors
#'
#' The covariance of a varying coefficient with one of a sparse factor is NA.
#'
#' @param fit A fit with shared levels.
#' @param index Integer: the task's.
#' @noRd
compute_shared_task_covariance <- function(fit, index) {
  check_has_data(fit, "`vcov(task = )` with several factors")
  posterior <- condition_on_stored_rows(fit, NULL, metaridge_control())
  transform <- fit$shared_model$task$transform
  p <- ncol(transform)
  block <- posterior$covariances[[1]][,
    (index - 1) * p + seq_len(p),
    drop = FALSE
  ]
  left <- cbind(transform / 2, fit$shared_model$satterthwaite$coefficient_map)
  half <- fit$sigma2 * left %*% tcrossprod(block, transform)
  count <- length(fit$mu)
  covariance <- matrix(0, count, count, dimnames = rep(list(names(fit$mu)), 2))
  covariance[fit$fixed_columns, fit$fixed_columns] <- mask_unidentified(
    fit,
    fit$vcov
  )
  dense <- seq_len(nrow(half))
  covariance[dense, dense] <- covariance[dense, dense] + half + t(half)
  covariance[-dense, fit$random_columns] <- NA
  covariance[fit$random_columns, -dense] <- NA
  columns <- list_coefficient_columns(fit)
  covariance[columns, columns, drop = FALSE]
}
