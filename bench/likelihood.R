# REML from a data frame, beside lmer and glmmTMB.
stopifnot(has_peer("lme4"))
invisible(loadNamespace("lme4"))
sizes <- list(c(2, 2000, 20), c(5, 500, 20), c(10, 300, 20), c(20, 300, 30))
make_full_formula <- function(data) {
  slopes <- lapply(grep("^V", names(data), value = TRUE), as.name)
  terms <- Reduce(function(a, b) call("+", a, b), slopes)
  make_mixed_formula(eval(bquote(y ~ .(terms) | task)))
}

times <- report_cases(
  "REML beside lmer(calc.derivs = FALSE)",
  sizes,
  function(size) {
    data <- simulate_panel_data(size[1], size[2], size[3])
    formula <- make_full_formula(data)
    own <- measure_seconds(fit <- metaridge(formula, data, "reml"), 7)
    control <- lme4::lmerControl(calc.derivs = FALSE)
    peer <- measure_seconds(
      other <- lme4::lmer(formula, data, control = control),
      if (size[1] < 10) 3 else 1
    )
    data.frame(
      p = size[1],
      L = size[2],
      n = size[3],
      ms = 1000 * own,
      lmer_s = peer,
      ratio = peer / own,
      criterion_less_lmers = -2 * c(logLik(fit) - logLik(other))
    )
  }
)

png("docs/reml-speed.png", 720, 420, res = 100)
par(mar = c(4, 5, 2.5, 1), las = 1)
matplot(
  times$p,
  cbind(times$lmer_s, times$ms / 1000),
  "o",
  log = "xy",
  pch = 16,
  lty = 1,
  col = c("grey40", "#1F5A96"),
  ylim = c(1e-3, 200),
  yaxt = "n",
  xlab = "Coefficients that vary by task",
  ylab = "",
  main = "Time for the same REML fit"
)
axis(2, 10^(-3:2), c("1 ms", "10 ms", "0.1 s", "1 s", "10 s", "100 s"))
legend(
  "topleft",
  c("lme4::lmer", "metaridge"),
  col = c("grey40", "#1F5A96"),
  pch = 16,
  lty = 1,
  bty = "n"
)
invisible(dev.off())

sleep <- lme4::sleepstudy
formula <- Reaction ~ Days + (Days | Subject)
row <- sleep[1, ]
cat(sprintf(
  "sleepstudy: %.2f ms; lmer %.1f ms; predicting one row %.2f ms\n",
  1000 * measure_seconds(fit <- metaridge(formula, sleep, "reml"), 50),
  1000 * measure_seconds(lme4::lmer(formula, sleep), 20),
  1000 * measure_seconds(predict(fit, row), 200)
))

if (has_peer("glmmTMB")) {
  sizes <- list(c(4, 150, 3), c(6, 200, 4), c(8, 300, 5), c(10, 400, 6))
  report_cases(
    "Short tasks, with badly scaled, correlated predictors",
    sizes,
    function(size) {
      data <- simulate_panel_data(size[1], size[2], size[3])
      slopes <- grep("^V", names(data))
      mixing <- chol(make_autoregressive(size[1] - 1, 0.8)) %*%
        diag(10^runif(slopes, -2, 2))
      data[slopes] <- as.matrix(data[slopes]) %*% mixing
      formula <- make_full_formula(data)
      data.frame(
        p = size[1],
        L = size[2],
        n = size[3],
        ms = 1000 * measure_seconds(fit <- metaridge(formula, data, "reml"), 3),
        glmmTMB_s = measure_seconds(
          peer <- suppressWarnings(glmmTMB::glmmTMB(formula, data, REML = TRUE))
        ),
        criterion_less_glmmTMBs = -2 * c(logLik(fit)) - 2 * peer$fit$objective
      )
    }
  )
}
