# The panels that show single tasks.

# Limits chosen for legibility: the tasks of the shrinkage panel and of a
# caterpillar panel, and the caterpillar panels that are drawn by default.
max_shrinkage_tasks <- 40
max_caterpillar_tasks <- 200
max_caterpillar_terms <- 4
task_label_size <- 0.7

# A prior with this standard deviation, in standardised units, is nearly flat.
flat_prior_sd <- 1e3

#' The varying columns that add most to the variance of the response
#'
#' @param fit A fit in the current format.
#' @param count Integer: the most columns to return.
#' @return Increasing indices into the columns of `ranef()`.
#' @noRd
select_variable_terms <- function(fit, count) {
  transform <- get_random_transform(fit)
  moments <- fit$standardised_model$second_moments
  # Each column's mean square is the reciprocal of this if they are orthogonal.
  precision <- rowSums(transform^2 / rep(diag(moments), each = nrow(transform)))
  sort(utils::head(order(-diag(fit$omega) / precision), count))
}

#' One function per term, which draws its caterpillar panel
#'
#' @param fit A fit in the current format.
#' @inheritParams plot.metaridge
#' @noRd
list_caterpillar_panels <- function(fit, terms, level, group) {
  k <- locate_group(fit, group)
  effects <- ranef(fit, group = group)
  if (nrow(effects) == 0) {
    signal_error(
      "no_data",
      "The caterpillar plot requires tasks, but the fit has none",
      "(`keep_data = FALSE`). Use `adapt()` first."
    )
  }
  columns <- if (is.null(terms) && k > 1) {
    seq_len(min(ncol(effects), max_caterpillar_terms))
  } else if (is.null(terms)) {
    select_variable_terms(fit, max_caterpillar_terms)
  } else {
    match(terms, colnames(effects))
  }
  if (length(columns) == 0 || anyNA(columns)) {
    signal_error(
      "argument",
      "`terms` must name varying coefficients, which are",
      "{format_values(colnames(effects))}; it is {describe_value(terms)}."
    )
  }
  ranks <- unique(round(seq(
    1,
    nrow(effects),
    length.out = max_caterpillar_tasks
  )))
  compute_uncertainty <- prepare_level_uncertainty(
    fit,
    "The caterpillar plot of several factors"
  )
  # One pass serves all panels, whose tasks may differ.
  panel_tasks <- lapply(columns, function(j) order(effects[, j])[ranks])
  all_tasks <- unique(unlist(panel_tasks))
  uncertainty <- compute_uncertainty(
    k,
    all_tasks,
    includes_mean = FALSE,
    columns = list_grouping_factors(fit)[[k]]$columns[columns]
  )
  lapply(seq_along(columns), function(panel) {
    column <- columns[panel]
    tasks <- panel_tasks[[panel]]
    rows <- match(tasks, all_tasks)
    estimate <- stats::setNames(
      effects[tasks, column],
      rownames(effects)[tasks]
    )
    bounds <- compute_t_interval(
      estimate,
      uncertainty$se[rows, panel],
      uncertainty$df[rows, panel],
      level
    )
    xlab <- sprintf(
      "Departure from the mean, %s%% interval",
      format(100 * level)
    )
    function() {
      draw_caterpillar_panel(estimate, bounds, colnames(effects)[column], xlab)
    }
  })
}

#' @param estimate Named, increasing numeric vector.
#' @param bounds Matrix of its lower and upper bounds, which may be NA.
#' @param main,xlab Strings.
#' @noRd
draw_caterpillar_panel <- function(estimate, bounds, main, xlab) {
  positions <- seq_along(estimate)
  count <- length(positions)
  capacity <- max(
    floor(
      get_plot_height() /
        (task_label_size * graphics::par("csi") * label_spacing)
    ),
    2
  )
  labelled <- round(seq(
    1,
    count,
    length.out = length(subsample_indices(count, capacity))
  ))
  open_panel(
    range(estimate, bounds, 0, finite = TRUE),
    c(0.5, count + 0.5),
    xlab,
    "",
    main,
    y_ticks = stats::setNames(
      labelled,
      truncate_labels(names(estimate)[labelled])
    ),
    y_size = task_label_size
  )
  graphics::abline(h = labelled, col = "grey92")
  graphics::abline(v = 0, lty = 3)
  graphics::segments(
    bounds[, 1],
    positions,
    bounds[, 2],
    positions,
    col = "grey55"
  )
  graphics::points(
    estimate,
    positions,
    pch = 16,
    cex = if (count > capacity) 0.5 else 0.8,
    col = primary_colour
  )
}

#' Each task's unpooled estimate of the two most variable coefficients, joined
#' to its estimate in the fit
#' @noRd
draw_shrinkage_panel <- function(fit) {
  check_has_data(fit, "The shrinkage plot")
  tasks <- subsample_indices(fit$task_table$training_count, max_shrinkage_tasks)
  ids <- fit$task_table$ids[tasks]
  rows <- extract_task_rows(fit$task_table$rows, tasks)
  fit$task_table <- new_task_table(ids, get_task_effects(fit$task_table, tasks))
  columns <- fit$random_columns[select_variable_terms(fit, 2)]
  positions <- match(columns, list_coefficient_columns(fit))
  pooled <- coef(fit)[, positions, drop = FALSE]
  # A nearly flat prior gives least squares, or its limit for a short task.
  flat_model <- fit$standardised_model
  flat_model$task_scales <- NULL
  is_linear <- colSums(get_random_transform(fit) != 0) > 0
  prior <- diag(flat_prior_sd, length(is_linear))
  if (!all(is_linear)) {
    prior[, !is_linear] <- sqrt(flat_model$residual_variance) *
      fit$shared_model$task$relative_factor[, !is_linear]
  }
  flat_model$covariance_factor <- prior
  if (has_shared_levels(fit)) {
    rows$y <- rows$y - sum_level_effects(fit, rows$x, rows$levels)
  }
  fit$task_table$effects <- compute_task_effects(
    stack_tasks(rows, length(tasks)),
    flat_model,
    metaridge_control()
  )
  unpooled <- coef(fit)[, positions, drop = FALSE]
  labels <- colnames(unpooled)
  if (length(columns) == 1) {
    task_rank <- rank(unpooled, ties.method = "first")
    unpooled <- cbind(unpooled, task_rank)
    pooled <- cbind(pooled, task_rank)
    labels <- c(labels, "Task, by rank")
  }
  points <- rbind(unpooled, pooled)
  # The margins leave room for the labels and the legend.
  open_panel(
    grDevices::extendrange(points[, 1], f = 0.08),
    grDevices::extendrange(points[, 2], f = c(0.02, 0.2)),
    labels[1],
    labels[2],
    "Shrinkage"
  )
  graphics::abline(v = fit$mu[columns[1]], h = fit$mu[columns[-1]], lty = 3)
  graphics::segments(
    unpooled[, 1],
    unpooled[, 2],
    pooled[, 1],
    pooled[, 2],
    col = "grey75"
  )
  graphics::points(unpooled, col = "grey40")
  graphics::points(pooled, pch = 16, col = primary_colour)
  draw_point_labels(unpooled, truncate_labels(ids), pooled)
  draw_top_legend(c("task alone", "fit"), c(1, 16), c("grey40", primary_colour))
}

#' Label points, the outermost first, wherever a label covers nothing
#'
#' @param points,other_points Matrices of x and y.
#' @param labels Character vector, one per row of `points`.
#' @noRd
draw_point_labels <- function(points, labels, other_points) {
  limits <- matrix(graphics::par("usr"), 2)
  character_size <- task_label_size * graphics::par("cxy")
  # Each row of `boxes` is a centre and a half size.
  boxes <- cbind(
    rbind(points, other_points),
    character_size[1] / 2,
    character_size[2] / 4
  )
  distance <- colSums(
    ((t(points) - colMeans(points)) / (limits[2, ] - limits[1, ]))^2
  )
  directions <- list(c(1, 0), c(-1, 0), c(0, 1), c(0, -1))
  for (i in order(-distance)) {
    half_size <- c(
      graphics::strwidth(labels[i], cex = task_label_size),
      0.7 * character_size[2]
    ) /
      2
    for (direction in directions) {
      centre <- points[i, ] + direction * (half_size + 1.3 * boxes[1, 3:4])
      is_free <- all(
        centre - half_size > limits[1, ],
        centre + half_size < limits[2, ]
      ) &&
        !any(
          abs(boxes[, 1] - centre[1]) < boxes[, 3] + half_size[1] &
            abs(boxes[, 2] - centre[2]) < boxes[, 4] + half_size[2]
        )
      if (is_free) {
        graphics::text(
          centre[1],
          centre[2],
          labels[i],
          cex = task_label_size,
          col = "grey25"
        )
        boxes <- rbind(boxes, c(centre, half_size))
        break
      }
    }
  }
}
