# The columns of a matrix whose values are legible in its cells.
max_annotated_columns <- 6
# Odd, so that zero has the middle colour.
palette_size <- 101
heatmap_label_size <- 0.8

#' A heatmap of `z`, row 1 at the top, with its legend on the right
#'
#' @param z Numeric matrix.
#' @param rows,columns Character vectors of labels.
#' @param limits Two numbers: the range of the legend.
#' @param colours Character vector.
#' @param main,xlab,ylab Strings.
#' @param draw_overlay Function that draws on the map, at x = column, y = -row.
#' @noRd
draw_heatmap <- function(
  z,
  rows,
  columns,
  limits,
  colours,
  main,
  xlab = "",
  ylab = "",
  draw_overlay = function() NULL
) {
  rows <- truncate_labels(rows)
  columns <- truncate_labels(columns)
  ticks <- pretty(limits)
  ticks <- ticks[ticks >= limits[1] & ticks <= limits[2]]
  tick_labels <- format(ticks, trim = TRUE, digits = 15)
  compute_margin <- function(labels, title = "") {
    0.9 + measure_labels(labels, heatmap_label_size) + 1.4 * nzchar(title)
  }
  margins <- c(
    compute_margin(columns, xlab),
    compute_margin(rows, ylab),
    2.5,
    compute_margin(tick_labels)
  )
  previous_par <- graphics::par(mar = margins)
  on.exit(graphics::par(previous_par))
  width <- ncol(z)
  height <- nrow(z)
  graphics::plot.new()
  graphics::plot.window(
    c(0.5, 0.5 + 1.1 * width),
    -c(height + 0.5, 0.5),
    xaxs = "i",
    yaxs = "i"
  )
  has_raster <- identical(
    grDevices::dev.capabilities("rasterImage")$rasterImage,
    "yes"
  )
  draw_cells <- function(x, y, values) {
    graphics::image(
      x,
      y,
      values,
      zlim = limits,
      col = colours,
      add = TRUE,
      useRaster = has_raster
    )
  }
  clipped <- pmin(pmax(z, limits[1]), limits[2])
  draw_cells(
    0:width + 0.5,
    -(height:0) - 0.5,
    t(clipped[height:1, , drop = FALSE])
  )
  graphics::rect(0.5, -height - 0.5, width + 0.5, -0.5, border = "grey50")
  steps <- seq(limits[1], limits[2], length.out = length(colours))
  draw_cells(
    0.5 + width * c(1.05, 1.1),
    seq(-height - 0.5, -0.5, length.out = length(colours) + 1),
    t(steps)
  )
  draw_axis <- function(side, positions, labels) {
    graphics::axis(
      side,
      positions,
      labels,
      las = 2,
      tick = FALSE,
      line = -0.4,
      cex.axis = heatmap_label_size
    )
  }
  draw_axis(
    4,
    height * ((ticks - limits[1]) / diff(limits) - 1) - 0.5,
    tick_labels
  )
  label_capacity <- graphics::par("pin") / graphics::par("csi")
  positions <- subsample_indices(width, max(label_capacity[1], 1))
  draw_axis(1, positions, columns[positions])
  positions <- subsample_indices(height, max(label_capacity[2], 1))
  draw_axis(2, -positions, rows[positions])
  graphics::title(main)
  graphics::title(xlab = xlab, line = margins[1] - 1.3)
  graphics::title(ylab = ylab, line = margins[2] - 1.3)
  draw_overlay()
}

#' @param x Symmetric matrix.
#' @param main String.
#' @param limit Number: the end of the colour scale.
#' @noRd
draw_matrix_panel <- function(x, main, limit = max(abs(x))) {
  labels <- colnames(x)
  if (is.null(labels)) {
    labels <- as.character(seq_len(ncol(x)))
  }
  if (limit == 0) {
    limit <- 1
  }
  colours <- grDevices::hcl.colors(palette_size, "Blue-Red 3")
  draw_heatmap(
    x,
    labels,
    labels,
    c(-limit, limit),
    colours,
    main,
    draw_overlay = function() {
      if (ncol(x) <= max_annotated_columns) {
        graphics::text(
          col(x),
          -row(x),
          signif(zapsmall(x, 4), 2),
          cex = 0.8,
          col = ifelse(abs(x) > 0.6 * limit, "white", "black")
        )
      }
    }
  )
}
