# Data and slow, independent references for binary and count responses.

test_families <- list(
  logit = stats::binomial(),
  probit = stats::binomial("probit"),
  cloglog = stats::binomial("cloglog"),
  poisson = stats::poisson(),
  negative_binomial = "negative_binomial"
)

draw_test_response <- function(kind, predictor, trials = 1) {
  count <- length(predictor)
  switch(
    kind,
    poisson = stats::rpois(count, exp(predictor)),
    negative_binomial = stats::rnbinom(count, 2, mu = exp(predictor)),
    stats::rbinom(count, trials, stats::make.link(kind)$linkinv(predictor)) /
      trials
  )
}

# Has a random intercept and slope by `task`, and a crossed intercept by `item`.
make_family_data <- function(
  kind,
  task_count = 30,
  task_size = 8,
  seed = 1,
  sd = c(1, 0.5, 0)
) {
  set.seed(seed)
  count <- task_count * task_size
  data <- data.frame(
    task = rep(seq_len(task_count), each = task_size),
    item = sample(7, count, TRUE),
    x = stats::rnorm(count),
    z = stats::rnorm(count),
    shift = stats::runif(count, -0.3, 0.3),
    trials = if (kind %in% c("poisson", "negative_binomial")) {
      1
    } else {
      sample(3, count, TRUE)
    }
  )
  predictor <- data$shift +
    stats::rnorm(task_count, 0.2, sd[1])[data$task] +
    stats::rnorm(task_count, 0.5, sd[2])[data$task] * data$x +
    stats::rnorm(7, 0, sd[3])[data$item] -
    0.3 * data$z
  data$y <- draw_test_response(kind, predictor, data$trials)
  data$binary <- draw_test_response("logit", predictor)
  data[sample(count), ]
}

# Of the rows of `data`, at their linear predictors.
sum_reference_log_likelihood <- function(kind, data, predictor, theta) {
  if (nrow(data) == 0) {
    return(0)
  }
  sum(switch(
    kind,
    poisson = stats::dpois(data$y, exp(predictor), log = TRUE),
    negative_binomial = stats::dnbinom(
      data$y,
      theta,
      mu = exp(predictor),
      log = TRUE
    ),
    stats::dbinom(
      round(data$y * data$trials),
      data$trials,
      stats::make.link(kind)$linkinv(predictor),
      log = TRUE
    )
  ))
}

# The integral of f(b) times the likelihood of `data` at `mean + b`, over a
# normal intercept b.
integrate_intercept <- function(
  kind,
  data,
  mean,
  sd,
  theta,
  f = function(b) 1
) {
  grid <- seq(-8, 8, by = 0.02)
  terms <- vapply(sd * grid, FUN.VALUE = 1, function(b) {
    f(b) * exp(sum_reference_log_likelihood(kind, data, mean + b, theta))
  })
  0.02 * sum(terms * stats::dnorm(grid))
}

# The core's deviance and gradient, as a function of its parameters.
make_deviance_function <- function(...) {
  problem <- capture_fit_problem(...)
  input <- problem$input
  settings <- problem$settings
  settings$column_count <- input$tasks$shape$column_count
  function(parameters) {
    settings$parameters <- parameters
    rows <- input$tasks$rows
    if (has_shared_effects(input$layout)) {
      source <- list(rows = rows)
      layout <- build_core_layout(input)
      return(cpp_fit_family_factors(source, layout, settings, problem$control))
    }
    input$tasks$rows <- append_row_extras(rows)
    run_estimator(input$tasks, integer(), problem$control, function(source) {
      cpp_fit_family(source, input$layout, settings, problem$control)
    })
  }
}

# Compares central differences along a random direction in each parameter.
expect_exact_gradient <- function(compute_deviance, parameters, tolerance) {
  gradient <- compute_deviance(parameters)
  for (name in names(parameters)[vapply(
    parameters,
    function(x) any(x != 0),
    NA
  )]) {
    direction <- parameters[[name]] *
      stats::runif(length(parameters[[name]]), 0.5, 1.5)
    if (is.matrix(direction)) {
      direction <- direction + t(direction)
    }
    compute_value <- function(step) {
      parameters[[name]] <- parameters[[name]] + step * direction
      compute_deviance(parameters)$value
    }
    testthat::expect_equal(
      sum(gradient[[name]] * direction),
      (compute_value(1e-4) - compute_value(-1e-4)) / 2e-4,
      tolerance = tolerance,
      label = name
    )
  }
}
