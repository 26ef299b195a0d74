test_that("every form of a binomial response gives the same fit", {
  data <- make_family_data("logit")
  data$answer <- ifelse(data$binary == 1, "yes", "no")
  data$level <- factor(data$answer, c("unused", "no", "yes"))
  fit_to <- function(formula, family = binomial) {
    metaridge(formula, data, "ml", family = family)
  }
  expected <- fit_to(binary ~ x | task)
  for (fit in list(
    fit_to(binary == 1 ~ x | task, "binomial"),
    fit_to(answer ~ x | task, binomial()),
    fit_to(level ~ x | task),
    fit_to(cbind(binary, 1 - binary) ~ x | task)
  )) {
    expect_equal(coef(fit), coef(expected))
    expect_equal(
      predict(fit, data, type = "log_density"),
      predict(expected, data, type = "log_density")
    )
    expect_equal(augment(fit, data)$.resid, unname(residuals(expected)))
  }
  expect_equal(dim(simulate(fit)$sim_1), c(240, 2))
  fit <- fit_to(level ~ x | task)
  expect_output(print(summary(fit)), "success is \"yes\"")
  expect_equal(levels(simulate(fit)$sim_1), c("no", "yes"))
  expect_error(
    adapt(fit, data.frame(level = "maybe", x = 0, task = 0)),
    "\"maybe\"",
    class = "metaridge_error_response"
  )
  data$trials[1:3] <- 0
  counted <- fit_to(cbind(y * trials, trials - y * trials) ~ x | task)
  weighted <- metaridge(
    y ~ x | task,
    data,
    "ml",
    family = binomial,
    weights = trials
  )
  expect_equal(logLik(counted), logLik(weighted))
  expect_equal(nobs(counted), 237)
  expect_equal(
    predict(counted, data[4:9, ], interval = "prediction"),
    predict(weighted, data[4:9, ], interval = "prediction")
  )
})

test_that("an invalid response names its column and the cause", {
  data <- make_family_data("poisson")
  expect_invalid <- function(values, family, pattern) {
    data$visits <- rep_len(values, nrow(data))
    expect_error(
      metaridge(visits ~ x | task, data, family = family),
      pattern,
      class = "metaridge_error_response"
    )
  }
  expect_invalid(c(1, -2), poisson, "`visits` has -2 in row 2.*negative")
  expect_invalid(c(1, 2.5), "negative_binomial", "`visits` has 2.5.*whole")
  expect_invalid(1:2, binomial, "`visits` has 2.*from 0 to 1")
  expect_invalid(c(0, 0.5), binomial, "`visits` has 0.5.*`weights`")
  expect_invalid(letters[1:3], binomial, "`visits` must have 2 levels")
  expect_invalid(0, poisson, "zero")
  expect_invalid(1, binomial, "a success in every row")
  fit <- metaridge(y ~ x + z | task, data, family = poisson)
  expect_error(
    adapt(fit, transform(data, y = -y)),
    class = "metaridge_error_response"
  )
})

test_that("what a family does not support is refused by name", {
  data <- make_family_data("logit")
  fit_with <- function(..., family = binomial, formula = binary ~ x | task) {
    metaridge(formula, data, ..., family = family)
  }
  for (method in c("reml", "moment", "correlation")) {
    expect_error(fit_with(method), method, class = "metaridge_error_family")
  }
  expect_error(
    fit_with(family = Gamma),
    "Gamma",
    class = "metaridge_error_family"
  )
  expect_error(
    fit_with(family = poisson("sqrt")),
    "sqrt",
    class = "metaridge_error_family"
  )
  expect_error(fit_with(sigma2 = 1), "`sigma2`")
  expect_error(fit_with(nAGQ = 5), "`nAGQ`")
  expect_error(fit_with("ml", nAGQ = 5, family = gaussian), "`nAGQ`")
  expect_error(
    fit_with("ml", nAGQ = 5, formula = binary ~ x * z | task),
    "at most 3"
  )
  crossed <- binary ~ (1 | task) + (1 | item)
  expect_error(fit_with("ml", nAGQ = 5, formula = crossed), "one grouping")
  expect_error(fit_with(keep_data = FALSE, formula = crossed), "`keep_data")
  fit <- fit_with()
  expect_error(learning_curve(fit), class = "metaridge_error_family")
  expect_error(plot(fit, "shrinkage"), class = "metaridge_error_family")
  expect_error(predict(fit, interval = "prediction", type = "link"), "response")
  pdf(NULL)
  on.exit(dev.off())
  expect_silent(plot(fit))
  expect_identical(
    coef(fit_with(family = "gaussian")),
    coef(metaridge(binary ~ x | task, data))
  )
})

test_that("separation and overdispersion are reported by column", {
  data <- make_family_data("logit")
  data$treated <- seq_len(240) <= 30
  data$binary[data$treated] <- 1
  formulas <- list(
    binary ~ x + treated + (1 | task),
    binary ~ x + treated + (1 | task) + (1 | item)
  )
  for (method in c("ml", "auto")) {
    for (formula in formulas) {
      expect_warning(
        fit <- metaridge(formula, data, method, family = binomial),
        ": \"treatedTRUE\" predicts some values of `binary`",
        class = "metaridge_warning_separation"
      )
      expect_gt(min(fitted(fit)[data$treated]), 0.99)
    }
    expect_warning(
      metaridge(z > 0.3 ~ x + z + (1 | task), data, method, family = binomial),
      ": \"z\" predicts",
      class = "metaridge_warning_separation"
    )
  }
  counts <- make_family_data("negative_binomial", 60, 12, sd = c(1.5, 0, 0))
  expect_warning(
    metaridge(y ~ x + z + (1 | task), counts, family = poisson),
    "`y` is overdispersed",
    class = "metaridge_warning_overdispersion"
  )
  fit <- metaridge(
    y ~ x + z + offset(shift) + (1 | task),
    counts,
    family = "negative_binomial"
  )
  expect_equal(fit$theta, 2, tolerance = 0.25)
})

test_that("extreme data give finite, sound results", {
  set.seed(4)
  data <- data.frame(task = c(rep(1:60, each = 10), 61:100), x = rnorm(640))
  effects <- rnorm(100)[data$task]
  data$constant <- ifelse(data$task <= 40, data$task %% 2, rbinom(640, 1, 0.5))
  data$rare <- seq_len(640) %in% sample(640, 4)
  data$large <- rpois(640, 1e6 * exp(effects + 0.1 * data$x))
  for (method in c("ml", "auto")) {
    for (link in family_links$binomial) {
      fit <- expect_silent(metaridge(
        constant ~ x | task,
        data,
        method,
        family = binomial(link)
      ))
      expect_lt(max(abs(residuals(fit))[data$task <= 40]), 0.15)
      fit <- expect_silent(metaridge(
        rare ~ x + (1 | task),
        data,
        method,
        family = binomial(link)
      ))
      expect_true(all(is.finite(c(coef(fit), vcov(fit), fitted(fit)))))
      # Laplace's optimum has a spurious variance here, but for the logit link.
      if (method == "auto" || link == "logit") {
        expect_equal(sum(fitted(fit)), 4, tolerance = 0.5)
      }
    }
    for (family in c("poisson", "negative_binomial")) {
      fit <- expect_silent(metaridge(
        large ~ x | task,
        data,
        method,
        family = family
      ))
      expect_equal(fixef(fit)[["x"]], 0.1, tolerance = 1e-2)
      expect_equal(
        sqrt(VarCorr(fit)[1, 1]),
        sd(unique(effects)),
        tolerance = 0.02
      )
      bounds <- predict(fit, data[1:40, ], interval = "prediction")
      expect_gt(
        mean(bounds[, 2] <= data$large[1:40] & data$large[1:40] <= bounds[, 3]),
        0.85
      )
      expect_gt(mean(predict(fit, type = "log_density")), -9)
    }
    expect_warning(
      metaridge(
        constant ~ x + (1 | task),
        data[601:640, ],
        method,
        family = binomial
      ),
      class = "metaridge_warning_unidentified"
    )
  }
})
