# The effects of a fit with several factors, given further labelled rows. Rows
# have `levels`, as from `index_levels()`: a column for each of `fit$factors`,
# then one for each sparse fixed factor.

has_shared_levels <- function(fit) {
  !is.null(fit$factors) || !is.null(fit$design_spec$sparse_factors)
}

#' From the levels of some rows to those of the fit; NA for an unseen one
#'
#' @param fit A fit in the current format.
#' @param levels,groups From `index_levels()`.
#' @param is_reported Flag: count the unseen levels in a message?
#' @noRd
locate_levels <- function(fit, levels, groups, is_reported = FALSE) {
  if (!has_shared_levels(fit)) {
    return(NULL)
  }
  for (k in seq_along(fit$factors)) {
    factor <- fit$factors[[k]]
    group <- groups[[k]]
    indices <- match(group$ids, factor$ids)
    if (is_reported && anyNA(indices)) {
      report_new_levels(
        factor,
        group$ids[is.na(indices)],
        group$has_numeric_ids
      )
    }
    levels[, k] <- indices[levels[, k]]
  }
  levels
}

report_new_levels <- function(factor, ids, has_numeric_ids) {
  warn_similar_ids(factor, ids, has_numeric_ids, compare_new = FALSE)
  signal_message(
    "new_tasks",
    sprintf(
      ngettext(
        length(ids),
        "%d level of `%s` has no labelled rows, and gets the mean: %s.",
        "%d levels of `%s` have no labelled rows, and get the mean: %s."
      ),
      length(ids),
      factor$name,
      format_values(ids)
    )
  )
}

#' Give the fit's factors the levels of a batch that they lack, with no effect
#' @inheritParams locate_levels
#' @noRd
append_levels <- function(fit, groups) {
  for (k in seq_along(fit$factors)) {
    factor <- fit$factors[[k]]
    is_numeric <- groups[[k]]$has_numeric_ids
    ids <- setdiff(groups[[k]]$ids, factor$ids)
    warn_similar_ids(factor, ids, is_numeric, compare_new = TRUE)
    factor$ids <- c(factor$ids, ids)
    factor$has_numeric_ids <- factor$has_numeric_ids && is_numeric
    factor$row_counts <- c(factor$row_counts, integer(length(ids)))
    factor$effects <-
      rbind(factor$effects, matrix(0, length(ids), ncol(factor$effects)))
    fit$factors[[k]] <- factor
  }
  fit
}

#' What the other factors' levels add to the predictions of rows
#'
#' @inheritParams locate_levels
#' @param x Double matrix: the design.
#' @param levels Integer matrix, in which NA adds nothing.
#' @noRd
sum_level_effects <- function(fit, x, levels) {
  total <- double(nrow(x))
  for (k in seq_along(fit$factors)) {
    factor <- fit$factors[[k]]
    effects <- factor$effects[levels[, k], , drop = FALSE]
    effects[is.na(levels[, k]), ] <- 0
    total <- total + rowSums((x %*% factor$transform) * effects)
  }
  first <- fit$shape$column_count
  for (factor in describe_sparse_levels(
    fit$design_spec$sparse_factors,
    levels
  )) {
    coefficients <- c(0, unname(fit$mu)[first + seq_len(factor$level_count)])
    # The intercept column carries the weights.
    total <- total + x[, 1] * coefficients[factor$levels + 1L]
    first <- first + factor$level_count
  }
  unname(total)
}

#' A random factor as `cpp_condition_effects()` reads it
#'
#' @param prior `list(transform, relative_factor)`.
#' @param levels Integer vector, one per row; NA for none.
#' @param level_count Integer.
#' @noRd
describe_random_factor <- function(prior, levels, level_count) {
  c(
    prior[c("transform", "relative_factor")],
    list(levels = as.integer(levels), level_count = level_count)
  )
}

#' The problem whose solution is the effects that the adapted rows change
#'
#' Those are the effects of the adapted tasks, of the levels without training
#' rows, and of the levels that are nested in an adapted task. The others are
#' held.
#'
#' @param fit A fit with shared levels.
#' @param queries `NULL`, or `list(x, index, levels)`: rows whose posterior
#'   means and variances are required.
#' @return The argument of `cpp_condition_effects()`, with `free`: for the tasks
#'   and then each factor, the indices of its levels in the problem; and with
#'   the `held_levels` and `held_means` of all rows, and the labelled `rows`.
#' @noRd
build_adaptation_problem <- function(fit, queries = NULL) {
  table <- fit$task_table
  # A fit with shared levels has one segment.
  adapted <- table$segments[[1]]
  tasks <- adapted$task_indices
  rows <- collect_labelled_rows(table, tasks, fit$shape$column_count)
  training <- seq_len(length(rows$y) - length(adapted$rows$y))
  x <- rbind(rows$x, queries$x)
  levels <- rbind(rows$levels, queries$levels)
  free <- list(tasks)
  factors <- list(describe_random_factor(
    fit$shared_model$task,
    c(rows$index, match(queries$index, tasks)),
    length(tasks)
  ))
  for (k in seq_along(fit$factors)) {
    factor <- fit$factors[[k]]
    own_counts <- factor$is_nested *
      tabulate(levels[training, k], length(factor$ids))
    indices <- which(factor$row_counts == own_counts)
    free_levels <- match(levels[, k], indices)
    levels[!is.na(free_levels), k] <- NA
    free[[k + 1]] <- indices
    factors[[k + 1]] <- describe_random_factor(
      factor,
      free_levels,
      length(indices)
    )
  }
  means <- drop(x %*% fit$mu[seq_len(ncol(x))]) +
    sum_level_effects(fit, x, levels)
  list(
    x = x,
    y = rows$y - means[seq_along(rows$y)],
    factors = factors,
    needs_covariances = !is.null(queries),
    free = free,
    held_levels = levels,
    held_means = means,
    rows = rows
  )
}

#' @param fit A fit whose task table has its adapted rows.
#' @param control A `metaridge_control`.
#' @noRd
update_adapted_effects <- function(fit, control) {
  problem <- build_adaptation_problem(fit)
  posterior <- if (is.null(fit$family)) {
    check_core_result(cpp_condition_effects(problem, control))
  } else {
    approximate_factors(
      fit,
      problem$rows,
      problem$held_means,
      problem$factors,
      control
    )
  }
  fit$task_table$segments[[1]]$effects[] <-
    posterior$effects[[1]] / fit$standardised_model$scale
  for (k in seq_along(fit$factors)) {
    indices <- problem$free[[k + 1]]
    if (length(indices) > 0) {
      fit$factors[[k]]$effects[indices, ] <- posterior$effects[[k + 1]]
    }
  }
  fit
}
