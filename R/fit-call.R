# The call of a fit, and the environments in which `update()` evaluates it.
#
# Those environments hold the user's data, so they must not be saved with the
# fit. The fit has a weak reference to them, whose key is also in the fit: they
# are reachable as long as the fit is, and `serialize()` omits them.

# Arguments whose values are options and not data.
option_arguments <- c("lambda", "L0", "folds", "control")

#' @param call The matched call.
#' @param environments Named list: the environment of each argument.
#' @param formula The value of `x` if it is a formula, or `NULL`.
#' @param keep_data Flag. If `FALSE`, the fit keeps no environment alive.
#' @return `list(call, context)`, to store in the fit.
#' @noRd
record_call <- function(call, environments, formula, keep_data) {
  stored_call <- call
  stored_call[[1]] <- quote(metaridge)
  is_top_level <- all(vapply(environments, identical, NA, globalenv())) &&
    (is.null(formula) || identical(environment(formula), globalenv()))
  for (name in names(call)[-1]) {
    replace_object <- function(x) {
      is_option <- name %in% option_arguments && !is.function(x)
      if (is_option || is_package_function(x)) {
        return(strip_attributes(x, c("names", value_attributes)))
      }
      is_top_level <<- FALSE
      as.name(sprintf("<%s>", name))
    }
    code <- call[[name]]
    is_data <- name %in% c("subset", "weights") && is.vector(code)
    stored_call[name] <- list(
      if (is_data && !is.language(code)) {
        replace_object(code)
      } else {
        strip_expression(code, replace_object)
      }
    )
  }
  context <- if (is_top_level) {
    list(is_top_level = TRUE)
  } else if (keep_data) {
    key <- new.env(FALSE, emptyenv())
    value <- list(call = call, environments = environments, formula = formula)
    list(key = key, reference = rlang::new_weakref(key, value))
  }
  list(call = stored_call, context = context)
}

#' The same environment for every argument of a call
#' @noRd
repeat_environment <- function(call, env) {
  stats::setNames(rep(list(env), length(call) - 1), names(call)[-1])
}

#' The arguments of `record_call()` that made a fit, as far as they exist
#'
#' @param fit A fit in the current format.
#' @param env Environment to use for a fit that was saved and restored.
#' @noRd
restore_call <- function(fit, env) {
  context <- fit$call_context
  original <- if (!is.null(context$reference)) {
    rlang::wref_value(context$reference)
  }
  if (!is.null(original)) {
    return(original)
  }
  formula <- fit$design_spec$formula
  if (!is.null(formula)) {
    environment(formula) <- env
  }
  environments <- repeat_environment(fit$call, env)
  if (isTRUE(context$is_top_level)) {
    for (name in names(environments)) {
      variables <- all.vars(fit$call[[name]])
      if (all(vapply(variables, exists, NA, globalenv()))) {
        environments[[name]] <- globalenv()
      }
    }
  }
  list(call = fit$call, environments = environments, formula = formula)
}
