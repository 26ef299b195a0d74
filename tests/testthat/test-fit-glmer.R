skip_if_not_installed("lme4")

simulate_count_data <- function() {
  data <- simulate_trial_data(40)
  predictor <- (data$y - mean(data$y)) / 3
  data$trials <- rep_len(3:6, nrow(data))
  data$successes <- rbinom(nrow(data), data$trials, plogis(predictor))
  data$count <- rpois(nrow(data), data$w * exp(1 + predictor / 2))
  data$outcome <- factor(data$successes > 2, labels = c("no", "yes"))
  data
}

test_that("fit_glmer() reaches lme4's optimum with its own solver", {
  data <- simulate_count_data()
  cases <- list(
    list(outcome ~ x + (1 | task), family = "binomial"),
    list(
      successes / trials ~ x + (1 | task),
      family = binomial,
      weights = data$trials
    ),
    list(
      cbind(successes, trials - successes) ~ x + (1 | task),
      family = binomial,
      nAGQ = 7
    ),
    list(
      count ~ x + (x || task) + (1 | site),
      family = poisson,
      offset = log(data$w)
    )
  )
  for (case in cases) {
    fit <- do.call(fit_glmer, c(case, list(data = data)))
    expected <- retry_lme4_search(do.call(
      lme4::glmer,
      c(case, list(data = data))
    ))
    expect_s4_class(fit, "glmerMod")
    expect_identical(fit@optinfo$message, "metaridge")
    expect_gte(c(logLik(fit)), c(logLik(expected)) - 0.005)
    expect_equal(
      coef(summary(fit))[, 1:2],
      coef(summary(expected))[, 1:2],
      tolerance = 0.005
    )
    expect_equal(predict(fit), predict(expected), tolerance = 0.005)
  }
})

test_that("lme4's check of the gradient runs only on request", {
  formula <- cbind(incidence, size - incidence) ~ period + (1 | herd)
  expect_silent(fit_glmer(formula, lme4::cbpp, binomial))
  strict <- lme4::glmerControl(
    check.conv.grad = lme4::.makeCC("warning", 1e-14)
  )
  expect_warning(fit_glmer(formula, lme4::cbpp, binomial, strict), "grad")
})

test_that("a fit from fit_glmer() updates and refits", {
  data <- simulate_count_data()
  fit <- fit_glmer(count ~ x + offset(log(w)) + (1 | task), data, poisson)
  expect_identical(update(fit, . ~ . - x)@optinfo$message, "metaridge")
  expect_equal(
    fixef(lme4::refit(fit, data$count)),
    fixef(fit),
    tolerance = 0.005
  )
  expect_equal(update(fit, start = list(theta = 2))@theta, fit@theta)
  expect_message(
    continued <- update(fit, control = lme4::glmerControl("bobyqa")),
    class = "metaridge_message_lme4_continuation"
  )
  expect_gte(c(logLik(continued)), c(logLik(fit)) - 1e-6)
})

test_that("the error of lme4's inner iteration does not reject the solution", {
  set.seed(6)
  task <- rep(1:100, each = 60)
  x <- matrix(rnorm(6000 * 6), ncol = 6)
  slopes <- matrix(rnorm(600, sd = 1.5), 100)
  y <- rbinom(6000, 1, plogis(rowSums(x * slopes[task, ]) + 0.5))
  formula <- y ~ 1 + (0 + x | task)
  expect_no_message(fit <- fit_glmer(formula, family = binomial))
  expected <- metaridge(formula, method = "ml", family = binomial)
  expect_equal(c(logLik(fit)), c(logLik(expected)), tolerance = 1e-7)
})

test_that("lme4's criterion for other links is minimised from the solution", {
  data <- simulate_count_data()
  for (link in c("probit", "cloglog")) {
    arguments <- list(outcome ~ x + (1 | task), data, binomial(link))
    fit <- retry_lme4_search(suppressMessages(do.call(fit_glmer, arguments)))
    expected <- retry_lme4_search(do.call(lme4::glmer, arguments))
    expect_gte(c(logLik(fit)), c(logLik(expected)) - 1e-3)
    expect_equal(fixef(fit), fixef(expected), tolerance = 0.005)
  }
})

test_that("other families and nAGQ = 0 go to lme4's optimizer", {
  data <- simulate_count_data()
  cases <- list(
    list(count ~ x + (1 | task), data, poisson("sqrt")),
    list(count ~ x + (1 | task), data, poisson, nAGQ = 0)
  )
  for (case in cases) {
    expect_message(
      fit <- retry_lme4_search(do.call(fit_glmer, case)),
      class = "metaridge_message_lme4_optimizer"
    )
    expect_equal(
      fixef(fit),
      fixef(retry_lme4_search(do.call(lme4::glmer, case)))
    )
  }
})

test_that("a family's tests, means and ICC are those of lme4's fit", {
  for (package in c("car", "emmeans", "performance")) {
    skip_if_not_installed(package)
  }
  data <- simulate_count_data()
  formula <- cbind(successes, trials - successes) ~ arm * visit + (1 | task)
  fit <- metaridge(formula, data, "ml", family = binomial)
  # Without derivatives, lme4's errors take the covariance as known, as ours do.
  control <- lme4::glmerControl("bobyqa", calc.derivs = FALSE)
  expected <- retry_lme4_search(lme4::glmer(formula, data, binomial, control))
  expect_same_table(anova(fit, type = 2), car::Anova(expected), 0.01)
  expect_same_table(car::Anova(fit), car::Anova(expected), 0.01)
  expect_equal(drop1(fit)$Chisq, anova(fit)$Chisq[3])
  expect_metaridge_error(anova(fit, test = "F"), "argument", "Gaussian")
  summarise_means <- function(fit) {
    suppressMessages(as.data.frame(emmeans::emmeans(
      fit,
      "arm",
      type = "response"
    )))[-1]
  }
  expect_same_table(summarise_means(fit), summarise_means(expected), 0.01)
  binary <- outcome ~ x + (1 | task)
  expect_close(
    glance(metaridge(binary, data, "ml", family = binomial))$icc,
    performance::icc(retry_lme4_search(lme4::glmer(binary, data, binomial)))[[
      1
    ]],
    0.005
  )

  table <- retry_lme4_search(drop1(expected, test = "Chisq"))
  default <- metaridge(formula, data, family = binomial)
  expect_same_table(
    suppressMessages(drop1(default, test = "LRT")),
    table,
    0.005
  )
  additive <- update(fit, . ~ . - arm:visit)
  expect_close(anova(additive, fit)$Chisq[2], table$LRT[2], 0.005)
  expect_metaridge_error(
    anova(additive, update(fit, nAGQ = 5)),
    "argument",
    "nAGQ"
  )
})

test_that("a family's bootstrap equals refits by the formula", {
  data <- simulate_count_data()
  cases <- list(
    list(outcome ~ x + (1 | task), "binomial"),
    list(cbind(successes, trials - successes) ~ x + (1 | task), "binomial"),
    list(count ~ x + offset(log(w)) + (1 | task) + (1 | site), "poisson")
  )
  for (case in cases) {
    fit <- metaridge(case[[1]], data, "ml", family = case[[2]])
    estimates <- sapply(simulate(fit, 3, seed = 1), function(response) {
      data$simulated <- response
      formula <- update(case[[1]], simulated ~ .)
      tidy(metaridge(formula, data, "ml", family = case[[2]]))$estimate
    })
    actual <- tidy(
      fit,
      conf.int = TRUE,
      conf.method = "boot",
      nsim = 3,
      seed = 1
    )
    expect_close(
      cbind(actual$conf.low, actual$conf.high),
      t(apply(estimates, 1, range))
    )
  }
  expect_metaridge_error(
    confint(suppressWarnings(update(fit, weights = trials)), method = "boot"),
    "weights"
  )
})
