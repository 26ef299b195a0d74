# The paper's estimators, beside a conic solver and Riemannian descent.

# (16) as a quadratic program over scs's cone of packed matrices.
solve_by_scs <- function(tasks) {
  p <- ncol(tasks[[1]]$X)
  lower <- which(lower.tri(diag(p), diag = TRUE))
  unpack <- sapply(lower, function(at) {
    one <- replace(matrix(0, p, p), at, 1)
    (one + t(one)) / sqrt(sum((one + t(one))^2))
  })
  grams <- sapply(tasks, function(task) crossprod(task$X))
  scores <- sapply(tasks, function(task) crossprod(task$X, task$y))
  hessian <- aperm(array(tcrossprod(grams), rep(p, 4)), c(1, 3, 2, 4))
  hessian <- crossprod(unpack, matrix(hessian, p^2) %*% unpack) / p^2
  linear <- crossprod(unpack, c(tcrossprod(scores)) - rowSums(grams)) / p
  found <- scs::scs(
    -diag(length(lower)),
    numeric(length(lower)),
    -linear / length(tasks),
    (hessian + t(hessian)) / (2 * length(tasks)),
    list(s = p),
    control = list(eps_abs = 1e-6, eps_rel = 1e-6)
  )
  matrix(unpack %*% found$x, p)
}

if (has_peer("scs")) {
  loadNamespace("scs")
  report_cases(
    "(16) beside scs, L = 200, n = 10",
    c(5, 10, 20, 40),
    function(p) {
      tasks <- simulate_tasks(200, 10, make_tridiagonal(p))
      exact <- hypercov(tasks, sigma2 = 1, control = list(tol = 1e-10))$omega
      data.frame(
        p,
        ms = 1000 * measure_seconds(own <- hypercov(tasks, sigma2 = 1), 3),
        error = compute_relative_error(own$omega, exact),
        scs_ms = 1000 * measure_seconds(peer <- solve_by_scs(tasks), 2),
        scs_error = compute_relative_error(peer, exact)
      )
    }
  )
}

omega <- make_tridiagonal(128)
designs <- list(
  paper = simulate_tasks(1000, 50, omega),
  `AR(0.8)` = simulate_tasks(
    1000,
    50,
    omega,
    sigma_x = make_autoregressive(128, 0.8)
  ),
  `all 0.8` = simulate_tasks(1000, 50, omega, sigma_x = 0.8 + diag(0.2, 128)),
  `n = 5` = simulate_tasks(1000, 5, omega)
)
tasks <- designs$paper
report_cases("p = 128, L = 1000, in G", names(designs), function(design) {
  lambdas <- c(0, 1, 10^seq(-2.25, 2.25, by = 0.25))
  times <- sapply(lambdas, function(lambda) {
    time <- measure_seconds(
      fit <- hypercov(designs[[design]], "moment", lambda, sigma2 = 1),
      2
    )
    stopifnot(fit$converged)
    time / unit
  })
  data.frame(
    design,
    lambda_0 = times[1],
    lambda_1 = times[2],
    slowest = max(times),
    at = lambdas[which.max(times)]
  )
})

exact <- hypercov(tasks, sigma2 = 1)$omega
calls <- expression(
  hypercov(tasks, sigma2 = 1),
  hypercov(tasks, sigma2 = 1, solver = "riemannian"),
  cv_hypercov(tasks, sigma2 = 1)$best
)
report_cases("The paper's design", calls, function(call) {
  data.frame(
    call = deparse1(call),
    measure_cost(fit <- eval(call)),
    from_16 = compute_relative_error(fit$omega, exact),
    from_truth = compute_relative_error(fit$omega, omega)
  )
})
small <- simulate_tasks(200, 20, make_tridiagonal(10))
cat(
  "lambda by L0 grid at p = 10:",
  measure_seconds(cv_hypercov(small, "correlation"), 3) / unit,
  "G\n"
)

if (has_peer("ManifoldOptim")) {
  suppressMessages(library(ManifoldOptim))
  scores <- sapply(tasks, function(task) crossprod(task$X, task$y))
  grams <- lapply(tasks, function(task) crossprod(task$X))
  linear <- (tcrossprod(scores) - Reduce(`+`, grams)) * 2 / (128 * 1000)
  last <- NULL
  compute_gradient <- function(x) {
    if (!identical(x, last$x)) {
      terms <- lapply(tasks, function(task) {
        crossprod(
          task$X,
          tcrossprod(task$X %*% matrix(x, 128), task$X) %*% task$X
        )
      })
      last <<- list(
        x = x + 0,
        gradient = c(Reduce(`+`, terms) * 2 / (128^2 * 1000) - linear)
      )
    }
    last$gradient
  }
  compute_value <- function(x) sum(c(x) * (compute_gradient(x) - linear)) / 2
  problem <- methods::new(
    Rcpp::Module("ManifoldOptim_module", PACKAGE = "ManifoldOptim")$RProblem,
    compute_value,
    compute_gradient
  )
  time <- measure_seconds(
    found <- manifold.optim(
      problem,
      get.spd.defn(128),
      method = "RCG",
      x0 = c(diag(16, 128)),
      solver.params = get.solver.params(Max_Iteration = 25, Tolerance = 1e-12)
    )
  )
  cat(sprintf(
    "ManifoldOptim, 25 conjugate-gradient steps: %.0f G, %.2g from (16)\n",
    time / unit,
    compute_relative_error(matrix(found$xopt, 128), exact)
  ))
}
