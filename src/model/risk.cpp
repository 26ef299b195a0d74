#include "model/risk.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <random>

#include "data/whitener.h"
#include "runtime/limits.h"

namespace metaridge {
namespace {

// The root k of k = penalty + (k / n) sum t / (t + k), by bisection of log k.
double solve_effective_penalty(const Eigen::ArrayXd& t, double n,
                               double penalty) {
  double high = penalty + t.sum() / n;
  if (!(high > 0)) return 1;
  // So many bisections resolve this range to the machine epsilon.
  constexpr double kRange = 1e-60;
  constexpr int kBisections = 64;
  double low = std::max(penalty, kRange * high);
  for (int round = 0; round < kBisections; ++round) {
    const double k = std::sqrt(low) * std::sqrt(high);
    (penalty / k + (t / (t + k)).sum() / n > 1 ? low : high) = k;
  }
  return high;
}

// A matrix of at most p rows with the same X'X, which is all that risk needs.
Matrix compress_design(const ConstView& x) {
  if (x.rows <= x.cols) return as_eigen_map(x);
  return compute_psd_factor(compute_symmetric_product(x, x, Transpose::left))
      .transpose();
}

}  // namespace

Vector compute_limiting_risk(const RiskProblem& problem, const Vector& rows,
                             const Vector& penalties) {
  const Matrix root = compute_psd_factor(problem.second_moments);
  const Eigendecomposition decomposition = compute_eigendecomposition(
      compute_transposed_sandwich(root, problem.weight));
  const double zero = kSumRounding * decomposition.values.cwiseAbs().sum();
  const Eigen::ArrayXd t =
      (decomposition.values.array() > zero).select(decomposition.values, 0);
  const Eigen::ArrayXd truth =
      compute_transposed_sandwich(compute_product(root, decomposition.vectors),
                                  problem.omega)
          .diagonal() /
      static_cast<double>(problem.omega.rows());
  Vector risks(rows.size());
  for (Index i = 0; i < rows.size(); ++i) {
    const double n = rows[i];
    if (n == 0) {
      risks[i] = problem.sigma2 + truth.sum();
      continue;
    }
    const double k = solve_effective_penalty(t, n, penalties[i]);
    const double error =
        problem.sigma2 + (truth * (k / (t + k)).square()).sum();
    const double denominator = 1 - (t / (t + k)).square().sum() / n;
    risks[i] = denominator > kRankTolerance ? error / denominator
               : problem.sigma2 > 0 ? std::numeric_limits<double>::infinity()
                                    : error;
  }
  return risks;
}

double compute_exact_risk(const RiskProblem& problem, const ConstView& x,
                          double ridge) {
  const Index p = x.cols;
  const Matrix design = compress_design(x);
  const Matrix root = compute_psd_factor(problem.weight);
  const Matrix z_lambda = compute_product(design, root);
  Whitener whitener(root);
  const ConstView w = whitener.compute_inverse_factor(z_lambda, ridge);
  // K = A X' (X A X' + ridge I)^-1
  const Matrix gain = compute_product(
      compute_product(root, compute_product(w, z_lambda), Transpose::right), w);
  const Matrix left = Matrix::Identity(p, p) - compute_product(gain, design);
  const Matrix error =
      compute_sandwich(left, problem.omega) / static_cast<double>(p) +
      problem.sigma2 * compute_symmetric_product(gain, gain, Transpose::right);
  return problem.sigma2 + compute_inner_product(problem.second_moments, error);
}

Vector compute_learning_curve(const RiskProblem& problem,
                              const ConstView& sample, const Vector& rows) {
  // The Monte Carlo error, and the error of the limit beyond these rows, are
  // then about 1%.
  constexpr Index kDrawBudget = 4000;
  constexpr Index kMinDraws = 8;
  constexpr Index kMaxDraws = 400;
  const Index max_exact_rows = 200 + 20 * problem.omega.rows();
  const Index p = problem.omega.rows();
  const double ridge = static_cast<double>(p) * problem.sigma2;
  Vector risks =
      compute_limiting_risk(problem, rows, ridge / rows.array().max(1));
  if (p >= kLimitingRiskColumns || sample.rows == 0) return risks;
  const Index draws =
      std::clamp<Index>(kDrawBudget / (p * p), kMinDraws, kMaxDraws);
  run_parallel_for(rows.size(), [&](Index i) {
    if (rows[i] == 0 || rows[i] > static_cast<double>(max_exact_rows)) return;
    Matrix x(static_cast<Index>(rows[i]), p);
    risks[i] = 0;
    for (Index draw = 0; draw < draws; ++draw) {
      std::mt19937 generator(static_cast<unsigned>(draw));
      for (Index row = 0; row < x.rows(); ++row) {
        x.row(row) = as_eigen_map(sample).row(static_cast<Index>(generator()) %
                                              sample.rows);
      }
      risks[i] +=
          compute_exact_risk(problem, x, ridge) / static_cast<double>(draws);
    }
  });
  return risks;
}

}  // namespace metaridge
