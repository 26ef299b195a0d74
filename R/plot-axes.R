# The frame of a panel, with a margin that fits its axis labels.

# Chosen for legibility: the characters of a label, and the distance between
# labels as a proportion of a line of their text.
max_label_width <- 14
label_spacing <- 0.9

#' Shorten long labels in the middle, since ids often differ only at the end
#' @noRd
truncate_labels <- function(x) {
  width <- (max_label_width - 2) / 2
  shortened <- paste0(
    substr(x, 1, width),
    "..",
    substring(x, nchar(x) - width + 1)
  )
  ifelse(nchar(x) > max_label_width, shortened, x)
}

#' The width of the widest label, in margin lines
#' @param labels Character vector.
#' @param size Number: their `cex`.
#' @noRd
measure_labels <- function(labels, size = 1) {
  max(graphics::strwidth(labels, "inches", cex = size)) / get_line_height()
}

#' In inches
#' @noRd
get_line_height <- function() {
  graphics::par("cin")[2] * graphics::par("cex") * graphics::par("mex")
}

#' In inches
#' @noRd
get_plot_height <- function() graphics::par("pin")[2]

#' Start a panel, and draw its axes and titles
#'
#' It sets the left margin, which `draw_panels()` restores.
#'
#' @param x,y Numeric vectors whose ranges the panel covers.
#' @param xlab,ylab,main Strings.
#' @param x_ticks `NULL` for automatic ticks, or a numeric vector.
#' @param y_ticks The same; its names, if it has any, are the labels.
#' @param y_size Number: the `cex` of those labels.
#' @param log String, as in `plot.window()`; only "x" is supported.
#' @noRd
open_panel <- function(
  x,
  y,
  xlab,
  ylab,
  main,
  x_ticks = NULL,
  y_ticks = NULL,
  y_size = 1,
  log = ""
) {
  graphics::plot.new()
  set_window <- function() {
    graphics::plot.window(range(x, finite = TRUE), range(y, finite = TRUE), log)
  }
  set_window()
  if (is.null(y_ticks)) {
    y_ticks <- graphics::axTicks(2)
  }
  labels <- names(y_ticks)
  if (is.null(labels)) {
    labels <- format(y_ticks, trim = TRUE, digits = 15)
  }
  title_line <- measure_labels(labels, y_size) + graphics::par("mgp")[2] + 0.5
  graphics::par(
    mar = replace(graphics::par("mar"), 2, title_line + 1.3 * nzchar(ylab))
  )
  set_window()
  graphics::box()
  graphics::axis(1, x_ticks)
  graphics::axis(2, y_ticks, labels, cex.axis = y_size)
  graphics::title(main, xlab = xlab)
  graphics::title(ylab = ylab, line = title_line)
}

#' Whole-number ticks
#' @param x Numeric vector.
#' @noRd
choose_integer_ticks <- function(x) unique(round(pretty(x)))

#' A legend in one line, in text small enough to fit the panel
#' @param labels,symbols,colours Vectors with one element per entry.
#' @noRd
draw_top_legend <- function(labels, symbols, colours) {
  draw_legend <- function(size, is_drawn) {
    widths <- graphics::strwidth(paste0(labels, "m"), cex = size)
    graphics::legend(
      "top",
      labels,
      pch = symbols,
      col = colours,
      horiz = TRUE,
      cex = size,
      text.width = widths,
      bg = "white",
      box.lty = 0,
      inset = 0.01,
      plot = is_drawn
    )
  }
  width <- draw_legend(1, FALSE)$rect$w / diff(graphics::par("usr")[1:2])
  draw_legend(min(0.95 / width, 0.9), TRUE)
}
