# Summaries of large Gaussian tasks: `list(rows, row_count)`, with at most p + 1
# standardised rows that give the posterior of all of a task's rows, as
# `TaskSummary` in the core describes.

# A task gets a summary beyond so many rows, and so many for each column of Z.
# Fewer are reduced again in microseconds, or in a few times a summary's time.
max_unsummarised_rows <- 256
max_unsummarised_row_ratio <- 4

#' The indices of the tasks that get a summary
#'
#' @param sizes Numeric vector: the rows of each task.
#' @param model A fit's `standardised_model`.
#' @noRd
find_summarised_tasks <- function(sizes, model) {
  limit <- max(
    max_unsummarised_rows,
    max_unsummarised_row_ratio * nrow(model$covariance_factor)
  )
  if (max(sizes) > limit) which(sizes > limit) else integer()
}

#' A list with each task's summary or `NULL`; `NULL` if no task has one
#'
#' @param summaries List from the core, with an element for each of `indices`.
#' @param indices From `find_summarised_tasks()`.
#' @param task_count Integer.
#' @noRd
arrange_summaries <- function(summaries, indices, task_count) {
  if (length(indices) > 0) {
    replace(vector("list", task_count), indices, summaries)
  }
}

#' The summaries of the training tasks, from the reduction that a fit has made
#'
#' @param store From `cpp_open_store()`.
#' @param core_result List with the `standardised_model` and the `effects`.
#' @inheritParams find_summarised_tasks
#' @param control A `metaridge_control`.
#' @noRd
summarise_stored_tasks <- function(store, core_result, sizes, control) {
  model <- core_result$standardised_model
  indices <- find_summarised_tasks(sizes, model)
  summaries <- check_core_result(cpp_summarise_stored_tasks(
    store,
    model,
    core_result$effects,
    indices,
    control
  ))
  arrange_summaries(summaries, indices, length(sizes))
}

#' The `effects` and `summaries` of Gaussian tasks
#'
#' @param rows Rows from `stack_rows()`, and the `summaries` of earlier rows.
#' @inheritParams find_summarised_tasks
#' @param control A `metaridge_control`.
#' @noRd
update_gaussian_tasks <- function(rows, model, control) {
  sizes <- rows$sizes
  sizes[lengths(rows$summaries) > 0] <- Inf
  indices <- find_summarised_tasks(sizes, model)
  result <- check_core_result(cpp_update_tasks(rows, model, indices, control))
  list(
    effects = result$effects,
    summaries = arrange_summaries(result$summaries, indices, length(sizes))
  )
}

#' What the posteriors of some tasks depend on
#'
#' @param fit A fit in the current format.
#' @param task_indices Integer vector into its task table; it may have NA.
#' @return `list(summaries, rows)`: as from `arrange_summaries()`, and the
#'   indexed rows of the tasks without a summary.
#' @noRd
collect_task_evidence <- function(fit, task_indices) {
  table <- fit$task_table
  summaries <- vector("list", length(task_indices))
  for (part in list_table_parts(table)) {
    if (!is.null(part$summaries)) {
      positions <- locate_in_part(part, task_indices)
      is_listed <- !is.na(positions)
      summaries[is_listed] <- part$summaries[positions[is_listed]]
    }
  }
  has_summary <- lengths(summaries) > 0
  task_indices[has_summary] <- NA
  list(
    summaries = if (any(has_summary)) summaries,
    rows = collect_labelled_rows(table, task_indices, fit$shape$column_count)
  )
}

#' The labelled rows of some tasks that may equal new rows
#'
#' It scans their responses, and copies only the rows that it returns.
#'
#' @param table From `new_task_table()`.
#' @param task_indices Integer vector into it; NA for a task to skip.
#' @param rows Indexed rows, with `index` into `task_indices`, each of which
#'   has some.
#' @return Indexed rows, likewise, or `NULL`.
#' @noRd
search_labelled_rows <- function(table, task_indices, rows) {
  tolerance <- 2 * 10^(1 - row_comparison_digits)
  new_rows <- cbind(rows$x, rows$y)
  row_indices <- if (length(task_indices) > 1) {
    split(seq_along(rows$y), rows$index)
  } else {
    list(seq_along(rows$y))
  }
  found <- list()
  for (part in list_table_parts(table)) {
    positions <- locate_in_part(part, task_indices)
    for (k in which(!is.na(positions))) {
      stored <- part$rows
      position <- positions[k]
      if (!is.null(stored$tasks)) {
        task <- stored$tasks[[position]]
        stored <- list(x = task[[1]], y = task[[2]], offsets = 0L)
        stored$sizes <- length(stored$y)
        position <- 1
      }
      indices <- cpp_search_rows(
        stored,
        stored$offsets[position],
        stored$sizes[position],
        new_rows[row_indices[[k]], , drop = FALSE],
        tolerance
      )
      if (length(indices) > 0) {
        found[[length(found) + 1]] <- cbind(
          k,
          stored$y[indices],
          stored$x[indices, , drop = FALSE]
        )
      }
    }
  }
  if (length(found) > 0) {
    found <- unname(do.call(rbind, found))
    list(x = found[, -(1:2), drop = FALSE], y = found[, 2], index = found[, 1])
  }
}
