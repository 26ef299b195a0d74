test_that("equivalent spellings give one fit", {
  pupils <- make_pupils()
  compute_deviance <- function(formula) {
    metaridge(formula, pupils, "reml")$deviance
  }
  nested <- compute_deviance(y ~ x + (x | school) + (x | class))
  expect_equal(compute_deviance(y ~ x + (x | school / class)), nested)
  expect_equal(compute_deviance(y ~ x | school / class), nested)
  expect_equal(compute_deviance(y ~ x + us(x | school / class)), nested)
  diagonal <- compute_deviance(
    y ~ x + (1 | school) + (1 | class) + (0 + x | school)
  )
  expect_equal(compute_deviance(y ~ x + (x || school) + (1 | class)), diagonal)
  expect_equal(
    compute_deviance(y ~ x + diag(x | school) + (1 | class)),
    diagonal
  )
})

test_that("the task factor has most columns, then most levels", {
  pupils <- make_pupils()
  fit <- metaridge(y ~ x + (1 | school) + (1 | pupil), pupils)
  expect_identical(coef(fit), coef(fit, group = "pupil"))
  fit <- metaridge(y ~ x + (1 | pupil) + (x | school), pupils)
  expect_identical(ranef(fit), ranef(fit, group = "school"))
  expect_equal(fit$omega, 2 * VarCorr(fit, group = "school"))
  expect_identical(dim(coef(fit, group = "pupil")), c(144L, 2L))
  expect_error(
    ranef(fit, group = "class"),
    "\"school\".*\"pupil\"",
    class = "metaridge_error_argument"
  )
})

test_that("a column that only random terms have is joined once", {
  fit <- metaridge(y ~ 1 + (x | user) + (0 + x | film), make_ratings())
  expect_identical(colnames(coef(fit)), c("(Intercept)", "x"))
})

test_that("unsupported structures and methods are refused by name", {
  ratings <- make_ratings()
  expect_refusal <- function(formula, pattern, ...) {
    expect_error(
      metaridge(formula, ratings, ...),
      pattern,
      fixed = TRUE,
      class = "metaridge_error"
    )
  }
  crossed <- y ~ x + (1 | user) + (1 | film)
  expect_refusal(y ~ x + cs(x | user), "`cs()`")
  expect_refusal(y ~ x + ar1(x | user), "`ar1()`")
  expect_refusal(y ~ x + diag(x | user, hom = TRUE), "no other argument")
  expect_refusal(y ~ x | user | film, "misplaced `|`")
  expect_refusal(y ~ (1 | user) + (1 | film) + (x | film), "two")
  expect_refusal(y ~ (1 | user) + (0 | film), "`film`")
  expect_refusal(y ~ (1 | user) + (1 | I(film > 0)), "single level")
  expect_refusal(crossed, "\"moment\"", method = "moment")
  expect_refusal(crossed, "`sigma2`", sigma2 = 0)
  expect_warning(metaridge(crossed, ratings, folds = 3), "`folds`")
})

test_that("the limit counts crossed columns, and no nested ones", {
  control <- metaridge_control(max_shared_columns = 10)
  expect_error(
    metaridge(y ~ (1 | user) + (1 | film), make_ratings(), control = control),
    "16 shared columns.*GB.*`max_shared_columns`",
    class = "metaridge_error_limit"
  )
  formula <- y ~ (1 | pupil) + (1 | class) + (1 | school)
  expect_true(metaridge(formula, make_pupils(), control = control)$converged)
})

test_that("variances that the design does not identify are reported", {
  ratings <- transform(make_ratings(), row = seq_along(y), title = -film)
  expect_cause <- function(formula, cause) {
    expect_warning(
      fit <- metaridge(formula, ratings, "reml"),
      class = "metaridge_warning_unidentified"
    )
    expect_identical(fit$unidentified_cause, cause)
  }
  expect_cause(y ~ (1 | user) + (1 | row), "residual_variance")
  expect_cause(y ~ (1 | film) + (1 | title), "equal_factors")
  expect_cause(y ~ factor(film) + (1 | user) + (1 | film), "absorbed_by_mean")
  expect_cause(I(0 * y + 1) ~ (1 | user) + (1 | film), "constant_response")
})

test_that("missing ids, subsets and zero weights drop rows", {
  ratings <- make_ratings()
  formula <- y ~ x + (1 | user) + (1 | film)
  is_kept <- ratings$film > 2
  expected <- metaridge(formula, ratings[is_kept, ], "reml")
  fits <- list(
    metaridge(formula, ratings, "reml", subset = film > 2),
    metaridge(formula, ratings, "reml", weights = as.double(film > 2)),
    metaridge(
      formula,
      transform(ratings, film = ifelse(is_kept, film, NA)),
      "reml"
    )
  )
  for (fit in fits) {
    expect_equal(ranef(fit, group = "film"), ranef(expected, group = "film"))
    expect_equal(logLik(fit), logLik(expected))
  }
})

make_stores <- function() {
  set.seed(3)
  data <- data.frame(
    store = factor(rep(seq_len(min_sparse_levels), 4)),
    x = rnorm(4 * min_sparse_levels),
    z = rnorm(4 * min_sparse_levels),
    week = sample(25, 4 * min_sparse_levels, TRUE),
    w = rexp(4 * min_sparse_levels) + 0.1
  )
  data$y <- rnorm(min_sparse_levels)[data$store] +
    (1 + data$x) * rnorm(25)[data$week] +
    rnorm(nrow(data))
  data
}

test_that("a sparse fixed factor gives the fit of its dense columns", {
  stores <- make_stores()
  formula <- y ~ x + store + z + (1 | week)
  dense_stores <- stores
  contrasts(dense_stores$store) <- contr.treatment(levels(stores$store))
  for (method in c("reml", "ml")) {
    fit <- metaridge(formula, stores, method, weights = w)
    dense <- metaridge(formula, dense_stores, method, weights = w)
    expect_identical(fit$shape$column_count, 3L)
    expect_null(dense$design_spec$sparse_factors)
    expect_equal(logLik(fit), logLik(dense))
    expect_equal(coef(fit), coef(dense), tolerance = 1e-5)
    expect_equal(vcov(fit), vcov(dense), tolerance = 1e-5)
  }
  new <- transform(stores[c(1, 7, 9), ], week = c(1, 2, 99))
  expect_equal(
    compute_confidence_scale(fit, new),
    compute_confidence_scale(dense, new),
    tolerance = 1e-5
  )
  context <- transform(stores[1:5, ], week = 99)
  expect_equal(
    predict(fit, new, context),
    predict(dense, new, context),
    tolerance = 1e-5
  )
  expect_equal(
    predict(fit, new, re.form = NA),
    predict(dense, new, re.form = NA),
    tolerance = 1e-5
  )
  expect_equal(
    predict(
      update(fit, keep_data = FALSE),
      new,
      re.form = NA,
      interval = "confidence"
    ),
    predict(fit, new, re.form = NA, interval = "confidence")
  )
  expect_equal(
    diag(vcov(fit, task = 2)),
    diag(vcov(dense, task = 2)),
    tolerance = 1e-4
  )
  expect_equal(
    summary(update(fit, method = "reml"))$coefficients[, "df"],
    summary(update(dense, method = "reml"))$coefficients[, "df"],
    tolerance = 0.01
  )
})

test_that("a large fixed factor that other columns explain stays dense", {
  stores <- transform(make_stores(), size = sqrt(as.integer(store)))
  fit <- metaridge(y ~ store + size + (1 | week), stores, "reml")
  expect_identical(summary(fit)$aliased, "size")
})
