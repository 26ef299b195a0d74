expect_lmer_agreement <- function(formula, data) {
  for (reml in c(TRUE, FALSE)) {
    control <- lme4::lmerControl(
      "bobyqa",
      optCtrl = list(rhoend = 1e-10),
      check.conv.singular = "ignore"
    )
    peer <- lme4::lmer(formula, data, REML = reml, control = control)
    fit <- metaridge(formula, data, if (reml) "reml" else "ml")
    expect_true(fit$converged)
    expect_equal(c(logLik(fit)), c(logLik(peer)), tolerance = 1e-8)
    expect_equal(attr(logLik(fit), "df"), attr(logLik(peer), "df"))
    expect_equal(fixef(fit), lme4::fixef(peer), tolerance = 1e-5)
    expect_close(vcov(fit), as.matrix(vcov(peer)), 1e-4)
    expect_close(sigma(fit), sigma(peer), 1e-5)
    variances <- unlist(lapply(lme4::VarCorr(peer), diag), use.names = FALSE)
    expect_equal(unname(diag(VarCorr(fit))), variances, tolerance = 1e-4)
    expect_close(fitted(fit), fitted(peer), 1e-5)
    expected <- as.matrix(coef(peer)[[1]])
    expect_close(
      coef(fit)[rownames(expected), colnames(expected)],
      expected,
      1e-4
    )
  }
}

test_that("REML and ML match lmer", {
  skip_if_not_installed("lme4")
  expect_lmer_agreement(Reaction ~ Days + (Days | Subject), lme4::sleepstudy)
  expect_lmer_agreement(Reaction ~ Days + (Days || Subject), lme4::sleepstudy)
  expect_lmer_agreement(
    Reaction ~ Days + (0 + Days | Subject),
    lme4::sleepstudy
  )
  expect_lmer_agreement(Yield ~ 1 + (1 | Batch), lme4::Dyestuff2)
  expect_lmer_agreement(
    yield ~ nitro + Variety + (nitro | Block),
    as.data.frame(nlme::Oats)
  )
  expect_lmer_agreement(
    distance ~ age * Sex + (age | Subject),
    as.data.frame(nlme::Orthodont)
  )
})

test_that("sleepstudy has its known criteria, and Dyestuff2 has rank zero", {
  skip_if_not_installed("lme4")
  compute_criterion <- function(method) {
    round(
      -2 *
        c(logLik(metaridge(
          Reaction ~ Days | Subject,
          lme4::sleepstudy,
          method
        ))),
      3
    )
  }
  expect_identical(
    c(compute_criterion("reml"), compute_criterion("ml")),
    c(1743.628, 1751.939)
  )
  expect_silent(fit <- metaridge(Yield ~ 1 | Batch, lme4::Dyestuff2, "reml"))
  expect_equal(fit$rank, 0)
})

test_that("with tasks shorter than p, no nearby covariance is more likely", {
  set.seed(1)
  data <- simulate_panel_data(70, 3)
  data$a <- 1000 * (data$a + 3 * data$b)
  data$y <- data$y + rnorm(210)
  x <- model.matrix(~ a + b + f, data)
  for (method in c("reml", "ml")) {
    fit <- metaridge(y ~ a + b + f | task, data, method)
    expect_true(fit$converged)
    compute_criterion <- function(sigma, sigma2) {
      fit_dense_model(x, x, data$y, data$task, sigma, sigma2)[[method]]
    }
    best <- compute_criterion(VarCorr(fit), fit$sigma2)
    expect_equal(-2 * c(logLik(fit)), best)
    nearby <- replicate(10, {
      unit <- 1 / sqrt(colMeans(x^2))
      perturbation <- diag(5) +
        0.002 * matrix(rnorm(25), 5) * outer(unit, 1 / unit)
      compute_criterion(
        perturbation %*%
          VarCorr(fit) %*%
          t(perturbation) +
          1e-4 * tcrossprod(unit * rnorm(5)),
        fit$sigma2 * exp(rnorm(1, sd = 0.002))
      )
    })
    expect_true(all(nearby > best))
  }
})

test_that("both operators reach one optimum where scoring converges slowly", {
  set.seed(2)
  tasks <- simulate_tasks(300, 6, make_tridiagonal(16), sigma2 = 8)
  fits <- lapply(c("formed", "matrix_free"), function(operator) {
    metaridge(tasks, method = "reml", control = list(operator = operator))
  })
  expect_true(fits[[1]]$converged && fits[[2]]$converged)
  expect_gt(nrow(fits[[1]]$trace), 12)
  expect_close(fits[[2]]$omega, fits[[1]]$omega, 1e-4)
  expect_lt(fits[[1]]$rank, 16)
})

test_that("a likelihood without a maximum is reported", {
  set.seed(3)
  tasks <- simulate_tasks(20, 5, make_tridiagonal(12))
  expect_warning(
    fit <- metaridge(tasks, method = "ml"),
    "no maximum",
    class = "metaridge_warning_convergence"
  )
  expect_false(fit$converged)
})

test_that("Pearson residuals are weighted, and padded as the others are", {
  data <- simulate_panel_data(15, 6)
  data$w <- runif(90, 0.2, 3)
  data$a[4] <- NA
  fit <- metaridge(y ~ a | task, data, weights = w, na.action = na.exclude)
  expect_equal(residuals(fit, "pearson"), sqrt(data$w) * (data$y - fitted(fit)))
})

test_that("weights and offsets enter the likelihood", {
  data <- simulate_panel_data(15, 6)
  data$w <- runif(90, 0.2, 3)
  fit <- metaridge(y ~ a + offset(b) + (a | task), data, "reml", weights = w)
  x <- cbind(1, data$a)
  dense <- fit_dense_model(
    x,
    x,
    data$y - data$b,
    data$task,
    VarCorr(fit),
    fit$sigma2,
    data$w
  )
  expect_equal(-2 * c(logLik(fit)), dense$reml)
  expect_close(fixef(fit), dense$beta)
  expect_close(vcov(fit), dense$vcov)
  r <- data$y - data$b - x %*% dense$beta
  expect_close(residuals(fit), fit$sigma2 / data$w * solve(dense$v, r))
  expect_equal(predict(fit, data), unname(fitted(fit)))
})

test_that("a formula without a task is rejected", {
  data <- simulate_panel_data()
  expect_metaridge_error(metaridge(y ~ a, data), "formula", "no task")
})

test_that("REML and ML match nlme", {
  for (method in c("REML", "ML")) {
    peer <- nlme::lme(
      distance ~ age + Sex,
      nlme::Orthodont,
      ~ age | Subject,
      method = method
    )
    fit <- metaridge(
      distance ~ age + Sex + (age | Subject),
      nlme::Orthodont,
      method
    )
    expect_equal(c(logLik(fit)), c(logLik(peer)), tolerance = 1e-7)
    expect_close(fixef(fit), fixef(peer), 1e-4)
    expect_close(VarCorr(fit), unclass(nlme::getVarCov(peer)), 1e-3)
  }
})
