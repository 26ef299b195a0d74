test_that("an offset in a random-effects term is applied once", {
  data <- simulate_panel_data()
  expected <- metaridge(y ~ a + offset(b) + (a | task), data, "reml")
  for (formula in c(
    y ~ a + (a + offset(b) | task),
    y ~ a + offset(b) + (a + offset(b) | task),
    y ~ a + offset(b) | task
  )) {
    expect_equal(
      predict(metaridge(formula, data, "reml"), data),
      predict(expected)
    )
  }
})

test_that("no method ignores an unknown argument", {
  data <- simulate_panel_data()
  fit <- metaridge(y ~ a | task, data)
  for (method in c(
    c(coef, ranef, fixef, VarCorr, sigma, vcov, confint, logLik, nobs, fitted),
    c(residuals, weights, na.action, formula, model.frame, predict, summary),
    c(tidy, glance, augment, simulate, print, plot, update)
  )) {
    expect_metaridge_error(method(fit, unknown = 1), "argument", "`unknown`")
  }
  tasks <- convert_to_task_list(data)
  for (object in list(
    summary(fit),
    hypercov(tasks),
    cv_hypercov(tasks),
    learning_curve(fit)
  )) {
    expect_metaridge_error(print(object, unknown = 1), "argument", "`unknown`")
  }
})

test_that("an argument that does not apply is reported", {
  data <- simulate_panel_data()
  tasks <- convert_to_task_list(data)
  fit <- metaridge(y ~ a | task, data, "reml")
  expect_metaridge_error(ranef(fit, condVar = TRUE), "argument", "condVar")
  expect_metaridge_error(VarCorr(fit, sigma = 2), "argument", "sigma")
  expect_metaridge_error(
    tidy(fit, conf.method = "profile"),
    "argument",
    "conf.method"
  )
  expect_metaridge_error(
    cv_hypercov(tasks, control = list(start = diag(3))),
    "argument",
    "start"
  )
  expect_ignored <- function(code, name) {
    expect_warning(code, name, class = "metaridge_warning_ignored_argument")
  }
  expect_ignored(update(fit, folds = 3), "folds")
  expect_ignored(update(fit, standardize = FALSE), "standardize")
  expect_ignored(metaridge(tasks, na.action = na.fail), "na.action")
  expect_ignored(predict(fit, level = 0.5), "level")
  expect_ignored(predict(fit, data, weights = 2), "weights")
  expect_ignored(predict(fit, data, data, re.form = NA), "context")
  expect_ignored(tidy(fit, conf.level = 0.5), "conf.level")
  expect_ignored(ridge_coef(tasks, diag(3), 1, penalty = 1), "sigma2")
})

test_that("matrices are matched by their names", {
  omega <- matrix(diag(c(50, 1, 0.1)), 3, dimnames = rep(list(letters[1:3]), 2))
  reversed <- omega[3:1, 3:1]
  x <- cbind(a = 1:4, b = c(1, 0, 0, 1), c = 4:1)
  expect_equal(ridge_risk(omega, 5, 1, reversed), ridge_risk(omega, 5, 1))
  expect_equal(
    ridge_risk(omega, sigma2 = 1, sigma_x = reversed, X = x[, 3:1]),
    ridge_risk(omega, sigma2 = 1, sigma_x = omega, X = x)
  )
  colnames(x)[1] <- "other"
  expect_metaridge_error(
    ridge_coef(list(list(X = x, y = 1:4)), omega, 1),
    "argument",
    "other"
  )
  tasks <- simulate_tasks(1, 1, 0 * omega, mu = c(c = 3, b = 2, a = 1))
  expect_equal(attr(tasks, "coefficients")[1, ], c(a = 1, b = 2, c = 3))
})

test_that("ridge_risk() uses the second moments of a fit's predictors", {
  data <- transform(simulate_panel_data(), a = 5 + 0.3 * a, double_b = 2 * b)
  for (formula in c(y ~ a + b, y ~ a + b + double_b)) {
    x <- model.matrix(formula, data)
    formula[[3]] <- call("|", formula[[3]], quote(task))
    fit <- metaridge(formula, data, "reml", keep_data = FALSE)
    moments <- crossprod(x) / nrow(x)
    covariance <- VarCorr(fit)
    cross <- covariance %*% t(x[1:4, ])
    posterior <- covariance -
      cross %*% solve(x[1:4, ] %*% cross + diag(fit$sigma2, 4), t(cross))
    expect_equal(
      ridge_risk(fit, X = x[1:4, ]),
      fit$sigma2 + sum(moments * posterior)
    )
    expect_equal(ridge_risk(fit, 3), ridge_risk(fit, 3, sigma_x = moments))
  }
  fit <- metaridge(y ~ a + b | task, data, "reml")
  expect_equal(
    ridge_risk(fit, 3, weight = diag(3)),
    ridge_risk(fit, 3, weight = diag(3), sigma_x = moments[1:3, 1:3])
  )
})

test_that("tidy() has both scales, and no correlation that `||` fixes", {
  fit <- metaridge(
    y ~ a + b + (a | task) + (0 + b | task),
    simulate_panel_data(),
    "reml"
  )
  table <- tidy(fit, c("fixed", "ran_pars"), scales = c(NA, "vcov"))[-(1:3), ]
  expect_identical(
    table$term,
    c(
      "var__(Intercept)",
      "var__a",
      "var__b",
      "cov__(Intercept).a",
      "var__Observation"
    )
  )
  expect_equal(table$estimate, c(VarCorr(fit)[c(1, 5, 9, 2)], sigma(fit)^2))
})

test_that("update() finds local data, and NULL removes an argument", {
  fit_locally <- function() {
    data <- simulate_panel_data(seed = 2)
    method <- "reml"
    metaridge(y ~ a | task, data, method, subset = task > 1)
  }
  fit <- fit_locally()
  gc()
  data <- NULL
  expected_data <- simulate_panel_data(seed = 2)
  exponent <- 2
  expect_equal(
    coef(update(
      update(fit, subset = NULL, sigma2 = NULL),
      . ~ . + I(b^exponent)
    )),
    coef(metaridge(y ~ a + I(b^exponent) | task, expected_data, "reml"))
  )
  expect_null(update(fit, subset = NULL, evaluate = FALSE)$subset)
  expect_equal(nobs(update(fit, data = expected_data[1:60, ])), 48)
  expect_metaridge_error(update(restore_copy(fit)), "argument", "`method`")
  fit_with_dots <- function(...) metaridge(...)
  fit <- fit_with_dots(y ~ a | task, expected_data, subset = task > 2)
  expect_equal(nobs(update(fit, method = "ml")), 456)
  fits <- lapply(
    list(expected_data[1:60, ], expected_data),
    metaridge,
    x = y ~ a | task
  )
  expect_equal(nobs(update(fits[[1]], method = "ml")), 60)
})

test_that("update() keeps adapted rows, and counts each once", {
  data <- simulate_panel_data()
  train <- data[-(1:12), ]
  fit <- adapt(metaridge(y ~ a + b | task, train, "reml"), data[1:12, ])
  expect_equal(
    coef(update(update(fit, method = "ml"), . ~ . - b + I(a^2))),
    coef(adapt(metaridge(y ~ a + I(a^2) | task, train, "ml"), data[1:12, ]))
  )
  expect_equal(
    coef(update(fit, data = data)),
    coef(metaridge(y ~ a + b | task, data, "reml"))
  )
  expect_identical(nrow(coef(update(fit, keep_data = FALSE))), 0L)
  expect_metaridge_error(update(fit, . ~ . + f), "no_data", "no column \"f\"")
  tasks <- convert_to_task_list(data)
  expect_equal(
    coef(update(adapt(metaridge(tasks[-1]), tasks[1]), method = "ml")),
    coef(adapt(metaridge(tasks[-1], method = "ml"), tasks[1]))
  )
})

test_that("re.form = NA predicts the population, without a task column", {
  fit <- metaridge(y ~ a | task, simulate_panel_data(), "reml")
  rows <- data.frame(a = c(-1, 2))
  x <- cbind(1, rows$a)
  actual <- expect_silent(predict(
    fit,
    rows,
    interval = "confidence",
    re.form = NA
  ))
  expect_equal(actual[, "fit"], drop(x %*% fixef(fit)))
  # The degrees of freedom lie between those of the tasks and of the rows.
  quantiles <- (actual[, "upr"] - actual[, "fit"]) /
    sqrt(rowSums(x %*% vcov(fit) * x))
  expect_true(all(quantiles <= qt(0.975, 39) & quantiles > qt(0.975, 60)))
  expect_equal(
    predict(fit, rows, interval = "prediction", re.form = ~0),
    suppressMessages(predict(
      fit,
      cbind(rows, task = 0),
      interval = "prediction"
    ))
  )
  expect_equal(
    predict(fit, re.form = NA),
    predict(fit, model.frame(fit), re.form = NA)
  )
  intercept_fit <- update(fit, . ~ 1)
  expect_equal(
    predict(intercept_fit, rows, re.form = NA),
    rep(intercept_fit$mu[[1]], 2)
  )
  expect_metaridge_error(
    predict(fit, re.form = ~ (1 | task)),
    "argument",
    "re.form"
  )
})

test_that("row names, weights, na.action and the seed are those of lm()", {
  data <- transform(simulate_panel_data(12, 6), w = 1:3, row_index = 1:72)
  row.names(data) <- paste0("row", 1:72)
  data$a[4] <- NA
  for (action in c(na.omit, na.exclude)) {
    fit <- metaridge(
      y ~ a | task,
      data,
      weights = w,
      subset = task < 12,
      na.action = action
    )
    peer <- lm(y ~ a, data, weights = w, subset = task < 12, na.action = action)
    expect_named(fitted(fit), names(fitted(peer)))
    expect_named(residuals(fit), names(residuals(peer)))
    expect_equal(weights(fit), weights(peer), ignore_attr = TRUE)
    expect_identical(na.action(fit), na.action(peer))
    actual <- augment(fit, data = data[72:1, ])
    expect_identical(actual$row_index, data[names(fitted(fit)), "row_index"])
    expect_equal(actual$.resid, unname(residuals(fit)))
    expect_metaridge_error(
      augment(fit, data = transform(data, y = rev(y))),
      "argument",
      "`data`"
    )
  }
  expect_identical(
    attr(simulate(fit, seed = 3), "seed"),
    structure(3, kind = as.list(RNGkind()))
  )
  draws <- simulate(fit)
  assign(".Random.seed", attr(draws, "seed"), globalenv())
  expect_identical(simulate(fit), draws)
})

test_that("wide input is rejected before it is processed", {
  data <- list2DF(setNames(rep(list(1:4), 20000), c("y", "task", 3:20000)))
  expect_metaridge_error(
    metaridge(y ~ . | task, data),
    "limit",
    "19999 columns"
  )
  formula <- reformulate(c(paste0("x", 1:5000), "(1 | task)"), "y")
  expect_metaridge_error(metaridge(formula, data), "limit", "5000 columns")
  expect_metaridge_error(
    metaridge(y ~ .^2 | task, data[1:102]),
    "limit",
    "5051 columns"
  )
  set.seed(1)
  tasks <- replicate(5, list(X = matrix(rnorm(8000), 4), y = rnorm(4)), FALSE)
  operation_count <- cpp_get_product_flops()
  expect_metaridge_error(metaridge(tasks), "rows", "number of rows \\(20\\)")
  expect_lt(cpp_get_product_flops() - operation_count, 1e7)
})

test_that("a lower L0 is suggested only if one can succeed", {
  set.seed(1)
  expect_error(
    hypercov(simulate_tasks(9, 2, diag(3)), "correlation"),
    "among 9. Use"
  )
  tasks <- simulate_tasks(9, c(5, rep(2, 8)), diag(3))
  expect_error(hypercov(tasks, "correlation", L0 = 2), "Lower `L0`")
})
