# Fits whose results a change to the code must not move. After an intended
# change of result, run tools/save-pinned-fits.R.
compute_pinned_fits <- function() {
  set.seed(1)
  control <- metaridge_control(kernels = "plain")
  data <- data.frame(task = rep(1:40, sample(2:12, 40, TRUE)))
  row_count <- nrow(data)
  data$a <- rnorm(row_count)
  data$b <- runif(row_count)
  data$f <- sample(c("u", "v", "w"), row_count, TRUE)
  data$w <- runif(row_count, 0.5, 2)
  data$y <- rnorm(40)[data$task] * (1 + data$a) + data$b + rnorm(row_count)
  draw_tasks <- function(row_counts, column_count, is_shared = FALSE) {
    draw_design <- function(n) matrix(rnorm(n * column_count), n)
    shared_design <- draw_design(row_counts[1])
    lapply(row_counts, function(n) {
      x <- if (is_shared) shared_design else draw_design(n)
      b <- rnorm(column_count) + rnorm(1)
      list(X = x, y = drop(x %*% b) + rnorm(n))
    })
  }
  task_lists <- list(
    shared = draw_tasks(rep(8, 50), 4, is_shared = TRUE),
    wide = draw_tasks(rep(c(45, 20), 60), 34)
  )
  summarise_fit <- function(fit) {
    list(
      omega = unname(fit$omega[, 1:2]),
      mean = unname(fixef(fit)),
      sigma = sigma(fit),
      log_likelihood = c(logLik(fit)),
      effects = unname(ranef(fit)[1:3, ])
    )
  }
  fits <- list()
  for (method in c("auto", "reml", "ml", "moment", "correlation")) {
    fits[[paste(method, "formula")]] <- summarise_fit(metaridge(
      y ~ a + b + f + (a + b | task),
      data,
      method,
      weights = w,
      control = control
    ))
    lambda <- if (method %in% c("moment", "correlation")) 2
    for (name in names(task_lists)) {
      fits[[paste(method, name)]] <- summarise_fit(metaridge(
        task_lists[[name]],
        method = method,
        lambda = lambda,
        L0 = if (method == "correlation") 25,
        control = control
      ))
    }
  }
  fits$uncorrelated <- summarise_fit(
    metaridge(y ~ a + f + (a + f || task), data, "reml", control = control)
  )
  tasks <- draw_tasks(rep(c(3, 9), 30), 5)
  fits$riemannian <- list(
    hypercov(tasks, lambda = 1, solver = "riemannian", control = control)$omega
  )
  fits$tuned <- list(cv_hypercov(tasks, control = control)$results$score)
  fits
}
