# Fitting a model with shared effects: other grouping factors, curves, or sparse
# fixed factors. The result is the task factor's fit, with the elements
# `shared_model`, `factors` and `curves`; see `docs/fit-format.md`.

has_shared_effects <- function(layout) !is.null(layout$factors)

#' The levels of a frame's rows in the other grouping factors and the sparse
#' ones
#'
#' @param spec From `new_design_spec()`.
#' @param frame Model frame without missing values. It may lack the grouping
#'   factors, whose levels are then NA.
#' @param is_used `TRUE`, or a logical vector: the rows that may have a level.
#' @return `NULL` if there are none. Otherwise `list(levels, groups)`: an
#'   integer matrix with a column per factor, and for each grouping factor the
#'   `list(ids, has_numeric_ids)` that its column indexes.
#' @noRd
index_levels <- function(spec, frame, is_used = TRUE) {
  if (is.null(spec$other_groups) && is.null(spec$sparse_factors)) {
    return(NULL)
  }
  names <- list_group_columns(length(spec$other_groups) + 1)[-1]
  groups <- lapply(names, function(name) {
    ids <- .subset2(frame, name)
    if (is.null(ids)) {
      return(list(index = rep(NA_integer_, nrow(frame)), ids = character()))
    }
    if (all(is_used)) {
      return(index_tasks(ids))
    }
    indexed <- index_tasks(ids[is_used])
    indexed$index <- pad_missing_rows(indexed$index, is_used)
    storage.mode(indexed$index) <- "integer"
    indexed
  })
  columns <- c(
    lapply(groups, `[[`, "index"),
    extract_sparse_levels(spec$sparse_factors, frame)
  )
  list(
    levels = do.call(cbind, columns),
    groups = lapply(groups, `[`, -1)
  )
}

#' Check what a model with shared effects requires
#'
#' @param input From `new_fit_input()`.
#' @param settings From `new_estimator_settings()`.
#' @param control A `metaridge_control`.
#' @noRd
check_shared_input <- function(input, settings, control) {
  subject <- "a model with `s()` or several grouping factors"
  if (get_estimator(settings$method)$is_penalised) {
    signal_error(
      "formula",
      "`method = \"{settings$method}\"` does not fit {subject}. Use",
      "{.or {.val {list_methods('is_penalised', FALSE)}}}."
    )
  }
  if (identical(settings$sigma2, 0)) {
    signal_error("argument", "`sigma2` must be positive for {subject}.")
  }
  if (control$operator != "auto") {
    warn_ignored_argument("operator", paste("on", subject))
  }
  for (k in seq_along(input$groups)) {
    name <- input$layout$factors[[k + 1]]$name
    group <- input$groups[[k]]
    check_random_columns(input$layout$factors[[k + 1]], input$tasks$shape)
    if (length(group$ids) < 2) {
      signal_error(
        "task",
        "The grouping factor `{name}` has a single level, but a variance",
        "requires 2. Remove its term from the formula."
      )
    }
    if (!group$has_numeric_ids) {
      warn_similar_labels(group$ids, sprintf("Levels of `%s`", name))
    }
  }
}

#' The combinations of levels that the rows have
#'
#' @param tasks Local or sharded tasks.
#' @return `list(levels, sizes)`: an integer matrix with a column for the task,
#'   then those of `index_levels()`; and the number of rows that each of its
#'   rows stands for, or `NULL` if it has a row for each.
#' @noRd
list_level_patterns <- function(tasks) {
  if (is_sharded(tasks)) {
    return(tasks$patterns)
  }
  list(levels = cbind(get_row_tasks(list(tasks = tasks)), tasks$rows$levels))
}

#' The counterpart of `run_estimator()` for the core's `read_factor_source()`
#' @inheritParams run_estimator
#' @noRd
run_on_factor_rows <- function(tasks, control, estimate) {
  if (!is_sharded(tasks)) {
    return(check_core_result(estimate(list(rows = tasks$rows))))
  }
  run_estimator(tasks, integer(), control, function(source) {
    estimate(c(source, pattern_count = nrow(tasks$patterns$levels)))
  })
}

#' The layout that `cpp_fit_factors()` reads
#' @inheritParams check_shared_input
#' @noRd
build_core_layout <- function(input) {
  levels <- list_level_patterns(input$tasks)$levels
  layout <- input$layout
  level_counts <- c(length(input$ids), lengths(lapply(input$groups, `[[`, 1)))
  groups <- list()
  random_factors <- list()
  for (k in seq_along(layout$factors)) {
    factor <- layout$factors[[k]]
    random_factors[[k]] <- list(
      levels = levels[, k],
      level_count = level_counts[k],
      term_count = length(unique(get_random_blocks(factor))),
      curves = factor$curves
    )
    # Blocks are numbered within each factor.
    offset <- length(groups)
    for (group in factor$groups) {
      group$block <- group$block + offset
      groups[[length(groups) + 1]] <- group
    }
  }
  if (length(layout$mean_curves) > 0) {
    mean_factor <- list(term_count = 0, curves = layout$mean_curves)
    random_factors <- c(random_factors, list(mean_factor))
  }
  layout$groups <- groups
  layout$random_factors <- random_factors
  layout$fixed_factors <-
    describe_sparse_levels(input$design_spec$sparse_factors, levels)
  layout
}

#' The counterpart of `run_estimator()` for a model with shared effects
#' @inheritParams check_shared_input
#' @noRd
estimate_shared_model <- function(input, settings, control) {
  layout <- build_core_layout(input)
  fit_factors <- if (is.null(settings$family)) {
    cpp_fit_factors
  } else {
    fit_family_factors
  }
  result <- run_on_factor_rows(input$tasks, control, function(source) {
    fit_factors(source, layout, settings, control)
  })
  task <- result$factors[[1]]
  result$sigma <- task$covariance
  result$rank <- task$rank
  model <- result$standardised_model
  result$effects <- task$effects / model$scale
  if (is_sharded(input$tasks)) {
    if (!is.null(model$task_scales)) {
      result$effects <- compute_task_effects(input$tasks, model, control)
    } else if (!is.null(settings$family)) {
      result$posteriors <- collect_sharded_posteriors(input, model, control)
    }
    return(result)
  }
  rows <- input$tasks$rows
  has_summaries <- is.null(settings$family) &&
    is.null(rows$levels) &&
    length(find_summarised_tasks(rows$sizes, model)) > 0
  if (has_summaries || !is.null(model$task_scales)) {
    result[c("effects", "summaries")] <-
      update_gaussian_tasks(rows, model, control)
  }
  result
}

#' Add to the task factor's fit what the shared effects need
#'
#' @param fit From `new_metaridge()`, so far.
#' @param core_result From `estimate_shared_model()`.
#' @inheritParams check_shared_input
#' @noRd
attach_shared_effects <- function(fit, core_result, input, control) {
  layout <- input$layout
  prior_names <- c("transform", "relative_factor")
  estimates <- core_result$factors
  count <- length(layout$factors)
  fit$shared_model <- list(
    task = estimates[[1]][prior_names],
    mean_curves = if (length(estimates) > count) {
      estimates[[count + 1]][prior_names]
    },
    satterthwaite = core_result$satterthwaite,
    max_shared_columns = control$max_shared_columns
  )
  if (is.null(fit$family)) {
    fit$mean_inference <- list(
      df = c(
        compute_shared_df(fit, diag(fit$shape$column_count)),
        core_result$satterthwaite$level_df
      )
    )
  }
  fit <- attach_sparse_coefficients(fit, core_result$covariance)
  if (count > 1) {
    fit$factors <- lapply(seq_len(count - 1), function(k) {
      factor <- new_grouping_factor(k, estimates[[k + 1]], input, names(fit$mu))
      factor$covariances <- core_result$level_covariances[[k + 1]]
      factor
    })
  }
  fit$curves <- summarise_curves(core_result, input)
  curves <- c(
    layout$mean_curves,
    unlist(lapply(layout$factors, `[[`, "curves"), recursive = FALSE)
  )
  block_sizes <- lapply(fit$factors, function(x) tabulate(x$blocks))
  fit$df <- fit$df +
    sum(choose(as.double(unlist(block_sizes)) + 1, 2)) +
    sum(vapply(curves, function(curve) ncol(curve$profiles), 1L))
  if (count_tasks(fit$task_table) == 0 && count > 1) {
    fit <- drop_factor_data(fit, input, control)
  }
  fit
}

#' @param k Integer: the factor's index, without the task factor.
#' @param estimate Its element of the core's `factors`.
#' @param input From `new_fit_input()`.
#' @param column_names Character vector.
#' @noRd
new_grouping_factor <- function(k, estimate, input, column_names) {
  layout <- input$layout$factors[[k + 1]]
  columns <- get_random_columns(layout)
  covariance <- estimate$covariance[columns, columns, drop = FALSE]
  dimnames(covariance) <- rep(list(column_names[columns]), 2)
  patterns <- list_level_patterns(input$tasks)
  levels <- patterns$levels[, k + 1]
  level_count <- nrow(estimate$effects)
  tasks <- patterns$levels[, 1]
  last_tasks <- replace(integer(level_count), levels, tasks)
  c(
    input$groups[[k]],
    estimate[c("transform", "relative_factor", "effects", "rank")],
    list(
      name = layout$name,
      columns = columns,
      blocks = get_random_blocks(layout),
      covariance = covariance,
      row_counts = if (is.null(patterns$sizes)) {
        tabulate(levels, level_count)
      } else {
        as.vector(rowsum(patterns$sizes, levels))
      },
      level_count = level_count,
      is_nested = all(last_tasks[levels] == tasks)
    )
  )
}

#' Name the coefficients of the sparse factors, which follow those of the design
#' in `mu`, and give them their formula order among the fixed effects
#'
#' @inheritParams attach_shared_effects
#' @param covariance Double matrix: that of all of `mu`.
#' @noRd
attach_sparse_coefficients <- function(fit, covariance) {
  factors <- fit$design_spec$sparse_factors
  if (is.null(factors)) {
    return(fit)
  }
  names <- lapply(factors, `[[`, "column_names")
  columns <- fit$shape$column_count + seq_len(sum(lengths(names)))
  names(fit$mu)[columns] <- unlist(names, use.names = FALSE)
  positions <- rep(vapply(factors, `[[`, 1L, "position"), lengths(names))
  fixed <- c(fit$fixed_columns, columns)[order(c(fit$fixed_columns, positions))]
  fit$fixed_columns <- fixed
  fit$vcov <- covariance[fixed, fixed]
  dimnames(fit$vcov) <- rep(list(names(fit$mu)[fixed]), 2)
  fit$df <- fit$df + length(columns)
  fit
}

#' For `keep_data = FALSE`: a factor within the tasks loses its levels, as the
#' tasks do. Any other keeps their covariances, which need the rows.
#'
#' @inheritParams attach_shared_effects
#' @noRd
drop_factor_data <- function(fit, input, control) {
  # The core has given a fit on shards its covariances.
  posterior <- if (!is_sharded(input$tasks)) {
    rows <- input$tasks$rows
    rows$index <- get_row_tasks(input)
    condition_on_all_rows(fit, rows, length(input$ids), NULL, control)
  }
  for (k in seq_along(fit$factors)) {
    factor <- fit$factors[[k]]
    if (factor$is_nested) {
      factor$ids <- character()
      factor$effects <- factor$effects[0, , drop = FALSE]
      factor$row_counts <- integer()
      factor$covariances <- NULL
    } else if (!is.null(posterior)) {
      factor$covariances <- posterior$covariances[[k + 1]]
    }
    fit$factors[[k]] <- factor
  }
  fit
}

#' Satterthwaite's degrees of freedom of contrasts of the fixed effects
#'
#' A fit that is too wide for `covariance_changes` has those of each
#' coefficient, and a contrast gets the least among its coefficients.
#'
#' @param fit A fit with shared effects.
#' @param contrasts Double matrix with a column per column of the design.
#' @noRd
compute_shared_df <- function(fit, contrasts) {
  parts <- fit$shared_model$satterthwaite
  if (length(parts$coefficient_df) > 0) {
    df <- replace(parts$coefficient_df, is.na(parts$coefficient_df), Inf)
    df <- apply(contrasts != 0, 1, function(is_used) min(df[is_used], Inf))
    return(replace(df, is.infinite(df), NaN))
  }
  contrasts <- contrasts %*% parts$coefficient_map
  compute_forms <- function(a) {
    rowSums(
      (contrasts %*% matrix(a, ncol(contrasts), ncol(contrasts))) * contrasts
    )
  }
  changes <- lapply(seq_len(ncol(parts$covariance_changes)), function(k) {
    compute_forms(parts$covariance_changes[, k])^2
  })
  2 *
    compute_forms(parts$covariance)^2 /
    Reduce(`+`, changes)
}
