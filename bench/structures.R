# The default at small p, beside the better of REML and scaled ridge.
covariances <- list(
  equal = function(p) diag(p),
  `one variance 100 times` = function(p) diag(c(1, 100, rep(1, p - 2))) / 10,
  `one SD 100 times` = function(p) diag(c(1, 1e4, rep(1, p - 2))) / 4,
  `correlation 0.9` = function(p) 0.9 + diag(0.1, p),
  `AR(-0.95)` = function(p) make_autoregressive(p, -0.95),
  `two vary` = function(p) diag(c(1, 1, rep(0, p - 2))),
  `none varies` = function(p) diag(0, p),
  `one predictor is 999` = function(p) diag(p)
)

draw_tasks <- function(covariance, task_count, row_count) {
  p <- nrow(covariance)
  axes <- eigen(covariance, symmetric = TRUE)
  factor <- axes$vectors %*% diag(sqrt(pmax(axes$values, 0)))
  replicate(task_count, simplify = FALSE, {
    x <- cbind(1, matrix(rnorm(row_count * (p - 1)), row_count))
    list(X = x, y = drop(x %*% (0.5 + factor %*% rnorm(p))) + rnorm(row_count))
  })
}

#' Predictions with one variance for all columns, fitted by REML
predict_scaled_ridge <- function(tasks, test, context) {
  rotated <- do.call(
    rbind,
    lapply(tasks, function(task) {
      axes <- eigen(tcrossprod(task$X), symmetric = TRUE)
      cbind(
        pmax(axes$values, 0),
        crossprod(axes$vectors, cbind(task$y, task$X))
      )
    })
  )
  fit_mean <- function(log_ratio) {
    lm.wfit(
      rotated[, -(1:2)],
      rotated[, 2],
      1 / (1 + exp(log_ratio) * rotated[, 1])
    )
  }
  compute_criterion <- function(log_ratio) {
    fit <- fit_mean(log_ratio)
    fit$df.residual *
      log(sum(fit$weights * fit$residuals^2)) -
      sum(log(fit$weights)) +
      2 * sum(log(abs(diag(fit$qr$qr))))
  }
  log_ratio <- optimize(compute_criterion, c(-10, 12))$minimum
  mean <- fit_mean(log_ratio)$coefficients
  unlist(Map(
    function(new, seen) {
      v <- tcrossprod(seen$X) + diag(exp(-log_ratio), nrow(seen$X))
      new$X %*% (mean + crossprod(seen$X, solve(v, seen$y - seen$X %*% mean)))
    },
    test,
    context
  ))
}

compute_errors <- function(name, p, task_count) {
  covariance <- covariances[[name]](p)
  tasks <- draw_tasks(covariance, task_count, 10)
  if (name == "one predictor is 999") {
    tasks[[1]]$X[3, 2] <- 999
  }
  new <- setNames(draw_tasks(covariance, 60, 15), paste0("new", 1:60))
  take_rows <- function(rows) {
    lapply(new, function(task) list(X = task$X[rows, ], y = task$y[rows]))
  }
  context <- take_rows(1:5)
  test <- take_rows(6:15)
  predictions <- cbind(
    sapply(c("auto", "reml"), function(method) {
      predict(
        suppressWarnings(metaridge(tasks, method = method)),
        test,
        context
      )
    }),
    ridge = predict_scaled_ridge(tasks, test, context)
  )
  colMeans((predictions - unlist(lapply(test, `[[`, "y")))^2)
}

sizes <- expand.grid(p = c(3, 6, 10), task_count = c(5, 10, 30, 100))
report_cases(
  "Median MSE of 40 draws, in percent above the better peer's; columns are L/p",
  names(covariances),
  function(name) {
    excess <- mapply(
      function(p, task_count) {
        medians <- apply(
          replicate(40, compute_errors(name, p, task_count)),
          1,
          median
        )
        round(100 * (medians[[1]] / min(medians[-1]) - 1), 1)
      },
      sizes$p,
      sizes$task_count
    )
    names(excess) <- paste(sizes$task_count, sizes$p, sep = "/")
    data.frame(covariance = name, t(excess), check.names = FALSE)
  }
)
