suppress_conditions <- function(code) suppressMessages(suppressWarnings(code))

# lmerTest's fit, converged far enough to serve as a reference.
fit_reference <- function(formula, data, ...) {
  control <- lme4::lmerControl("bobyqa", optCtrl = list(rhoend = 1e-10))
  suppress_conditions(do.call(
    lmerTest::lmer,
    list(formula, data, control = control, ...)
  ))
}

# Unbalanced, with two factors that interact, a covariate and two groupings.
simulate_trial_data <- function(task_count = 24, seed = 1) {
  set.seed(seed)
  task <- rep(seq_len(task_count), sample(6:14, task_count, TRUE))
  n <- length(task)
  data <- data.frame(
    task = factor(task),
    site = factor(sample(8, n, TRUE)),
    arm = factor(c("a", "b", "c")[task %% 3 + 1]),
    visit = factor(sample(c("u", "v", "w"), n, TRUE, c(3, 2, 1))),
    x = runif(n, 1, 4),
    w = runif(n, 0.5, 2)
  )
  data$y <- 5 +
    rnorm(task_count)[task] +
    (0.5 + rnorm(task_count, sd = 0.6)[task]) * data$x +
    rnorm(8)[data$site] +
    as.integer(data$arm) * as.integer(data$visit) / 4 +
    rnorm(n)
  data
}

expect_same_table <- function(actual, expected, tolerance = 1e-3) {
  expect_identical(dimnames(actual), dimnames(expected))
  for (name in names(expected)) {
    expect_equal(actual[[name]], expected[[name]], tolerance = tolerance)
  }
}

# In lme4 1.1-31, a long search by glmer() sometimes fails with this error on a
# model that it fits when it is called again, with or without metaridge loaded.
retry_lme4_search <- function(code) {
  code <- substitute(code)
  caller <- parent.frame()
  tryCatch(eval(code, caller), error = function(e) {
    if (!grepl("Downdated VtV", conditionMessage(e))) {
      stop(e)
    }
    eval(code, caller)
  })
}
