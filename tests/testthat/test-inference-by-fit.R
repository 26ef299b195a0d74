# Each function gives a result, or a classed refusal, for each kind of fit.

test_that("a task list has likelihood ratios, but no terms", {
  tasks <- convert_to_task_list(simulate_panel_data())
  fit <- metaridge(tasks)
  expect_metaridge_error(anova(fit), "formula")
  expect_metaridge_error(drop1(fit), "formula")
  expect_metaridge_error(terms(fit), "formula")
  expect_equal(model.matrix(fit), do.call(rbind, lapply(tasks, `[[`, "X")))
  full <- metaridge(tasks, method = "ml")
  centred <- metaridge(tasks, method = "ml", mean = FALSE)
  table <- suppressMessages(anova(fit, centred))
  expect_close(table$Chisq[2], 2 * c(logLik(full) - logLik(centred)))
  expect_identical(table$Df[2], 3)
  expected <- glance(metaridge(y ~ a + b | task, simulate_panel_data(), "ml"))
  expect_close(glance(full)$r2_marginal, expected$r2_marginal, 1e-4)
})

test_that("a fit without rows refuses what needs them", {
  fit <- metaridge(y ~ f + a | task, simulate_panel_data(), keep_data = FALSE)
  for (method in c(anova, drop1, model.matrix)) {
    expect_metaridge_error(method(fit), "no_data")
  }
  expect_identical(attr(terms(fit), "term.labels"), c("f", "a"))
  expect_null(fit$problem)
})

test_that("adapted rows change no test", {
  parts <- split_panel_data(simulate_panel_data())
  fit <- metaridge(y ~ f + a + (a | task), parts$train, "reml")
  consumers <- list(
    anova,
    glance,
    function(x) suppressMessages(drop1(x, test = "Chisq")),
    function(x) confint(x, method = "boot", nsim = 3, seed = 1)
  )
  for (consume in consumers) {
    expect_identical(consume(adapt(fit, parts$context)), consume(fit))
  }
})

test_that("a mean without terms has an empty table", {
  data <- simulate_panel_data()
  for (fit in list(
    metaridge(y ~ 1 | task, data),
    metaridge(y ~ f | task, data, mean = FALSE)
  )) {
    expect_identical(nrow(anova(fit)), 0L)
    expect_identical(nrow(drop1(fit)), 0L)
  }
})

test_that("unidentified variances give no test and no interval", {
  data <- simulate_trial_data()
  fit <- suppressWarnings(metaridge(y ~ task + x + (1 | task), data, "reml"))
  expect_true(all(is.na(anova(fit)[["Pr(>F)"]])))
  expect_output(print(anova(fit)), "not identified")
  expect_identical(glance(fit)$icc, NA_real_)
  expect_metaridge_error(
    suppressWarnings(confint(fit, method = "boot")),
    "unidentified"
  )
})

test_that("with curves, a term of one column has the test of summary()", {
  data <- simulate_trial_data()
  fit <- metaridge(y ~ s(x) + w + arm * visit + (s(x) | task), data, "reml")
  for (type in 2:3) {
    table <- anova(fit, type = type)
    expect_close(
      as.matrix(table[c("x", "w"), c("DenDF", "Pr(>F)")]),
      coef(summary(fit))[c("x", "w"), c("df", "Pr(>|t|)")]
    )
  }
  expect_output(print(table), "only the linear term")
  reduced <- update(fit, . ~ . - w, method = "ml")
  expect_close(
    suppressMessages(drop1(fit, "w", test = "Chisq"))$LRT[2],
    2 * c(logLik(update(fit, method = "ml")) - logLik(reduced)),
    1e-3
  )
})

test_that("a fit of format 1 has only the chi-squared tests", {
  saved <- readRDS(test_path("fixtures", "objects-format-1.rds"))
  fit <- saved$fits$reml$fit
  current <- metaridge(y ~ a + b | task, saved$data$train, "reml")
  expect_same_table(anova(fit, test = "Chisq"), anova(current, test = "Chisq"))
  expect_equal(model.matrix(fit), model.matrix(current))
  expect_close(glance(fit)$icc, glance(current)$icc, 1e-4)
  expect_metaridge_error(anova(fit), "no_data", "update")
  expect_metaridge_error(anova(fit, current), "no_data", "update")
  expect_metaridge_error(confint(fit, method = "boot"), "no_data", "update")
})
