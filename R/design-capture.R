# Self-contained copies of the code and values that a formula uses. A fit stores
# these instead of environments, which `saveRDS()` would write in full.

# The attributes that define the value of a vector.
value_attributes <-
  c("dim", "dimnames", "levels", "class", "contrasts", "tzone", "units")

# Functions without side effects. In a user's function, a call to them that
# reads only global variables is replaced by its value.
foldable_functions <- c(
  c("(", "$", "@", "[", "[[", "+", "-", "*", "/", "^", "c", "attr", "with"),
  c("==", "!=", "<", ">", "<=", ">=", "&", "|", "!", "is.na", "as.numeric"),
  c("mean", "median", "sd", "var", "mad", "IQR", "quantile", "weighted.mean"),
  c("min", "max", "range", "sum", "diff", "colMeans", "log", "sqrt", "abs"),
  c("length", "nrow", "ncol", "names", "levels", "unique", "sort")
)

# Vectors up to this length are parameters, such as knots, and not rows of data.
max_parameter_length <- 20

#' A deep copy, which changes by reference (as in data.table) cannot reach
#' @param x Vector, list or `NULL`.
#' @noRd
copy_value <- function(x) {
  if (is.double(x) && is.null(attributes(x))) {
    return(cpp_copy_doubles(x))
  }
  if (!is.object(x)) {
    return(x[])
  }
  `oldClass<-`(unclass(x)[], oldClass(x)[])
}

#' @param x Vector.
#' @param retained Character vector: the attributes to retain.
#' @noRd
strip_attributes <- function(x, retained = value_attributes) {
  for (name in names(attributes(x))) {
    if (!name %in% retained) attr(x, name) <- NULL
  }
  x
}

#' An expression without source references, attributes or embedded objects
#'
#' @param x Language object or constant.
#' @param replace_object Function of an object that `do.call()` or `bquote()`
#'   embedded. It returns the replacement.
#' @noRd
strip_expression <- function(x, replace_object) {
  if (is.name(x) || is.null(x)) {
    return(x)
  }
  if (!is.call(x)) {
    is_literal <- is.atomic(x) && length(x) <= max_parameter_length
    if (!is_literal) {
      return(replace_object(x))
    }
    return(strip_attributes(x, c("names", value_attributes)))
  }
  if (cpp_is_plain_code(x)) {
    return(`attributes<-`(x, list(names = names(x))))
  }
  if (is_call_to(x, "+") && length(x) == 3) {
    operands <- lapply(split_sum(x), strip_expression, replace_object)
    return(Reduce(function(left, right) call("+", left, right), operands))
  }
  parts <- as.vector(unclass(x), "list")
  if (is_call_to(x, "function")) {
    defaults <- lapply(parts[[2]], strip_expression, replace_object)
    body <- strip_expression(parts[[3]], replace_object)
    return(call("function", as.pairlist(defaults), body, NULL))
  }
  as.call(lapply(parts, strip_expression, replace_object))
}

#' Move the objects embedded in a formula and in `weights` to an environment
#'
#' @param formula A formula.
#' @param weights Language object, vector or `NULL`.
#' @return `list(formula, weights)`, which refer to the objects by name.
#' @noRd
extract_embedded_objects <- function(formula, weights) {
  env <- new.env(parent = environment(formula))
  bind_object <- function(x) {
    name <- paste0(".object", length(env) + 1)
    env[[name]] <- x
    as.name(name)
  }
  formula <- strip_expression(formula, bind_object)
  attributes(formula) <- list(class = "formula", .Environment = env)
  if (is.language(weights)) {
    weights <- strip_expression(weights, bind_object)
  } else if (!is.null(weights)) {
    weights <- call("identity", bind_object(weights))
  }
  list(formula = formula, weights = weights)
}

is_package_function <- function(x) {
  is.function(x) && (is.primitive(x) || isNamespace(environment(x)))
}

#' Code that finds a package's function from `baseenv()`, or `NULL`
#'
#' @param name String: the name of the function in the user's code.
#' @param value Function.
#' @noRd
qualify_function <- function(name, value) {
  if (identical(value, baseenv()[[name]])) {
    return(as.name(name))
  }
  namespace <- environment(value)
  if (
    isNamespace(namespace) &&
      identical(value, namespace[[name]]) &&
      name %in% getNamespaceExports(namespace)
  ) {
    call("::", as.name(getNamespaceName(namespace)), as.name(name))
  }
}

#' The names and strings in some code, and in the user's functions that it calls
#'
#' @param code Language object.
#' @param env Environment in which it is evaluated.
#' @noRd
list_identifiers <- function(code, env) {
  visited <- list()
  visit_code <- function(x, env) {
    if (is.character(x)) {
      return(x)
    }
    if (is.call(x) || is.pairlist(x)) {
      return(unlist(lapply(as.list(x), visit_code, env), use.names = FALSE))
    }
    name <- if (is.name(x)) as.character(x)
    value <- if (isTRUE(nzchar(name))) find_variable(name, env)
    if (is.character(value) && length(value) <= max_parameter_length) {
      return(c(name, value))
    }
    if (!is.function(value) || is_package_function(value)) {
      return(name)
    }
    if (any(vapply(visited, identical, NA, value))) {
      return(name)
    }
    visited[[length(visited) + 1]] <<- value
    code <- as.call(c(quote(list), formals(value), body(value)))
    c(name, visit_code(code, environment(value)))
  }
  unique(visit_code(code, env))
}

#' The value of a variable; `NULL` if it is absent or a missing argument
#' @noRd
find_variable <- function(name, env, mode = "any") {
  tryCatch(get0(name, env, mode), error = function(e) NULL)
}

#' The part of a value that the code can refer to
#'
#' A list or environment retains the elements that the code names. The caller
#' verifies that the result suffices.
#'
#' @param x Any object.
#' @param state Environment with `identifiers` (from `list_identifiers()`),
#'   `max_length` (the longest vector that may be stored) and `functions` (those
#'   already captured).
#' @noRd
capture_value <- function(x, state) {
  if (is.function(x)) {
    return(if (is_package_function(x)) x else capture_function(x, state))
  }
  if (is.language(x) || typeof(x) %in% c("S4", "externalptr")) {
    stop("it uses an object of class ", class(x)[1])
  }
  if (is.environment(x)) {
    names <- intersect(names(x), state$identifiers)
    return(list2env(capture_value(mget(names, x), state), NULL, emptyenv()))
  }
  if (NROW(x) > state$max_length && is.atomic(x)) {
    stop("it uses a vector of ", NROW(x), " values, which may be rows of data")
  }
  retained <- c("names", value_attributes, state$identifiers)
  if (!is.list(x)) {
    return(strip_attributes(copy_value(x), retained))
  }
  is_used <- names(x) %in% state$identifiers
  is_lookup_table <- !any(is_used) && !is.object(x) && is.numeric(unlist(x))
  elements <- if (is_lookup_table) x else .subset(x, is_used)
  elements <- lapply(elements, capture_value, state)
  if (is.data.frame(x)) list2DF(elements) else elements
}

#' A user's function, with only the global variables that it reads
#' @inheritParams capture_value
#' @noRd
capture_function <- function(x, state) {
  for (entry in state$functions) {
    if (identical(entry$original, x)) {
      return(entry$copy)
    }
  }
  source_env <- environment(x)
  local_names <- c(
    names(formals(x)),
    codetools::findFuncLocals(formals(x), body(x))
  )
  code <- call("function", formals(x), body(x))
  code <- strip_expression(code, function(value) capture_value(value, state))
  env <- new.env(parent = baseenv())
  copy <- eval(fold_constants(code, local_names, source_env, state), env)
  state$functions <- c(state$functions, list(list(original = x, copy = copy)))
  globals <- suppressWarnings(codetools::findGlobals(copy, merge = FALSE))
  for (name in unique(unlist(globals))) {
    mode <- if (name %in% globals$variables) "any" else "function"
    value <- find_variable(name, source_env, mode)
    if (!is.null(value) && !identical(value, baseenv()[[name]])) {
      env[[name]] <- capture_value(value, state)
    }
  }
  copy
}

#' Replace calls such as `mean(data$x)` in a function by their values
#'
#' @param x Language object.
#' @param local_names Character vector: the function's local variables.
#' @param env The function's environment.
#' @inheritParams capture_value
#' @noRd
fold_constants <- function(x, local_names, env, state) {
  if (!is.call(x) || is_call_to(x, c("quote", "~", "::", ":::"))) {
    return(x)
  }
  if (is_foldable(x, local_names, env)) {
    value <- tryCatch(eval(x, env), error = function(e) NULL)
    if (!is.null(value)) {
      return(capture_value(value, state))
    }
  }
  indices <- seq_along(x)
  if (is_call_to(x, "function")) {
    local_names <- c(local_names, names(x[[2]]))
    defaults <- lapply(x[[2]], fold_constants, local_names, env, state)
    x[2] <- list(as.pairlist(defaults))
  } else if (is_call_to(x, c("<-", "<<-", "="))) {
    indices <- 3
  }
  for (i in indices) {
    if (is.call(x[[i]])) {
      x[i] <- list(fold_constants(x[[i]], local_names, env, state))
    }
  }
  x
}

is_foldable <- function(x, local_names, env) {
  if (is.name(x)) {
    return(!as.character(x) %in% local_names)
  }
  if (!is.call(x)) {
    return(TRUE)
  }
  name <- sub("^(base|stats)::", "", deparse1(x[[1]]))
  operands <- if (name %in% c("$", "@")) list(x[[2]]) else as.list(x)[-1]
  name %in%
    setdiff(foldable_functions, local_names) &&
    is_package_function(find_variable(name, env, "function")) &&
    all(vapply(operands, is_foldable, NA, local_names, env))
}
