# What `adapt()` adds to a task table. A call appends a segment and copies none
# of the earlier ones, except to merge those of similar size, as in a
# log-structured merge tree. So n adapted rows are in O(log n) segments, and
# each is copied O(log n) times.

# Each segment is at least this many times the size of the next.
min_segment_size_ratio <- 16

#' @param task_indices Increasing integer vector into the table: the tasks that
#'   the segment lists.
#' @param ids Character vector: the ids of the last of them, which are new.
#' @param effects Double matrix with a row for each of `task_indices`.
#' @param rows Indexed rows in the order of their arrival, with `index` into the
#'   table. Sharded tasks have none.
#' @param summaries `NULL`, or a list with an element for each of
#'   `task_indices`: the summary of all its rows so far, or `NULL`.
#' @noRd
new_task_segment <- function(task_indices, ids, effects, rows, summaries) {
  positions <- cpp_match_sorted(rows$index, task_indices)
  stacked <- stack_rows(rows$x, rows$y, positions, length(task_indices))
  rows$sizes <- stacked$sizes
  rows$order <- stacked$order
  list(
    task_indices = task_indices,
    ids = ids,
    id_index = build_id_index(ids),
    effects = effects,
    rows = add_row_offsets(rows),
    summaries = summaries
  )
}

#' @param older,newer Adjacent segments.
#' @noRd
merge_task_segments <- function(older, newer) {
  is_kept <- is.na(locate_in_part(newer, older$task_indices))
  task_indices <- c(older$task_indices[is_kept], newer$task_indices)
  order <- order_integers(task_indices)
  list_summaries <- function(segment) {
    if (is.null(segment$summaries)) {
      return(vector("list", length(segment$task_indices)))
    }
    segment$summaries
  }
  effects <- rbind(older$effects[is_kept, , drop = FALSE], newer$effects)
  new_task_segment(
    task_indices[order],
    c(older$ids, newer$ids),
    effects[order, , drop = FALSE],
    bind_indexed_rows(older$rows, newer$rows),
    if (!is.null(older$summaries) || !is.null(newer$summaries)) {
      c(list_summaries(older)[is_kept], list_summaries(newer))[order]
    }
  )
}

#' @param segments A task table's list of segments.
#' @param segment From `new_task_segment()`.
#' @param min_size_ratio Number; `Inf` merges all segments.
#' @noRd
append_task_segment <- function(
  segments,
  segment,
  min_size_ratio = min_segment_size_ratio
) {
  get_size <- function(x) max(length(x$rows$y), length(x$task_indices))
  count <- length(segments)
  while (
    count > 0 &&
      get_size(segments[[count]]) < min_size_ratio * get_size(segment)
  ) {
    segment <- merge_task_segments(segments[[count]], segment)
    count <- count - 1
  }
  c(segments[seq_len(count)], list(segment))
}

#' All rows from `adapt()` in the order of their arrival, with `index` into the
#' table; `NULL` if there are no segments
#' @param table From `new_task_table()`.
#' @noRd
get_adapted_rows <- function(table) {
  rows <- Reduce(bind_indexed_rows, lapply(table$segments, `[[`, "rows"))
  rows[!names(rows) %in% c("sizes", "order", "offsets")]
}

#' `x[[index]] <- value`, in time that does not depend on `value`
#'
#' `$<-` and `[[<-` visit every list within `value`, to detect a cycle.
#'
#' @param x List.
#' @param index String or integer.
#' @param value Any object.
#' @noRd
replace_element <- function(x, index, value) {
  x[index] <- list(value)
  x
}

# The entries of a block of `adapted_data`; a call copies the last block alone.
adapted_data_block_size <- 256

#' @param blocks A task table's `adapted_data`: a list of lists of entries.
#' @param entry The `list(columns, weights)` of one call of `adapt()` on a data
#'   frame, from which `update()` builds a new design.
#' @noRd
append_adapted_data <- function(blocks, entry) {
  count <- length(blocks)
  if (count == 0 || length(blocks[[count]]) >= adapted_data_block_size) {
    return(c(blocks, list(list(entry))))
  }
  replace_element(blocks, count, c(blocks[[count]], list(entry)))
}
