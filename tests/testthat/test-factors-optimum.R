expect_lmer_fit <- function(fit, reference, tolerance = 1e-4) {
  expect_equal(c(logLik(fit)), c(logLik(reference)), tolerance = 1e-8)
  expect_equal(attr(logLik(fit), "df"), attr(logLik(reference), "df"))
  expect_equal(fixef(fit), lme4::fixef(reference), tolerance = tolerance)
  expect_equal(vcov(fit), as.matrix(vcov(reference)), tolerance = tolerance)
  expect_equal(sigma(fit), sigma(reference), tolerance = tolerance)
  expect_equal(fitted(fit), fitted(reference), tolerance = tolerance)
  modes <- lme4::ranef(reference)
  for (group in names(modes)) {
    expect_equal(
      c(VarCorr(fit, group = group)),
      c(lme4::VarCorr(reference)[[group]]),
      tolerance = 10 * tolerance
    )
    expected <- as.matrix(modes[[group]])
    expect_equal(
      ranef(fit, group = group)[rownames(expected), , drop = FALSE],
      expected,
      tolerance = 10 * tolerance
    )
  }
}

test_that("nested and crossed intercepts give the published deviances", {
  skip_if_not_installed("lme4")
  nested <- metaridge(strength ~ (1 | batch / cask), lme4::Pastes, "ml")
  expect_equal(nested$deviance, 247.9945, tolerance = 1e-6)
  formula <- diameter ~ (1 | plate) + (1 | sample)
  crossed <- metaridge(formula, lme4::Penicillin, "ml")
  expect_equal(crossed$deviance, 332.1883, tolerance = 1e-6)
  formula <- y ~ service + (1 | s) + (1 | d) + (1 | dept)
  large <- metaridge(formula, lme4::InstEval, "ml")
  expect_equal(large$deviance, 237721.7688, tolerance = 1e-9)
})

test_that("REML and ML match lmer with slopes, weights and an offset", {
  skip_if_not_installed("lme4")
  ratings <- make_ratings()
  crossed <- y ~ x + offset(w) + (1 | film) + (x | user)
  nested <- y ~ x + (1 | pupil) + (1 | class) + (x | school)
  for (method in c("reml", "ml")) {
    is_reml <- method == "reml"
    expect_lmer_fit(
      metaridge(crossed, ratings, method, weights = w),
      fit_lmer_quietly(crossed, ratings, REML = is_reml, weights = quote(w))
    )
    expect_lmer_fit(
      metaridge(nested, make_pupils(), method),
      fit_lmer_quietly(nested, make_pupils(), REML = is_reml)
    )
  }
})

test_that("the criterion is never above lmer's on random designs", {
  skip_if_not_installed("lme4")
  for (seed in seq_len(as.integer(Sys.getenv("METARIDGE_TEST_SEEDS", "25")))) {
    design <- draw_factor_design(seed)
    fit <- suppressWarnings(
      metaridge(design$formula, design$data, "reml"),
      classes = "metaridge_warning_unidentified"
    )
    reference <- fit_lmer_quietly(design$formula, design$data)
    expect_true(fit$converged)
    expect_lt(fit$deviance, lme4::REMLcrit(reference) + 1e-3)
  }
})

test_that("three large crossed factors have the criterion of a dense formula", {
  set.seed(1)
  data <- data.frame(x = rnorm(1200))
  data$y <- data$x + rnorm(1200)
  for (group in c("a", "b", "c")) {
    data[[group]] <- sample(230, 1200, TRUE)
    data$y <- data$y + (1 + data$x / 2) * rnorm(230)[data[[group]]]
  }
  formula <- y ~ x + (x | a) + (x | b) + (1 | c)
  fit <- metaridge(formula, data, "ml")
  root <- chol(
    compute_random_covariance(fit, c("a", "b", "c"), data) +
      diag(sigma(fit)^2, 1200)
  )
  residuals <- data$y - cbind(1, data$x) %*% fixef(fit)
  expected <- 2 *
    sum(log(diag(root))) +
    sum(backsolve(root, residuals, transpose = TRUE)^2) +
    1200 * log(2 * pi)
  expect_equal(fit$deviance, expected, tolerance = 1e-10)
  kriging <- predict_by_kriging(fit, c("a", "b", "c"), data, data[1:5, ])
  expect_equal(compute_confidence_scale(fit, data[1:5, ])^2, kriging$variance)
  for (control in list(list(threads = 1), list(threads = 3))) {
    other <- metaridge(formula, data, "ml", control = control)
    expect_identical(other$factors, fit$factors)
  }
  plain <- metaridge(formula, data, "ml", control = list(kernels = "plain"))
  expect_equal(plain$deviance, fit$deviance, tolerance = 1e-10)
})

test_that("degrees of freedom are those of the classical split-plot analysis", {
  formula <- yield ~ nitro + Variety + (1 | Block / Variety)
  fit <- metaridge(formula, as.data.frame(nlme::Oats), "reml")
  df <- summary(fit)$coefficients[, "df"]
  expect_equal(unname(df[-1]), c(53, 10, 10), tolerance = 1e-3)
})

test_that("degrees of freedom match lmerTest in an unbalanced design", {
  skip_if_not_installed("lmerTest")
  ratings <- make_ratings()
  formula <- y ~ x + (x | user) + (1 | film)
  expected <- coef(summary(lmerTest::lmer(formula, ratings)))
  actual <- summary(metaridge(formula, ratings, "reml"))$coefficients
  expect_equal(actual, expected, tolerance = 1e-3)
})

test_that("a variance at the boundary is exactly zero", {
  ratings <- make_ratings()
  ratings <- rbind(cbind(ratings, copy = 1), cbind(ratings, copy = 2))
  fit <- metaridge(y ~ x + (1 | user) + (1 | copy), ratings, "reml")
  expect_identical(c(VarCorr(fit, group = "copy")), 0)
  single <- metaridge(y ~ x + (1 | user), ratings, "reml")
  expect_equal(fit$deviance, single$deviance, tolerance = 1e-10)
})

test_that("no method depends on labels, row order, term order or units", {
  ratings <- make_ratings()
  changed <- transform(
    ratings[rev(seq_len(nrow(ratings))), ],
    film = -film,
    user = chartr("0123456789", "9876543210", user),
    x = 1e6 + 1e3 * x,
    y = 1e-4 * y
  )
  for (method in c("auto", "reml")) {
    fit <- metaridge(y ~ x + (x | user) + (1 | film), ratings, method)
    other <- metaridge(y ~ x + (1 | film) + (x | user), changed, method)
    expect_equal(1e4 * rev(fitted(other)), fitted(fit), tolerance = 1e-7)
  }
})

test_that("the default is REML for intercepts, and shrinks many slopes", {
  pupils <- make_pupils()
  formula <- y ~ x + (1 | pupil) + (1 | class)
  expect_equal(
    fitted(metaridge(formula, pupils)),
    fitted(metaridge(formula, pupils, "reml")),
    tolerance = 1e-4
  )
  ratings <- make_ratings(20, 15, 300)
  ratings$z <- matrix(rnorm(1800), 300)
  effects <- matrix(rnorm(120), 20)[as.integer(factor(ratings$user)), ]
  ratings$y <- ratings$y + rowSums(ratings$z * effects)
  compute_error <- function(method) {
    fit <- metaridge(y ~ x + z + (x + z | user) + (1 | film), ratings, method)
    sum((VarCorr(fit) - diag(c(1, 0.25, rep(1, 6))))^2)
  }
  expect_lt(compute_error("auto"), 0.6 * compute_error("reml"))
})

test_that("`sigma2` and `mean = FALSE` apply to several factors", {
  ratings <- make_ratings()
  formula <- y ~ x + (x | user) + (1 | film)
  fit <- metaridge(formula, ratings, "reml")
  held <- metaridge(formula, ratings, "reml", sigma2 = sigma(fit)^2)
  expect_equal(VarCorr(held), VarCorr(fit), tolerance = 1e-4)
  expect_identical(sigma(metaridge(formula, ratings, sigma2 = 4)), 2)
  zero <- metaridge(formula, ratings, "ml", mean = FALSE)
  expected <- metaridge(y ~ 0 + (x | user) + (1 | film), ratings, "ml")
  expect_equal(zero$deviance, expected$deviance)
  expect_length(fixef(zero), 0)
  expect_true(all(is.finite(predict(zero, interval = "prediction"))))
})

test_that("responses without noise converge to the variances of the effects", {
  set.seed(1)
  data <- expand.grid(a = 1:10, b = 1:8)
  effects <- list(a = rnorm(10), b = rnorm(8))
  data$y <- effects$a[data$a] + effects$b[data$b]
  expect_no_warning(fit <- metaridge(y ~ (1 | a) + (1 | b), data, "reml"))
  expect_equal(c(VarCorr(fit, group = "b")), var(effects$b), tolerance = 0.05)
  expect_lt(sigma(fit), 1e-5)
  expect_no_warning(fit <- metaridge(y ~ s(a) | b, data))
  expect_equal(unname(fitted(fit)), data$y, tolerance = 1e-5)
})

test_that("wide models with short tasks match dense formulas", {
  for (extra_term in c("(1 | item)", "(1 | task:block)")) {
    design <- draw_wide_design(1, 18, 40, 1:16, "||", extra_term)
    data <- design$data
    fit <- metaridge(design$formula, data, "reml")
    group <- if (extra_term == "(1 | item)") "item" else "task:block"
    levels <- if (group == "item") data$item else paste(data$task, data$block)
    z <- cbind(1, design$x)
    is_same_task <- outer(data$task, data$task, "==")
    random <- z %*%
      tcrossprod(VarCorr(fit), z) *
      is_same_task +
      VarCorr(fit, group = group)[1] * outer(levels, levels, "==")
    inverse <- solve(random + diag(sigma(fit)^2, nrow(data)))
    x <- z[, 1:2]
    information <- t(x) %*% inverse %*% x
    projection <- inverse -
      inverse %*% x %*% solve(information, t(x) %*% inverse)
    residuals <- drop(projection %*% data$y)
    expect_equal(
      -2 * c(logLik(fit)),
      c(determinant(information)$modulus - determinant(inverse)$modulus) +
        sum(residuals * data$y) +
        (nrow(data) - 2) * log(2 * pi)
    )
    expect_equal(unname(fitted(fit)), data$y - sigma(fit)^2 * residuals)
    gain <- VarCorr(fit) %*% t(z * (data$task == 1))
    loadings <- diag(1, ncol(z), 2) - gain %*% inverse %*% x
    expect_equal(
      vcov(fit, task = 1),
      VarCorr(fit) -
        gain %*% inverse %*% t(gain) +
        loadings %*% solve(information, t(loadings)),
      ignore_attr = TRUE
    )
  }
})

test_that("a likelihood without a maximum warns, and the default avoids it", {
  design <- draw_wide_design(2, 36, 30, 6, "|", "(1 | item)")
  expect_warning(
    fit <- metaridge(design$formula, design$data, "reml"),
    "residual variance tends"
  )
  expect_false(fit$converged)
  for (seed in 1:3) {
    design <- draw_wide_design(seed, 16, 30, 1:8, "|", "(1 | item)")
    expect_gt(sigma(metaridge(design$formula, design$data)), 0.1)
  }
})

test_that("the Kronecker model reaches the optimum of the one-factor engine", {
  design <- draw_wide_design(4, 35, 40, 50, "|", "(1 | item)")
  # Each row occurs once with each item, so the items' variance is zero.
  data <- rbind(
    transform(design$data, item = 1),
    transform(design$data, item = 2)
  )
  fit <- metaridge(design$formula, data, "reml")
  reference <- metaridge(update(design$formula, ~ . - (1 | item)), data, "reml")
  expect_true(fit$converged)
  expect_equal(c(logLik(fit)), c(logLik(reference)))
  expect_equal(fitted(fit), fitted(reference), tolerance = 1e-5)
})

test_that("a likelihood that diverges past the equations' range only warns", {
  design <- draw_wide_design(12, 6, 10, 3, "|", "(1 | item)")
  expect_warning(
    metaridge(design$formula, design$data, "reml"),
    "residual variance tends"
  )
  expect_true(metaridge(design$formula, design$data)$converged)
})

test_that("the default keeps its noise where a richer structure has none", {
  design <- draw_wide_design(35, 6, 20, 4, "|", "(1 | item)")
  fit_with <- function(...) metaridge(design$formula, design$data, ...)
  expect_lt(sigma(suppressWarnings(fit_with("reml"))), 0.01)
  # The true value is 1.
  expect_gt(sigma(fit_with()), 0.25)
})
