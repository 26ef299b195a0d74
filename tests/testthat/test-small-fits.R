test_that("ids are indexed as by match() and sort(), in any order", {
  set.seed(1)
  pools <- list(
    c(-3L, 0L, 7L, .Machine$integer.max),
    c(-0.5, 0, 2, 1e10),
    sample.int(1e6, 5000),
    sprintf("id%d", 1:5000),
    as.Date("2020-01-01") + 0:9,
    c(TRUE, FALSE)
  )
  for (pool in pools) {
    shuffled <- pool[sample.int(length(pool), 20000, TRUE)]
    sorted <- sort(shuffled, method = "radix")
    for (ids in list(shuffled, sorted, rev(sorted), c(sorted, sorted))) {
      expect_identical(index_tasks(ids)$index, match(ids, unique(sorted)))
    }
  }
  expect_identical(index_tasks(c(0, 1, -0, 1))$index, c(1L, 2L, 1L, 2L))
})

test_that("a design of numeric columns is that of model.matrix()", {
  set.seed(1)
  data <- data.frame(
    y = rnorm(9),
    a = rnorm(9),
    `b c` = 1:9,
    check.names = FALSE
  )
  for (formula in c(
    y ~ 1,
    y ~ `b c` + a,
    y ~ 0 + a + offset(a^2) + log(`b c`),
    y ~ a * `b c`,
    y ~ a + `b c` - a
  )) {
    frame <- model.frame(formula, data)
    terms <- delete.response(terms(frame))
    expected <- model.matrix(terms, frame)
    actual <- build_design_matrices(list(terms), frame)[[1]]
    rownames(expected) <- rownames(actual) <- NULL
    expect_identical(actual, expected)
  }
})
