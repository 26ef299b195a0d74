# Saves objects in the installed package's format, with their results, for later
# releases to open. Run it once for each new format, in a UTF-8 locale. The
# files of earlier formats must not change.
library(metaridge)

set.seed(1)
task <- rep(1:14, each = 6)
data <- data.frame(
  task,
  a = round(rnorm(84), 2),
  b = round(runif(84), 2),
  f = factor(rep(c("u", "v", "w"), 28)),
  w = rep(c(1, 2, 4, 0.5), 21),
  day = as.Date("2020-01-01") + sample(30, 84, TRUE),
  time = as.POSIXct("2020-01-01", "Europe/Paris") + 3600 * sample(48, 84, TRUE),
  duration = as.difftime(sample(90, 84, TRUE), units = "mins"),
  date_id = as.Date("2020-01-01") + task,
  time_id = as.POSIXct("2020-01-01", "Europe/Paris") + 3600 * task,
  text_id = c("Basel", "Z\u00fcrich", paste0("store", 3:14))[task],
  slot = c("10:30", "11:00")[task %% 2 + 1],
  room = (task + 1) %/% 2
)
data$m <- cbind(first = data$a, second = data$b)
data$y <- round(
  3 + rnorm(14)[task] + (1 + rnorm(14)[task]) * data$a + rnorm(84, sd = 0.5),
  2
)
splits <- list(
  train = data[task <= 12, ],
  context = data[task > 12 & 1:6 <= 3, ],
  test = data[task %in% c(1, 2, 13, 14) & 1:6 > 4, ]
)
task_lists <- lapply(splits, function(rows) {
  lapply(split(rows, rows$task), function(rows) {
    list(X = cbind(one = 1, a = rows$a, b = rows$b), y = rows$y)
  })
})
train <- splits$train

record_fit <- function(fit, input = "data", has_rows = TRUE) {
  rows <- if (input == "data") splits else task_lists
  list(
    fit = fit,
    input = input,
    predicted = suppressMessages(
      predict(fit, rows$test, rows$context, "prediction")
    ),
    adapted = suppressMessages(coef(adapt(fit, rows$context))),
    residuals = if (has_rows) unname(residuals(fit)),
    printed = capture.output(print(fit), print(summary(fit)))
  )
}

record_printed <- function(object) {
  list(object = object, printed = capture.output(print(object)))
}

# Enough ids for an index, and enough rows of the first for a summary.
large <- train[c(rep(1:6, 50), rep(7:72, 4)), c("y", "a", "text_id")]
large$text_id[-(1:366)] <- paste0("shop", rep(1:66, each = 3))
large$y <- large$y + round(rnorm(nrow(large)), 1)

center <- 0.25
shift_value <- function(x) x - center
methods <- c("auto", "reml", "ml", "moment", "correlation")
fits <- lapply(setNames(nm = methods), function(method) {
  metaridge(y ~ a + b | task, train, method)
})
fits <- c(
  fits,
  list(
    weights = metaridge(y ~ a + offset(b) | task, train, "reml", weights = w),
    times = metaridge(y ~ day + time + duration + (a | task), train, "reml"),
    terms = metaridge(y ~ poly(a, 2) + shift_value(b) + f + (1 | task), train),
    matrix = metaridge(y ~ m | task, train, "reml"),
    uncorrelated = metaridge(y ~ a + (a || task), train, "reml"),
    date_ids = metaridge(y ~ a | date_id, train, "reml"),
    time_ids = metaridge(y ~ a | time_id, train, "reml"),
    text_ids = metaridge(y ~ a | text_id, train, "reml"),
    joined_ids = metaridge(y ~ a | slot:room, train, "reml"),
    joined_time_ids = metaridge(y ~ a | time_id:room, train, "reml"),
    curves = metaridge(y ~ s(a) | task, train),
    crossed = metaridge(y ~ a + (a | task) + (1 | f), train, "reml"),
    counts = metaridge(round(abs(y)) ~ a | task, train, family = poisson),
    adapted = adapt(fits$reml, transform(train[1:3, ], task = 99)),
    indexed = adapt(
      metaridge(y ~ a | text_id, large),
      transform(large[1:300, ], text_id = "store13")
    )
  )
)
small <- metaridge(y ~ a + f | task, train, keep_data = FALSE)
saved <- list(
  data = splits,
  task_lists = task_lists,
  fits = c(
    lapply(fits, record_fit),
    list(
      no_data = record_fit(small, has_rows = FALSE),
      task_list = record_fit(metaridge(task_lists$train), "task_lists")
    )
  ),
  objects = lapply(
    list(
      hypercov = hypercov(task_lists$train, lambda = 0.1),
      cv_hypercov = cv_hypercov(task_lists$train, lambda = c(0.1, 1)),
      learning_curve = learning_curve(fits$reml, c(0, 2, 5), target = 1)
    ),
    record_printed
  )
)
file <- sprintf("tests/testthat/fixtures/objects-format-%d.rds", small$format)
stopifnot(!file.exists(file))
saveRDS(saved, file, compress = "xz")
