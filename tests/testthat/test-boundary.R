test_that("the core rejects every value of the wrong type or shape", {
  fit <- metaridge(y ~ a | task, simulate_panel_data(10, 4), "reml")
  model <- fit$standardised_model
  rows <- fit$task_table$rows
  effects <- fit$task_table$effects
  control <- metaridge_control()
  expect_length(cpp_predict_rows(rows, model, effects, control), 40)
  bad_rows <- list(
    x = cbind(rows$x, 1),
    x = rows$x[, 1, drop = FALSE],
    x = matrix(1L, 40, 2),
    y = rows$y[-1],
    sizes = rows$sizes + 1L,
    sizes = c(-4L, 12L, rows$sizes[-(1:2)]),
    order = 2:41,
    order = 1:39
  )
  for (i in seq_along(bad_rows)) {
    changed <- replace(rows, names(bad_rows)[i], bad_rows[i])
    expect_error(cpp_compute_effects(changed, model, control), "type or shape")
  }
  for (name in c("transform", "scale", "covariance_factor", "mean")) {
    changed <- replace(model, name, list(matrix(1, 7, 7)))
    expect_error(cpp_predict_rows(rows, changed, effects, control), "or shape")
  }
  expect_error(cpp_predict_rows(rows, model, effects[-1, ], control), "effects")
  expect_error(cpp_compute_tcrossprod(diag(2), diag(3), control), "`b`")
  expect_error(cpp_compute_eigenvalues(matrix(1, 2, 3), control), "`a`")
})

test_that("a failed R allocation runs the core's destructors", {
  skip_on_cran()
  # A scope adds its flops to the count when it is destroyed.
  output <- run_script(c(
    "core <- asNamespace('metaridge')",
    "control <- core$metaridge_control()",
    "a <- matrix(1, 4000, 2)",
    "invisible(mem.maxVSize(gc()[2, 4] + 20))",
    "result <- try(core$cpp_compute_tcrossprod(a, a, control), silent = TRUE)",
    "cat(class(result), core$cpp_get_product_flops() == 2 * 2 * 4000^2)"
  ))
  expect_identical(output, "try-error TRUE")
})
