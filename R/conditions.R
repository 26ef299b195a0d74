#' Signal a classed error or warning
#'
#' @param cause String: the suffix of the condition's class.
#' @param ... Strings: a cli template. They must be constants. Users' text is
#'   interpolated through `{}`, which never evaluates it.
#' @noRd
signal_error <- function(cause, ...) {
  text <- format_message(paste(...), parent.frame())
  stop(new_condition("error", cause, text))
}

signal_warning <- function(cause, ...) {
  text <- format_message(paste(...), parent.frame())
  warning(new_condition("warning", cause, text))
}

#' Signal a classed message
#'
#' @param cause String: the suffix of the condition's class.
#' @param ... Strings to join. They are not a template: cli takes longer than a
#'   prediction.
#' @noRd
signal_message <- function(cause, ...) {
  message(new_condition("message", cause, paste0(paste(...), "\n")))
}

format_message <- function(template, env) {
  cli::ansi_strip(cli::format_inline(template, .envir = env))
}

#' @param type String: "error", "warning" or "message".
#' @param cause,message Strings.
#' @noRd
new_condition <- function(type, cause, message) {
  base_class <- paste0("metaridge_", type)
  structure(
    list(message = message, call = NULL),
    class = c(paste0(base_class, "_", cause), base_class, type, "condition")
  )
}

# The number of values that a message shows.
max_message_values <- 4

#' The first values of a vector, quoted so that whitespace is visible
#' @param values Vector.
#' @noRd
format_values <- function(values) {
  shown <- as.character(utils::head(values, max_message_values))
  paste0(
    toString(encodeString(shown, quote = "\"")),
    if (length(values) > max_message_values) " and others"
  )
}

describe_value <- function(x) {
  if (is.numeric(x) && length(x) > 0) {
    toString(utils::head(x, max_message_values))
  } else if (is.atomic(x) && length(x) > 0) {
    format_values(x)
  } else {
    paste("of class", class(x)[1], "and length", length(x))
  }
}

#' Return a result of the C++ core, or signal the error that it encodes
#'
#' @param result The value of a `cpp_` function.
#' @noRd
check_core_result <- function(result) {
  if (!is.list(result) || is.null(result$error_code)) {
    return(result)
  }
  n <- as.integer(pmin(result$counts, .Machine$integer.max))
  switch(
    result$error_code,
    few_full_rank = signal_error(
      "L0",
      "The correlation method requires L0 = {n[1]} task{?s} of full column",
      "rank, but there {cli::qty(n[2])}{?is/are} {n[2]} among {n[3]}.",
      "{suggest_stage_size(n[2] > 0)}"
    ),
    no_stage_two = signal_error(
      "L0",
      "L0 = {n[1]} leaves none of the {n[3]} task{?s} for stage two.",
      "{suggest_stage_size(n[3] > 1)}"
    ),
    empty_stage = signal_error(
      "L0",
      "With one fold held out, 0 tasks remain for stage {n[1]}.",
      "Change `L0` or `folds`, or use `method = \"moment\"`."
    ),
    no_varying_column = signal_error(
      "column",
      "Every random-effects column is zero."
    ),
    dense_columns = signal_error(
      "limit",
      "The crossed factors couple {n[1]} shared columns densely, which needs",
      "{signif(result$counts[3] / 1e9, 2)} GB of memory; the limit is {n[2]}",
      "columns. To continue, raise `max_shared_columns` in",
      "`metaridge_control()`."
    ),
    invalid_response = ,
    constant_response = signal_response_error(result),
    few_rows = signal_too_few_rows(n[1], n[2]),
    overflow = signal_error(
      "overflow",
      "Floating-point overflow in {result$detail}.",
      "Rescale the predictors and the response."
    ),
    memory = signal_error(
      "limit",
      "The C++ core could not allocate enough memory."
    )
  )
}

#' @param can_lower Flag: would a smaller positive `L0` succeed?
#' @noRd
suggest_stage_size <- function(can_lower) {
  paste(
    if (can_lower) "Lower `L0`, or use" else "Use",
    "`method = \"moment\"`."
  )
}

signal_too_few_rows <- function(row_count, rank) {
  signal_error(
    "rows",
    "The number of rows ({row_count}) must exceed the rank of the",
    "fixed-effects design ({rank}). Use fewer columns."
  )
}

#' @param name String: an argument that the caller supplied.
#' @param reason String that completes "`name` has no effect".
#' @noRd
warn_ignored_argument <- function(name, reason) {
  signal_warning("ignored_argument", "`{name}` has no effect {reason}.")
}

# A standardised residual variance below this is reported as tending to zero.
# It selects a message and changes no estimate.
vanishing_residual_variance <- 1e-4

#' @param fit A `metaridge` or a `hypercov`.
#' @noRd
warn_unconverged <- function(fit) {
  if (fit$converged) {
    return(invisible())
  }
  if (
    !is.null(get_estimator(fit$method)$criterion) &&
      fit$standardised_model$residual_variance < vanishing_residual_variance
  ) {
    return(signal_warning(
      "convergence",
      "The solver did not converge: the residual variance tends",
      "to zero, where the likelihood of so few short tasks has no maximum.",
      "Use `method = \"auto\"` or fewer random effects, or supply `sigma2`."
    ))
  }
  cause <- if (!is.null(fit$family)) describe_laplace_failure(fit)
  if (!is.null(cause)) {
    return(signal_warning(
      "convergence",
      "The solver did not converge. {cause}"
    ))
  }
  signal_warning(
    "convergence",
    "The solver did not converge: it stopped at a relative gap",
    "of {signif(fit$gap, 2)}. Raise `max_iter` or `tol` in",
    "`metaridge_control()`."
  )
}
