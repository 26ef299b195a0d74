test_that("the bootstrap equals refits of simulated responses by the formula", {
  data <- simulate_trial_data()
  data$y[2] <- NA
  formulas <- c(
    y ~ x + offset(w) + (x | task),
    y ~ arm + (x || task) + (1 | site),
    y ~ s(x) + (1 | task)
  )
  for (formula in formulas) {
    fit <- metaridge(formula, data, "reml", weights = w, na.action = na.exclude)
    estimates <- sapply(simulate(fit, 9, seed = 3), function(response) {
      data$y <- response
      tidy(metaridge(formula, data, "reml", weights = w))$estimate
    })
    # The 20% and 80% points of 9 replicates are the second and the eighth.
    expected <- t(apply(estimates, 1, sort))[, c(2, 8)]
    actual <- tidy(
      fit,
      conf.int = TRUE,
      conf.level = 0.6,
      conf.method = "boot",
      nsim = 9,
      seed = 3
    )
    expect_close(cbind(actual$conf.low, actual$conf.high), expected)
  }
})

test_that("a balanced design's interval for sigma is the chi-squared one", {
  set.seed(1)
  data <- data.frame(task = rep(1:12, each = 5))
  data$y <- rnorm(12, sd = 3)[data$task] + rnorm(60)
  fit <- metaridge(y ~ 1 | task, data, "reml")
  state <- .Random.seed
  bounds <- confint(fit, method = "boot", seed = 1)
  expect_identical(.Random.seed, state)
  expect_identical(
    dimnames(bounds),
    list(c("sd_(Intercept)|task", "sigma", "(Intercept)"), c("2.5 %", "97.5 %"))
  )
  # The Monte Carlo error of each bound is 1%.
  expected <- sigma(fit) * sqrt(qchisq(c(0.025, 0.975), 48) / 48)
  expect_close(bounds["sigma", ], expected, 0.03)
})

test_that("a shrunk fit and a task list have the intervals of REML", {
  data <- simulate_panel_data()
  compute_bounds <- function(fit) {
    unname(confint(fit, "sigma", method = "boot", nsim = 19, seed = 1))
  }
  expected <- compute_bounds(metaridge(y ~ a + b | task, data, "reml"))
  expect_message(
    bounds <- compute_bounds(metaridge(y ~ a + b | task, data)),
    class = "metaridge_message_refit"
  )
  expect_close(bounds, expected, 1e-3)
  tasks <- convert_to_task_list(data)
  expect_close(
    compute_bounds(metaridge(tasks, method = "reml")),
    expected,
    1e-3
  )
})

test_that("the bootstrap checks its arguments and its fit", {
  data <- simulate_trial_data()
  data$w[1] <- 0
  fit <- metaridge(y ~ x | task, data, "ml", weights = w)
  expect_true(all(is.finite(confint(fit, method = "boot", nsim = 9))))
  expect_metaridge_error(
    confint(fit, "z", method = "boot"),
    "argument",
    "`parm`"
  )
  expect_metaridge_error(confint(fit, method = "profile"), "argument", "boot")
  expect_warning(
    confint(fit, nsim = 9),
    class = "metaridge_warning_ignored_argument"
  )
  expect_metaridge_error(
    confint(update(fit, keep_data = FALSE), method = "boot"),
    "no_data"
  )
})

test_that("ICC and R2 are those of performance", {
  skip_if_not_installed("lme4")
  skip_if_not_installed("performance")
  data <- simulate_trial_data()
  columns <- c("icc", "r2_conditional", "r2_marginal")
  for (formula in c(
    y ~ x + arm + (x | task),
    y ~ x + (x | task) + (1 | site)
  )) {
    fit <- metaridge(formula, data, "reml")
    reference <- lme4::lmer(formula, data)
    expected <- c(
      performance::icc(reference)[[1]],
      unlist(performance::r2(reference))
    )
    expect_close(unlist(glance(fit)[columns]), unname(expected), 1e-4)
    expect_output(print(summary(fit)), sprintf("ICC: %.3f", expected[1]))
    data$constant <- 7
    expect_close(
      unlist(glance(update(fit, weights = constant))[columns]),
      unname(expected),
      1e-4
    )
  }
  expect_identical(glance(update(fit, keep_data = FALSE))$icc, NA_real_)
})
