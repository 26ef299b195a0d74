# Which variables of a formula each worker can evaluate on its own rows.

# Beyond `elementwise_functions`, those that give each row its own value.
row_local_functions <- c("cbind", "offset", "as.integer", "as.double")

#' Does a variable have the same value on a shard as among all rows?
#'
#' @param code Language object or constant.
#' @param scope `list(columns, constants, env)`: the prototypes, the formula's
#'   scalar constants, and its environment.
#' @param is_outermost Flag: is it the whole variable?
#' @noRd
is_row_local <- function(code, scope, is_outermost = TRUE) {
  if (is.name(code)) {
    column <- scope$columns[[as.character(code)]]
    # The units of a difference of times depend on all rows.
    is_time <- get_type_code(column) %in% time_type_codes
    return(
      if (is.null(column)) {
        !is_outermost && as.character(code) %in% names(scope$constants)
      } else {
        is_outermost || !is_time
      }
    )
  }
  if (!is.call(code)) {
    return(is.atomic(code) && length(code) == 1 && !is_outermost)
  }
  # The sample determines the levels of an outermost factor.
  functions <- c(
    elementwise_functions,
    row_local_functions,
    if (is_outermost && length(code) == 2) factor_functions
  )
  is_standard_call(code, functions, scope) &&
    all(vapply(as.list(code)[-1], is_row_local, NA, scope, FALSE))
}

#' Does `code` call one of the base or stats functions `names`, and not a user's
#' function of that name?
#' @inheritParams is_row_local
#' @noRd
is_standard_call <- function(code, names, scope) {
  is_call_to(code, names) &&
    identical(
      get0(as.character(code[[1]]), scope$env, "function"),
      get(as.character(code[[1]]), asNamespace("stats"))
    )
}

reads_column <- function(code, scope) {
  any(all.vars(code) %in% names(scope$columns))
}
