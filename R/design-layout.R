# A layout tells the C++ core the role of each design column:
# `list(groups, fixed, intercept)`. `intercept` is 0 if there is none, and
# `groups` are those of the task factor. A model with shared effects also has
# `factors`, with `list(name, groups, curves)` for every grouping factor, and
# `mean_curves`.

#' Groups of random-effects columns, which the core standardises together
#'
#' @param columns Integer vector: the columns of one covariance block.
#' @param block Integer: its index.
#' @param grouping String. `"joint"` makes one group. `"term"` makes one per
#'   factor term or other column, and `"column"` one per column; both record the
#'   columns of lower order as `lower_order_columns`.
#' @param term Integer vector: each column's term, 0 for the intercept.
#' @param incidence Logical matrix, variables x terms.
#' @param has_factor Logical vector, one per term.
#' @noRd
build_column_groups <- function(
  columns,
  block,
  grouping,
  term,
  incidence,
  has_factor
) {
  if (grouping == "joint") {
    columns <- c(columns[term == 0], columns[term != 0])
    return(list(new_column_group(columns, block)))
  }
  is_factor <- grouping == "term" & c(FALSE, has_factor)[term + 1]
  term_order <- colSums(incidence)
  members <- split(
    seq_along(columns),
    ifelse(is_factor, match(term, term), seq_along(term))
  )
  lapply(unname(members), function(indices) {
    k <- term[indices[1]]
    lower_terms <- if (k > 0) 0L
    if (k > 0 && term_order[k] > 1) {
      shared <- colSums(incidence[incidence[, k], , drop = FALSE])
      is_lower <- shared == term_order & term_order < term_order[k]
      lower_terms <- c(0L, which(is_lower))
    }
    new_column_group(
      columns[indices],
      block,
      columns[term %in% lower_terms],
      is_factor[indices[1]]
    )
  })
}

new_column_group <- function(
  columns,
  block,
  lower_order_columns = integer(),
  is_factor = FALSE
) {
  as.list.environment(environment())
}

#' @param design From `learn_design()`.
#' @param grouping As for `build_column_groups()`.
#' @noRd
build_formula_layout <- function(design, grouping) {
  model_spec <- design$model_spec
  spec <- design$design_spec
  random_terms <- model_spec$random_terms
  group_indices <- vapply(random_terms, `[[`, 1L, "group_index")
  intercept <- 0L
  for (k in rev.default(seq_along(design$matrices))) {
    is_intercept <- attr(design$matrices[[k]], "assign") == 0
    intercept <- c(design$column_indices[[k]][is_intercept], intercept)[1]
  }
  layout <- list(
    groups = build_factor_groups(
      random_terms[group_indices == 1],
      design,
      grouping
    ),
    fixed = design$column_indices[[1]],
    intercept = intercept
  )
  if (length(c(spec$other_groups, spec$curves, spec$sparse_factors)) > 0) {
    layout$factors <- lapply(seq_along(model_spec$groups), function(k) {
      terms <- random_terms[group_indices == k]
      requests <- unlist(lapply(terms, `[[`, "curves"), recursive = FALSE)
      list(
        name = deparse_code(model_spec$groups[[k]]),
        groups = if (k == 1) {
          layout$groups
        } else {
          build_factor_groups(terms, design, grouping)
        },
        curves = build_curve_layout(requests, spec$curves, "level")
      )
    })
    layout$mean_curves <-
      build_curve_layout(model_spec$mean_curves, spec$curves, "mean")
  }
  layout
}

#' The column groups of one grouping factor
#' @param random_terms Its elements of the model specification's.
#' @inheritParams build_formula_layout
#' @noRd
build_factor_groups <- function(random_terms, design, grouping) {
  groups <- list()
  for (random_term in random_terms) {
    terms <- design$model_spec$design_terms[[random_term$design_index]]
    columns <- design$column_indices[[random_term$design_index]]
    term <- attr(design$matrices[[random_term$design_index]], "assign")
    block <- length(groups) + 1L
    if (!random_term$is_correlated) {
      blocks <- block + seq_along(columns) - 1L
      groups <- c(groups, Map(new_column_group, columns, blocks))
    } else if (length(columns) > 0) {
      groups <- c(
        groups,
        build_column_groups(
          columns,
          block,
          grouping,
          term,
          as.matrix(attr(terms, "factors") > 0),
          find_factor_terms(terms, design$frame)
        )
      )
    }
  }
  groups
}

#' Which of the `terms` have a factor of the model `frame`?
#' @noRd
find_factor_terms <- function(terms, frame) {
  incidence <- attr(terms, "factors") > 0
  if (length(incidence) > 0) {
    variables <- .subset(frame, get_variable_indices(terms, frame))
    colSums(incidence & vapply(variables, is.factor, NA)) > 0
  }
}

#' @param tasks Local or sharded tasks.
#' @param grouping As for `build_column_groups()`.
#' @noRd
build_task_list_layout <- function(tasks, grouping) {
  intercept <- c(which(get_constants(tasks) != 0), 0L)[1]
  columns <- seq_len(tasks$shape$column_count)
  term <- as.integer(columns != intercept)
  list(
    groups = build_column_groups(
      columns,
      1L,
      grouping,
      term,
      matrix(TRUE),
      FALSE
    ),
    fixed = columns[order(term)],
    intercept = intercept
  )
}

get_random_columns <- function(layout) {
  unlist(lapply(layout$groups, `[[`, "columns"))
}

#' The covariance block of each column of `get_random_columns()`
#' @noRd
get_random_blocks <- function(layout) {
  unlist(lapply(layout$groups, function(group) {
    rep(group$block, length(group$columns))
  }))
}
