# The format of saved fits. A change to what a fit stores raises it, and adds a
# migration from the previous format to `upgrade_fit()`.
current_fit_format <- 3L

#' A fit in the current format; every method calls this first
#' @param fit Any object.
#' @noRd
upgrade_fit <- function(fit) {
  if (!inherits(fit, "metaridge")) {
    signal_error("argument", "The fit must come from `metaridge()`.")
  }
  if (identical(fit$format, 1L)) {
    fit <- migrate_format_1(fit)
  }
  if (identical(fit$format, 2L)) {
    fit <- migrate_format_2(fit)
  }
  if (!identical(fit$format, current_fit_format)) {
    signal_error(
      "format",
      "This fit has format {fit$format}, and this version of",
      "metaridge reads up to format {current_fit_format}. Update the package."
    )
  }
  fit
}

#' Move what `adapt()` added to the task table into a segment
#'
#' It computes no summaries; `adapt()` does, for the tasks that it updates.
#' @noRd
migrate_format_2 <- function(fit) {
  old <- fit$task_table
  training <- seq_len(old$training_count)
  added <- old$training_count + seq_len(length(old$ids) - old$training_count)
  adapted <- sort(union(old$adapted_rows$index, added))
  ids <- old$ids[training]
  fit$task_table <- new_task_table(
    ids,
    old$effects[training, , drop = FALSE],
    rows = add_row_offsets(old$rows),
    id_index = build_id_index(ids),
    sharded_indices = old$sharded_indices,
    inestimable_indices = old$inestimable_indices,
    has_numeric_ids = old$has_numeric_ids,
    has_positional_ids = old$has_positional_ids,
    adapted_data = Reduce(append_adapted_data, old$adapted_data, list())
  )
  if (length(adapted) > 0) {
    fit$task_table$segments <- list(new_task_segment(
      adapted,
      old$ids[added],
      old$effects[adapted, , drop = FALSE],
      bind_indexed_rows(
        make_empty_rows(fit$shape$column_count),
        old$adapted_rows
      ),
      NULL
    ))
  }
  fit$format <- 3L
  fit
}

migrate_format_1 <- function(old) {
  old <- unclass(old)
  known <- old$known
  renamed <- c(
    "blend",
    "varying",
    "fixed",
    "aliased",
    "core",
    "recipe",
    "known"
  )
  fit <- c(
    old[setdiff(names(old), c(renamed, "format", "shape", "frame"))],
    list(
      format = 2L,
      call_context = NULL,
      unidentified_cause = NULL,
      stacking = if (!is.null(old$blend)) {
        list(
          variance_proportions = old$blend$shares,
          cv_errors = old$blend$held_out
        )
      },
      task_scales = NULL,
      random_columns = old$varying,
      random_blocks = infer_random_blocks(old),
      fixed_columns = old$fixed,
      aliased_columns = old$aliased,
      null_space = NULL,
      problem = NULL,
      mean_model = NULL,
      mean_inference = NULL,
      standardised_model = list(
        transform = old$core$map,
        scale = old$core$scale,
        covariance_factor = old$core$root,
        residual_variance = old$core$noise,
        mean = old$core$mean,
        mean_covariance = old$core$mean_covariance,
        second_moments = old$core$second_moments
      ),
      design_spec = if (!is.null(old$recipe)) migrate_recipe(old),
      shape = new_shape(old$shape$p, old$shape$columns),
      task_table = list(
        ids = normalise_unicode(known$ids),
        effects = known$effects,
        training_count = known$n_fitted,
        rows = known$rows,
        sharded_indices = known$remote,
        inestimable_indices = integer(),
        has_numeric_ids = known$numbered,
        has_positional_ids = known$positional,
        adapted_rows = known$added,
        # NULL stands for rows whose columns were not stored.
        adapted_data = if (is.null(known$added)) list() else list(NULL)
      ),
      frame = old$frame
    )
  )
  class(fit) <- "metaridge"
  if (inherits(old$frame[["(task)"]], "POSIXct")) migrate_time_ids(fit) else fit
}

#' Format 1 stores no blocks, but covariances between blocks are exactly zero
#' @noRd
infer_random_blocks <- function(old) {
  operators <- all.names(old$recipe$formula)
  if (!"||" %in% operators && sum(operators == "|") < 2) {
    return(rep(1L, nrow(old$omega)))
  }
  max.col(old$omega != 0 | diag(nrow(old$omega)) == 1, "first")
}

migrate_recipe <- function(old) {
  recipe <- old$recipe
  code <- attr(recipe$terms, "predvars")
  task_code <- split_interaction(recipe$task)
  names <- get_variable_names(recipe$terms)
  # Weights that `do.call()` passed as a vector left no expression.
  has_unknown_weights <- is.null(recipe$weights) &&
    !is.null(
      if (is.null(old$frame)) old$call$weights else old$frame$`(weights)`
    )
  new_design_spec(
    formula = recipe$formula,
    task = recipe$task,
    terms = recipe$terms,
    design_terms = recipe$designs,
    task_code = task_code,
    weights_code = if (has_unknown_weights) NA else recipe$weights,
    required_columns = list(
      response = recipe$response_needs,
      predictors = intersect(recipe$needs, all.vars(code[-2])),
      task = intersect(recipe$needs, all.vars(recipe$task)),
      weights = all.vars(recipe$weights)
    ),
    failures = if (has_unknown_weights) {
      list(weights = list(label = "weights", reason = "it is not stored"))
    },
    has_general_calls = FALSE,
    input_types = list(),
    column_types = lapply(
      stats::setNames(nm = names),
      migrate_column_type,
      old
    ),
    task_types = stats::setNames(
      rep(list(list(code = "other")), length(task_code)),
      vapply(task_code, deparse_code, "")
    ),
    id_format = 1L,
    contrasts = recipe$contrasts,
    random_only_columns = recipe$extra
  )
}

# Format 1 stores the types of predictors as the text of its messages.
format_1_type_codes <- c(
  "text or a factor" = "factor",
  "logical" = "logical",
  "numeric" = "numeric",
  "a Date" = "date",
  "a date-time" = "datetime"
)

migrate_column_type <- function(name, old) {
  if (!is.null(old$frame)) {
    return(new_column_type(normalise_variable(old$frame[[name]])))
  }
  text <- c(old$recipe$kinds[[name]], "")[1]
  type <- list(code = unname(format_1_type_codes[text]), width = NA)
  if (startsWith(text, "a time in ")) {
    type$code <- "duration"
    type$units <- sub("a time in ", "", text, fixed = TRUE)
  } else if (is.na(type$code)) {
    type$code <- "other"
  }
  type$levels <- old$recipe$levels[[name]]
  type
}

#' Respell date-time ids, which format 1 wrote in the time zone of each batch
#' @noRd
migrate_time_ids <- function(fit) {
  times <- sort(unique(fit$frame[["(task)"]]))
  ids <- fit$task_table$ids
  parsed <- as.POSIXct(
    sub("^([0-9-]+)$", "\\1 00:00:00", ids),
    c(attr(times, "tzone"), "")[1],
    format = "%Y-%m-%d %H:%M:%OS"
  )
  indices <- match(ids, format_ids(times))
  parsed[!is.na(indices)] <- times[indices[!is.na(indices)]]
  fit$task_table$ids <- ifelse(is.na(parsed), ids, format_task_ids(parsed))
  fit$design_spec$id_format <- 2L
  fit$design_spec$task_types[[1]] <- new_column_type(times)
  fit
}
