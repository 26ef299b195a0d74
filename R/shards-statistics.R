# Terms whose statistics are sums over rows, such as `I(x - mean(x))`,
# `scale(x)` and `poly(x, 2)`. The workers compute those sums, so the driver
# need not hold the column. `precompute_variable()` evaluates any other term,
# and these where a value is missing or degenerate.

# A polynomial whose squared norm is below this fraction of the last one's,
# times the variance, may be zero. `poly()` then decides on the whole column.
min_polynomial_norm_ratio <- 1e-4

#' Row-local code with the value of a variable on all rows, or `NULL`
#'
#' @param code Language object.
#' @param scope As for `is_row_local()`.
#' @param shards A `metaridge_frame_shards`.
#' @noRd
resolve_statistics <- function(code, scope, shards) {
  if (is_standard_call(code, "scale", scope) && length(code) == 2) {
    summary <- summarise_sharded_values(code[[2]], scope, shards)
    if (isTRUE(summary$sd > 0)) {
      return(call(
        "scale",
        code[[2]],
        center = summary$mean,
        scale = summary$sd
      ))
    }
  }
  if (is_standard_call(code, "poly", scope) && length(code) == 3) {
    return(resolve_polynomial(code, scope, shards))
  }
  code <- fold_summaries(code, scope, shards)
  if (is_row_local(code, scope) && reads_column(code, scope)) code
}

#' Replace each `mean(x)`, `sd(x)`, `min(x)` and `max(x)` by its value
#' @inheritParams resolve_statistics
#' @noRd
fold_summaries <- function(code, scope, shards) {
  if (is_standard_call(code, c("mean", "sd", "min", "max"), scope)) {
    removes_na <- identical(as.list(code)[-(1:2)], list(na.rm = TRUE))
    summary <- if (length(code) == 2 || removes_na) {
      summarise_sharded_values(code[[2]], scope, shards)
    }
    if (!is.null(summary) && (removes_na || !summary$has_na)) {
      return(summary[[as.character(code[[1]])]])
    }
  }
  if (is_standard_call(code, c(elementwise_functions, "offset"), scope)) {
    code[-1] <- lapply(as.list(code)[-1], fold_summaries, scope, shards)
  }
  code
}

#' @inheritParams resolve_statistics
#' @return `list(count, mean, sd, min, max, has_na)` over the values that are
#'   not missing; `NULL` unless `code` is row-local and gives finite numbers.
#' @noRd
summarise_sharded_values <- function(code, scope, shards) {
  if (!is_row_local(code, scope, FALSE) || !reads_column(code, scope)) {
    return(NULL)
  }
  parts <- call_shards(shards, summarise_shard_values, code)
  if (any(lengths(parts) == 0)) {
    return(NULL)
  }
  parts <- as.data.frame(do.call(rbind, parts))
  count <- sum(parts$count)
  mean <- sum(parts$count * parts$mean) / count
  squares <- sum(parts$squares + parts$count * (parts$mean - mean)^2)
  summary <- list(
    count = count,
    mean = mean,
    sd = sqrt(squares / (count - 1)),
    min = min(parts$min),
    max = max(parts$max),
    has_na = any(parts$has_na > 0)
  )
  if (all(is.finite(unlist(summary)))) summary
}

#' Runs on a worker
#' @param key String.
#' @param code Row-local code.
#' @noRd
summarise_shard_values <- function(key, code) {
  x <- evaluate_training_code(list(code), get_shard(key)$training)[[1]]
  if (!is.numeric(x) || !is.null(attributes(x))) {
    return(NULL)
  }
  values <- x[!is.na(x)]
  mean <- if (length(values) > 0) mean(values) else 0
  c(
    count = length(values),
    mean = mean,
    squares = sum((values - mean)^2),
    min = min(values, Inf),
    max = max(values, -Inf),
    has_na = anyNA(x)
  )
}

#' `poly(x, degree)` with its `coefs`, from their three-term recurrence
#' @inheritParams resolve_statistics
#' @noRd
resolve_polynomial <- function(code, scope, shards) {
  degree <- code[[3]]
  is_simple <- all(rlang::names2(code)[-1] == "") &&
    is.numeric(degree) &&
    isTRUE(degree %in% seq_len(max_parameter_length))
  summary <- if (is_simple) summarise_sharded_values(code[[2]], scope, shards)
  if (is.null(summary) || summary$has_na) {
    return(NULL)
  }
  coefs <- list(alpha = summary$mean, norm2 = c(1, summary$count))
  for (k in seq_len(degree)) {
    sums <-
      Reduce(`+`, call_shards(shards, sum_shard_polynomial, code[[2]], coefs))
    ratio <- sums[1] / coefs$norm2[k + 1] / summary$sd^2
    if (!isTRUE(ratio > min_polynomial_norm_ratio)) {
      return(NULL)
    }
    coefs$alpha[k + 1] <- summary$mean + sums[2] / sums[1]
    coefs$norm2[k + 2] <- sums[1]
  }
  coefs$alpha <- coefs$alpha[seq_len(degree)]
  code$coefs <- coefs
  code
}

#' Runs on a worker
#'
#' @inheritParams summarise_shard_values
#' @param coefs `list(alpha, norm2)` as in `poly()`, without the last norm.
#' @return The sums of `p^2` and `(x - alpha[1]) p^2`, for the monic orthogonal
#'   polynomial p of degree `length(alpha)`.
#' @noRd
sum_shard_polynomial <- function(key, code, coefs) {
  x <- evaluate_training_code(list(code), get_shard(key)$training)[[1]]
  degree <- length(coefs$alpha)
  coefs$norm2 <- c(coefs$norm2, 1)
  squares <- stats::poly(x, degree = degree, coefs = coefs)[, degree]^2
  c(sum(squares), sum((x - coefs$alpha[1]) * squares))
}
