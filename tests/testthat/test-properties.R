simulate_random_tasks <- function() {
  p <- sample(7, 1)
  count <- sample(c(2:6, 15, 40), 1)
  rank <- sample(p, 1)
  mixing <- if (runif(1) < 0.3) matrix(rnorm(rank * p), rank) else diag(p)
  mixing <- mixing %*%
    diag(
      10^runif(p, -1, 1) *
        10^runif(1, -5, 5) *
        (runif(p) > 0.1 | seq_len(p) == 1),
      p
    )
  root <- matrix(rnorm(p * rank), p) / sqrt(mean(mixing^2))
  noise <- sample(c(0, 0.01, 1, 10), 1)
  unit <- 10^runif(1, -6, 6)
  sizes <- sample(sample(c(1, 2, p, 3 * p), 1), count, TRUE) +
    sample(c(0, p), 1)
  lapply(sizes, function(n) {
    x <- matrix(rnorm(n * nrow(mixing)), n) %*% mixing
    list(
      X = x,
      y = unit * (drop(x %*% root %*% rnorm(rank)) + noise * rnorm(n))
    )
  })
}

is_covariance <- function(x) {
  all(is.finite(x)) && compute_min_eigenvalue(x) >= -1e-9 * max(abs(x))
}

# Too few rows, or too few tasks of full rank, are the only errors allowed.
try_fit <- function(code) {
  tryCatch(
    suppressWarnings(code),
    metaridge_error_L0 = function(e) NULL,
    metaridge_error_rows = function(e) NULL
  )
}

property_seeds <- seq_len(as.integer(Sys.getenv("METARIDGE_TEST_SEEDS", "60")))

test_that("hypercov() is sound on random designs, and optimal if converged", {
  converged_counts <- 0
  for (seed in property_seeds) {
    set.seed(seed)
    tasks <- simulate_random_tasks()
    p <- ncol(tasks[[1]]$X)
    zero <- compute_moment_objective(tasks, matrix(0, p, p), 0)
    first <- suppressWarnings(hypercov(tasks))
    lambda <- sample(c(0, 0.01, 1), 1) *
      zero /
      max(sum(abs(first$omega)), 1e-200)
    fit_with_solver <- function(...) {
      suppressWarnings(hypercov(
        tasks,
        lambda = lambda,
        sigma2 = first$sigma2,
        ...
      ))
    }
    fits <- list(
      fit_with_solver(),
      fit_with_solver(control = list(operator = "matrix_free")),
      fit_with_solver(solver = "riemannian")
    )
    values <- sapply(fits, function(fit) {
      compute_moment_objective(tasks, fit$omega, fit$sigma2, lambda)
    })
    converged <- sapply(fits, `[[`, "converged")
    expect_true(converged[1], info = seed)
    converged_counts <- converged_counts + converged
    expect_true(
      all(values[converged] <= min(values) + 1e-5 * zero),
      info = seed
    )
    fits <- c(fits, list(try_fit(hypercov(tasks, "correlation", lambda))))
    expect_true(
      all(sapply(Filter(length, fits), function(fit) is_covariance(fit$omega))),
      info = seed
    )
  }
  expect_gte(min(converged_counts), 0.9 * length(property_seeds))
})

test_that("metaridge() is sound on random designs", {
  for (seed in property_seeds) {
    set.seed(seed)
    tasks <- simulate_random_tasks()
    for (method in all_methods) {
      fit <- try_fit(metaridge(tasks, method = method))
      if (is.null(fit)) {
        next
      }
      numbers <- c(predict(fit), coef(fit), fit$sigma2, logLik(fit))
      if (is.null(fit$unidentified_cause)) {
        intervals <- predict(fit, interval = "prediction")
        numbers <- c(numbers, intervals, vcov(fit, complete = FALSE))
      }
      expect_true(
        is_covariance(fit$omega) && all(is.finite(numbers)),
        info = paste(seed, method)
      )
    }
  }
})
