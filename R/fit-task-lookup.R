# Finding tasks by id, in time that does not depend on the number of tasks.

# With at most this many known ids for each id sought, all are compared.
max_compared_id_ratio <- 32

#' Are the training ids numbers in increasing order, which need no index?
#' @param input From `new_fit_input()`.
#' @noRd
has_sorted_ids <- function(input) {
  task <- .subset2(input$frame, "(task)")
  # The text of a classed number may be in another order, or no number.
  input$has_numeric_ids &&
    (is.null(input$design_spec) || is.numeric(task) && !is.object(task))
}

#' A hash table in which similar ids collide, or `NULL` for few ids
#'
#' An id beyond ASCII has two entries. That of its bytes finds it in any locale,
#' and that of its key finds it from a similar id.
#'
#' @param ids Character vector.
#' @noRd
build_id_index <- function(ids) {
  if (length(ids) > max_compared_id_ratio) {
    indices <- cpp_find_non_ascii(ids)
    cpp_build_id_index(ids, compute_label_keys(ids[indices]), indices)
  }
}

#' The tasks whose ids may equal or resemble some ids
#'
#' @param table From `new_task_table()`.
#' @param ids Character vector.
#' @param keys Character vector to search for; evaluated only for a search.
#' @return `list(indices, ids, has_numeric_ids)`, in the order of the table.
#' @noRd
find_candidate_tasks <- function(table, ids, keys = list_search_keys(ids)) {
  candidates <- list(
    indices = integer(),
    ids = character(),
    has_numeric_ids = table$has_numeric_ids
  )
  offset <- 0L
  for (part in list_table_parts(table)) {
    count <- length(part$ids)
    positions <- if (count > max_compared_id_ratio * max(length(ids), 1)) {
      cpp_search_ids(keys, part$ids, part$id_index)
    } else {
      seq_len(count)
    }
    candidates$indices <- c(candidates$indices, offset + positions)
    candidates$ids <- c(candidates$ids, part$ids[positions])
    offset <- offset + count
  }
  candidates
}

list_search_keys <- function(ids) {
  indices <- cpp_find_non_ascii(ids)
  if (length(indices) > 0) c(ids, compute_label_keys(ids[indices])) else ids
}

#' Each task's index in the table, or NA
#'
#' @inheritParams find_candidate_tasks
#' @param candidates From `find_candidate_tasks()`.
#' @noRd
match_tasks <- function(
  table,
  ids,
  candidates = find_candidate_tasks(table, ids)
) {
  candidates$indices[match(ids, candidates$ids)]
}

#' Each task's index in the table, or NA, with a message that counts the NAs
#'
#' @inheritParams find_candidate_tasks
#' @param has_numeric_ids Flag: were the ids numbers?
#' @noRd
locate_tasks <- function(table, ids, has_numeric_ids) {
  candidates <- find_candidate_tasks(table, ids)
  indices <- match_tasks(table, ids, candidates)
  if (anyNA(indices)) {
    new_ids <- ids[is.na(indices)]
    warn_similar_ids(candidates, new_ids, has_numeric_ids, compare_new = FALSE)
    signal_message(
      "new_tasks",
      sprintf(
        ngettext(
          length(new_ids),
          "%d task has no labelled rows, and gets the mean coefficients: %s.",
          "%d tasks have no labelled rows, and get the mean coefficients: %s."
        ),
        length(new_ids),
        format_values(new_ids)
      )
    )
  }
  indices
}

#' @param known `list(ids, has_numeric_ids)`: the ids to compare with.
#' @param new_ids Character vector of ids that are not among them.
#' @param has_numeric_ids Flag: were those numbers?
#' @param compare_new Flag: also compare them with each other?
#' @noRd
warn_similar_ids <- function(known, new_ids, has_numeric_ids, compare_new) {
  if (length(new_ids) == 0) {
    return(invisible())
  }
  # An id resembles a number only if it has surrounding whitespace.
  known_ids <- known$ids
  if (known$has_numeric_ids) {
    padded <- if (!has_numeric_ids) grep("^\\s|\\s$", new_ids, useBytes = TRUE)
    if (length(padded) == 0) known_ids <- character()
  }
  compare_new <- compare_new && !has_numeric_ids && length(new_ids) > 1
  if (length(known_ids) > 0 || compare_new) {
    warn_similar_labels(new_ids, "Task ids", known_ids)
  }
}
