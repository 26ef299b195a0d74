test_that("cbpp and VerbAgg give the published Laplace fits", {
  skip_if_not_installed("lme4")
  herds <- metaridge(
    cbind(incidence, size - incidence) ~ period + (1 | herd),
    lme4::cbpp,
    "ml",
    family = binomial
  )
  expect_equal(round(AIC(herds), 2), 194.05)
  expect_equal(round(sqrt(VarCorr(herds)[[1]]), 3), 0.642)
  crossed <- metaridge(
    r2 ~ Anger + Gender + btype + situ + (1 | id) + (1 | item),
    lme4::VerbAgg,
    "ml",
    family = binomial
  )
  expect_equal(round(crossed$deviance, 2), 8151.40)
  expect_equal(attr(logLik(crossed), "df"), 8)
})

test_that("the Laplace fit and its modes are glmer's", {
  skip_if_not_installed("lme4")
  exact <- lme4::glmerControl(tolPwrss = 1e-12, calc.derivs = FALSE)
  formulas <- list(
    y ~ x + z + offset(shift) + (x | task),
    y ~ x + z + (x || task),
    y ~ x + offset(shift) + (1 | task) + (1 | item),
    y ~ x + (1 | task / item)
  )
  for (kind in c("logit", "poisson")) {
    data <- make_family_data(kind, sd = c(1, 0.5, 0.5))
    family <- test_families[[kind]]
    for (formula in formulas) {
      environment(formula) <- environment()
      fit <- suppressWarnings(
        metaridge(formula, data, "ml", family = family, weights = trials),
        classes = "metaridge_warning_overdispersion"
      )
      reference <- suppressMessages(
        lme4::glmer(formula, data, family, exact, weights = trials)
      )
      expect_true(fit$converged)
      expect_equal(AIC(fit), AIC(reference), tolerance = 1e-6)
      expect_equal(fixef(fit), lme4::fixef(reference), tolerance = 2e-3)
      expect_equal(predict(fit), unname(predict(reference)), tolerance = 2e-3)
      expect_equal(vcov(fit), as.matrix(vcov(reference)), tolerance = 5e-3)
    }
  }
})

test_that("quadrature matches numerical integration in every family", {
  for (kind in names(test_families)) {
    data <- make_family_data(kind, 8, 5, sd = c(1.5, 0, 0))
    fit <- metaridge(
      y ~ z + offset(shift) + (1 | task),
      data,
      "ml",
      family = test_families[[kind]],
      weights = trials,
      nAGQ = 31
    ) |>
      suppressWarnings(classes = "metaridge_warning_overdispersion")
    likelihoods <- vapply(
      split(data, data$task),
      FUN.VALUE = 1,
      function(rows) {
        mean <- drop(cbind(1, rows$z) %*% fixef(fit)) + rows$shift
        integrate_intercept(
          kind,
          rows,
          mean,
          sqrt(VarCorr(fit)[[1]]),
          fit$theta
        )
      }
    )
    expect_lt(abs(fit$deviance + 2 * sum(log(likelihoods))), 1e-4)
  }
})

test_that("quadrature in two dimensions matches a grid", {
  data <- make_family_data("logit", 20)
  fit <- metaridge(binary ~ x | task, data, "ml", family = binomial, nAGQ = 21)
  grid <- as.matrix(expand.grid(rep(list(seq(-7, 7, by = 0.2)), 2)))
  parts <- eigen(VarCorr(fit))
  effects <- fixef(fit) + parts$vectors %*% (sqrt(abs(parts$values)) * t(grid))
  likelihoods <- vapply(split(data, data$task), FUN.VALUE = 1, function(rows) {
    signed <- (2 * rows$binary - 1) * cbind(1, rows$x) %*% effects
    terms <- colSums(plogis(signed, log.p = TRUE)) - rowSums(grid^2) / 2
    0.2^2 * sum(exp(terms)) / (2 * pi)
  })
  expect_lt(abs(fit$deviance + 2 * sum(log(likelihoods))), 1e-4)
})

test_that("gradients match finite differences", {
  covariance <- matrix(c(0.9, 0.2, 0.2, 0.4), 2)
  for (kind in names(test_families)) {
    data <- make_family_data(kind, 12)
    family <- test_families[[kind]]
    parameters <- list(
      variances = covariance,
      coefficients = c(0.7, -0.2, 0.1),
      dispersion = if (kind == "negative_binomial") 0.7 else 0
    )
    formula <- y ~ x + z + offset(shift) + (x | task)
    for (node_count in c(1, 2, 5)) {
      expect_exact_gradient(
        make_deviance_function(
          formula,
          data,
          "ml",
          family = family,
          weights = trials,
          nAGQ = node_count
        ),
        parameters,
        1e-6
      )
    }
    # The sites of a fit converge to a few parts in a thousand.
    expect_exact_gradient(
      make_deviance_function(formula, data, family = family, weights = trials),
      parameters,
      2e-2
    )
    parameters$variances <- rbind(cbind(covariance, 0), c(0, 0, 0.3))
    parameters$variances[1, 2] <- parameters$variances[2, 1] <- 0
    crossed <- y ~ x + z + offset(shift) + (x || task) + (1 | item)
    expect_exact_gradient(
      make_deviance_function(
        crossed,
        data,
        "ml",
        family = family,
        weights = trials
      ),
      parameters,
      1e-6
    )
  }
})

test_that("a large theta has a gradient, and Poisson data reach its bound", {
  data <- make_family_data("poisson")
  formula <- y ~ x + z + offset(shift) + (x | task)
  expect_exact_gradient(
    make_deviance_function(formula, data, "ml", family = "negative_binomial"),
    list(
      variances = diag(2),
      coefficients = c(0.5, 0.4, 0),
      dispersion = 0.005
    ),
    1e-5
  )
  data$y <- round(exp(1 + data$task / 10 + 0.3 * data$x))
  formula <- y ~ x + (1 | task)
  fit <- metaridge(formula, data, "ml", family = "negative_binomial")
  expect_true(fit$converged)
  expect_gt(fit$theta, 1e6)
  poisson_fit <- metaridge(formula, data, "ml", family = poisson)
  expect_equal(fit$deviance, poisson_fit$deviance, tolerance = 1e-6)
  expect_equal(fit$df, poisson_fit$df + 1)
})

test_that("without variation between tasks, the fit is glm's", {
  rows <- make_family_data("logit", 1, 40)
  data <- do.call(rbind, lapply(1:6, function(id) transform(rows, task = id)))
  for (link in family_links$binomial) {
    reference <- glm(
      binary ~ x,
      binomial(link),
      data,
      control = list(epsilon = 1e-12)
    )
    for (method in c("ml", "auto")) {
      fit <- metaridge(binary ~ x | task, data, method, family = binomial(link))
      expect_equal(fit$rank, 0)
      expect_equal(fit$deviance, deviance(reference), tolerance = 1e-5)
      expect_equal(fixef(fit), coef(reference), tolerance = 5e-3)
    }
  }
})

test_that("the default has far less bias than Laplace on short binary tasks", {
  data <- make_family_data("logit", 1500, 2, sd = c(2, 0, 0))
  fit_sd <- function(...) {
    sqrt(VarCorr(metaridge(
      binary ~ x + z + (1 | task),
      data,
      ...,
      family = binomial
    ))[[1]])
  }
  exact <- fit_sd("ml", nAGQ = 25)
  laplace_bias <- 1 - fit_sd("ml") / exact
  expect_gt(laplace_bias, 0.2)
  expect_lt(abs(1 - fit_sd() / exact), laplace_bias / 3)
})

test_that("the default learns a correlation, whatever the labels and units", {
  set.seed(3)
  data <- data.frame(
    task = rep(1:200, each = 15),
    x = rnorm(3000),
    z = rnorm(3000)
  )
  common <- rnorm(200)[data$task]
  data$y <- rbinom(3000, 1, plogis(common * (data$x + data$z)))
  fit <- metaridge(y ~ x + z | task, data, family = binomial)
  expect_gt(cov2cor(VarCorr(fit))["x", "z"], 0.8)
  changed <- transform(data, task = sample(200)[task], x = 5 + 100 * x)
  other <- metaridge(y ~ x + z | task, changed, family = binomial)
  expect_equal(predict(other), predict(fit), tolerance = 1e-3)
})

test_that("threads and instruction sets do not change a fit", {
  for (kind in names(test_families)) {
    data <- make_family_data(kind, 200, 7)
    fit_with <- function(...) {
      metaridge(
        y ~ x + z | task,
        data,
        "ml",
        family = test_families[[kind]],
        weights = trials,
        control = metaridge_control(...)
      )
    }
    fit <- fit_with(threads = 1)
    expect_identical(fit_with(threads = 2)$omega, fit$omega)
    expect_equal(
      fit_with(kernels = "plain")$deviance,
      fit$deviance,
      tolerance = 1e-9
    )
  }
})

test_that("task lists and shards give the formula's fit", {
  data <- make_family_data("logit")
  tasks <- lapply(split(data, data$task), function(rows) {
    list(X = cbind(`(Intercept)` = 1, x = rows$x), y = rows$binary == 1)
  })
  cluster <- parallel::makePSOCKcluster(2)
  on.exit(parallel::stopCluster(cluster))
  shards <- shard_tasks(tasks, cluster)
  for (method in c("ml", "auto")) {
    expected <- metaridge(binary ~ x | task, data, method, family = binomial)
    for (input in list(tasks, shards)) {
      fit <- metaridge(input, method = method, family = binomial)
      expect_equal(coef(fit), coef(expected), tolerance = 1e-4)
    }
  }
  tasks[[3]]$y <- tasks[[3]]$y + 0.5
  expect_error(
    metaridge(tasks, family = poisson),
    "8 rows",
    class = "metaridge_error_response"
  )
})

test_that("a curve recovers a nonlinear log rate", {
  set.seed(2)
  data <- data.frame(task = rep(1:40, each = 25), x = runif(1000, -3, 3))
  truth <- 1 + sin(2 * data$x) + rnorm(40, 0, 0.5)[data$task]
  data$y <- rpois(1000, exp(truth))
  for (method in c("ml", "auto")) {
    for (formula in list(y ~ s(x) + (1 | task), y ~ s(x) | task)) {
      fit <- metaridge(formula, data, method, family = poisson)
      expect_true(fit$converged)
      expect_lt(mean((predict(fit) - truth)^2), 0.04)
      expect_lt(mean((log(fitted(fit)) - truth)^2), 0.04)
      new <- transform(data[data$task == 1, ], task = 0)
      expect_equal(predict(fit, new, new), predict(fit)[1:25], tolerance = 5e-3)
    }
  }
  expect_output(print(summary(fit)), "Curves")
})

test_that("with plentiful tasks, the default is the unstructured optimum", {
  data <- make_family_data("poisson", 1500, 3)
  fit_with <- function(...) {
    metaridge(
      y ~ x + z + offset(shift) + (x | task),
      data,
      ...,
      family = poisson
    )
  }
  fit <- fit_with()
  expect_equal(summary(fit)$shares[["full"]], 1)
  # Expectation propagation understates these variances by about 1%.
  expect_equal(
    VarCorr(fit),
    VarCorr(fit_with("ml", nAGQ = 5)),
    tolerance = 0.02
  )
})

test_that("a Laplace fit with an implausible variance says so", {
  data <- make_family_data("logit", 60, 6, sd = c(30, 0, 0))
  fit <- metaridge(binary ~ x | task, data, "ml", family = binomial)
  expect_output(print(fit), "Laplace approximation is unreliable")
})
