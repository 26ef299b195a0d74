# The default method: its share of the oracle's gain, and few-shot error.
p <- 128
structures <- list(
  tridiagonal = function() make_tridiagonal(p),
  `AR(0.9)` = function() 16 * make_autoregressive(p, 0.9),
  `3 factors` = function() 4 * tcrossprod(matrix(rnorm(3 * p), p)) + diag(4, p),
  `blocks of 8` = function() diag(16) %x% (11.2 + diag(4.8, 8)),
  `unequal diagonal` = function() diag(10 * exp(rnorm(p)))
)
report_cases(
  "p = 128, n = 50, L = 1000, shuffled; 4 draws",
  names(structures),
  function(name) {
    runs <- replicate(4, {
      order <- sample(p)
      omega <- structures[[name]]()[order, order]
      tasks <- simulate_tasks(1000, 50, omega)
      time <- measure_seconds(fit <- metaridge(tasks))
      ridge <- compute_ridge_risk(omega, 50)
      c(
        time / unit,
        (ridge - compute_fit_risk(fit, omega, 50)) /
          (ridge - ridge_risk(omega, 50, 1))
      )
    })
    data.frame(
      omega = name,
      slowest_G = max(runs[1, ]),
      share = mean(runs[2, ]),
      least = min(runs[2, ])
    )
  }
)

identity <- diag(16, p)
scale_by_heavy_tail <- function(task) {
  list(X = task$X, y = task$y * sqrt(2 / rchisq(1, 4)))
}
hard <- list(
  identity = function() simulate_tasks(1000, 50, identity),
  `L = 30` = function() simulate_tasks(30, 50, identity),
  `t(4) tails` = function() {
    lapply(simulate_tasks(300, 50, identity), scale_by_heavy_tail)
  },
  `one task 100 times larger` = function() {
    simulate_tasks(300, c(5000, rep(50, 299)), identity)
  }
)
report_cases(
  "Where scaled ridge is best; 6 draws",
  names(hard),
  function(name) {
    risks <- replicate(
      6,
      compute_fit_risk(metaridge(hard[[name]]()), identity, 50)
    )
    data.frame(
      case = name,
      percent_above_ridge = 100 *
        (mean(risks) / compute_ridge_risk(identity, 50) - 1)
    )
  }
)

stopifnot(has_peer("lme4"))
sets <- list(
  simulated = list(
    y ~ V1 + V2 + V3 + V4 + V5 | task,
    simulate_panel_data(6, 150, 12)
  ),
  MathAchieve = list(
    MathAch ~ SES + Minority + Sex | School,
    nlme::MathAchieve
  ),
  bdf = list(
    langPOST ~ IQ.verb + IQ.perf + ses + aritPRET | schoolNR,
    nlme::bdf
  ),
  Milk = list(protein ~ Time + log(Time) | Cow, nlme::Milk),
  sleepstudy = list(Reaction ~ Days | Subject, lme4::sleepstudy)
)
if (has_peer("bayesm")) {
  data("cheese", package = "bayesm", envir = environment())
  sets$cheese <- list(log(VOLUME) ~ log(PRICE) + DISP | RETAILER, cheese)
}

# Each gives the mean, covariance and noise, from which all predict alike.
peers <- list(
  lmer = function(formula, data) {
    fit <- lme4::lmer(formula, data)
    list(lme4::fixef(fit), lme4::VarCorr(fit)[[1]], sigma(fit))
  },
  glmmTMB = function(formula, data) {
    fit <- glmmTMB::glmmTMB(formula, data, REML = TRUE)
    list(fixef(fit)$cond, VarCorr(fit)$cond[[1]], sigma(fit))
  },
  mbest = function(formula, data) {
    capture.output(fit <- mbest::mhglm(formula, data = data))
    list(fixef(fit), VarCorr(fit)[[1]], sigma(fit))
  }
)
peers <- peers[c(TRUE, has_peer("glmmTMB"), has_peer("mbest"))]

score_new_tasks <- function(formula, data) {
  task <- as.character(data[[formula[[3]][[3]]]])
  data[[formula[[3]][[3]]]] <- factor(task)
  new <- task %in% sample(unique(task), 0.3 * length(unique(task)))
  seen <- ave(runif(task), task, FUN = function(u) {
    rank(u) <= min(10, length(u) / 2)
  }) ==
    1
  train <- droplevels(data[!new, ])
  test <- new & !seen
  x <- model.matrix(eval(call("~", formula[[3]][[2]])), data)
  y <- eval(formula[[2]], data)
  time <- measure_seconds(fit <- metaridge(formula, train))
  found <- suppressMessages(predict(
    fit,
    data[test, ],
    data[new & seen, ],
    "prediction"
  ))
  others <- sapply(peers, function(peer) {
    time <- measure_seconds(
      model <- suppressWarnings(suppressMessages(peer(
        make_mixed_formula(formula),
        train
      )))
    )
    residual <- drop(y - x %*% model[[1]])
    for (id in unique(task[new & seen])) {
      own <- task == id & seen
      cross <- x[task == id, ] %*% model[[2]] %*% t(x[own, , drop = FALSE])
      v <- cross[seen[task == id], , drop = FALSE] +
        diag(model[[3]]^2, sum(own))
      residual[task == id] <- residual[task == id] -
        cross %*% solve(v, residual[own])
    }
    c(mean(residual[test]^2), 1000 * time)
  })
  c(
    mse = c(metaridge = mean((y[test] - found[, 1])^2), others[1, ]),
    ms = c(metaridge = 1000 * time, others[2, ]),
    coverage = mean(y[test] > found[, 2] & y[test] < found[, 3])
  )
}
options(width = 160)
report_cases(
  "30% new tasks, with at most 10 rows seen; 4 splits",
  names(sets),
  function(name) {
    means <- rowMeans(replicate(
      4,
      score_new_tasks(sets[[name]][[1]], as.data.frame(sets[[name]][[2]]))
    ))
    errors <- startsWith(names(means), "mse")
    means[errors] <- 100 * (means[errors] / min(means[errors][-1]) - 1)
    names(means) <- sub("mse", "excess%", names(means))
    data.frame(data = name, t(round(means, 3)), check.names = FALSE)
  }
)
