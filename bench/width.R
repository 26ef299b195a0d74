# Every model and method on its `wide_shape`, at every size up to its `max_p`.
# At 8 predictors, each model is also fitted to the other shapes. A call that
# does not apply to its input has the time NA. One that passes the limit has
# Inf, and its methods are not run.
#
# The environment variables WIDTH_P, WIDTH_SHAPES, WIDTH_MODELS and
# WIDTH_METHODS select cases, each as a list with commas. The first overrides
# `max_p`, and the second `wide_shape`. WIDTH_LIMIT is the limit in G. Without
# them, bench/width.csv gets all cases.
source("bench/width-cases.R", local = TRUE)

read_selection <- function(name, default, choices = default) {
  values <- strsplit(Sys.getenv(name), ",", fixed = TRUE)[[1]]
  stopifnot(is.null(choices) || all(values %in% choices))
  if (length(values) > 0) values else default
}
selected_sizes <- as.integer(read_selection(
  "WIDTH_P",
  c(2, 8, 32, 128, 512),
  NULL
))
selected_shapes <- read_selection("WIDTH_SHAPES", NULL, names(shapes))
selected_models <- read_selection("WIDTH_MODELS", names(models))
selected_methods <- read_selection(
  "WIDTH_METHODS",
  names(method_calls),
  c("fit", names(method_calls))
)
limit <- as.double(read_selection("WIDTH_LIMIT", 1000, NULL))

#' `list(value, cost)`; the value is `NULL` if the call did not finish
measure_call <- function(code, inputs) {
  skip_call <- function(time) data.frame(G = time, MB = NA, rate = NA)
  value <- NULL
  on.exit(setTimeLimit())
  setTimeLimit(elapsed = limit * unit)
  cost <- tryCatch(
    measure_cost(
      value <- suppressMessages(suppressWarnings(eval(code, inputs)))
    ),
    metaridge_error_L0 = function(e) skip_call(NA),
    error = function(e) {
      text <- conditionMessage(e)
      if (grepl("time limit", text)) {
        return(skip_call(Inf))
      }
      if (grepl("number of observations .* random effects", text)) {
        skip_call(NA)
      } else {
        stop(e)
      }
    }
  )
  cost$G <- signif(cost$G, 2)
  list(value = value, cost = cost)
}

list_shapes <- function(model) {
  if (is.null(selected_shapes)) model$wide_shape else selected_shapes
}

run_model <- function(name, inputs, p, shape) {
  model <- models[[name]]
  fitted <- measure_call(model$code, inputs)
  fit <- fitted$value
  has_methods <- !is.null(fit) && shape %in% list_shapes(model)
  methods <- if (has_methods) intersect(model$methods, selected_methods)
  costs <- lapply(methods, function(method) {
    measure_call(
      method_calls[[method]],
      list2env(list(fit = fit), parent = inputs)
    )$cost
  })
  has_status <- inherits(fit, c("hypercov", "metaridge"))
  rows <- data.frame(
    p,
    shape,
    model = name,
    call = c("fit", methods),
    do.call(rbind, c(list(fitted$cost), costs)),
    converged = c(
      if (has_status) fit$converged else NA,
      rep(NA, length(methods))
    )
  )
  write.table(rows, quote = FALSE, row.names = FALSE, col.names = FALSE)
  rows
}

run_case <- function(p, shape) {
  is_selected <- function(name) {
    model <- models[[name]]
    (p <= model$max_p || nzchar(Sys.getenv("WIDTH_P"))) &&
      (shape %in% list_shapes(model) || p == 8 && is.null(selected_shapes))
  }
  names <- Filter(is_selected, selected_models)
  if (length(names) > 0) {
    inputs <- simulate_inputs(p, shape)
    do.call(rbind, lapply(names, run_model, inputs, p, shape))
  }
}

if (!has_peer("lme4")) {
  selected_models <- setdiff(selected_models, c("lmer", "glmer"))
}
pdf(NULL)
cat("p shape model call G MB rate converged\n")
cases <- expand.grid(
  shape = names(shapes),
  p = selected_sizes,
  stringsAsFactors = FALSE
)
results <- do.call(rbind, unname(Map(run_case, cases$p, cases$shape)))
invisible(dev.off())
if (!any(startsWith(names(Sys.getenv()), "WIDTH_"))) {
  write.csv(results, "bench/width.csv", row.names = FALSE, quote = FALSE)
}
timed <- results[!is.na(results$G), ]
print_slowest <- function(title, rows, labels) {
  cat("\n", title, " in G, by p; Inf is beyond ", limit, " G\n", sep = "")
  print(tapply(rows$G, list(factor(labels, unique(labels)), rows$p), max))
}
is_fit <- timed$call == "fit"
print_slowest("Each model's slowest fit", timed[is_fit, ], timed$model[is_fit])
print_slowest(
  "Each method's slowest call",
  timed[!is_fit, ],
  timed$call[!is_fit]
)
cat("\nThe slowest calls of methods\n")
print(head(timed[!is_fit, ][order(-timed$G[!is_fit]), ], 15), row.names = FALSE)
cat("\nBeyond the limit, or not converged\n")
print(
  results[results$converged %in% FALSE | results$G %in% Inf, ],
  row.names = FALSE
)
