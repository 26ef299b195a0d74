# Nested, crossed and large fixed factors, beside lmer.
stopifnot(has_peer("lme4"), has_peer("mlmRev"), has_peer("dslabs"))
invisible(loadNamespace("lme4"))
invisible(loadNamespace("reformulas"))

ratings <- dslabs::movielens[seq(1, nrow(dslabs::movielens), by = 3), ]
ratings <- transform(ratings, age = (2016 - year) / 10)
models <- list(
  InstEval = list(
    y ~ service + (1 | s) + (1 | d) + (1 | dept),
    lme4::InstEval,
    "ml"
  ),
  egsingle = list(
    math ~ year + (year | childid) + (year | schoolid),
    mlmRev::egsingle,
    "reml"
  ),
  Chem97 = list(score ~ gcsecnt + (1 | lea / school), mlmRev::Chem97, "reml"),
  star = list(
    math ~ gr + sx + cltype + (yrs | id) + (1 | tch) + (1 | sch),
    mlmRev::star,
    "reml"
  ),
  movielens = list(
    rating ~ age + (age | userId) + (1 | movieId),
    ratings,
    "reml"
  )
)

report_cases("Beside lmer(calc.derivs = FALSE)", names(models), function(name) {
  formula <- models[[name]][[1]]
  data <- models[[name]][[2]]
  method <- models[[name]][[3]]
  own <- measure_seconds(fit <- metaridge(formula, data, method), 5)
  control <- lme4::lmerControl(calc.derivs = FALSE)
  peer <- measure_seconds(
    other <- lme4::lmer(formula, data, method == "reml", control),
    if (own < 0.1) 3 else 1
  )
  data.frame(
    data = name,
    rows = nobs(fit),
    s = own,
    default_s = measure_seconds(metaridge(formula, data), 2),
    lmer_s = peer,
    ratio = peer / own,
    criterion_less_lmers = -2 * c(logLik(fit) - logLik(other))
  )
})

draw_ids <- function(count, row_count) {
  sample(count, row_count, TRUE, stats::rlnorm(count))
}

# Each returns the arguments of a fit.
simulations <- list(
  `1e6 ratings, 6,000 users by 3,700 items` = function() {
    data <- data.frame(user = draw_ids(6000, 1e6), item = draw_ids(3700, 1e6))
    data$y <- 0.4 *
      rnorm(6000)[data$user] +
      0.5 * rnorm(3700)[data$item] +
      rnorm(1e6)
    list(y ~ (1 | user) + (1 | item), data)
  },
  `1e6 rows, 200,000 pupils in 20,000 schools` = function() {
    data <- data.frame(pupil = sample(rep(1:2e5, 5)), x = rnorm(1e6))
    data$school <- sample(rep(1:2e4, 10))[data$pupil]
    data$y <- data$x +
      rnorm(2e5)[data$pupil] +
      0.5 * rnorm(2e4)[data$school] +
      rnorm(1e6)
    list(y ~ x + (1 | school / pupil), data)
  },
  `30,000 rows, a fixed factor of 1,500 levels` = function() {
    data <- data.frame(
      task = sample(500, 3e4, TRUE),
      product = factor(sample(1500, 3e4, TRUE)),
      x = rnorm(3e4)
    )
    data$y <- rnorm(1500)[data$product] +
      (1 + data$x) * rnorm(500)[data$task] +
      rnorm(3e4)
    list(y ~ x + product + (x | task), data)
  }
)

report_cases(
  "Large simulated models, by REML",
  names(simulations),
  function(name) {
    arguments <- simulations[[name]]()
    cbind(
      model = name,
      measure_cost(metaridge(arguments[[1]], arguments[[2]], "reml"))
    )
  }
)
