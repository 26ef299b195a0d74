skip_if_not_installed("lme4")

test_that("fit_lmer() reaches lme4's optimum with its own solver", {
  data <- simulate_trial_data()
  formulas <- c(
    y ~ x + (x | task),
    y ~ x + (x || task),
    y ~ x | task,
    y ~ x + (visit || task),
    y ~ 0 + arm + (0 + x | task),
    y ~ x + (1 | task) + (0 + visit | task),
    y ~ x + (1 | task) + (x | task),
    y ~ x + I(2 * x) + (x + I(2 * x) | task),
    y ~ poly(x, 2) + (1 | task / visit),
    y ~ arm + (1 | task) + (x | site)
  )
  for (formula in formulas) {
    for (is_restricted in c(TRUE, FALSE)) {
      fit <- suppress_conditions(fit_lmer(formula, data, is_restricted))
      expected <- suppress_conditions(lme4::lmer(formula, data, is_restricted))
      expect_s4_class(fit, "lmerMod")
      expect_identical(fit@optinfo$message, "metaridge")
      expect_gte(c(logLik(fit)), c(logLik(expected)) - 1e-5)
      expect_equal(fitted(fit), fitted(expected), tolerance = 1e-3)
    }
  }
})

test_that("lmer()'s arguments and update() keep their meanings", {
  data <- simulate_trial_data()
  data$y[3] <- NA
  fit_with <- function(fit_model) {
    fit_model(
      y ~ arm + (x | task),
      data,
      subset = visit != "w",
      weights = w,
      offset = x / 2,
      na.action = na.exclude,
      contrasts = list(arm = "contr.sum")
    )
  }
  fit <- fit_with(fit_lmer)
  expected <- fit_with(lme4::lmer)
  expect_identical(fit@optinfo$message, "metaridge")
  expect_equal(fixef(fit), fixef(expected), tolerance = 1e-4)
  expect_equal(residuals(fit), residuals(expected), tolerance = 1e-3)
  updated <- update(fit, . ~ . + visit, REML = FALSE)
  expect_identical(updated@optinfo$message, "metaridge")
  expect_equal(
    logLik(updated),
    logLik(update(expected, . ~ . + visit, REML = FALSE)),
    tolerance = 1e-6
  )
  devfun <- fit_lmer(y ~ x + (1 | task), data, devFunOnly = TRUE)
  expect_equal(
    devfun(1),
    lme4::lmer(y ~ x + (1 | task), data, devFunOnly = TRUE)(1)
  )
  expect_error(fit_lmer(y ~ x, data), "No random effects")
})

test_that("`start` and `control` are used", {
  data <- simulate_trial_data()
  formula <- y ~ x + (1 | task)
  fit <- fit_lmer(formula, data)
  expect_equal(fit_lmer(formula, data, start = 3)@theta, fit@theta)
  expect_error(fit_lmer(formula, data, start = c(1, 2)), "theta|length")
  unoptimised <- lme4::lmerControl(optimizer = NULL)
  expect_equal(
    fit_lmer(formula, data, start = 3, control = unoptimised)@theta,
    3
  )
  expect_message(
    continued <- fit_lmer(formula, data, control = lme4::lmerControl("bobyqa")),
    class = "metaridge_message_lme4_continuation"
  )
  expect_gt(continued@optinfo$feval, 1)
  expect_equal(continued@theta, fit@theta, tolerance = 1e-4)
  expect_output(fit_lmer(formula, data, verbose = 1), "criterion")

  wide <- y ~ x + (x + visit | task)
  expect_null(suppress_conditions(fit_lmer(wide, data))@optinfo$derivs)
  checked <- suppress_conditions(
    fit_lmer(wide, data, control = lme4::lmerControl(calc.derivs = TRUE))
  )
  expect_identical(dim(checked@optinfo$derivs$Hessian), c(10L, 10L))
})

test_that("a model that the solver does not fit goes to lme4's optimizer", {
  data <- simulate_trial_data()
  data$one <- 1
  control <- lme4::lmerControl(check.nlev.gtr.1 = "ignore")
  formula <- y ~ 0 + x + (1 | task) + (1 | one)
  expect_message(
    fit <- fit_lmer(formula, data, control = control),
    "one level",
    class = "metaridge_message_lme4_optimizer"
  )
  expect_equal(fit@theta, lme4::lmer(formula, data, control = control)@theta)

  skip_if_not_installed("lme4", "2.0")
  formula <- y ~ x + cs(0 + visit | task)
  expect_match(capture_messages(fit <- fit_lmer(formula, data))[1], "optimizer")
  expect_equal(
    logLik(fit),
    logLik(suppress_conditions(lme4::lmer(formula, data)))
  )
  formula <- y ~ x + diag(x | task) + (1 | site)
  fit <- fit_lmer(formula, data)
  expect_identical(fit@optinfo$message, "metaridge")
  expect_equal(fit@theta, lme4::lmer(formula, data)@theta, tolerance = 1e-3)
})

test_that("a singular covariance has an exact lower triangular factor", {
  set.seed(1)
  for (rank in 0:4) {
    root <- matrix(rnorm(4 * rank), 4) * c(0, 1e-6, 1, 1e6)[sample(4)]
    covariance <- tcrossprod(root)
    lower <- compute_lower_factor(covariance)
    expect_true(all(lower[upper.tri(lower)] == 0) && all(diag(lower) >= 0))
    scales <- pmax(tcrossprod(sqrt(diag(covariance))), 1e-300)
    expect_lt(max(abs(tcrossprod(lower) - covariance) / scales), 1e-12)
  }
})

test_that("packages built on lme4 give what they give on its own fit", {
  for (package in c("lmerTest", "emmeans", "performance", "broom.mixed")) {
    skip_if_not_installed(package)
  }
  fit <- fit_lmer(Reaction ~ Days + (Days | Subject), lme4::sleepstudy)
  expected <- lme4::lmer(Reaction ~ Days + (Days | Subject), lme4::sleepstudy)
  consumers <- list(
    function(x) coef(summary(lmerTest::as_lmerModLmerTest(x))),
    function(x) as.data.frame(emmeans::emmeans(x, "Days"))[-1],
    function(x) unlist(performance::r2(x)),
    function(x) c(performance::check_convergence(x)),
    function(x) broom.mixed::tidy(x)$estimate,
    function(x) confint(x, c(".sigma", "Days"), method = "profile"),
    function(x) lme4::bootMer(x, fixef, 3, seed = 1)$t
  )
  for (consume in consumers) {
    expect_equal(
      suppress_conditions(consume(fit)),
      suppress_conditions(consume(expected)),
      tolerance = 1e-3
    )
  }
})

test_that("with lmerTest attached, the fit is lmerTest's", {
  skip_if_not_installed("lmerTest")
  output <- run_script(c(
    "suppressMessages(library(lmerTest))",
    "formula <- Reaction ~ Days + (Days | Subject)",
    "fit_local <- function(rows) metaridge::fit_lmer(formula, rows)",
    "cat(round(anova(fit_local(sleepstudy))$DenDF, 2), fill = TRUE)"
  ))
  expect_identical(output, "17")
})
