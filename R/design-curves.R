# Curves. `s(x)` is the linear term `x` plus a penalised basis, whose columns
# follow the other columns of the design.
#
# x is mapped to u in [0, 1] by its training ranks, and the basis is cos(j pi u)
# less its least-squares line in x. So the coefficient of `x` is the overall
# slope, and since u is constant beyond the training range, a curve continues
# linearly.

# The default number of basis functions, and the exponents a of the variance
# profiles j^-a, whose weights are estimated. Chosen on real panels.
curve_settings <- list(
  mean = list(size = 24, exponents = c(0, 3)),
  level = list(size = 10, exponents = c(2, 4))
)
# Fewer distinct values give the linear term.
min_curve_values <- 5
# The ranks are interpolated between at most so many values. More make a curve
# jagged where the values cluster, and predict no better.
max_rank_knots <- 7

formula_operators <- c("+", "-", "*", "/", "^", ":", "%in%", "(")

#' Replace each `s(x)` of a sum of terms by `x`
#'
#' @param rhs Language object, or `NULL`.
#' @param env The formula's environment, for `k`.
#' @return `list(rhs, curves)`, with `list(variable, size)` for each curve.
#' @noRd
extract_curves <- function(rhs, env) {
  if (!"s" %in% all.names(rhs) || !is_call_to(rhs, c("s", formula_operators))) {
    return(list(rhs = rhs, curves = list()))
  }
  if (is_call_to(rhs, "s")) {
    curve <- parse_curve(rhs, env)
    return(list(rhs = curve$variable, curves = list(curve)))
  }
  curves <- list()
  for (i in seq_along(rhs)[-1]) {
    part <- extract_curves(rhs[[i]], env)
    is_added <- is_call_to(rhs, c("+", "(")) ||
      is_call_to(rhs, "-") && i < length(rhs)
    if (length(part$curves) > 0 && !is_added) {
      signal_error(
        "formula",
        "`s()` must be a term by itself, not part of `{deparse1(rhs)}`. For a",
        "curve per level of `g`, write `(s(x) | g)`."
      )
    }
    rhs[[i]] <- part$rhs
    curves <- c(curves, part$curves)
  }
  list(rhs = rhs, curves = curves)
}

#' @param call A call of `s()`.
#' @inheritParams extract_curves
#' @noRd
parse_curve <- function(call, env) {
  arguments <- as.list(call)[-1]
  names <- rlang::names2(arguments)
  if (
    !identical(names[names != "k"], "") ||
      anyDuplicated(names) ||
      "." %in% all.vars(call)
  ) {
    signal_error(
      "formula",
      "`s()` takes one variable, and optionally `k`; the formula has",
      "`{deparse1(call)}`."
    )
  }
  variable <- arguments[names == ""][[1]]
  if (is_call_to(variable, formula_operators) || !is.language(variable)) {
    variable <- call("I", variable)
  }
  size <- tryCatch(eval(arguments[["k"]], env), error = function(e) {
    signal_error(
      "formula",
      "`k` of `{deparse1(call)}` cannot be evaluated: {conditionMessage(e)}."
    )
  })
  list(
    variable = variable,
    size = check_number(size, "k", min = 1, whole = TRUE, allow_null = TRUE)
  )
}

#' @param request An element of the `curves` of `extract_curves()`.
#' @param role String: a name of `curve_settings`.
#' @noRd
get_requested_size <- function(request, role) {
  c(request$size, curve_settings[[role]]$size)[1]
}

#' The number of columns that each request gets; 0 for a linear term
#'
#' @param requests The `curves` of `extract_curves()`.
#' @param curves From `learn_curves()`.
#' @inheritParams get_requested_size
#' @noRd
count_curve_columns <- function(requests, curves, role) {
  vapply(
    requests,
    function(request) {
      curve <- curves[[format_variable(request$variable)]]
      min(get_requested_size(request, role), length(curve$columns))
    },
    1
  )
}

#' Learn one basis for each variable inside an `s()`
#'
#' @param model_spec From `new_model_spec()`.
#' @param frame The training frame.
#' @param column_count Integer: the design's other columns.
#' @param control A `metaridge_control`.
#' @param shards `NULL`, or the `shards` of `sample_training_columns()`.
#' @return A list by variable; `docs/fit-format.md` describes its elements.
#' @noRd
learn_curves <- function(model_spec, frame, column_count, control, shards) {
  level_requests <- lapply(model_spec$random_terms, `[[`, "curves")
  level_requests <- unlist(level_requests, recursive = FALSE)
  if (length(c(model_spec$mean_curves, level_requests)) == 0) {
    return(list())
  }
  variables <- lapply(
    c(model_spec$mean_curves, level_requests),
    `[[`,
    "variable"
  )
  names <- vapply(variables, format_variable, "")
  sizes <- c(
    vapply(model_spec$mean_curves, get_requested_size, 1, "mean"),
    vapply(level_requests, get_requested_size, 1, "level")
  )
  curves <- list()
  for (name in unique(names)) {
    check_curve_variable(.subset2(frame, name), name)
    runs <- if (is.null(shards)) {
      count_values(frame, name)
    } else {
      count_sharded_values(shards, name)
    }
    if (length(runs$values) < min_curve_values) {
      signal_message(
        "linear_curve",
        sprintf("`%s` has fewer than %d distinct", name, min_curve_values),
        sprintf("values, so `s(%s)` is its linear term.", name)
      )
      next
    }
    # The intercept and the slope use two of the distinct values.
    size <- min(max(sizes[names == name]), length(runs$values) - 2)
    check_column_count(column_count + size, control, "Most are from `s()`. ")
    curves[[name]] <- learn_basis(runs, size)
    curves[[name]]$label <- deparse1(
      variables[[match(name, names)]],
      backtick = TRUE
    )
    curves[[name]]$columns <- column_count + seq_len(size)
    column_count <- column_count + as.integer(size)
  }
  curves
}

check_curve_variable <- function(x, name) {
  code <- get_type_code(x)
  if (!code %in% c("numeric", time_type_codes) || NCOL(x) != 1) {
    signal_error(
      "column",
      "`s({name})` requires one column of numbers, dates or times, but",
      "`{name}` is",
      if (NCOL(x) == 1) "{column_type_labels[[code]]}." else "a matrix."
    )
  }
}

#' The sorted values of a variable in the rows of positive weight, as `rle()`
#'
#' @param frame Model frame without missing values.
#' @param name String: one of its columns.
#' @noRd
count_values <- function(frame, name) {
  rle(sort(as.double(.subset2(frame, name))[has_positive_weight(frame)]))
}

#' @param frame Model frame without missing values.
#' @return A logical vector, or `TRUE` if the frame has no weights.
#' @noRd
has_positive_weight <- function(frame) {
  weights <- .subset2(frame, "(weights)")
  if (is.null(weights)) TRUE else weights > 0
}

#' @param runs The sorted training values, from `rle()`.
#' @param size Integer: the number of basis functions.
#' @noRd
learn_basis <- function(runs, size) {
  values <- runs$values
  weights <- runs$lengths / sum(runs$lengths)
  ranks <- cumsum(weights) - weights / 2
  ranks <- (ranks - ranks[1]) / (ranks[length(ranks)] - ranks[1])
  knots <- if (length(values) > max_rank_knots) {
    unique(findInterval(seq(0, 1, length.out = max_rank_knots), ranks))
  } else {
    seq_along(values)
  }
  center <- sum(weights * values)
  curve <- list(
    knots = values[knots] - center,
    ranks = ranks[knots],
    center = center,
    trend = matrix(0, 2, size)
  )
  line <- cbind(1, values - center)
  curve$trend <- crossprod(weights * line, evaluate_basis(curve, values)) /
    colSums(weights * line^2)
  curve
}

#' @param curve An element of `learn_curves()`.
#' @param x Double vector without missing values.
#' @return A matrix with a column for each basis function.
#' @noRd
evaluate_basis <- function(curve, x) {
  x <- x - curve$center
  limits <- range(curve$knots)
  interpolate_rank <- stats::splinefun(curve$knots, curve$ranks, "monoH.FC")
  angles <- pi * interpolate_rank(pmin(pmax(x, limits[1]), limits[2]))
  sqrt(2) *
    cos(outer(angles, seq_len(ncol(curve$trend)))) -
    cbind(1, x) %*% curve$trend
}

#' @param x The design without its curves.
#' @param curves From `learn_curves()`, or `NULL`.
#' @param frame Model frame without missing values.
#' @noRd
append_curve_columns <- function(x, curves, frame) {
  if (length(curves) == 0) {
    return(x)
  }
  bases <- lapply(names(curves), function(name) {
    values <- as.double(.subset2(frame, name))
    distinct <- unique(values)
    basis <- evaluate_basis(curves[[name]], distinct)
    colnames(basis) <- sprintf("s(%s).%d", name, seq_len(ncol(basis)))
    basis[match(values, distinct), , drop = FALSE]
  })
  do.call(cbind, c(list(x), bases))
}

#' The curves of the mean or of one factor, as the C++ core reads them
#'
#' @inheritParams count_curve_columns
#' @return A list by variable of `list(columns, profiles)`.
#' @noRd
build_curve_layout <- function(requests, curves, role) {
  if (length(curves) == 0) {
    return(list())
  }
  sizes <- count_curve_columns(requests, curves, role)
  layout <- list()
  for (i in which(sizes > 0)) {
    name <- format_variable(requests[[i]]$variable)
    j <- seq_len(max(sizes[i], length(layout[[name]]$columns)))
    exponents <- if (length(j) > 1) curve_settings[[role]]$exponents else 0
    layout[[name]] <- list(
      columns = curves[[name]]$columns[j],
      profiles = outer(as.double(j), -exponents, `^`)
    )
  }
  layout
}
