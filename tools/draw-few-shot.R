# Draws the README's picture: new chicks, predicted from three weighings each.
source("tools/setup.R")
library(metaridge)

chicks <- as.data.frame(datasets::ChickWeight)
chicks$Chick <- as.character(chicks$Chick)
new_ids <- c("13", "28", "35")
fit <- metaridge(weight ~ s(Time) | Chick, chicks[!chicks$Chick %in% new_ids, ])

png("docs/few-shot.png", 900, 330, res = 110)
par(mfrow = c(1, 3), mar = c(4, 4, 2, 0.6), las = 1, bty = "l", cex = 0.8)
for (id in new_ids) {
  rows <- chicks[chicks$Chick == id, ]
  is_context <- rows$Time %in% c(2, 8, 14)
  days <- data.frame(Time = 0:21, Chick = id)
  predicted <- predict(fit, days, rows[is_context, ], interval = "prediction")
  plot(NA, xlim = c(0, 21), ylim = c(0, 400), xlab = "Day", ylab = "Weight (g)")
  title(paste("New chick", id), font.main = 1)
  polygon(
    c(days$Time, rev(days$Time)),
    c(predicted[, 2], rev(predicted[, 3])),
    col = "#1F5A9630",
    border = NA
  )
  lines(days$Time, predict(fit, days, re.form = NA), lty = 2, col = "grey45")
  lines(days$Time, predicted[, 1], lwd = 2, col = "#1F5A96")
  points(rows$Time, rows$weight, pch = ifelse(is_context, 16, 1))
  if (id == new_ids[1]) {
    legend(
      "topleft",
      c("3 rows given", "held out", "prediction, 95%", "mean of all"),
      pch = c(16, 1, NA, NA),
      lty = c(NA, NA, 1, 2),
      lwd = c(NA, NA, 2, 1),
      col = c("black", "black", "#1F5A96", "grey45"),
      bty = "n"
    )
  }
}
invisible(dev.off())
