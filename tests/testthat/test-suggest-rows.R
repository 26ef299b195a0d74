# Tries every row at each step, and inverts the covariance of the labels.
select_reference_rows <- function(
  fit,
  z,
  size,
  known = NULL,
  weights = rep(1, nrow(z))
) {
  prior <- VarCorr(fit)
  sum_variances <- function(rows) {
    labelled <- rbind(known, sqrt(weights[rows]) * z[rows, , drop = FALSE])
    cross <- z %*% prior %*% t(labelled)
    covariance <- labelled %*%
      prior %*%
      t(labelled) +
      diag(sigma(fit)^2, nrow(labelled))
    sum(diag(z %*% prior %*% t(z) - cross %*% solve(covariance, t(cross))))
  }
  selected <- integer()
  for (step in seq_len(size)) {
    others <- setdiff(seq_len(nrow(z)), selected)
    totals <- vapply(others, function(row) sum_variances(c(selected, row)), 1)
    selected <- c(selected, others[which.min(totals)])
  }
  selected
}

test_that("rows are those of a dense greedy search, in new and known tasks", {
  fit_data <- simulate_panel_data(30, 6)
  fit <- metaridge(y ~ a + b + f | task, fit_data, "reml")
  candidates <- simulate_panel_data(2, 25, seed = 2)[sample(50), ]
  candidates$task <- c(3, 99)[candidates$task]
  candidates$weight <- exp(rnorm(50))
  build_design <- function(data) model.matrix(~ a + b + f, data)
  for (weights in list(rep(1, 50), candidates$weight)) {
    expected <- lapply(c(3, 99), function(task) {
      rows <- which(candidates$task == task)
      known <- build_design(fit_data)[fit_data$task == task, ]
      rows[select_reference_rows(
        fit,
        build_design(candidates)[rows, ],
        7,
        known,
        weights[rows]
      )]
    })
    expect_identical(
      expect_silent(suggest_rows(fit, candidates, 7, weights)),
      unlist(expected)
    )
  }
  weighted <- update(fit, data = cbind(fit_data, weight = 1), weights = weight)
  expect_identical(suggest_rows(weighted, candidates, 7), unlist(expected))
})

test_that("adapted rows count as if they had been suggested", {
  fit <- metaridge(
    y ~ a + b + f | task,
    simulate_panel_data(),
    "reml",
    keep_data = FALSE
  )
  candidates <- transform(simulate_panel_data(1, 40, seed = 2), task = 99)
  rows <- suggest_rows(fit, candidates, 4)
  expect_identical(
    suggest_rows(adapt(fit, candidates[rows[1:2], ]), candidates, 2),
    rows[3:4]
  )
  expect_identical(suggest_rows(fit, candidates[c("a", "b", "f")], 4), rows)
})

test_that("a task list gives each task's row indices", {
  tasks <- convert_to_task_list(simulate_panel_data())
  fit <- metaridge(tasks[1:30], method = "reml")
  expected <- lapply(tasks[31:33], function(task) {
    select_reference_rows(fit, task$X, 3)
  })
  expect_identical(
    suggest_rows(fit, lapply(tasks[31:33], `[`, "X"), 3),
    expected
  )
})

test_that("NA rows are skipped, ties take the first row, and size is capped", {
  fit <- metaridge(y ~ a + (1 | task), simulate_panel_data(), "reml")
  candidates <- data.frame(a = c(NA, 1, 2, 3))
  expect_identical(suggest_rows(fit, candidates, 2), 2:3)
  expect_identical(suggest_rows(fit, candidates, 10), 2:4)
  expect_identical(
    suggest_rows(fit, candidates, 3, c(1, 0, 1, 1)),
    c(3L, 4L, 2L)
  )
  expect_identical(suggest_rows(fit, candidates[0, , drop = FALSE]), integer())
  expect_metaridge_error(suggest_rows(fit, candidates, 0), "argument", "size")
  expect_metaridge_error(
    suggest_rows(fit, data.frame(b = 1)),
    "column",
    "candidates"
  )
  expect_metaridge_error(
    suggest_rows(fit, candidates, weights = NA_real_),
    "weights"
  )
})
