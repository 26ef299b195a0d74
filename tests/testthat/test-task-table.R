# Ids, rows and effects in a table with an index, summaries and segments.

simulate_large_tasks <- function(sizes, has_scales = FALSE) {
  task <- sample(rep(seq_along(sizes), sizes))
  scales <- exp(has_scales * rnorm(length(sizes)))[task]
  data <- data.frame(task, a = rnorm(length(task)), b = rnorm(length(task), 5))
  effects <- matrix(rnorm(2 * length(sizes)), ncol = 2)[task, ]
  data$y <- 10 +
    data$b +
    scales * (effects[, 1] + effects[, 2] * data$a + rnorm(length(task)))
  data
}

# The fit with `rows` in one batch, whose predictions read every labelled row.
adapt_without_summaries <- function(fit, rows) {
  fit <- adapt(fit, rows)
  table <- fit$task_table
  table["summaries"] <- list(NULL)
  table$segments[[1]]["summaries"] <- list(NULL)
  indices <- table$segments[[1]]$task_indices
  labelled <- collect_labelled_rows(table, indices, fit$shape$column_count)
  table$segments[[1]]$effects <- compute_task_effects(
    stack_tasks(labelled, length(indices)),
    fit$standardised_model,
    metaridge_control()
  )
  fit$task_table <- table
  fit
}

test_that("summaries give the posterior of all of a task's rows", {
  set.seed(1)
  data <- simulate_large_tasks(c(600, 400, 250, rep(12, 60)), TRUE)
  # The third task passes the limit of a summary; the last two are new.
  added <- simulate_large_tasks(c(3, 0, 12, 2, rep(0, 59), 300, 4))
  # In the second task, the slope is not identified.
  data$a[data$task == 2] <- 1
  queries <- data.frame(task = c(1:4, 64:66), a = 1:7, b = 4, y = 15)
  fits <- list(
    metaridge(y ~ a + b | task, data),
    metaridge(y ~ b + a + (a | task), data),
    metaridge(y ~ b + (a | task), data, "reml", weights = b^2),
    metaridge(y ~ s(a) + b + (a | task), data),
    metaridge(y ~ a + b | task, data, "moment")
  )
  expect_false(is.null(fits[[1]]$task_scales) || is.null(fits[[2]]$task_scales))
  for (fit in fits) {
    expect_equal(which(lengths(fit$task_table$summaries) > 0), 1:2)
    expected <- adapt_without_summaries(fit, added)
    for (batch in split(added, cut(seq_len(nrow(added)), c(0, 280, 310:321)))) {
      fit <- adapt(fit, batch)
    }
    for (compute in list(
      function(fit) coef(fit)[as.character(1:65), ],
      function(fit) predict(fit, queries, interval = "prediction"),
      function(fit) predict(fit, queries, type = "log_density"),
      function(fit) vcov(fit, task = 1),
      function(fit) suggest_rows(fit, transform(queries, task = 1), 3)
    )) {
      suppressMessages(
        expect_equal(compute(fit), compute(expected), tolerance = 1e-9)
      )
    }
  }
})

test_that("tasks with one design have their own summaries", {
  set.seed(2)
  x <- cbind(1, rnorm(300))
  tasks <- lapply(stats::setNames(nm = letters), function(name) {
    list(X = x, y = exp(rnorm(1)) * drop(x %*% rnorm(2) + rnorm(300)))
  })
  fit <- metaridge(tasks)
  added <- list(
    c = list(X = x[1:2, ], y = 1:2),
    b = list(X = x[1:2, ], y = 3:4)
  )
  expect_equal(
    predict(fit, tasks[1:4], added, "prediction"),
    predict(adapt_without_summaries(fit, added), tasks[1:4], NULL, "prediction")
  )
  added$b$y[2] <- tasks$b$y[2]
  expect_message(adapt(fit, added), "^1 labelled row equals")
})

test_that("a chain of one-row batches equals one batch, in few segments", {
  set.seed(3)
  data <- simulate_large_tasks(rep(6, 40))
  added <- simulate_large_tasks(c(rep(0, 30), 150, rep(3, 50)))
  added$task <- paste0(ifelse(added$task > 40, "new", ""), added$task)
  fit <- chained <- metaridge(y ~ a | task, data, "reml")
  for (i in seq_len(nrow(added))) {
    chained <- adapt(chained, added[i, ])
  }
  expect_lte(length(chained$task_table$segments), 3)
  ids <- union(1:40, added$task)
  expect_identical(rownames(coef(chained)), ids)
  expect_equal(coef(chained), coef(adapt(fit, added))[ids, ])
  expect_equal(
    predict(chained, added, interval = "confidence"),
    predict(fit, added, added, "confidence")
  )
  expect_equal(coef(update(chained)), coef(chained))
  expect_identical(coef(fit), coef(metaridge(y ~ a | task, data, "reml")))
})

test_that("repeated rows are counted in tasks with summaries", {
  set.seed(4)
  data <- simulate_large_tasks(c(500, 300, rep(5, 20)))
  data$y <- round(data$y - 15)
  added <- transform(data[data$task == 2, ], task = 99)
  fit <- adapt(metaridge(y ~ a | task, data, "reml"), added)
  rows <- rbind(
    data[data$task == 1 & data$y == 0, ][1:2, ],
    data[data$task == 3, ][1, ],
    added[1:2, ]
  )
  rows$y[1] <- -rows$y[1]
  expect_message(adapt(fit, rows), "^5 labelled rows equal")
  expect_message(adapt(fit, transform(rows, a = a * (1 + 1e-14))), "^5 label")
  expect_no_message(adapt(fit, transform(rows, a = a * (1 + 1e-8))))
  expect_no_message(adapt(fit, transform(rows[1:2, ], task = 2)))
})

test_that("the index finds every id, and every similar id", {
  skip_if_not(l10n_info()[["UTF-8"]])
  set.seed(5)
  data <- simulate_large_tasks(rep(3, 200))
  text <- c(paste0("Store ", 1:197), "Z\u00fcrich", "\uff21bc", "St. Gallen.")
  for (ids in list(
    text,
    factor(text, sample(text)),
    sample(1e6, 200),
    c(-1e15, rnorm(198, sd = 1e3), 1e9 + 1 / 3),
    as.Date("2020-01-01") + sample(200)
  )) {
    rows <- transform(data, task = ids[task])
    fit <- metaridge(y ~ a | task, rows, "reml")
    known <- fit$task_table$ids
    found <- vapply(known, match_tasks, 1L, table = fit$task_table)
    expect_identical(unname(found), 1:200)
    expect_lt(length(find_candidate_tasks(fit$task_table, known[9])$ids), 50)
    expect_identical(match_tasks(fit$task_table, c("0.5", "x")), c(NA, NA) + 0L)
    expect_warning(
      adapt(fit, transform(rows[1, ], task = paste0(" ", known[9]))),
      class = "metaridge_warning_similar_labels"
    )
  }
  trained <- metaridge(y ~ a | task, transform(data, task = text[task]), "reml")
  adapted <- adapt(
    metaridge(y ~ a | task, data, "reml"),
    transform(data, task = text[task])
  )
  for (fit in list(trained, adapted)) {
    for (id in c(
      "store 7\t",
      "Store 7.",
      "\uff33tore 7",
      "abc",
      "st. gallen"
    )) {
      expect_warning(
        suppressMessages(predict(fit, data.frame(task = id, a = 1))),
        class = "metaridge_warning_similar_labels"
      )
    }
    expect_no_warning(adapt(fit, transform(data[1, ], task = "Store7")))
    expect_no_message(predict(fit, data.frame(task = "Zu\u0308rich", a = 1)))
  }
})

test_that("numeric ids are found under any decimal mark", {
  previous <- options(OutDec = ",")
  on.exit(options(previous))
  set.seed(6)
  data <- transform(simulate_large_tasks(rep(3, 100)), task = task / 8)
  fit <- metaridge(y ~ a | task, data, "reml")
  expect_equal(predict(fit, data[1:2, ]), unname(fitted(fit)[1:2]))
})

test_that("one repeated row is found among sorted and shuffled rows", {
  set.seed(7)
  shuffled <- simulate_large_tasks(c(5, 300, rep(5, 20)))
  for (data in list(shuffled, shuffled[order(shuffled$task), ])) {
    fit <- metaridge(y ~ a | task, data, "reml")
    for (i in range(which(data$task == 2))) {
      expect_message(adapt(fit, data[i, ]), "^1 labelled row equals")
      expect_no_message(adapt(fit, transform(data[i, ], y = y + 1e-6)))
    }
  }
})
