test_that("F tests of all types are lmerTest's", {
  skip_if_not_installed("lmerTest")
  data <- simulate_trial_data()
  data$grade <- as.ordered(data$visit)
  data$flag <- data$w > 1
  formulas <- c(
    y ~ arm * visit + x + (x | task),
    y ~ arm * grade * flag + (1 | task),
    y ~ visit * x + poly(w, 2) + (1 | task) + (1 | site),
    y ~ 0 + arm + visit + (1 | task / visit)
  )
  for (formula in formulas) {
    fit <- metaridge(formula, data, "reml")
    expected <- fit_reference(formula, data)
    for (type in 1:3) {
      expect_same_table(anova(fit, type = type), anova(expected, type = type))
    }
    expect_same_table(drop1(fit), drop1(expected))
    expect_equal(df.residual(fit), df.residual(expected))
  }
  fit <- metaridge(formulas[[1]], data, "ml", weights = w)
  expected <- fit_reference(formulas[[1]], data, REML = FALSE, weights = data$w)
  expect_same_table(anova(fit, type = "II"), anova(expected, type = "II"))
})

test_that("the split plot of cake has its known degrees of freedom", {
  skip_if_not_installed("lme4")
  fit <- metaridge(
    angle ~ recipe * temp + (1 | recipe:replicate),
    lme4::cake,
    "reml"
  )
  expect_equal(round(anova(fit)$DenDF, 2), c(254.02, 222, 222))
})

test_that("type III does not depend on the coding of factors", {
  data <- simulate_trial_data()
  for (formula in c(
    y ~ arm * visit + (1 | task),
    y ~ arm / visit + (1 | task)
  )) {
    recoded <- data
    contrasts(recoded$arm) <- contr.helmert(3)
    contrasts(recoded$visit) <- contr.sum(3)
    fit <- metaridge(formula, recoded, "reml")
    expect_identical(names(fixef(fit))[2], "arm1")
    expect_same_table(anova(fit), anova(metaridge(formula, data, "reml")), 1e-6)
  }
})

test_that("hypotheses from a sample of the rows find a rare cell", {
  skip_if_not_installed("lmerTest")
  data <- simulate_trial_data(300)
  is_rare <- data$arm == "c" & data$visit == "w"
  data <- data[!is_rare | cumsum(is_rare) == 1, ]
  formula <- y ~ arm * visit + (1 | task)
  expect_same_table(
    anova(metaridge(formula, data, "reml")),
    anova(fit_reference(formula, data))
  )
})

test_that("only the estimable part of a term is tested", {
  data <- simulate_trial_data()
  data$twice <- 2 * data$x
  data$treated <- data$arm != "a"
  fit <- metaridge(y ~ x + twice + arm + treated + (1 | task), data, "reml")
  least_squares <- drop1(lm(y ~ x + twice + arm + treated, data))
  for (table in list(anova(fit), anova(fit, type = 2), drop1(fit))) {
    expect_equal(table$NumDF, least_squares$Df[-1])
    expect_identical(is.na(table[["F value"]]), table$NumDF == 0)
    expect_output(print(table), "Not estimable: x, twice, treated")
  }
  skip_if_not_installed("lmerTest")
  data <- data[data$arm != "c" | data$visit != "v", ]
  formula <- y ~ arm * visit + (1 | task)
  for (type in 2:3) {
    expect_same_table(
      anova(metaridge(formula, data, "reml"), type = type),
      suppressMessages(anova(fit_reference(formula, data), type = type))
    )
  }
})

test_that("the default's test of a balanced factor is Hotelling's", {
  set.seed(1)
  data <- expand.grid(visit = gl(4, 1), task = 1:10)
  data$y <- rnorm(10)[data$task] + rnorm(40) * c(1, 2, 1, 3)
  table <- anova(metaridge(y ~ visit + (1 | task), data))
  wide <- matrix(data$y, 10, byrow = TRUE)
  expected <- anova(lm(wide[, -1] - wide[, 1] ~ 1), test = "Hotelling-Lawley")
  expect_equal(table$DenDF, expected[["den Df"]][1])
  expect_equal(table[["F value"]], expected[["approx F"]][1])
  table <- anova(metaridge(y ~ visit + (1 | task), data[1:12, ]))
  expect_output(print(table), "Too few tasks to test.*visit")
})

test_that("likelihood ratios are lme4's, from any method", {
  skip_if_not_installed("lme4")
  data <- simulate_trial_data()
  data$w[5] <- 3
  formulas <- c(
    y ~ arm + offset(x) + (1 | task),
    y ~ arm * visit + offset(x) + (x | task) + (1 | site)
  )
  expected <- lapply(formulas, function(formula) {
    lme4::lmer(formula, data, FALSE, lme4::lmerControl("bobyqa"), weights = w)
  })
  for (method in c("auto", "reml")) {
    small <- metaridge(formulas[[1]], data, method, weights = w)
    large <- metaridge(formulas[[2]], data, method, weights = w)
    expect_message(
      table <- anova(large, small),
      class = "metaridge_message_refit"
    )
    expect_identical(row.names(table), c("small", "large"))
    expect_equal(
      unname(as.matrix(table)),
      unname(as.matrix(anova(expected[[1]], expected[[2]]))),
      tolerance = 1e-5
    )
  }
  formula <- y ~ arm + visit + x + (x | task)
  expected <- drop1(
    lme4::lmer(formula, data, FALSE, lme4::lmerControl("bobyqa")),
    test = "Chisq"
  )
  for (method in all_methods) {
    fit <- restore_copy(metaridge(formula, data, method))
    expect_same_table(
      suppressMessages(drop1(fit, test = "Chisq")),
      expected,
      1e-5
    )
  }
})

test_that("fits that cannot be compared are refused", {
  data <- simulate_trial_data()
  fit <- metaridge(y ~ x + (1 | task), data, "reml")
  expect_metaridge_error(
    anova(fit, update(fit, subset = -1)),
    "rows",
    "numbers"
  )
  expect_metaridge_error(
    anova(update(fit, subset = -2), update(fit, subset = -1)),
    "rows",
    "responses"
  )
  expect_metaridge_error(
    anova(fit, update(fit, weights = w)),
    "rows",
    "weights"
  )
  expect_metaridge_error(anova(fit, update(fit, keep_data = FALSE)), "no_data")
  expect_metaridge_error(anova(fit, lm(y ~ x, data)), "argument")
  expect_metaridge_error(anova(fit, ddf = "lme4"), "argument", "ddf")
  expect_metaridge_error(
    anova(fit, update(fit, . ~ . + w), refit = FALSE),
    "argument"
  )
  slopes <- metaridge(y ~ x + (x | task), data, "reml")
  expect_equal(
    anova(fit, slopes, refit = FALSE)$Chisq[2],
    2 * c(logLik(slopes) - logLik(fit))
  )
  expect_metaridge_error(anova(fit, type = 4), "argument", "`type`")
  expect_metaridge_error(drop1(fit, "w"), "argument", "`scope`")
})

test_that("terms() and model.matrix() are those of the mean", {
  data <- simulate_trial_data()
  fit <- metaridge(
    y ~ arm * poly(x, 2) + offset(w) + (visit | task),
    data,
    "reml"
  )
  expected <- lm(y ~ arm * poly(x, 2) + offset(w), data)
  expect_equal(model.matrix(fit), model.matrix(expected))
  expect_identical(
    attr(terms(fit), "factors"),
    attr(terms(expected), "factors")
  )
  expect_equal(
    model.matrix(terms(fit), data[1:5, ])[1:5, ],
    model.matrix(expected)[1:5, ]
  )
  expect_identical(family(fit)$family, "gaussian")
  expect_metaridge_error(
    metaridge(y ~ arm | task, data, contrasts = list()),
    "argument",
    "contrasts\\(data"
  )
})

test_that("a sparse factor gives the tests of the dense design", {
  set.seed(1)
  data <- simulate_trial_data(120)
  data$store <- factor(sample(rep_len(1:300, nrow(data))))
  formula <- y ~ x + store + arm * visit + (1 | task)
  fit <- metaridge(formula, data, "reml")
  expect_false(is.null(fit$design_spec$sparse_factors))
  contrasts(data$store) <- contr.treatment(300)
  dense <- metaridge(formula, data, "reml")
  expect_equal(c(model.matrix(fit)), c(model.matrix(dense)))
  table <- anova(fit)
  expect_same_table(table, anova(dense)[row.names(table), ], 0.01)
  expect_metaridge_error(anova(fit, type = 2), "argument", "300 levels")
  expect_metaridge_error(drop1(fit, test = "Chisq"), "argument", "300 levels")
})
