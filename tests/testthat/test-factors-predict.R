ratings <- make_ratings()
rating_groups <- c("user", "film")
rating_formula <- y ~ x + (x | user) + (1 | film)

test_that("known and unseen levels have the dense means and variances", {
  fit <- metaridge(rating_formula, ratings, weights = w)
  new <- data.frame(user = c("u001", "new"), film = c(1, 1, 99, 99), x = 1:4)
  expected <- predict_by_kriging(fit, rating_groups, ratings, new, ratings$w)
  expect_message(
    expect_message(actual <- predict(fit, new), "1 task"),
    "1 level of `film`"
  )
  expect_equal(actual, expected$mean)
  expect_equal(compute_confidence_scale(fit, new)^2, expected$variance)
})

test_that("the population prediction needs no grouping column", {
  fit <- metaridge(rating_formula, ratings)
  new <- data.frame(x = 2)
  bounds <- predict(fit, new, re.form = NA, interval = "confidence")
  se <- sqrt(drop(c(1, 2) %*% vcov(fit) %*% c(1, 2)))
  expected <- sum(fixef(fit) * c(1, 2)) + c(0, -1, 1) * qt(0.975, 14) * se
  expect_equal(c(bounds), expected, tolerance = 1e-4)
  unseen <- cbind(new, user = "new", film = 99)
  expect_equal(
    predict(fit, new, re.form = NA, interval = "prediction"),
    suppressMessages(predict(fit, unseen, interval = "prediction"))
  )
})

test_that("a new user is solved jointly with new films, and the rest is held", {
  fit <- metaridge(rating_formula, ratings)
  context <- data.frame(user = "new", film = c(1, 2, 99, 99), x = 1:4, y = 4:1)
  adapted <- adapt(fit, context)
  films <- ranef(fit, group = "film")
  expect_identical(ranef(adapted, group = "film")[1:15, , drop = FALSE], films)
  expect_identical(ranef(adapted)[1:40, ], ranef(fit))
  z <- cbind(1, context$x, context$film == 99)
  prior <- diag(c(0, 0, VarCorr(fit, group = "film")))
  prior[1:2, 1:2] <- VarCorr(fit)
  residuals <- context$y - z[, 1:2] %*% fixef(fit) - c(films[1:2], 0, 0)
  covariance <- z %*% prior %*% t(z) + diag(sigma(fit)^2, 4)
  expect_equal(
    unname(c(ranef(adapted)["new", ], ranef(adapted, group = "film")["99", ])),
    drop(prior %*% t(z) %*% solve(covariance, residuals))
  )
  in_steps <- adapt(adapt(fit, context[c(1, 3), ]), context[c(2, 4), ])
  expect_equal(predict(in_steps, context), predict(adapted, context))
  expect_equal(predict(fit, context, context), predict(adapted, context))
  expect_equal(predict(update(adapted), context), predict(adapted, context))
  # The scale is the root of the posterior mean of the squared error.
  labelled <- rbind(ratings[names(context)], context)
  exact <- predict_by_kriging(fit, rating_groups, labelled, context)
  expect_equal(
    compute_confidence_scale(adapted, context)^2,
    exact$variance + (exact$mean - predict(adapted, context))^2
  )
})

test_that("a new school with new pupils is adapted as one block", {
  pupils <- make_pupils()
  groups <- c("pupil", "class", "school")
  context <- pupils[pupils$school == 12 & pupils$x < 2, ]
  new <- pupils[pupils$school == 12 & pupils$x == 2, ]
  for (formula in c(
    y ~ x + (1 | pupil) + (1 | class) + (1 | school),
    y ~ x + (1 | pupil) + (1 | class) + (x | school)
  )) {
    fit <- metaridge(formula, pupils[pupils$school < 12, ])
    compute_mean <- function(data) drop(cbind(1, data$x) %*% fixef(fit))
    covariance <- compute_random_covariance(fit, groups, context) +
      diag(sigma(fit)^2, nrow(context))
    expected <- compute_mean(new) +
      compute_random_covariance(fit, groups, new, context) %*%
        solve(covariance, context$y - compute_mean(context))
    expect_equal(predict(fit, new, context), unname(drop(expected)))
    small <- update(fit, keep_data = FALSE)
    expect_equal(
      predict(small, new, context, "prediction"),
      predict(fit, new, context, "prediction"),
      tolerance = 0.05
    )
  }
})

test_that("a known task's nested levels adapt with it", {
  pupils <- make_pupils()
  is_late <- pupils$school == 1 & pupils$x == 2
  fit <- metaridge(y ~ x + (1 | pupil) + (x | school), pupils[!is_late, ])
  school <- pupils[pupils$school == 1, ]
  mean <- drop(cbind(1, school$x) %*% fixef(fit))
  covariance <- compute_random_covariance(fit, c("pupil", "school"), school)
  expected <- mean +
    covariance %*% solve(covariance + diag(sigma(fit)^2, 36), school$y - mean)
  expect_equal(predict(fit, school, pupils[is_late, ]), unname(drop(expected)))
})

test_that("a fit without data keeps the shared levels, and no task", {
  fit <- metaridge(rating_formula, ratings)
  small <- metaridge(rating_formula, ratings, keep_data = FALSE)
  expect_length(grepRaw("u001", serialize(small, NULL), fixed = TRUE), 0)
  expect_equal(ranef(small, group = "film"), ranef(fit, group = "film"))
  context <- data.frame(user = "new", film = 1:4, x = 1:4, y = 4:1)
  new <- data.frame(user = "new", film = c(5, 99), x = 0)
  predict_new <- function(fit) {
    suppressMessages(predict(fit, new, context, "prediction"))
  }
  expect_equal(predict_new(small)[, "fit"], predict_new(fit)[, "fit"])
  expect_equal(predict_new(small), predict_new(fit), tolerance = 0.05)
  expect_identical(
    predict_new(unserialize(serialize(small, NULL))),
    predict_new(small)
  )
  expect_error(tidy(small, "ran_vals"), class = "metaridge_error_no_data")
})

test_that("every level's standard errors are those of the dense posterior", {
  fit <- metaridge(rating_formula, ratings, "reml")
  x <- cbind(1, ratings$x)
  users <- outer(ratings$user, rownames(ranef(fit)), "==")
  design <- cbind(x, users, users * ratings$x, outer(ratings$film, 1:15, "=="))
  precision <- diag(c(double(82), rep(1 / VarCorr(fit, group = "film"), 15)))
  precision[3:82, 3:82] <- solve(VarCorr(fit)) %x% diag(40)
  covariance <- solve(crossprod(design) / sigma(fit)^2 + precision)
  values <- tidy(fit, "ran_vals")
  expect_identical(unique(values$group), rating_groups)
  expect_equal(values$std.error, sqrt(diag(covariance))[-(1:2)])
  first_user <- diag(97)[1:2, ] + diag(97)[c(3, 43), ]
  expected <- first_user %*% covariance %*% t(first_user)
  expect_equal(unname(vcov(fit, task = "u001")), expected)
  coefficients <- tidy(fit, "ran_coefs")
  expect_equal(
    coefficients$std.error[coefficients$level == "u001"],
    sqrt(diag(expected))
  )
})

test_that("summaries list every factor", {
  fit <- metaridge(rating_formula, ratings)
  parameters <- tidy(fit, "ran_pars")
  expect_identical(parameters$group, c(rep("user", 3), "film", "Residual"))
  expect_equal(parameters$estimate[4]^2, c(VarCorr(fit, group = "film")))
  expect_output(print(fit), "15 levels of film")
  expect_output(print(summary(fit)), "Between levels of film")
  expect_named(augment(fit), c("y", "x", "user", "film", ".fitted", ".resid"))
  expect_equal(augment(fit)$.resid, unname(residuals(fit)))
})

test_that("simulations have the covariance of every factor", {
  fit <- metaridge(rating_formula, ratings)
  draws <- t(simulate(fit, 2000, seed = 1)[1:30, ])
  expected <- compute_random_covariance(fit, rating_groups, ratings[1:30, ]) +
    diag(sigma(fit)^2, 30)
  scale <- sqrt(outer(diag(expected), diag(expected)))
  expect_lt(max(abs(cov(draws) - expected) / scale), 0.11)
  mean <- drop(cbind(1, ratings$x[1:30]) %*% fixef(fit))
  expect_lt(max(abs(colMeans(draws) - mean) / sqrt(diag(expected))), 0.08)
})

test_that("cross-validation measures the gain from a second factor", {
  data <- make_ratings(60, 15, 900)
  results <- cv_metaridge(rating_formula, data, context_size = c(0, 5))$results
  single <- cv_metaridge(y ~ x | user, data, context_size = c(0, 5))$results
  is_fit <- results$model == "metaridge"
  expect_equal(results$mse[!is_fit], single$mse[!is_fit])
  expect_lt(results$mse[is_fit][2], 0.6 * single$mse[is_fit][2])
  expect_equal(results$coverage[is_fit], c(0.95, 0.95), tolerance = 0.04)
})
