# The inputs, models and methods of bench/width.R.

# The rows of each of `count` tasks; a tall shape has a tenth of the tasks.
shapes <- list(
  short = function(p, count) rep(max(p %/% 8, 3), count),
  tall = function(p, count) rep(2 * p + 10, count %/% 10),
  unequal = function(p, count) {
    ceiling(max(p / 8, 3) * pmin(exp(rnorm(count, -0.5, 1.2)), 50))
  },
  shared = function(p, count) rep(p + 10, count)
)

#' An environment with the inputs of the models and methods
#'
#' @param p Integer: the predictors, which all vary by task.
#' @param shape String: a name of `shapes`.
simulate_inputs <- function(p, shape) {
  set.seed(p)
  sizes <- shapes[[shape]](
    p,
    if (p < 128) {
      2000
    } else if (p < 512) {
      500
    } else {
      200
    }
  )
  tasks <- simulate_tasks(
    length(sizes),
    sizes,
    make_tridiagonal(p),
    8,
    shared = shape == "shared"
  )
  y <- unlist(lapply(tasks, `[[`, "y"))
  task <- rep(seq_along(tasks), sizes)
  x <- do.call(rbind, lapply(tasks, `[[`, "X"))
  colnames(x) <- paste0("x", seq_len(p))
  item <- sample(50, length(y), TRUE)
  block <- sample(2, length(y), TRUE)
  data <- data.frame(
    y,
    x,
    task,
    item,
    block,
    curved = y + 3 * sin(2 * x[, 1]),
    nested = y + rnorm(2 * length(tasks), sd = 2)[2 * task - block + 1],
    crossed = y + rnorm(50, sd = 2)[item],
    count = rpois(length(y), exp(y / 8))
  )
  data$binary <- as.integer(y > 0)
  data$crossed_binary <- as.integer(data$crossed > 0)
  terms <- paste(c(0, colnames(x)), collapse = " + ")
  list2env(list(
    tasks = tasks,
    binary_tasks = lapply(tasks, function(x) list(X = x$X, y = 0 + (x$y > 0))),
    data = data,
    new_data = transform(data, task = -task),
    make_formula = function(response, extra_term = "") {
      as.formula(
        sprintf("%s ~ %s + (%s | task) %s", response, terms, terms, extra_term)
      )
    }
  ))
}

method_calls <- expression(
  adapt = adapt(fit, new_data),
  adapt_row = adapt(fit, new_data[1, ]),
  predict = predict(fit, data),
  response = predict(fit, data, type = "response"),
  density = predict(fit, data, type = "log_density"),
  interval = predict(fit, data, interval = "prediction"),
  population = predict(fit, data, interval = "confidence", re.form = NA),
  context = predict(fit, new_data[2, ], new_data[1, ], "prediction"),
  suggest_rows = suggest_rows(fit, new_data, 3),
  summary = capture.output(summary(fit)),
  anova = anova(fit),
  drop1 = drop1(fit),
  confint = confint(fit),
  tidy = tidy(fit, conf.int = TRUE),
  tidy_tasks = tidy(fit, "ran_coefs"),
  vcov_task = vcov(fit, task = 1),
  augment = augment(fit),
  simulate = simulate(fit),
  plot = plot(fit),
  caterpillar = plot(fit, "caterpillar"),
  learning_curve = learning_curve(fit),
  adapt_list = adapt(fit, setNames(tasks, -seq_along(tasks))),
  predict_list = predict(fit, tasks)
)
list_methods <- c("adapt_list", "predict_list")
frame_methods <- setdiff(names(method_calls), list_methods)
family_methods <- setdiff(frame_methods, "learning_curve")
gaussian_methods <- setdiff(frame_methods, "response")
# Those in which a likelihood fit runs other code than the default does.
likelihood_methods <- c("adapt", "interval", "summary", "anova")

#' @param code Call that gives the `fit`; it is not evaluated here.
#' @param methods Character vector: names of `method_calls`.
#' @param wide_shape String: the shape that runs at every size.
#' @param max_p Number: the most predictors, unless WIDTH_P selects more.
new_model <- function(code, methods = NULL, wide_shape = "short", max_p = Inf) {
  list(
    code = substitute(code),
    methods = methods,
    wide_shape = wide_shape,
    max_p = max_p
  )
}

models <- list(
  moment = new_model(hypercov(tasks)),
  lasso = new_model(hypercov(tasks, lambda = 1)),
  correlation = new_model(hypercov(tasks, "correlation", 1), NULL, "tall"),
  riemannian = new_model(
    hypercov(tasks, solver = "riemannian"),
    NULL,
    "unequal"
  ),
  tuning = new_model(cv_hypercov(tasks)),
  reml = new_model(metaridge(tasks, method = "reml"), "summary"),
  ml = new_model(
    metaridge(make_formula("y"), data, "ml"),
    likelihood_methods,
    "unequal"
  ),
  auto_list = new_model(metaridge(tasks), list_methods, "unequal"),
  auto = new_model(
    metaridge(make_formula("y"), data),
    gaussian_methods
  ),
  # Cross-validation is five fits, and their predictions.
  cv = new_model(cv_metaridge(make_formula("y"), data)),
  curves = new_model(
    metaridge(make_formula("curved", "+ s(x1)"), data),
    gaussian_methods
  ),
  nested = new_model(
    metaridge(make_formula("nested", "+ (1 | task:block)"), data),
    gaussian_methods
  ),
  crossed = new_model(
    metaridge(make_formula("crossed", "+ (1 | item)"), data),
    gaussian_methods
  ),
  crossed_reml = new_model(
    metaridge(make_formula("crossed", "+ (1 | item)"), data, "reml"),
    likelihood_methods
  ),
  binary = new_model(
    metaridge(make_formula("binary"), data, family = binomial),
    family_methods
  ),
  binary_ml = new_model(
    metaridge(binary_tasks, method = "ml", family = binomial),
    c("summary", "predict_list")
  ),
  binary_cv = new_model(cv_metaridge(
    make_formula("binary"),
    data,
    family = binomial
  )),
  binary_crossed = new_model(
    metaridge(
      make_formula("crossed_binary", "+ (1 | item)"),
      data,
      family = binomial
    ),
    family_methods
  ),
  poisson = new_model(
    metaridge(make_formula("count"), data, family = poisson),
    family_methods,
    "unequal"
  ),
  poisson_ml = new_model(
    metaridge(make_formula("count"), data, "ml", family = poisson),
    likelihood_methods
  ),
  negative_binomial = new_model(
    metaridge(make_formula("count"), data, family = "negative_binomial"),
    likelihood_methods,
    "tall"
  ),
  # lme4 refuses more random effects than rows, and its objects grow with p^2.
  lmer = new_model(fit_lmer(make_formula("y"), data), NULL, "tall", 32),
  glmer = new_model(
    fit_glmer(make_formula("binary"), data, binomial),
    NULL,
    "tall",
    32
  )
)
