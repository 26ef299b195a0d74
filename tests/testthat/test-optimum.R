# The global optimum of the likelihood, at any signal-to-noise ratio.

# The criterion of y ~ x + (1 | task), minimised on a grid of variance ratios.
minimise_intercept_criterion <- function(data, method) {
  x <- cbind(1, data$x)
  z <- x[, 1, drop = FALSE]
  compute_criterion <- function(log_ratio) {
    ratio <- matrix(exp(log_ratio))
    unit <- fit_dense_model(x, z, data$y, data$task, ratio, 1)
    residual <- data$y - x %*% unit$beta
    df <- nrow(x) - if (method == "reml") ncol(x) else 0
    variance <- sum(residual * solve(unit$v, residual)) / df
    fit_dense_model(x, z, data$y, data$task, ratio * variance, variance)[[
      method
    ]]
  }
  grid <- seq(-12, 12)
  best <- grid[which.min(vapply(grid, compute_criterion, 1))]
  optimize(compute_criterion, best + c(-1, 1), tol = 1e-8)$objective
}

simulate_opposite_slopes <- function(task_count, row_count) {
  task <- rep(seq_len(task_count), each = row_count)
  between <- rnorm(task_count, sd = 2)[task]
  within <- rnorm(length(task), sd = 0.1)
  noise <- rnorm(length(task), sd = 0.04)
  data.frame(task, x = between + within, y = within - between + noise)
}

test_that("opposite slopes within and between tasks give the global optimum", {
  for (seed in 1:4) {
    set.seed(seed)
    data <- simulate_opposite_slopes(25, 5)
    for (method in c("reml", "ml")) {
      fit <- metaridge(y ~ x + (1 | task), data, method)
      expect_equal(
        -2 * c(logLik(fit)),
        minimise_intercept_criterion(data, method),
        tolerance = 1e-6
      )
    }
    expect_equal(
      fixef(metaridge(y ~ x + (1 | task), data)),
      fixef(fit),
      tolerance = 0.01
    )
  }
})

test_that("with few tasks the criterion is no higher than that of lmer", {
  skip_if_not_installed("lme4")
  formulas <- c(y ~ x + z + (z | task), y ~ x + z + (x || task))
  for (seed in 1:60) {
    set.seed(seed)
    task <- rep(1:5, sample(2:7, 5, TRUE))
    data <- data.frame(task, z = rnorm(5)[task])
    data$x <- rnorm(length(task)) + 2 * rnorm(5)[task]
    data$y <- 10^runif(1, -1, 2) * rnorm(5)[task] + data$x + rnorm(nrow(data))
    formula <- formulas[[1 + seed %% 2]]
    peer <- suppressWarnings(suppressMessages(
      lme4::lmer(formula, data, REML = FALSE)
    ))
    expect_gt(logLik(metaridge(formula, data, "ml")), logLik(peer) - 0.005)
  }
})

test_that("a noise far below the variation between tasks is recovered", {
  set.seed(1)
  for (row_count in c(2, 8)) {
    task <- rep(1:150, each = row_count)
    x <- rnorm(length(task))
    within <- x + rnorm(length(task))
    expected <- sigma(lm(within ~ x + factor(task)))
    for (task_sd in c(1e5, 1e7)) {
      data <- data.frame(task, x, y = task_sd * rnorm(150)[task] + within)
      for (method in c("reml", "auto")) {
        fit <- metaridge(y ~ x + (1 | task), data, method)
        expect_equal(sigma(fit), expected, tolerance = 0.01)
      }
    }
  }
  # With two rows and two varying columns, no task has a residual of its own.
  data <- data.frame(task = rep(1:400, each = 2), x = rnorm(800))
  data$y <- 1e5 * rnorm(400)[data$task] + data$x + rnorm(800)
  fit <- metaridge(y ~ x | task, data, "reml")
  expect_equal(sigma(fit), 1, tolerance = 0.1)
})

test_that("the default's mean is the generalized least-squares estimate", {
  set.seed(2)
  task <- rep(1:30, each = 6)
  x <- cbind(1, matrix(rnorm(180 * 12), 180))
  data <- data.frame(task, y = rnorm(30)[task] + 0.3 * x[, 2] + rnorm(180))
  data$m <- x[, -1]
  fit <- metaridge(y ~ m + (1 | task), data)
  z <- x[, 1, drop = FALSE]
  expected <- fit_dense_model(x, z, data$y, task, VarCorr(fit), fit$sigma2)$beta
  expect_equal(unname(fixef(fit)), expected, tolerance = 1e-8)
})

test_that("a near-duplicate column is aliased as in lm()", {
  set.seed(3)
  data <- data.frame(task = rep(1:30, each = 5), metres = rnorm(150, 20, 4))
  data$y <- rnorm(30)[data$task] + data$metres + rnorm(150)
  expected <- fixef(metaridge(y ~ metres + (1 | task), data, "reml"))
  for (digits in c(5, 9, 12)) {
    data$feet <- signif(data$metres / 0.3048, digits)
    fit <- metaridge(y ~ metres + feet + (1 | task), data, "reml")
    is_aliased <- anyNA(coef(lm(y ~ metres + feet, data)))
    expect_identical(
      summary(fit)$aliased,
      if (is_aliased) "feet" else character()
    )
    if (is_aliased) expect_equal(fixef(fit)[1:2], expected)
  }
})
