test_that("every method gives its pinned fit", {
  expected <- readRDS(test_path("fixtures", "pinned-fits.rds"))
  actual <- compute_pinned_fits()
  expect_named(actual, names(expected))
  for (name in names(expected)) {
    expect_equal(
      actual[[name]],
      expected[[name]],
      tolerance = 1e-8,
      info = name
    )
  }
})
