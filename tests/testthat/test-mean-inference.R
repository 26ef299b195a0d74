# Unbalanced tasks. `w` is constant within a task, and `z` and `v` have no
# variance between tasks, so fits are often singular.
simulate_unbalanced_data <- function(seed, task_count = 12) {
  set.seed(seed)
  task <- rep(seq_len(task_count), sample(2:12, task_count, TRUE))
  draw_rows <- function() rnorm(length(task))
  draw_tasks <- function() rnorm(task_count)[task]
  data <- data.frame(
    task,
    x = draw_rows(),
    z = draw_rows(),
    v = draw_rows(),
    w = draw_tasks()
  )
  data$y <- draw_tasks() + 0.3 * draw_tasks() * data$x + draw_rows()
  data
}

get_test_table <- function(fit) summary(fit)$coefficients

build_dense_covariance <- function(fit, x, task, weights = 1) {
  z <- x[, colnames(VarCorr(fit)), drop = FALSE]
  z %*%
    VarCorr(fit) %*%
    t(z) *
    outer(task, task, "==") +
    diag(sigma(fit)^2 / weights, length(task))
}

# Bell and McCaffrey's estimator on whitened rows, from N x N matrices.
compute_reference_cr2 <- function(fit, x, y, task, weights = 1) {
  root <- t(chol(build_dense_covariance(fit, x, task, weights)))
  x <- forwardsolve(root, x)
  solver <- solve(crossprod(x), t(x))
  annihilator <- diag(length(y)) - x %*% solver
  # For each task, the map from the errors to its adjusted score.
  maps <- lapply(split(seq_along(y), task), function(rows) {
    parts <- eigen(annihilator[rows, rows], symmetric = TRUE)
    adjustment <- parts$vectors %*% (t(parts$vectors) / sqrt(parts$values))
    solver[, rows, drop = FALSE] %*% adjustment %*% annihilator[rows, ]
  })
  scores <- sapply(maps, `%*%`, forwardsolve(root, y))
  df <- vapply(
    seq_len(ncol(x)),
    function(j) {
      form <- crossprod(sapply(maps, function(map) map[j, ]))
      sum(diag(form))^2 / sum(form^2)
    },
    1
  )
  list(vcov = tcrossprod(scores), df = df)
}

test_that("REML and ML give lmerTest's table, at singular fits and with `||`", {
  skip_if_not_installed("lmerTest")
  formulas <- c(
    y ~ x + z + w + v + (x + z | task),
    y ~ x + z + w + (x + z || task),
    y ~ x + w + (1 | task) + (0 + x + z | task)
  )
  singular_count <- 0
  for (seed in 1:3) {
    data <- simulate_unbalanced_data(seed)
    for (formula in formulas) {
      for (method in c("reml", "ml")) {
        fit <- metaridge(formula, data, method)
        control <- lme4::lmerControl("bobyqa", check.conv.singular = "ignore")
        reference <- lmerTest::lmer(
          formula,
          data,
          REML = method == "reml",
          control = control
        )
        expected <- coef(summary(reference))
        expect_identical(dimnames(get_test_table(fit)), dimnames(expected))
        expect_lt(max(abs(get_test_table(fit) / expected - 1)), 1e-3)
        singular_count <- singular_count + (fit$rank < 3)
      }
    }
  }
  expect_gt(singular_count, 5)
})

test_that("balanced designs have the degrees of freedom of ANOVA", {
  growth <- as.data.frame(nlme::Orthodont)
  get_df <- function(...) {
    unname(get_test_table(metaridge(..., data = growth))[, "df"])
  }
  for (method in c("reml", "auto")) {
    expect_close(
      get_df(distance ~ age | Subject, method = method),
      c(26, 26),
      1e-5
    )
  }
  expect_close(
    get_df(distance ~ I(age - 11) + (1 | Subject), method = "reml"),
    c(26, 80),
    1e-5
  )
  known_noise <- get_df(
    distance ~ I(age - 11) + (1 | Subject),
    method = "reml",
    sigma2 = 2
  )
  expect_close(known_noise[1], 26, 1e-5)
  expect_gt(known_noise[2], 1e10)
})

test_that("with no variance between tasks, REML gives the table of lm()", {
  data <- data.frame(
    task = rep(1:6, each = 4),
    y = c(-3, 1, 2, 4) + rep(1:6, each = 4) / 100
  )
  fit <- metaridge(y ~ 1 | task, data, "reml")
  expect_identical(fit$rank, 0L)
  expect_close(confint(fit), confint(lm(y ~ 1, data)))
  expect_identical(get_test_table(update(fit, sigma2 = 9))[, "df"], Inf)
})

test_that("the other methods give CR2 and its degrees of freedom", {
  for (task_count in c(8, 60)) {
    data <- simulate_unbalanced_data(1, task_count)
    data$weight <- runif(nrow(data), 0.5, 2)
    x <- model.matrix(~ x + z + w, data)
    for (method in c("auto", "moment", "correlation")) {
      fit <- metaridge(
        y ~ x + z + w + (x | task),
        data,
        method,
        weights = weight
      )
      expected <- compute_reference_cr2(fit, x, data$y, data$task, data$weight)
      expect_close(vcov(fit), expected$vcov)
      expect_close(get_test_table(fit)[, "df"], expected$df)
    }
  }
})

test_that("CR2 is clubSandwich's, also where tasks share a design", {
  skip_if_not_installed("clubSandwich")
  growth <- as.data.frame(nlme::Orthodont)[-c(3, 50, 51), ]
  fit <- metaridge(
    distance ~ age * Sex + (age | Subject),
    growth,
    "moment",
    lambda = 0
  )
  x <- model.matrix(~ age * Sex, growth)
  root <- t(chol(build_dense_covariance(fit, x, growth$Subject)))
  whitened <- lm(
    forwardsolve(root, growth$distance) ~ 0 + forwardsolve(root, x)
  )
  expected <- clubSandwich::coef_test(whitened, "CR2", cluster = growth$Subject)
  expect_close(
    get_test_table(fit)[, -4],
    as.matrix(as.data.frame(expected)[c("beta", "SE", "df_Satt", "p_Satt")])
  )
})

test_that("the approximate degrees of freedom of a wide model are within 2%", {
  set.seed(1)
  task <- rep(1:170, rep(2:6, 34))
  x <- cbind(`(Intercept)` = 1, matrix(rnorm(length(task) * 32), ncol = 32))
  y <- rnorm(170)[task] + rnorm(length(task))
  fit <- metaridge(
    y ~ x + (1 | task),
    list(y = y, x = unname(x[, -1]), task = task),
    "moment",
    lambda = 0
  )
  expected <- compute_reference_cr2(fit, x, y, task)
  expect_close(vcov(fit), expected$vcov)
  expect_lt(max(abs(get_test_table(fit)[, "df"] / expected$df - 1)), 0.02)
})

test_that("a large covariance takes the cluster-robust degrees of freedom", {
  set.seed(1)
  tasks <- simulate_tasks(150, 40, diag(25, 25))
  df <- get_test_table(metaridge(tasks, method = "reml"))[, "df"]
  # With tasks this long, each coefficient has nearly L - 1.
  expect_true(all(df > 140 & df <= 149))
})

test_that("a coefficient that one task determines keeps the model's variance", {
  data <- simulate_unbalanced_data(2, 40)
  data$is_first <- data$task == 1
  fit <- metaridge(y ~ is_first + (1 | task), data, "moment", lambda = 0)
  first_variance <- c(VarCorr(fit)) + sigma(fit)^2 / sum(data$is_first)
  expect_close(sum(vcov(fit)), first_variance)
  expect_true(all(get_test_table(fit)[, "df"] > 20))
})

test_that("the tests depend neither on stored rows nor on adapted ones", {
  data <- simulate_unbalanced_data(3)
  for (method in all_methods) {
    fit <- metaridge(y ~ x + w + (x | task), data, method)
    expected <- get_test_table(fit)
    small <- restore_copy(update(fit, keep_data = FALSE))
    expect_close(get_test_table(small), expected, 1e-9)
    expect_close(vcov(small), vcov(fit), 1e-9)
    expect_identical(
      get_test_table(adapt(fit, simulate_unbalanced_data(4))),
      expected
    )
  }
})

test_that("summary(), tidy(), confint() and vcov() agree", {
  data <- transform(simulate_unbalanced_data(5), copy = 2 * x)
  for (method in c("auto", "reml")) {
    fit <- metaridge(y ~ x + copy + w + (x | task), data, method)
    table <- get_test_table(fit)
    expect_true(all(is.na(table["copy", -1])))
    expect_equal(table[, "Std. Error"], sqrt(diag(vcov(fit))))
    margin <- qt(0.95, table[, "df"]) * table[, "Std. Error"]
    bounds <- cbind(`5 %` = fixef(fit) - margin, `95 %` = fixef(fit) + margin)
    expect_equal(confint(fit, level = 0.9), bounds)
    tidied <- tidy(fit, "fixed", conf.int = TRUE, conf.level = 0.9)
    columns <- c(
      "estimate",
      "std.error",
      "df",
      "statistic",
      "p.value",
      "conf.low",
      "conf.high"
    )
    expect_equal(
      as.matrix(tidied[columns]),
      cbind(table, bounds),
      ignore_attr = TRUE
    )
    expect_output(print(summary(fit)), "Pr(>|t|)", fixed = TRUE)
    expect_identical(dim(get_test_table(update(fit, mean = FALSE))), c(0L, 5L))
    expect_identical(
      dim(confint(update(fit, mean = FALSE, keep_data = FALSE))),
      c(0L, 2L)
    )
  }
})
