# The largest cases, and the rate of one pass.
measure_large_case <- function(title, input, call) {
  data.frame(
    case = title,
    input_MB = round(c(object.size(input)) / 2^20),
    measure_cost(call(input))
  )
}
tasks <- simulate_tasks(10000, 50, make_tridiagonal(128))
cases <- expression(
  measure_large_case("(16), p = 128, n = 50, L = 10,000", tasks, fit_moment),
  measure_large_case(
    "default, p = 512, n = 40, L = 1000",
    simulate_tasks(1000, 40, make_tridiagonal(512)),
    metaridge
  ),
  measure_large_case(
    "(16), p = 1000, n = 50, L = 2000",
    simulate_tasks(2000, 50, make_tridiagonal(1000)),
    fit_moment
  ),
  measure_large_case(
    "REML, p = 128, n = 20, L = 2000",
    simulate_tasks(2000, 20, make_tridiagonal(128)),
    function(tasks) metaridge(tasks, method = "reml")
  ),
  measure_large_case(
    "REML, p = 5, n = 10, L = 1,000,000",
    simulate_panel_data(5, 1e6, 10),
    function(data) metaridge(y ~ . | task, data, "reml")
  )
)
report_cases("Large fits", cases, function(case) eval(case))

fit <- metaridge(y ~ . | task, simulate_panel_data(5, 1000, 10))
new <- transform(simulate_panel_data(5, 1e5, 10), task = task + 1000)
report_cases(
  "A million rows of 100,000 new tasks, with as many as context",
  c("none", "prediction"),
  function(interval) {
    data.frame(interval, measure_cost(predict(fit, new, new, interval)))
  }
)

# A pass takes Z T for a triangular T, two n x n x p products, and half of Z'Y.
time_passes <- function(limit) {
  time <- measure_seconds(
    fit <- suppressWarnings(fit_moment(
      tasks,
      control = list(max_iter = limit, tol = 1e-14)
    )),
    2
  )
  c(time, fit$passes)
}
more <- time_passes(12) - time_passes(2)
pass <- more[1] / more[2]
flops <- 10000 * (2 * 50 * 128^2 + 4 * 50^2 * 128)
cat(sprintf(
  "One pass at L = 10,000: %.0f ms, %.0f%% of two threads' yardstick rate\n",
  1000 * pass,
  100 * flops / pass / (4 * 1024^3 / unit)
))

# Last, since it takes far longer than the rest.
report_cases("The default at the limit of columns", 2000, function(p) {
  tasks <- simulate_tasks(200, 50, make_tridiagonal(p))
  measure_large_case("default, p = 2000, n = 50, L = 200", tasks, metaridge)
})
