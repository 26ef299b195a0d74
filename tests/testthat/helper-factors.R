# Designs with several grouping factors, and a dense reference for them.

# A small nested or crossed design, often unbalanced or with variances at zero.
draw_factor_design <- function(seed) {
  set.seed(seed)
  row_count <- sample(c(60, 120, 300), 1)
  data <- data.frame(x = rnorm(row_count, 2), z = rexp(row_count))
  data$y <- 1 + data$x + rnorm(row_count)
  bars <- character()
  for (name in letters[seq_len(sample(2:3, 1))]) {
    level_count <- sample(c(3, 5, 8, 15, 25), 1)
    draw_levels <- function(size) {
      sample(level_count, size, TRUE, rexp(level_count) + 0.2)
    }
    is_nested <- length(bars) > 0 && runif(1) < 0.4
    level <- if (is_nested) {
      sample(rep_len(seq_len(max(max(level) %/% 3, 2)), max(level)))[level]
    } else {
      draw_levels(row_count)
    }
    data[[name]] <- level <- as.integer(factor(level))
    term <- sample(c("1", "x", "x + z", "0 + z"), 1, prob = c(4, 3, 1, 1))
    z <- model.matrix(reformulate(term), data)
    factor <- matrix(rnorm(ncol(z)^2), ncol(z)) *
      sample(c(0, 0.1, 1, 10), ncol(z), TRUE, c(2, 3, 4, 1))
    effects <- matrix(rnorm(max(level) * ncol(z)), ncol = ncol(z)) %*% factor
    data$y <- data$y + rowSums(z * effects[level, , drop = FALSE])
    bars <- c(bars, sprintf("(%s | %s)", term, name))
  }
  list(data = data, formula = reformulate(c("x", bars), "y"))
}

# Users rate films. Each user has an intercept and a slope.
make_ratings <- function(user_count = 40, film_count = 15, row_count = 400) {
  set.seed(1)
  data <- data.frame(
    user = sprintf("u%03d", sample(user_count, row_count, TRUE)),
    film = sample(film_count, row_count, TRUE),
    x = rnorm(row_count),
    w = rexp(row_count) + 0.1
  )
  user <- as.integer(factor(data$user))
  data$y <- 3 +
    rnorm(user_count)[user] +
    (1 + rnorm(user_count, sd = 0.5)[user]) * data$x +
    rnorm(film_count)[data$film] +
    rnorm(row_count, sd = 0.5)
  data
}

# Pupils in classes in schools, with three rows each. Ids are unique.
make_pupils <- function(school_count = 12) {
  set.seed(2)
  data <- data.frame(pupil = rep(seq_len(12 * school_count), each = 3), x = 0:2)
  data$class <- (data$pupil - 1) %/% 4 + 1
  data$school <- (data$class - 1) %/% 3 + 1
  draw_effects <- function(ids) rnorm(max(ids))[ids]
  data$y <- draw_effects(data$pupil) +
    draw_effects(data$class) +
    draw_effects(data$school) +
    (1 + 0.5 * draw_effects(data$school)) * data$x +
    rnorm(nrow(data), sd = 0.5)
  data
}

# The covariance between the random parts of the rows of `a` and of `b`.
compute_random_covariance <- function(fit, groups, a, b = a) {
  build_design <- function(data, covariance) {
    cbind(`(Intercept)` = 1, x = data$x)[, colnames(covariance), drop = FALSE]
  }
  parts <- lapply(groups, function(group) {
    covariance <- VarCorr(fit, group = group)
    products <- build_design(a, covariance) %*%
      tcrossprod(covariance, build_design(b, covariance))
    products * outer(a[[group]], b[[group]], "==")
  })
  Reduce(`+`, parts)
}

# Universal kriging for a mean `1 + x`, at the variances of `fit`.
predict_by_kriging <- function(fit, groups, data, new, weights = 1) {
  inverse <- solve(
    compute_random_covariance(fit, groups, data) +
      diag(sigma(fit)^2 / weights, nrow(data))
  )
  x <- cbind(1, data$x)
  mean_covariance <- solve(t(x) %*% inverse %*% x)
  cross <- compute_random_covariance(fit, groups, new, data)
  gain <- cross %*% inverse
  unexplained <- cbind(1, new$x) - gain %*% x
  beta <- mean_covariance %*% t(x) %*% inverse %*% data$y
  list(
    mean = drop(gain %*% data$y + unexplained %*% beta),
    variance = diag(compute_random_covariance(fit, groups, new)) -
      rowSums(gain * cross) +
      rowSums((unexplained %*% mean_covariance) * unexplained)
  )
}

# The scale of each row's Student's t, for its mean.
compute_confidence_scale <- function(fit, new) {
  frame <- build_new_frame(fit$design_spec, new, "new", c("predictors", "task"))
  query <- suppressMessages(build_frame_query(fit, frame))
  predict_distribution(fit, query, "confidence", metaridge_control())$scale
}

fit_lmer_quietly <- function(formula, data, ...) {
  control <- lme4::lmerControl(
    calc.derivs = FALSE,
    check.nobs.vs.nRE = "ignore",
    optCtrl = list(xtol_abs = 1e-10, ftol_abs = 1e-12)
  )
  call <- bquote(
    lme4::lmer(.(formula), data, control = control, ..(list(...))),
    splice = TRUE
  )
  suppressWarnings(suppressMessages(eval(call)))
}

# Tasks with `p` slopes, whose row counts are drawn from `sizes`. `bar` is "|"
# or "||", and `extra_term` may group by `item` or `block`.
draw_wide_design <- function(seed, p, task_count, sizes, bar, extra_term) {
  set.seed(seed)
  task <- rep(
    seq_len(task_count),
    sizes[sample(length(sizes), task_count, TRUE)]
  )
  x <- matrix(rnorm(length(task) * p), ncol = p)
  colnames(x) <- paste0("x", seq_len(p))
  slopes <- matrix(rnorm(task_count * p, sd = 0.3), task_count)
  data <- data.frame(x, task, item = sample(8, length(task), TRUE))
  data$block <- sample(2, length(task), TRUE)
  data$y <- rowSums(x * slopes[task, ]) +
    rnorm(8)[data$item] +
    rnorm(2 * task_count)[2 * task - data$block + 1] +
    rnorm(length(task))
  term <- sprintf("(%s %s task)", paste(colnames(x), collapse = " + "), bar)
  list(
    data = data,
    x = x,
    formula = reformulate(c("x1", term, extra_term), "y")
  )
}
