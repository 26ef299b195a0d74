# Fits that take milliseconds, from a data frame. Each time is that of the whole
# call, over 200 calls.
simulate_intercepts <- function(ids) {
  index <- match(ids, unique(ids))
  x <- rnorm(length(ids))
  data.frame(
    y = x + rnorm(max(index))[index] + rnorm(length(ids)),
    x,
    task = ids
  )
}
sorted <- rep(1:3000, each = 10)
intercept <- y ~ x + (1 | task)
slopes <- y ~ V1 + V2 + V3 + V4 + V5 + V6 + V7 | task
cases <- list(
  "intercept, 3,000 x 10 rows" = list(intercept, simulate_intercepts(sorted)),
  "the same, with shuffled text ids" = list(
    intercept,
    simulate_intercepts(sprintf("store%d", sample(sorted)))
  ),
  "8 effects, 100 x 30 rows" = list(slopes, simulate_panel_data(8, 100, 30)),
  "8 effects, 300 x 10 rows" = list(slopes, simulate_panel_data(8, 300, 10))
)
report_cases("Small fits, in milliseconds", names(cases), function(name) {
  measure_method <- function(method) {
    case <- cases[[name]]
    times <- replicate(
      200,
      measure_seconds(metaridge(case[[1]], case[[2]], method))
    )
    1000 * c(least = min(times), median = median(times))
  }
  data.frame(
    case = name,
    reml = t(measure_method("reml")),
    default = t(measure_method("auto"))
  )
})
