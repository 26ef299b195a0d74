skip_if_not_installed("lmerTest")

test_that("emmeans gives what it gives on lmerTest's fit", {
  skip_if_not_installed("emmeans")
  data <- simulate_trial_data()
  data$y[4] <- NA
  degree <- 2
  formulas <- c(
    y ~ arm * visit + (x | task),
    log(y) ~ arm + visit * log(x) + (1 | task) + (1 | site),
    y ~ arm + visit + poly(x, degree) + offset(w) + (1 | task / visit)
  )
  for (formula in formulas) {
    summarise_means <- function(fit) {
      means <- suppressMessages(emmeans::emmeans(
        fit,
        ~ arm | visit,
        lmer.df = "satterthwaite",
        params = "degree"
      ))
      list(
        as.data.frame(summary(means, type = "response"))[3:7],
        as.data.frame(pairs(means))[3:7]
      )
    }
    actual <- summarise_means(metaridge(formula, data, "reml"))
    expected <- summarise_means(fit_reference(formula, data))
    expect_same_table(actual[[1]], expected[[1]])
    expect_same_table(actual[[2]], expected[[2]])
  }
})

test_that("emmeans has the default's robust errors, and checks the data", {
  skip_if_not_installed("emmeans")
  data <- simulate_trial_data()
  fit <- metaridge(y ~ visit + x | task, data)
  trend <- as.data.frame(emmeans::emtrends(fit, ~1, "x"))
  expect_close(unlist(trend[2:4]), summary(fit)$coefficients["x", 1:3])
  data$date <- as.Date("2020-01-01") + data$x
  expect_equal(
    summary(emmeans::emmeans(metaridge(y ~ date | task, data), ~1))$emmean,
    summary(emmeans::emmeans(metaridge(y ~ x | task, data), ~1))$emmean,
    tolerance = 1e-6
  )
  fit <- metaridge(y ~ arm + log(x) + (1 | task), data)
  expected <- as.data.frame(emmeans::emmeans(fit, "arm"))
  original <- data
  data$x <- rev(data$x)
  expect_error(emmeans::emmeans(fit, "arm"), "has changed")
  expect_equal(
    as.data.frame(emmeans::emmeans(fit, "arm", data = original)),
    expected
  )
  expect_error(
    emmeans::emmeans(update(fit, keep_data = FALSE), "arm"),
    "no training data"
  )
  expect_error(emmeans::emmeans(update(fit, . ~ . + s(w)), "arm"), "s\\(\\)")
  expect_error(
    emmeans::emmeans(update(fit), "arm", lmer.df = "kenward-roger"),
    "lmer.df"
  )
})

test_that("a contrast of an empty cell is not estimable", {
  for (package in c("emmeans", "car", "multcomp")) {
    skip_if_not_installed(package)
  }
  data <- simulate_trial_data()
  data <- data[data$arm != "a" | data$visit != "u", ]
  formula <- y ~ arm * visit + (1 | task)
  fit <- metaridge(formula, data, "reml")
  summarise_means <- function(fit) {
    as.data.frame(emmeans::emmeans(
      fit,
      ~ arm * visit,
      lmer.df = "satterthwaite"
    ))[3:5]
  }
  means <- summarise_means(fit)
  expect_identical(which(is.na(means$emmean)), 1L)
  expect_same_table(means, summarise_means(fit_reference(formula, data)))
  expect_metaridge_error(
    car::linearHypothesis(fit, "armb = 0"),
    "not_estimable"
  )
  expect_gt(car::linearHypothesis(fit, "armb = armc")$Chisq[2], 0)
  contrast <- rbind(as.double(names(fixef(fit)) == "armb"))
  expect_metaridge_error(multcomp::glht(fit, contrast), "not_estimable")
  expect_metaridge_error(multcomp::glht(fit, "armb = 0"), "not_estimable")
  expect_equal(
    unname(summary(multcomp::glht(fit, "armb - armc = 0"))$test$tstat^2),
    car::linearHypothesis(fit, "armb = armc")$Chisq[2]
  )
})

test_that("car and multcomp give what they give on lme4's fit", {
  skip_if_not_installed("car")
  skip_if_not_installed("multcomp")
  data <- simulate_trial_data()
  formula <- y ~ arm * x + visit + (x | task) + (1 | site)
  fit <- metaridge(formula, data, "reml")
  expected <- fit_reference(formula, data)
  for (type in 2:3) {
    expect_same_table(
      car::Anova(fit, type = type),
      car::Anova(expected, type = type)
    )
  }
  hypothesis <- c("armb = armc", "x = 1")
  expect_same_table(
    car::linearHypothesis(fit, hypothesis),
    car::linearHypothesis(expected, hypothesis)
  )
  contrasts <- diag(8)[2:3, ]
  table <- car::linearHypothesis(fit, contrasts, test = "F")
  expected_test <- lmerTest::contest(expected, contrasts)
  expect_close(
    c(table$F[2], table$Res.Df[2]),
    unlist(expected_test[c("F value", "DenDF")]),
    1e-3
  )
  expect_equal(car::Anova(fit, 3, "F")["arm", "F"], table$F[2])
  expect_metaridge_error(car::linearHypothesis(fit, 1:3), "argument")

  compare_visits <- function(fit) {
    test <- multcomp::glht(fit, multcomp::mcp(visit = "Tukey"))
    cbind(coef(test), vcov(test))
  }
  expect_equal(compare_visits(fit), compare_visits(expected), tolerance = 1e-4)
})

test_that("without rows, a joint hypothesis has only the chi-squared test", {
  skip_if_not_installed("car")
  full <- metaridge(y ~ visit + x | task, simulate_trial_data())
  fit <- metaridge(
    y ~ visit + x | task,
    simulate_trial_data(),
    keep_data = FALSE
  )
  joint <- c("visitv = 0", "visitw = 0")
  expect_equal(
    car::linearHypothesis(fit, joint),
    car::linearHypothesis(full, joint)
  )
  expect_equal(
    car::linearHypothesis(fit, "x = 1", test = "F"),
    car::linearHypothesis(full, "x = 1", test = "F")
  )
  expect_metaridge_error(
    car::linearHypothesis(fit, joint, test = "F"),
    "no_data"
  )
})

test_that("marginaleffects gives what it gives on lme4's fit", {
  skip_if_not_installed("marginaleffects")
  # marginaleffects 1.0 expects this operator in base R, which has it from 4.4.
  rlang::local_bindings(`%||%` = rlang::`%||%`, .env = globalenv())
  data <- simulate_trial_data()
  consumers <- list(
    function(x) marginaleffects::avg_slopes(x),
    function(x) marginaleffects::avg_predictions(x, by = "arm"),
    function(x) {
      marginaleffects::avg_comparisons(x, variables = "arm", re.form = NA)
    },
    function(x) {
      marginaleffects::predictions(
        x,
        data[1:3, ]
      )
    }
  )
  formulas <- c(
    y ~ arm * x + (x | task) + (1 | site),
    y ~ arm + log(x) + (1 | task) + (1 | site)
  )
  for (formula in formulas) {
    fit <- metaridge(formula, data, "reml")
    expected <- fit_reference(formula, data)
    for (consume in consumers) {
      extract_numbers <- function(x) {
        as.data.frame(x)[c("estimate", "std.error")]
      }
      expect_same_table(
        extract_numbers(suppress_conditions(consume(fit))),
        extract_numbers(suppress_conditions(consume(expected)))
      )
    }
  }
  fit <- metaridge(y ~ x | task, data)
  slope <- suppressWarnings(marginaleffects::avg_slopes(fit, re.form = NA))
  expect_close(
    c(slope$estimate, slope$std.error),
    summary(fit)$coefficients["x", 1:2],
    1e-3
  )
})

test_that("check_singularity() reads the rank of every factor", {
  skip_if_not_installed("performance")
  data <- simulate_trial_data()
  expect_false(performance::check_singularity(metaridge(
    y ~ x | task,
    data,
    "reml"
  )))
  expect_true(performance::check_singularity(
    metaridge(Yield ~ 1 | Batch, lme4::Dyestuff2, "reml")
  ))
  data <- rbind(transform(data, site = 1), transform(data, site = 2))
  expect_true(performance::check_singularity(
    metaridge(y ~ 1 + (1 | task) + (1 | site), data, "reml")
  ))
})

test_that("marginaleffects handles a binary response and a sparse factor", {
  skip_if_not_installed("marginaleffects")
  rlang::local_bindings(`%||%` = rlang::`%||%`, .env = globalenv())
  data <- simulate_trial_data(120)
  data$store <- factor(sample(rep_len(1:300, nrow(data))))
  data$is_high <- data$y > median(data$y)
  average_predictions <- function(fit) {
    means <- suppress_conditions(marginaleffects::avg_predictions(
      fit,
      by = "arm"
    ))
    as.data.frame(means)[c("estimate", "std.error")]
  }
  formula <- is_high ~ arm + x + (1 | task)
  control <- lme4::glmerControl(calc.derivs = FALSE)
  expect_same_table(
    average_predictions(metaridge(formula, data, "ml", family = binomial)),
    average_predictions(retry_lme4_search(lme4::glmer(
      formula,
      data,
      binomial,
      control
    ))),
    0.005
  )
  formula <- y ~ store + arm + (1 | task)
  expect_same_table(
    average_predictions(metaridge(formula, data, "reml")),
    average_predictions(lme4::lmer(formula, data))
  )
})
