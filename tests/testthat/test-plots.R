# The strings of a plot with their positions, from an uncompressed PDF.
record_text <- function(code) {
  path <- tempfile(fileext = ".pdf")
  on.exit(unlink(path))
  pdf(path, compress = FALSE, useKerning = FALSE)
  tryCatch(code, finally = dev.off())
  lines <- grep(
    " Tj$",
    readLines(path, warn = FALSE),
    value = TRUE,
    useBytes = TRUE
  )
  pattern <- "([-0-9.]+) ([-0-9.]+) Tm \\((.*)\\) Tj$"
  result <- utils::strcapture(
    pattern,
    lines,
    data.frame(x = 1, y = 1, text = "")
  )
  result$text <- gsub("\\", "", result$text, fixed = TRUE)
  result
}

test_that("the caterpillar plot labels the tasks in sorted order", {
  fit <- metaridge(distance ~ age | Subject, nlme::Orthodont, "reml")
  drawn <- record_text(plot(fit, "caterpillar", terms = "age", level = 0.8))
  labels <- drawn[drawn$text %in% rownames(ranef(fit)), ]
  expect_identical(
    labels$text[order(labels$y)],
    names(sort(ranef(fit)[, "age"]))
  )
  expect_match(drawn$text, "80% interval", all = FALSE)
  expect_metaridge_error(
    plot(fit, "caterpillar", terms = "Sex"),
    "argument",
    "terms"
  )
  expect_metaridge_error(
    plot(update(fit, keep_data = FALSE), "caterpillar"),
    "no_data"
  )
  expect_warning(
    record_text(plot(fit, "residuals", level = 0.5)),
    class = "metaridge_warning_ignored_argument"
  )
})

test_that("among many tasks, the extreme ones are labelled", {
  data <- transform(simulate_panel_data(500, 4), task = paste0("t", task))
  fit <- metaridge(y ~ a + (1 | task), data, "reml")
  drawn <- record_text(plot(fit, "caterpillar"))
  effects <- ranef(fit)[, 1]
  expect_true(all(
    names(effects)[c(which.min(effects), which.max(effects))] %in% drawn$text
  ))
  # The labels have a font size of 8 points.
  expect_gt(min(diff(sort(drawn$y[drawn$text %in% names(effects)]))), 8)
})

test_that("the shrinkage panel labels tasks", {
  fit <- metaridge(distance ~ age | Subject, nlme::Orthodont, "reml")
  drawn <- record_text(plot(fit, "shrinkage"))$text
  expect_gt(mean(rownames(ranef(fit)) %in% drawn), 0.8)
})

test_that("one varying coefficient has no correlation panel", {
  fit <- metaridge(distance ~ age + (1 | Subject), nlme::Orthodont)
  expect_false(any(grepl("Correlation", record_text(plot(fit))$text)))
  expect_metaridge_error(plot(fit, "correlation"), "argument", "2 varying")
})

test_that("an axis title is left of wide tick labels", {
  fit <- metaridge(I(1e5 * distance) ~ age | Subject, nlme::Orthodont)
  drawn <- record_text(plot(fit, "residuals"))
  title <- drawn$text == "Residual"
  expect_gt(min(drawn$x[!title]), drawn$x[title] + 3)
})

test_that("a cross-validation draws its panels and restores par()", {
  cv <- cv_metaridge(distance ~ age | Subject, nlme::Orthodont)
  drawn <- record_text({
    before <- par("mar", "mfrow")
    plot(cv)
    expect_identical(par("mar", "mfrow"), before)
  })
  expect_true(all(
    c("Gain over each baseline", "Coverage of 95% intervals", "pooled") %in%
      drawn$text
  ))
})
