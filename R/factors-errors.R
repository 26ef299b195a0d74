# The variance of predictions from a fit with several factors that has no
# training rows. The errors of the held effects are taken as independent, given
# that of the fixed effects.

#' The errors that the mean and the held levels give to rows
#'
#' @param fit A fit with shared levels, and without its data.
#' @param x Double matrix: the design.
#' @param levels From `locate_levels()`.
#' @return `list(loadings, variance)`. A row's error is its `loadings` times a
#'   standard normal vector that all rows share, plus one of that `variance`.
#' @noRd
compute_held_errors <- function(fit, x, levels) {
  model <- fit$standardised_model
  fixed <- fit$shared_model$satterthwaite
  q <- ncol(fixed$covariance)
  # Each part has its variance, and its covariance with the q fixed effects.
  design <- x %*% model$transform[, seq_along(model$mean), drop = FALSE]
  products <- model$scale^2 * design %*% model$mean_covariance
  parts <- list(list(
    variance = rowSums(products * design),
    covariance = products[, ncol(design) - q + seq_len(q), drop = FALSE]
  ))
  for (k in seq_along(fit$factors)) {
    factor <- fit$factors[[k]]
    is_held <- factor$row_counts[levels[, k]] > 0 & !is.na(levels[, k])
    if (any(is_held)) {
      z <- is_held * x %*% factor$transform
      held <- replace(levels[, k], !is_held, 1)
      products <- fit$sigma2 *
        multiply_level_blocks(factor$covariances, held, z)
      parts[[length(parts) + 1]] <- list(
        variance = rowSums(products[, seq_len(ncol(z)), drop = FALSE] * z),
        covariance = products[, -seq_len(ncol(z)), drop = FALSE]
      )
    }
  }
  first <- 0
  for (factor in describe_sparse_levels(
    fit$design_spec$sparse_factors,
    levels
  )) {
    weight <- x[, 1] * (factor$levels > 0)
    indices <- first + pmax(factor$levels, 1)
    positions <- match(ncol(x) + indices, fit$fixed_columns)
    parts[[length(parts) + 1]] <- list(
      variance = weight^2 * diag(fit$vcov)[positions],
      covariance = model$scale^2 *
        weight *
        fixed$level_covariance[indices, , drop = FALSE]
    )
    first <- first + factor$level_count
  }
  inverse_root <- if (q > 0) {
    backsolve(model$scale * chol(fixed$covariance), diag(q))
  } else {
    diag(0)
  }
  result <- list(loadings = 0, variance = 0)
  for (part in parts) {
    loadings <- part$covariance %*% inverse_root
    result$loadings <- result$loadings + loadings
    result$variance <- result$variance +
      pmax(part$variance - rowSums(loadings^2), 0)
  }
  result
}

#' The posterior mean of the squared error of each query's prediction
#'
#' @inheritParams build_adaptation_problem
#' @param location Double vector: the predictions, without the formula's offset.
#' @param control A `metaridge_control`.
#' @noRd
approximate_squared_errors <- function(fit, queries, location, control) {
  if (length(fit$task_table$segments) == 0) {
    errors <- compute_held_errors(fit, queries$x, queries$levels)
    return(errors$variance + rowSums(errors$loadings^2))
  }
  problem <- build_adaptation_problem(fit, queries)
  errors <- compute_held_errors(fit, problem$x, problem$held_levels)
  # The shared error is one more factor, with one level.
  q <- ncol(errors$loadings)
  shared <- list(
    transform = rbind(matrix(0, ncol(problem$x), q), diag(q)),
    relative_factor = diag(1 / sigma(fit), q)
  )
  problem$factors <- lapply(problem$factors, function(factor) {
    factor$transform <- rbind(
      factor$transform,
      matrix(0, q, ncol(factor$transform))
    )
    factor
  })
  problem$factors <- c(problem$factors, list(shared))
  problem$x <- cbind(problem$x, errors$loadings)
  posterior <- check_core_result(cpp_condition_effects(problem, control))
  indices <- length(problem$y) + seq_along(location)
  errors$variance[indices] +
    fit$sigma2 * posterior$variances +
    (problem$held_means[indices] + posterior$means - location)^2
}
