# How much each curve matters.

#' @param core_result From `estimate_shared_model()`.
#' @param input From `new_fit_input()`.
#' @return `NULL`, or `list(table, column_means)`. The table has a row for each
#'   curve of the mean and of each factor; see [summary.metaridge()].
#' @noRd
summarise_curves <- function(core_result, input) {
  if (is.null(input$design_spec$curves)) {
    return(NULL)
  }
  curves <- input$design_spec$curves
  # A family's shares of variance are those of the linear predictor.
  variance_y <- core_result$predictor_variance
  is_weighted <- is.null(variance_y)
  parts <- if (is_sharded(input$tasks)) {
    call_shards(input$tasks, sum_shard_curve_moments, curves, is_weighted)
  } else {
    root_weights <- if (is_weighted) input$root_weights
    list(sum_curve_moments(input$tasks$rows, curves, root_weights))
  }
  add_parts <- function(get_sum) Reduce(`+`, lapply(parts, get_sum))
  total_weight <- add_parts(function(x) x$weight)
  if (is_weighted) {
    mean_y <- add_parts(function(x) x$weight * x$mean) / total_weight
    variance_y <-
      add_parts(function(x) x$squares + x$weight * (x$mean - mean_y)^2) /
      total_weight
  }
  owners <- input$layout$factors
  if (length(input$layout$mean_curves) > 0) {
    owners <- c(owners, list(list(curves = input$layout$mean_curves)))
  }
  summarise_curve <- function(k, name) {
    j <- owners[[k]]$curves[[name]]$columns
    indices <- seq_along(j)
    gram <- add_parts(function(x) {
      x$grams[[name]][indices, indices, drop = FALSE]
    }) /
      total_weight
    prior <- diag(core_result$factors[[k]]$covariance)[j]
    is_mean <- is.null(owners[[k]]$name)
    variance <- if (is_mean) {
      coefficients <- core_result$coefficients[j] * (prior > 0)
      sum(coefficients * gram %*% coefficients)
    } else {
      sum(diag(gram) * prior)
    }
    shrinkage <- 1 - diag(core_result$covariance)[j] / prior
    data.frame(
      term = sprintf("s(%s)", name),
      group = if (is_mean) "(mean)" else owners[[k]]$name,
      k = length(j),
      edf = if (is_mean) sum(pmax(shrinkage[prior > 0], 0)) else NA_real_,
      sd = sqrt(max(variance, 0)),
      variance_share = variance / variance_y
    )
  }
  is_mean <- vapply(owners, function(owner) is.null(owner$name), NA)
  table <- lapply(order(!is_mean), function(k) {
    do.call(rbind, lapply(names(owners[[k]]$curves), summarise_curve, k = k))
  })
  list(
    table = do.call(rbind, table),
    column_means = add_parts(function(x) x$column_sums) / total_weight
  )
}

#' The weighted moments of some rows that `summarise_curves()` needs
#'
#' @param rows Stacked rows.
#' @param curves From `learn_curves()`.
#' @param root_weights `NULL`, or the numbers by which the rows are multiplied.
#' @return `list(weight, mean, squares, column_sums, grams)`: the total weight,
#'   the response's mean and centred sum of squares, and sums of the columns.
#' @noRd
sum_curve_moments <- function(rows, curves, root_weights) {
  root_weights <- if (is.null(root_weights)) {
    rep(1, length(rows$y))
  } else {
    root_weights
  }
  weight <- sum(root_weights^2)
  mean <- sum(root_weights * rows$y) / weight
  list(
    weight = weight,
    mean = mean,
    squares = sum((rows$y - root_weights * mean)^2),
    column_sums = drop(crossprod(root_weights, rows$x)),
    grams = lapply(curves, function(curve) {
      crossprod(rows$x[, curve$columns, drop = FALSE])
    })
  )
}

#' @param table From `summarise_curves()`, or `NULL`.
#' @param digits Integer.
#' @noRd
print_curve_table <- function(table, digits) {
  if (is.null(table)) {
    return(invisible())
  }
  text <- cbind(
    Group = table$group,
    k = table$k,
    EDF = ifelse(is.na(table$edf), "", sprintf("%.1f", table$edf)),
    SD = format(zapsmall(table$sd, digits), digits = digits),
    `Share of variance` = sprintf("%.1f%%", 100 * table$variance_share)
  )
  rownames(text) <- table$term
  print_truncated(
    text,
    "Curves, beyond their linear terms:",
    digits,
    quote = FALSE,
    right = TRUE
  )
}
