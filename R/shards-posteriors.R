# The posteriors of the tasks of a binary or count fit on sharded data frames.
# A prediction of the response integrates over one, and the fit has no rows from
# which to compute it.

# The most numbers that the driver stores for one task: (p + 1) (d + 1) for p
# varying columns among d.
max_posterior_entries <- 512

#' @param input From `new_fit_input()`.
#' @param model A `standardised_model` with its family.
#' @param control A `metaridge_control`.
#' @return `NULL`, or each task's `effects` and `summaries` under expectation
#'   propagation. A summary is that of the task's `linearise_rows()`.
#' @noRd
collect_sharded_posteriors <- function(input, model, control) {
  entry_count <- (nrow(model$covariance_factor) + 1) * (length(model$mean) + 1)
  if (
    !isTRUE(input$design_spec$is_sharded) ||
      length(input$groups) > 0 ||
      entry_count > max_posterior_entries
  ) {
    return(NULL)
  }
  shards <- input$tasks
  model$family$approximation <- "propagation"
  parts <- call_shards(
    shards,
    compute_shard_posteriors,
    model,
    control[c("threads", "kernels")]
  )
  summaries <- unlist(lapply(parts, `[[`, "summaries"), recursive = FALSE)
  list(
    effects = bind_by_task(shards, lapply(parts, `[[`, "effects")),
    summaries = summaries[order(unlist(shards$task_indices))]
  )
}

#' Runs on a worker
#' @param key String.
#' @inheritParams collect_sharded_posteriors
#' @noRd
compute_shard_posteriors <- function(key, model, control) {
  tasks <- get_shard(key)$tasks
  indices <- seq_along(tasks$sizes)
  rows <- linearise_rows(
    list(standardised_model = model),
    extract_task_rows(tasks$rows, indices),
    length(indices)
  )
  rows <- stack_rows(rows$x, rows$y, rows$index, length(indices))
  result <- check_core_result(cpp_update_tasks(rows, model, indices, control))
  list(
    effects = compute_task_effects(tasks, model, control),
    summaries = result$summaries
  )
}

#' The fit, with the stored posteriors in place of its sharded tasks' rows
#'
#' @param fit A fit with a family.
#' @param approximation String; see `new_family()`.
#' @noRd
use_sharded_posteriors <- function(fit, approximation) {
  table <- fit$task_table
  if (has_shared_levels(fit) && length(table$sharded_indices) > 0) {
    signal_error(
      "no_data",
      "For the {fit$family$name} family with several grouping factors, a fit",
      "on shards predicts only `type = \"link\"`, without an interval."
    )
  }
  if (approximation == "propagation" && !is.null(table$posteriors)) {
    fit$task_table$summaries <- table$posteriors$summaries
    if (fit$family$approximation != approximation) {
      fit$task_table$effects <- table$posteriors$effects
    }
  }
  fit
}
