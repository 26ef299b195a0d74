test_that("the accessors agree with each other", {
  data <- simulate_panel_data()
  fit <- metaridge(y ~ a + b + (a | task), data, "reml")
  x <- cbind(1, data$a, data$b)
  expect_identical(
    dimnames(coef(fit)),
    list(as.character(1:40), c("(Intercept)", "a", "b"))
  )
  expect_close(fitted(fit), rowSums(x * coef(fit)[data$task, ]))
  expect_equal(residuals(fit), data$y - fitted(fit))
  expect_equal(coef(fit)[, 1:2], sweep(ranef(fit), 2, fixef(fit)[1:2], "+"))
  expect_equal(VarCorr(fit), fit$omega / 2)
  expect_equal(
    confint(fit, "a", 0.9)[[2]],
    fixef(fit)[["a"]] +
      qt(0.95, summary(fit)$coefficients["a", "df"]) * sqrt(vcov(fit)["a", "a"])
  )
  expect_equal(AIC(fit), -2 * c(logLik(fit)) + 2 * 7)
  expect_equal(nobs(fit), 480)
  expect_identical(deparse1(formula(fit)), "y ~ a + b + (a | task)")
  expect_identical(nrow(model.frame(fit)), 480L)
  expect_output(print(fit), "480 rows in 40 tasks.*rank 2 of 2")
  expect_output(print(summary(fit)), "REML criterion.*Std. Error")
})

test_that("update() changes either form of the formula, and arguments", {
  data <- simulate_panel_data()
  fit <- metaridge(y ~ a | task, data)
  expect_equal(
    coef(update(fit, . ~ . + b, method = "ml")),
    coef(metaridge(y ~ a + b | task, data, "ml"))
  )
  fit <- metaridge(y ~ a + b + (a | task), data)
  expect_equal(
    coef(update(fit, . ~ . - b)),
    coef(metaridge(y ~ a | task, data))
  )
})

test_that("simulate() draws from the fit, and restores the RNG state", {
  data <- simulate_panel_data(6, 4)
  fit <- metaridge(y ~ a | task, data, "reml")
  rng_state <- .Random.seed
  draws <- as.matrix(simulate(fit, 3000, seed = 1))
  expect_identical(.Random.seed, rng_state)
  x <- cbind(1, data$a)
  expect_close(rowMeans(draws), x %*% fit$mu, 0.1)
  expect_close(
    cov(t(draws)),
    fit_dense_model(x, x, data$y, data$task, VarCorr(fit), fit$sigma2)$v,
    0.1
  )
})

test_that("tidy(), glance() and augment() report the fit", {
  data <- simulate_panel_data()
  fit <- metaridge(y ~ a | task, data)
  table <- tidy(fit, conf.int = TRUE)
  expect_identical(
    table$term,
    c(
      "(Intercept)",
      "a",
      "sd__(Intercept)",
      "sd__a",
      "cor__(Intercept).a",
      "sd__Observation"
    )
  )
  expect_close(
    table$estimate,
    c(fixef(fit), sqrt(diag(VarCorr(fit))), cov2cor(fit$omega)[2], sigma(fit))
  )
  expect_close(table$conf.low[1:2], confint(fit)[, 1])
  expect_close(tidy(fit, "ran_vals")$estimate, ranef(fit))
  expect_identical(glance(fit)$BIC, NA_real_)
  ml <- update(fit, method = "ml")
  expect_equal(glance(ml)$BIC, -2 * c(logLik(ml)) + 6 * log(480))
  expect_equal(augment(fit)$.resid, unname(residuals(fit)))
  rows <- augment(fit, data[1:3, -5], interval = "prediction")
  expect_named(rows, c("task", "a", "b", "f", ".fitted", ".lower", ".upper"))
  listed <- metaridge(convert_to_task_list(data))
  expect_equal(augment(listed)$.resid, residuals(listed))
})

test_that("the methods work with lme4 and nlme attached before or after", {
  skip_if_not_installed("lme4")
  script <- c(
    "for (name in commandArgs(TRUE)) {",
    "  suppressMessages(library(name, character.only = TRUE))",
    "}",
    "fit <- metaridge(Reaction ~ Days | Subject, sleepstudy, 'reml')",
    "peer <- lmer(Reaction ~ Days + (Days | Subject), sleepstudy)",
    "cat(round(c(fixef(fit)[2], fixef(peer)[2], dim(ranef(fit)),",
    "  VarCorr(fit)[4], VarCorr(peer)[[1]][4], sigma(fit))))"
  )
  for (order in list(
    c("metaridge", "lme4", "nlme"),
    c("nlme", "lme4", "metaridge")
  )) {
    expect_identical(run_script(script, order), "10 10 18 2 35 35 26")
  }
})

test_that("every plot draws, and restores par()", {
  set.seed(1)
  tasks <- simulate_tasks(60, 8, make_tridiagonal(4))
  fit <- metaridge(y ~ a | task, simulate_panel_data())
  objects <- list(
    fit,
    update(fit, keep_data = FALSE),
    update(fit, . ~ 1),
    metaridge(simulate_tasks(30, 10, diag(200))),
    hypercov(tasks),
    cv_hypercov(tasks),
    cv_hypercov(tasks, "correlation"),
    learning_curve(fit, target = 2)
  )
  pdf(NULL)
  on.exit(dev.off())
  dev.control("enable")
  par(cex = 0.9, mar = c(3, 3, 1, 1))
  get_settings <- function() par(c("mfrow", "mar", "cex", "las", "mgp"))
  before <- get_settings()
  for (object in objects) {
    expect_silent(plot(object))
    expect_gt(length(recordPlot()[[1]]), 8)
    expect_identical(get_settings(), before)
  }
  expect_metaridge_error(plot(fit, "nothing"), "argument", "which")
})
