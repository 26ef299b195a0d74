test_that("predictions integrate over a new task's posterior", {
  for (kind in names(test_families)) {
    data <- make_family_data(kind, 60, sd = c(1.2, 0, 0))
    new <- data[data$task == 1, ]
    for (method in c("ml", "auto")) {
      fit <- metaridge(
        y ~ x + offset(shift) + (1 | task),
        data[data$task != 1, ],
        method,
        family = test_families[[kind]],
        weights = trials,
        keep_data = FALSE
      )
      # The reference takes the fixed effects as known.
      fit$standardised_model$mean_covariance[] <- 0
      mean <- drop(cbind(1, new$x) %*% fixef(fit)) + new$shift
      integrate_rows <- function(rows, ...) {
        sd <- sqrt(VarCorr(fit)[[1]])
        integrate_intercept(kind, new[rows, ], mean[rows], sd, fit$theta, ...)
      }
      predict_row <- function(type, ...) {
        suppressMessages(predict(fit, new[8, ], ..., type = type))
      }
      inverse_link <- function(b) family(fit)$linkinv(mean[8] + b)
      expect_equal(
        predict_row("log_density"),
        log(integrate_rows(8)),
        tolerance = 1e-6
      )
      expect_equal(
        predict_row("response", re.form = NA),
        integrate_rows(integer(), inverse_link),
        tolerance = 1e-6
      )
      # Given rows, the posterior is only nearly normal.
      expect_equal(
        predict_row("log_density", new[1:5, ]),
        log(integrate_rows(c(1:5, 8)) / integrate_rows(1:5)),
        tolerance = 0.02
      )
      expect_equal(
        predict_row("response", new[1:5, ]),
        integrate_rows(1:5, inverse_link) / integrate_rows(1:5),
        tolerance = 0.02
      )
    }
  }
})

test_that("a count's probabilities sum to 1, and give its interval", {
  for (kind in c("poisson", "negative_binomial")) {
    data <- make_family_data(kind, sd = c(0.5, 0.2, 0))
    fit <- metaridge(y ~ x + z | task, data, family = kind)
    rows <- data.frame(task = 1, x = 3, z = -1, y = 0:3000)
    probabilities <- exp(predict(fit, rows, type = "log_density"))
    expect_equal(sum(probabilities), 1, tolerance = 1e-6)
    bounds <- predict(fit, rows[1, ], interval = "prediction", level = 0.8)
    expect_equal(bounds[[1]], sum(probabilities * rows$y), tolerance = 1e-4)
    expect_equal(bounds[2:3], findInterval(c(0.1, 0.9), cumsum(probabilities)))
  }
})

test_that("adapting in two batches, as context, or in training is the same", {
  data <- make_family_data("logit", sd = c(1, 0.5, 0.5))
  new <- transform(data[data$task == 1, ], task = 0)
  formulas <- list(
    cbind(y * trials, trials - y * trials) ~ x + offset(shift) + (x | task),
    binary ~ x + (x | task) + (1 | item)
  )
  for (formula in formulas) {
    for (method in c("ml", "auto")) {
      fit <- metaridge(formula, data, method, family = binomial)
      adapted <- adapt(adapt(fit, new[1:3, ]), new[4:8, ])
      expect_equal(coef(adapted)["0", ], coef(fit)["1", ], tolerance = 0.02)
      for (type in c("link", "response")) {
        bounds <- predict(adapted, new, interval = "confidence", type = type)
        expect_equal(predict(fit, new, new, "confidence", type = type), bounds)
        expect_true(all(bounds[, 2] < bounds[, 1] & bounds[, 1] < bounds[, 3]))
      }
      expect_true(all(tidy(adapted, "ran_vals")$std.error >= 0))
      expect_equal(predict(unserialize(serialize(fit, NULL))), predict(fit))
    }
  }
})

test_that("a task's standard errors are glmer's", {
  skip_if_not_installed("lme4")
  data <- make_family_data("logit")
  formula <- binary ~ x + (1 | task)
  fit <- metaridge(formula, data, "ml", family = binomial)
  # lme4 takes the fixed effects as known.
  fit$standardised_model$mean_covariance[] <- 0
  expected <- as.data.frame(lme4::ranef(lme4::glmer(formula, data, binomial)))
  expect_equal(
    tidy(fit, "ran_vals")$std.error,
    expected$condsd,
    tolerance = 2e-3
  )
})

test_that("an interval for the population surrounds the mean over tasks", {
  data <- make_family_data("logit", sd = c(2, 0, 1))
  for (formula in list(
    binary ~ x + (1 | task),
    binary ~ x + (1 | task) + (1 | item)
  )) {
    fit <- metaridge(formula, data, family = binomial)
    row <- data.frame(x = 2, task = 0, item = 0)
    bounds <- predict(
      fit,
      row,
      NULL,
      "confidence",
      type = "response",
      re.form = NA
    )
    new_task <- suppressMessages(predict(
      fit,
      row,
      NULL,
      "confidence",
      type = "response"
    ))
    expect_equal(bounds[1], new_task[1])
    expect_lt(bounds[1], plogis(predict(fit, row, re.form = NA)))
    expect_true(new_task[2] < bounds[2] && bounds[3] < new_task[3])
  }
})

test_that("residuals, simulate(), augment() and tidy() use the family", {
  data <- make_family_data("logit")
  data$x[5] <- NA
  fit <- metaridge(
    y ~ x | task,
    data,
    family = binomial,
    weights = trials,
    na.action = na.exclude
  )
  mean <- unname(fitted(fit))
  expect_equal(mean, predict(fit, data, type = "response"))
  expect_equal(
    unname(residuals(fit, "pearson")),
    (data$y - mean) / sqrt(mean * (1 - mean) / data$trials)
  )
  compute_log_likelihood <- function(p) {
    dbinom(round(data$y * data$trials), data$trials, p, log = TRUE)
  }
  expect_equal(
    unname(residuals(fit, "deviance"))^2,
    2 * (compute_log_likelihood(data$y) - compute_log_likelihood(mean))
  )
  expect_equal(augment(fit)$.resid, data$y - mean)
  draws <- as.matrix(simulate(fit, 200, seed = 1))
  expect_true(all(is.na(draws[5, ])))
  expect_equal(draws * data$trials, round(draws * data$trials))
  expect_equal(
    mean(draws[-5, ]),
    mean(predict(fit, data[-5, ], type = "response", re.form = NA)),
    tolerance = 0.02
  )
  table <- tidy(fit, conf.int = TRUE, exponentiate = TRUE)
  expect_equal(table$estimate[1:2], unname(exp(fixef(fit))))
  expect_equal(table$conf.low[1:2], unname(exp(confint(fit)[, 1])))
  expect_equal(table$estimate[3], sqrt(VarCorr(fit)[1, 1]))
  expect_false("Residual" %in% table$group)
  counts <- make_family_data("negative_binomial")
  fit <- metaridge(y ~ x | task, counts, family = "negative_binomial")
  compute_log_likelihood <- function(mu) {
    dnbinom(counts$y, fit$theta, mu = mu, log = TRUE)
  }
  expect_equal(
    unname(residuals(fit, "deviance"))^2,
    2 *
      (compute_log_likelihood(counts$y) -
        compute_log_likelihood(unname(fitted(fit))))
  )
})

test_that("suggest_rows() avoids rows whose outcome is nearly certain", {
  data <- make_family_data("logit")
  data$binary <- rbinom(240, 1, plogis(3 * data$z + rnorm(30)[data$task]))
  fit <- metaridge(binary ~ z + (1 | task), data, family = binomial)
  expect_equal(suggest_rows(fit, data.frame(z = c(-3, 4, 0, 2))), 3)
})

test_that("cv_metaridge() reports log loss and calibration", {
  data <- make_family_data("logit", 60, 14, sd = c(1.5, 1, 0.3))
  folds <- rep(1:2, 30)
  cv <- cv_metaridge(
    binary ~ x | task,
    data,
    family = binomial,
    context_size = c(0, 7),
    folds = folds,
    order_by = z
  )
  loss <- with(cv$results, setNames(log_loss, paste(model, context_size)))
  expect_lt(loss[["metaridge 7"]], loss[["random intercept 7"]])
  expect_lt(loss[["random intercept 7"]], loss[["pooled 7"]])
  is_test <- ave(data$z, data$task, FUN = rank) > 7
  densities <- lapply(1:2, function(fold) {
    is_new <- folds[data$task] == fold
    fit <- metaridge(binary ~ x | task, data[!is_new, ], family = binomial)
    predict(
      fit,
      data[is_new & is_test, ],
      data[is_new & !is_test, ],
      type = "log_density"
    )
  })
  expect_equal(
    loss[["metaridge 7"]],
    -mean(unlist(densities)),
    tolerance = 1e-3
  )
  bins <- cv$calibration[cv$calibration$context_size == 7, ]
  expect_equal(
    weighted.mean(bins$observed, bins$weight),
    mean(data$binary[is_test])
  )
  expect_output(print(cv), "Log loss")
  pdf(NULL)
  on.exit(dev.off())
  expect_silent(plot(cv))
  crossed <- cv_metaridge(
    y ~ x + offset(shift) + (1 | task) + (1 | item),
    data,
    family = binomial,
    weights = trials,
    folds = 2
  )
  expect_gt(tail(crossed$results$log_density_gain, 1), 0)
})

test_that("summing probabilities gives the quantiles of bisection", {
  set.seed(1)
  families <- list(
    new_family("binomial", "logit", "laplace"),
    new_family("binomial", "probit", "laplace"),
    new_family("binomial", "cloglog", "laplace"),
    new_family("poisson", "log", "laplace"),
    new_family("negative_binomial", "log", "laplace", dispersion = 0.01),
    new_family("negative_binomial", "log", "laplace", dispersion = 3)
  )
  for (family in families) {
    posterior <- list(mean = c(NA, rnorm(59, 1, 3)), variance = rexp(60)^2)
    trials <- sample(c(0, 1, 1, 5, 40, 300, 5000), 60, TRUE)^is_binomial(family)
    for (probability in c(0.025, 0.9)) {
      expect_equal(
        compute_count_quantile(
          family,
          posterior,
          trials,
          probability,
          metaridge_control()
        ),
        bisect_quantile(family, posterior, trials, probability)
      )
    }
  }
})

test_that("a task with fewer rows than effects gets its posterior mode", {
  set.seed(2)
  p <- 16
  tasks <- lapply(stats::setNames(nm = 1:150), function(name) {
    x <- matrix(rnorm(20 * p), 20)
    list(X = x, y = rpois(20, exp(x %*% rnorm(p, sd = 0.25))))
  })
  fit <- metaridge(tasks, method = "ml", family = poisson)
  expect_gte(ncol(fit$standardised_model$covariance_factor), 12)
  # The second design has equal rows, and the third a row of zeros.
  x <- matrix(rnorm(4 * p), 4)
  for (design in list(x, x[c(1, 2, 1, 1), ], x * c(1, 0, 1, 1))) {
    y <- c(0, 3, 40, 1)
    effects <- ranef(adapt(fit, list(new = list(X = design, y = y))))["new", ]
    scores <- crossprod(design, y - exp(design %*% (fixef(fit) + effects)))
    expect_equal(effects, drop(VarCorr(fit) %*% scores), tolerance = 1e-6)
  }
})

test_that("a wide design, whose products skip zeros, gets its posterior mode", {
  set.seed(3)
  p <- 70
  tasks <- lapply(stats::setNames(nm = 1:4), function(name) {
    list(X = cbind(1, matrix(rnorm(100 * (p - 1), 1), 100)), y = rpois(100, 2))
  })
  fit <- metaridge(tasks, family = poisson)
  model <- fit$standardised_model
  model$family$approximation <- "laplace"
  triangle <- t(chol(make_autoregressive(p, 0.5))) / p
  for (factor in list(triangle, diag(1 / p, p), triangle[, 1:3])) {
    model$covariance_factor <- factor
    for (size in c(5, 100)) {
      x <- tasks[[1]]$X[1:size, ]
      y <- as.double(tasks[[1]]$y[1:size])
      rows <- stack_tasks(list(x = x, y = y, index = rep(1L, size)), 1)
      effects <- drop(compute_task_effects(rows, model, metaridge_control()))
      z <- x %*% model$transform[, 1:p]
      scores <- crossprod(z, y - exp(z %*% (model$mean + effects)))
      expect_equal(
        effects,
        drop(tcrossprod(factor) %*% scores),
        tolerance = 1e-6
      )
    }
  }
})
