compute_fit_risk <- function(fit, omega, n) {
  ridge_risk(
    omega + nrow(omega) * tcrossprod(fit$mu),
    n,
    1,
    fit$omega / fit$sigma2
  )
}

compute_best_ridge_risk <- function(omega, n) {
  optimize(
    function(k) ridge_risk(omega, n, 1, diag(exp(k), nrow(omega))),
    c(-3, 6)
  )$objective
}

test_that("the default approaches the oracle risk, and names the structure", {
  set.seed(1)
  factors <- matrix(rnorm(80), 40)
  omegas <- list(
    sparse = diag(10) %x% (11 + diag(5, 4)),
    low_rank = 6 * tcrossprod(factors) + diag(4, 40),
    diagonal = diag(10 * exp(rnorm(40)))
  )
  for (structure in names(omegas)) {
    order <- sample(40)
    omega <- omegas[[structure]][order, order]
    fit <- metaridge(simulate_tasks(500, 20, omega))
    ridge <- compute_best_ridge_risk(omega, 20)
    expect_gt(
      (ridge - compute_fit_risk(fit, omega, 20)) /
        (ridge - ridge_risk(omega, 20, 1)),
      0.9
    )
    if (structure != "diagonal") {
      expect_identical(names(which.max(summary(fit)$shares)), structure)
    }
  }
})

test_that("without structure the default is within 1% of scaled ridge", {
  set.seed(2)
  omega <- diag(16, 40)
  add_heavy_tails <- function(task) {
    list(X = task$X, y = task$y * sqrt(3 / rchisq(1, 5)))
  }
  generators <- list(
    function() simulate_tasks(30, 20, omega),
    function() simulate_tasks(8, 100, omega),
    function() lapply(simulate_tasks(150, 20, omega), add_heavy_tails),
    function() simulate_tasks(100, c(2000, rep(20, 99)), omega)
  )
  for (draw_tasks in generators) {
    risks <- replicate(
      8,
      compute_fit_risk(metaridge(draw_tasks(), mean = FALSE), omega, 20)
    )
    expect_lt(mean(risks), 1.01 * compute_best_ridge_risk(omega, 20))
  }
})

test_that("the default is deterministic, and does not change the RNG state", {
  data <- simulate_panel_data()
  rng_state <- .Random.seed
  fit <- metaridge(y ~ a + b + f | task, data)
  expect_identical(.Random.seed, rng_state)
  expect_identical(metaridge(y ~ a + b + f | task, data)$omega, fit$omega)
})

test_that("the default fits three tasks, and a column that one task has", {
  data <- simulate_panel_data()
  small_fit <- metaridge(y ~ a + b + f | task, data[data$task <= 3, ])
  expect_lt(mean(residuals(small_fit)^2), var(data$y[data$task <= 3]))
  data$rare <- (data$task == 1) * data$b
  fit <- metaridge(y ~ a + b + f + rare | task, data)
  expect_close(fitted(fit), fitted(metaridge(y ~ a + b + f | task, data)), 0.03)
  expect_true(all(is.finite(summary(fit)$held_out$mse)))
})

test_that("the summary's held-out errors are those of held-out tasks", {
  data <- simulate_panel_data(30, 8)
  folds <- rep(1:3, 10)
  fit_summary <- summary(metaridge(y ~ a + b | task, data, folds = folds))
  errors <- unlist(lapply(1:3, function(k) {
    is_held_out <- folds[data$task] == k
    data$y[is_held_out] -
      predict(lm(y ~ a + b, data[!is_held_out, ]), data[is_held_out, ])
  }))
  held_out <- fit_summary$held_out
  expect_equal(held_out$mse[2], mean(errors^2), tolerance = 1e-6)
  expect_equal(held_out$gain, 1 - held_out$mse[1] / held_out$mse)
  expect_true(all(held_out$gain[2:3] > 2 * held_out$se[2:3]))
  expect_output(
    print(fit_summary),
    "best described as.*pooled least squares.*random intercept.*scaled ridge"
  )
})

test_that("a shared design gives what the same rows give unshared", {
  set.seed(3)
  for (n in c(3, 9)) {
    tasks <- simulate_tasks(60, n, make_tridiagonal(3), mu = 1, shared = TRUE)
    shuffled <- lapply(tasks, function(task) {
      order <- sample(n)
      list(X = task$X[order, ], y = task$y[order])
    })
    fits <- lapply(list(tasks, shuffled), metaridge, sigma2 = 1)
    expect_close(coef(fits[[1]]), coef(fits[[2]]))
    expect_equal(summary(fits[[1]])$held_out, summary(fits[[2]])$held_out)
  }
})

test_that("relabelling and reordering the tasks changes nothing", {
  for (seed in 1:6) {
    data <- simulate_panel_data(c(7, 23)[1 + seed %% 2], 8, seed)
    data$y <- data$y * exp(rnorm(23, sd = seed %% 3 / 2))[data$task]
    # Rounded responses make the tasks' sums of squares tie.
    data$y <- round(data$y)
    other <- transform(data, task = sample(23)[task])[sample(nrow(data)), ]
    fits <- lapply(list(data, other), metaridge, x = y ~ a + b + f | task)
    expect_close(fits[[2]]$omega, fits[[1]]$omega, 1e-8)
    expect_close(fitted(fits[[2]])[rownames(data)], fitted(fits[[1]]), 1e-8)
  }
})

test_that("one dominant variance, or one gross predictor, does no harm", {
  set.seed(4)
  task <- rep(1:100, each = 10)
  x <- matrix(rnorm(4000), 1000)
  effects <- matrix(rnorm(400), 100)[task, ]
  is_new <- task > 40
  is_context <- rep(1:10, 100) <= 4
  compute_error <- function(data, method) {
    fit <- metaridge(y ~ . | task, data[!is_new, ], method)
    test <- data[is_new & !is_context, ]
    mean((predict(fit, test, data[is_new & is_context, ]) - test$y)^2)
  }
  data <- data.frame(
    task,
    x,
    y = 200 * effects[, 1] * x[, 1] + effects[, 2] + rnorm(1000)
  )
  expect_lt(compute_error(data, "auto"), 1.02 * compute_error(data, "reml"))
  data$y <- rowSums((1 + effects) * x) + rnorm(1000)
  expected <- compute_error(data, "auto")
  data$X2[5] <- -9999
  expect_equal(compute_error(data, "auto"), expected, tolerance = 0.02)
})

test_that("with many tasks the default reaches REML", {
  data <- simulate_panel_data(1500, 8)
  fits <- lapply(
    c("auto", "reml"),
    metaridge,
    x = y ~ a + b + f | task,
    data = data
  )
  expect_equal(fits[[1]]$omega, fits[[2]]$omega, tolerance = 0.03)
})
