# The intervals for the mean, cross-validation and suggested rows.
methods <- c("auto", "reml", "ml")

#' The percentage of data sets in which each method's 95% interval covers
measure_coverage <- function(
  simulate_data,
  formula,
  term,
  truth,
  count = 600
) {
  100 *
    rowMeans(replicate(count, {
      data <- simulate_data()
      vapply(
        methods,
        function(method) {
          prod(confint(metaridge(formula, data, method))[term, ] - truth) < 0
        },
        NA
      )
    }))
}

designs <- list(
  `10 rows` = list(sizes = 10, slope_sd = 1),
  `3 to 30 rows` = list(sizes = c(3, 5, 10, 30), slope_sd = 1),
  `10 rows, slope SD 0.3` = list(sizes = 10, slope_sd = 0.3),
  `10 rows, slope SD 0` = list(sizes = 10, slope_sd = 0)
)
cases <- expand.grid(L = c(6, 10, 20), design = names(designs))
report_cases(
  "Coverage of the mean slope, %",
  seq_len(nrow(cases)),
  function(i) {
    design <- designs[[cases$design[i]]]
    task <- rep(seq_len(cases$L[i]), rep_len(design$sizes, cases$L[i]))
    simulate_data <- function() {
      draw_tasks <- function() rnorm(cases$L[i])[task]
      x <- rnorm(length(task))
      slope <- 2 + design$slope_sd * draw_tasks()
      data.frame(
        task,
        x,
        y = 3 * draw_tasks() + slope * x + rnorm(length(task))
      )
    }
    cbind(cases[i, ], t(measure_coverage(simulate_data, y ~ x | task, "x", 2)))
  }
)

sizes <- list(
  c(2, 18, 10),
  c(2, 2000, 20),
  c(5, 500, 20),
  c(10, 300, 20),
  c(20, 300, 30),
  c(128, 1000, 50)
)
cases <- expand.grid(
  size = seq_along(sizes),
  method = c("auto", "reml"),
  stringsAsFactors = FALSE
)
report_cases(
  "The cost of summary() and of a fold, in fits",
  seq_len(nrow(cases) - 1),
  function(i) {
    size <- sizes[[cases$size[i]]]
    method <- cases$method[i]
    data <- simulate_panel_data(size[1], size[2], size[3])
    times <- if (size[1] < 100) 15 else 1
    fit_time <- measure_seconds(
      fit <- metaridge(y ~ . | task, data, method),
      times
    )
    data.frame(
      method,
      p = size[1],
      L = size[2],
      n = size[3],
      fit_G = fit_time / unit,
      summary = measure_seconds(summary(fit), times) / fit_time,
      without_rows = measure_seconds(
        metaridge(y ~ . | task, data, method, keep_data = FALSE),
        times
      ) /
        fit_time,
      fold = measure_seconds(
        cv_metaridge(y ~ . | task, data, method = method),
        ceiling(times / 3)
      ) /
        (5 * fit_time)
    )
  }
)

#' The error on all rows of new tasks, after three suggested or random rows
#'
#' A task's rows are split in two at random: the candidates and the test rows.
compare_contexts <- function(formula, data, task, repeats = 20) {
  errors <- replicate(repeats, {
    ids <- unique(task)
    is_new <- task %in% sample(ids, 0.3 * length(ids))
    fit <- metaridge(formula, data[!is_new, ])
    position <- ave(runif(nrow(data)), task, FUN = rank)
    is_candidate <- position <= ave(position, task, FUN = length) / 2
    candidates <- data[is_new & is_candidate, ]
    test <- data[is_new & !is_candidate, ]
    y <- eval(formula[[2]], test)
    measure_error <- function(context) mean((y - predict(fit, test, context))^2)
    c(
      measure_error(candidates[suggest_rows(fit, candidates, 3), ]),
      measure_error(data[is_new & position <= 3, ])
    )
  })
  gains <- 100 * (1 - errors[1, ] / errors[2, ])
  data.frame(
    suggested = mean(errors[1, ]),
    random = mean(errors[2, ]),
    gain = mean(gains),
    se = sd(gains) / sqrt(repeats)
  )
}

report_cases(
  "MSE after three rows, and the gain in %",
  c(3, 6, 12),
  function(p) {
    data <- simulate_panel_data(p, 300, 40)
    cbind(p, compare_contexts(y ~ . | task, data, data$task))
  }
)
