# A curve per country, beside mgcv's factor smooths.
stopifnot(has_peer("mgcv"), has_peer("dslabs"))
invisible(loadNamespace("mgcv"))
data <- dslabs::gapminder[c("country", "year", "life_expectancy")]

# 30% of the countries show ten of their years, and the others are scored.
is_new <- data$country %in% sample(levels(data$country), 55)
position <- ave(runif(nrow(data)), data$country, FUN = rank)
is_test <- is_new & position > 10
context <- data[is_new & !is_test, ]
test <- data[is_test, ]

fit_bam <- function(rows) {
  suppressWarnings(mgcv::bam(
    life_expectancy ~ s(year) + s(year, country, bs = "fs", m = 1),
    data = rows,
    discrete = TRUE,
    nthreads = 2
  ))
}

measure_formula <- function(formula) {
  fit <- metaridge(formula, data[!is_new, ])
  list(
    time = measure_seconds(metaridge(formula, data), 5),
    predicted = predict(fit, test, context)
  )
}

methods <- list(
  `metaridge, year` = function() {
    measure_formula(life_expectancy ~ year | country)
  },
  `metaridge, s(year)` = function() {
    measure_formula(life_expectancy ~ s(year) | country)
  },
  # It cannot adapt, so it is fitted to the training and the context rows.
  `mgcv::bam, bs = "fs"` = function() {
    time <- measure_seconds(fit <- fit_bam(data[!is_test, ]))
    list(time = time, predicted = predict(fit, test))
  }
)

report_cases(
  "Life expectancy in 185 countries",
  names(methods),
  function(name) {
    result <- methods[[name]]()
    data.frame(
      method = name,
      s = result$time,
      G = result$time / unit,
      mse = mean((result$predicted - test$life_expectancy)^2)
    )
  }
)
