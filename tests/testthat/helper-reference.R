# Slow versions, from the formulas, that share no code with the package.

compute_relative_error <- function(a, b) sqrt(sum((a - b)^2) / sum(b^2))

compute_min_eigenvalue <- function(x) {
  min(eigen(x, symmetric = TRUE, only.values = TRUE)$values)
}

make_tridiagonal <- function(p) toeplitz(c(16, 5, numeric(p))[seq_len(p)])

make_autoregressive <- function(p, rho) toeplitz(rho^(seq_len(p) - 1))

compute_moment_objective <- function(tasks, omega, sigma2, lambda = 0) {
  loss <- vapply(
    tasks,
    function(task) {
      model <- task$X %*% omega %*% t(task$X) / ncol(omega)
      sum((tcrossprod(task$y) - model - diag(sigma2, length(task$y)))^2)
    },
    1
  )
  mean(loss) + lambda * sum(abs(omega[row(omega) != col(omega)]))
}

# Plain ADMM on vec(Omega), with the Hessian as a sum of Kronecker products.
minimise_moment_objective <- function(tasks, sigma2, lambda = 0, unit = FALSE) {
  p <- ncol(tasks[[1]]$X)
  average_terms <- function(term) {
    2 * Reduce(`+`, lapply(tasks, term)) / length(tasks)
  }
  hessian <- average_terms(function(task) {
    crossprod(task$X) %x% crossprod(task$X)
  }) /
    p^2
  linear <- average_terms(function(task) {
    tcrossprod(crossprod(task$X, task$y)) - sigma2 * crossprod(task$X)
  }) /
    p
  rho <- exp(mean(log(pmax(eigen(hessian, TRUE)$values, 1e-3 * mean(hessian)))))
  inverse <- solve(hessian + diag(2 * rho, p^2))
  threshold <- lambda / rho * (1 - diag(p))
  cone <- sparse <- u <- v <- matrix(0, p, p)
  for (i in 1:200000) {
    x <- matrix(inverse %*% c(linear + rho * (cone - u + sparse - v)), p)
    parts <- eigen(x + u, symmetric = TRUE)
    previous <- cone
    cone <- parts$vectors %*% (pmax(parts$values, 0) * t(parts$vectors))
    sparse <- sign(x + v) * pmax(abs(x + v) - threshold, 0)
    if (unit) {
      diag(sparse) <- 1
    }
    u <- u + x - cone
    v <- v + x - sparse
    if (
      max(abs(c(x - cone, x - sparse, cone - previous))) < 1e-12 * max(abs(x))
    ) {
      return(sparse)
    }
  }
  stop("The reference solver did not converge.")
}

# The correlation estimator without noise, for tasks that all have full rank.
estimate_reference_correlation <- function(tasks, lambda, L0) {
  p <- ncol(tasks[[1]]$X)
  z <- sapply(tasks[seq_len(L0)], function(task) qr.solve(task$X, task$y))
  root <- diag(sqrt(p * rowMeans(z^2)))
  rest <- lapply(tasks[-seq_len(L0)], function(task) {
    list(X = task$X %*% root, y = task$y)
  })
  root %*% minimise_moment_objective(rest, 0, lambda, unit = TRUE) %*% root
}

# The whole mixed model as one dense covariance matrix.
fit_dense_model <- function(x, z, y, task, sigma, sigma2, weights = 1) {
  v <- z %*%
    sigma %*%
    t(z) *
    outer(task, task, "==") +
    diag(sigma2 / weights, length(y))
  information <- crossprod(x, solve(v, x))
  beta <- solve(information, crossprod(x, solve(v, y)))
  r <- y - x %*% beta
  ml <- c(determinant(2 * pi * v)$modulus + crossprod(r, solve(v, r)))
  list(
    v = v,
    beta = drop(beta),
    vcov = solve(information),
    ml = ml,
    reml = ml + c(determinant(information / (2 * pi))$modulus)
  )
}
