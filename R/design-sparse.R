# A fixed factor with many levels has no columns in the design. The core reads
# its codes, and its coefficients are those of treatment contrasts.

# With fewer levels the dense design takes under a second. The threshold is
# calibrated with bench/factors.R.
min_sparse_levels <- 300

#' The fixed factors that can be sparse: main effects with treatment contrasts,
#' in a mean with an intercept, that are in no other term
#'
#' @param design_terms List of terms, without a response.
#' @param model_spec From `new_model_spec()`.
#' @param frame The training frame.
#' @return Integer vector: their indices among the terms of the mean, named by
#'   variable.
#' @noRd
find_sparse_terms <- function(design_terms, model_spec, frame) {
  terms <- design_terms[[1]]
  is_large <- lengths(lapply(unclass(frame), attr, "levels")) >=
    min_sparse_levels
  is_large[list_group_columns(length(model_spec$groups))] <- FALSE
  if (!any(is_large)) {
    return(integer())
  }
  design_indices <- vapply(model_spec$random_terms, `[[`, 1L, "design_index")
  if (
    length(attr(terms, "factors")) == 0 ||
      attr(terms, "intercept") == 0 ||
      any(design_indices == 1)
  ) {
    return(integer())
  }
  incidence <- attr(terms, "factors") > 0
  names <- get_variable_names(terms)
  random_names <- unlist(lapply(design_terms[-1], get_variable_names))
  indices <- integer()
  for (name in setdiff(
    intersect(names, names(frame)[is_large]),
    random_names
  )) {
    k <- which(incidence[match(name, names), ])
    is_main_effect <- length(k) == 1 && attr(terms, "order")[k] == 1
    if (is_main_effect && has_treatment_contrasts(.subset2(frame, name))) {
      indices[name] <- k
    }
  }
  indices
}

#' @param x A factor.
#' @noRd
has_treatment_contrasts <- function(x) {
  !is.ordered(x) &&
    is.null(attr(x, "contrasts")) &&
    identical(getOption("contrasts")[[1]], "contr.treatment")
}

#' @param terms Terms without a response.
#' @param indices From `find_sparse_terms()`.
#' @noRd
drop_sparse_terms <- function(terms, indices) {
  formula <- stats::formula(terms)
  variables <- as.list(attr(terms, "variables"))[-1]
  for (variable in variables[get_variable_names(terms) %in% names(indices)]) {
    formula[[2]] <- call("-", formula[[2]], variable)
  }
  # A removed term stays among the variables until the formula is reparsed.
  stats::terms(stats::formula(stats::terms(formula, simplify = TRUE)))
}

#' The codes of each sparse factor, with 0 for its reference level
#'
#' @param sparse_factors The design's element of that name.
#' @param frame Model frame.
#' @noRd
extract_sparse_levels <- function(sparse_factors, frame) {
  lapply(names(sparse_factors), function(name) {
    as.integer(.subset2(frame, name)) - 1L
  })
}

#' Make the large fixed factors sparse, unless other columns explain a level
#'
#' The dense design is then kept, since it finds the aliased columns as `lm()`
#' does.
#'
#' @inheritParams find_sparse_terms
#' @param control A `metaridge_control`.
#' @param shards `NULL`, or the `shards` of `sample_training_columns()`.
#' @return `list(terms, factors)`: the other terms of the mean; and, by
#'   variable, `list(column_names, position)`, where `position` counts the
#'   columns of those terms that come first. `NULL` if no factor is sparse.
#' @noRd
learn_sparse_factors <- function(
  design_terms,
  model_spec,
  frame,
  control,
  shards
) {
  indices <- find_sparse_terms(design_terms, model_spec, frame)
  if (length(indices) == 0) {
    return(NULL)
  }
  indices <- sort(indices)
  labels <- attr(design_terms[[1]], "term.labels")
  terms <- drop_sparse_terms(design_terms[[1]], indices)
  # Reparsing can reorder the variables of an interaction, and so its columns.
  if (!identical(attr(terms, "term.labels"), labels[-indices])) {
    return(NULL)
  }
  x <- build_design_matrices(list(terms), frame)[[1]]
  term_indices <- c(0, seq_along(labels)[-indices])[attr(x, "assign") + 1]
  factors <- Map(
    function(name, k) {
      list(
        column_names = paste0(labels[k], levels(.subset2(frame, name))[-1]),
        position = sum(term_indices < k)
      )
    },
    names(indices),
    indices
  )
  tasks <- if (is.null(shards)) {
    levels <- do.call(cbind, extract_sparse_levels(factors, frame))
    rows <- apply_weights(
      list(x = x, y = double(nrow(x)), levels = levels),
      .subset2(frame, "(weights)")
    )
    stack_tasks(c(rows, list(index = rep(1L, length(rows$y)))), 1L)
  } else {
    build_sparse_tasks(shards, terms, factors, frame, x)
  }
  layout <- list(
    groups = list(new_column_group(1L, 1L)),
    fixed = seq_len(ncol(x)),
    intercept = 1L,
    random_factors = list(list(term_count = 1)),
    fixed_factors = describe_sparse_levels(
      factors,
      list_level_patterns(tasks)$levels
    )
  )
  result <- run_on_factor_rows(tasks, control, function(source) {
    cpp_has_aliased_levels(source, layout, control)
  })
  if (!result$is_aliased) {
    list(terms = terms, factors = factors)
  }
}

#' The sparse factors as the C++ core reads them
#'
#' @inheritParams extract_sparse_levels
#' @param levels Integer matrix whose last columns are their codes.
#' @noRd
describe_sparse_levels <- function(sparse_factors, levels) {
  first <- NCOL(levels) - length(sparse_factors)
  lapply(seq_along(sparse_factors), function(k) {
    list(
      levels = levels[, first + k],
      level_count = length(sparse_factors[[k]]$column_names)
    )
  })
}
