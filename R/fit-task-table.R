# The task table of a fit lists every task that has labelled rows. It holds the
# training tasks, which never change, and the `segments` that `adapt()` appends;
# see R/fit-task-segments.R. The table and each segment are its parts. The last
# part that lists a task has its current effects and summary.

#' @param ids Character vector: the training tasks.
#' @param effects Double matrix: each one's standardised departure from the
#'   mean, given its training rows.
#' @param rows Their rows, from `add_row_offsets()`, or `NULL`.
#' @param id_index From `build_id_index()`.
#' @param summaries `NULL`, or a list with each task's summary or `NULL`; see
#'   `find_summarised_tasks()`.
#' @param sharded_indices Increasing integer vector: the tasks whose rows are on
#'   workers.
#' @param inestimable_indices Integer vector: the tasks with adapted rows that
#'   depend on an unidentified coefficient.
#' @param has_numeric_ids Flag: are all ids numbers?
#' @param has_positional_ids Flag: has the fit adapted to an unnamed list?
#' @param segments List of results of `new_task_segment()`, oldest first.
#' @param adapted_data From `append_adapted_data()`.
#' @param training_count Integer: the number of training tasks.
#' @noRd
new_task_table <- function(
  ids,
  effects,
  rows = NULL,
  id_index = NULL,
  summaries = NULL,
  sharded_indices = integer(),
  inestimable_indices = integer(),
  has_numeric_ids = FALSE,
  has_positional_ids = FALSE,
  segments = list(),
  adapted_data = list(),
  training_count = length(ids)
) {
  as.list(environment())
}

#' @inheritParams new_metaridge
#' @noRd
build_task_table <- function(input, core_result) {
  is_local <- !is_sharded(input$tasks)
  new_task_table(
    input$ids,
    core_result$effects,
    rows = if (is_local) add_row_offsets(isolate_rows(input$tasks$rows)),
    id_index = if (!has_sorted_ids(input)) {
      build_id_index(input$ids)
    },
    summaries = core_result$summaries,
    sharded_indices = if (is_local) integer() else seq_along(input$ids),
    has_numeric_ids = input$has_numeric_ids
  )
}

list_table_parts <- function(table) c(list(table), table$segments)

#' Each task's index among the tasks that a part lists, or NA
#'
#' @param part An element of `list_table_parts()`.
#' @param task_indices Integer vector into the table; it may have NA.
#' @noRd
locate_in_part <- function(part, task_indices) {
  if (is.null(part$task_indices)) {
    return(replace(task_indices, task_indices > part$training_count, NA))
  }
  cpp_match_sorted(task_indices, part$task_indices)
}

#' The number of tasks, with those from `adapt()`
#' @param table From `new_task_table()`.
#' @noRd
count_tasks <- function(table) {
  count <- table$training_count
  for (segment in table$segments) {
    count <- count + length(segment$ids)
  }
  count
}

#' The ids of all tasks
#' @inheritParams count_tasks
#' @noRd
get_task_ids <- function(table) {
  if (count_tasks(table) == table$training_count) {
    return(table$ids)
  }
  unlist(lapply(list_table_parts(table), `[[`, "ids"))
}

#' A matrix with the current effects of each task; zeros for NA
#'
#' @inheritParams count_tasks
#' @param task_indices Integer vector, or `NULL` for all tasks.
#' @noRd
get_task_effects <- function(table, task_indices = NULL) {
  if (is.null(task_indices)) {
    if (length(table$segments) == 0) {
      return(table$effects)
    }
    task_indices <- seq_len(count_tasks(table))
  }
  positions <- locate_in_part(table, task_indices)
  effects <- table$effects[positions, , drop = FALSE]
  effects[is.na(positions), ] <- 0
  for (segment in table$segments) {
    positions <- locate_in_part(segment, task_indices)
    is_listed <- !is.na(positions)
    effects[is_listed, ] <- segment$effects[positions[is_listed], ]
  }
  effects
}

#' Which tasks have their rows on workers?
#' @inheritParams collect_labelled_rows
#' @noRd
is_remote_task <- function(table, task_indices) {
  !is.na(cpp_match_sorted(task_indices, table$sharded_indices))
}

#' All labelled rows of some tasks, with `index` into `task_indices`
#'
#' @param table From `new_task_table()`.
#' @param task_indices Integer vector; NA for a task without rows.
#' @param column_count Integer: the design's columns.
#' @return Indexed rows; the training rows come first.
#' @noRd
collect_labelled_rows <- function(table, task_indices, column_count) {
  check_rows_are_local(table, task_indices)
  rows <- NULL
  for (part in list_table_parts(table)) {
    positions <- locate_in_part(part, task_indices)
    listed <- seq_along(positions)[!is.na(positions)]
    if (length(listed) > 0) {
      part_rows <- extract_task_rows(part$rows, positions[listed])
      part_rows$index <- listed[part_rows$index]
      rows <- bind_indexed_rows(rows, part_rows)
    }
  }
  if (is.null(rows)) make_empty_rows(column_count) else rows
}

#' @inheritParams collect_labelled_rows
#' @noRd
check_rows_are_local <- function(table, task_indices) {
  is_remote <- is_remote_task(table, task_indices)
  if (any(is_remote)) {
    ids <- get_task_ids(table)[unique(task_indices[is_remote])] # nolint
    signal_error(
      "no_data",
      "The rows of {format_values(ids)} are required, but they are on the",
      "workers. Give the tasks new names, and pass their rows as `context`."
    )
  }
}
