# Binary and count responses: speed and optima beside glmmTMB and glmer,
# calibration, and large cases.
stopifnot(has_peer("lme4"), has_peer("glmmTMB"))
invisible(loadNamespace("glmmTMB"))
invisible(loadNamespace("reformulas"))

#' `count` tasks of `size` rows, with an intercept and p - 1 correlated slopes
simulate_responses <- function(
  p,
  count,
  size,
  kind = "logit",
  sd = 1,
  mean = 0.5
) {
  task <- rep(seq_len(count), each = size)
  x <- matrix(rnorm(count * size * (p - 1)), count * size)
  root <- chol(make_autoregressive(p, 0.5)) * sd * sqrt(2 / p)
  effects <- matrix(rnorm(count * p), count) %*% root + mean / sqrt(p)
  predictor <- rowSums(cbind(1, x) * effects[task, , drop = FALSE])
  y <- switch(
    kind,
    poisson = rpois(length(task), exp(pmin(predictor, 8))),
    negative_binomial = rnbinom(length(task), 2, mu = exp(pmin(predictor, 8))),
    rbinom(length(task), 1, make.link(kind)$linkinv(predictor))
  )
  data.frame(y, as.data.frame(x), task)
}

#' `y ~ terms + (terms | task)`, for all the other columns of `data`
make_formula <- function(data, intercept = "1") {
  terms <- paste(
    c(intercept, setdiff(names(data), c("y", "task"))),
    collapse = "+"
  )
  as.formula(sprintf("y ~ %s + (%s | task)", terms, terms))
}

#' The paired choices of bayesm's `bank`. Its source is not compiled.
read_bank <- function() {
  archive <- download.packages(
    "bayesm",
    tempdir(),
    type = "source",
    quiet = TRUE
  )
  untar(archive[1, 2], "bayesm/data", exdir = tempdir())
  load(Sys.glob(file.path(tempdir(), "bayesm/data/bank.*")))
  choices <- get("bank")$choiceAtt
  data.frame(y = choices$choice, choices[-(1:2)], task = choices$id)
}

compare_speed <- function(name) {
  data <- switch(
    name,
    `3 columns` = simulate_responses(3, 150, 20),
    `8 columns` = simulate_responses(8, 100, 30),
    bank = read_bank(),
    VerbAgg = lme4::VerbAgg
  )
  formula <- switch(
    name,
    bank = make_formula(data, "0"),
    VerbAgg = r2 ~ Anger + Gender + btype + situ + (1 | id) + (1 | item),
    make_formula(data)
  )
  own <- measure_seconds(
    fit <- metaridge(formula, data, "ml", family = binomial),
    5
  )
  fit_peer <- if (name == "VerbAgg") lme4::glmer else glmmTMB::glmmTMB
  peer <- measure_seconds(
    other <- suppressWarnings(fit_peer(formula, data, binomial))
  )
  peer_deviance <- if (name == "VerbAgg") {
    -2 * c(logLik(other))
  } else {
    2 * other$fit$objective
  }
  data.frame(
    data = name,
    rows = nobs(fit),
    s = own,
    G = own / unit,
    default_s = measure_seconds(metaridge(formula, data, family = binomial), 2),
    peer_s = peer,
    ratio = peer / own,
    deviance_less_peers = fit$deviance - peer_deviance
  )
}

compare_optimum <- function(seed) {
  set.seed(seed)
  kinds <- c("logit", "probit", "cloglog", "poisson", "negative_binomial")
  kind <- kinds[seed %% 5 + 1]
  data <- simulate_responses(
    sample(4, 1),
    sample(8:40, 1),
    sample(4:15, 1),
    kind,
    sample(c(0, 0.3, 0.7, 1.2), 1)
  )
  data <- data[runif(nrow(data)) < runif(1, 0.6, 1), ]
  family <- if (kind %in% kinds[1:3]) binomial(kind) else kind
  formula <- make_formula(data)
  fit <- suppressWarnings(metaridge(formula, data, "ml", family = family))
  if (kind == "negative_binomial") {
    family <- glmmTMB::nbinom2
  }
  peer <- tryCatch(
    suppressWarnings(glmmTMB::glmmTMB(
      formula,
      data,
      family,
      se = FALSE
    ))$fit$objective,
    error = function(e) NA
  )
  data.frame(
    seed,
    kind,
    converged = fit$converged,
    excess = fit$deviance - 2 * peer
  )
}

# With a small mean, the slope without context is mostly its estimation error.
measure_calibration <- function(size) {
  context_sizes <- c(0, 3, 10)
  slopes <- replicate(8, {
    training <- simulate_responses(4, 1000, size, sd = 1.5, mean = 2)
    fit <- metaridge(y ~ . | task, training, family = binomial)
    new <- simulate_responses(4, 2000, 20, sd = 1.5, mean = 2)
    new$task <- -new$task
    position <- rep(1:20, 2000)
    test <- new[position > 10, ]
    vapply(context_sizes, FUN.VALUE = 1, function(context_size) {
      context <- if (context_size > 0) new[position <= context_size, ]
      p <- suppressMessages(predict(fit, test, context, type = "response"))
      coef(glm(test$y ~ qlogis(p), binomial))[[2]]
    })
  })
  data.frame(
    training_rows = size,
    context_size = context_sizes,
    slope = rowMeans(slopes),
    se = apply(slopes, 1, sd) / sqrt(ncol(slopes))
  )
}

measure_large_case <- function(case) {
  data <- simulate_responses(case[1], case[2], case[3])
  rows <- lapply(c("ml", "auto"), function(method) {
    start <- proc.time()
    measured <- measure_cost(metaridge(
      y ~ . | task,
      data,
      method,
      family = binomial
    ))
    data.frame(
      p = case[1],
      tasks = case[2],
      rows = nrow(data),
      method,
      measured[c("G", "MB")],
      cpu_G = (proc.time() - start)[["user.self"]] / unit,
      input_MB = round(as.double(object.size(data)) / 2^20)
    )
  })
  do.call(rbind, rows)
}

report_cases(
  "\"ml\" beside glmmTMB, and beside glmer for VerbAgg",
  c("3 columns", "8 columns", "bank", "VerbAgg"),
  compare_speed
)
optima <- do.call(rbind, lapply(1:300, compare_optimum))
report_cases(
  "Deviance less glmmTMB's on random designs",
  split(optima, optima$kind),
  function(rows) {
    data.frame(
      kind = rows$kind[1],
      designs = nrow(rows),
      converged = sum(rows$converged),
      largest = max(rows$excess, na.rm = TRUE),
      above_0.05 = sum(rows$excess > 0.05, na.rm = TRUE),
      below_0.05 = sum(rows$excess < -0.05, na.rm = TRUE)
    )
  }
)
set.seed(1)
report_cases("Calibration slope on new tasks", c(5, 20), measure_calibration)
report_cases(
  "Large cases",
  list(c(5, 1e4, 10), c(5, 1e5, 10), c(64, 2000, 40)),
  measure_large_case
)
