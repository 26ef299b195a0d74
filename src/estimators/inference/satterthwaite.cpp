#include "estimators/inference/satterthwaite.h"

#include "linalg/eigensolver.h"

namespace metaridge {
namespace {

// The derivatives of the deviance and of the covariance of the mean. The last
// of the m + 1 parameters scales V as a whole, and so stands in for sigma2.
struct VarianceDerivatives {
  Matrix hessian;    // (m + 1) x (m + 1)
  Matrix jacobians;  // q x q (m + 1): J = X' dV X, side by side
};

// With P the projection of REML, the Hessian in parameters on which V depends
// linearly is 2 y'P V_a P V_b P y - tr(P V_a P V_b). For ML, V^-1 replaces P in
// the trace.
VarianceDerivatives assemble_derivatives(
    const DevianceHessianPass::Result& sums,
    const CovarianceCoordinates& coordinates, Index q, bool is_restricted) {
  const Index m = sums.traces.rows();
  VarianceDerivatives out = {Matrix::Zero(m + 1, m + 1),
                             Matrix(q, q * (m + 1))};
  out.hessian.topLeftCorner(m, m) = sums.traces;
  mirror_lower(out.hessian);
  out.jacobians.rightCols(q).setIdentity();
  Matrix mean_scores(q, m);
  for (Index a = 0; a < m; ++a) {
    const auto [i, j] = coordinates.entries[a];
    const auto half = as_eigen_map(
        ConstView(sums.outer_products.col(a).data(), q + 1, q + 1));
    const Matrix product = half + half.transpose();
    out.jacobians.middleCols(a * q, q) = product.topLeftCorner(q, q);
    mean_scores.col(a) = product.col(q).head(q);
    out.hessian(m, a) = out.hessian(a, m) =
        product(q, q) - 2 * sums.gradient(i, j);
    // Sigma is quadratic in a column of its factor. At a singular optimum the
    // gradient is not zero, so this curvature counts.
    for (Index b = 0; b < m; ++b) {
      const auto [k, l] = coordinates.entries[b];
      if (l == j)
        out.hessian(b, a) +=
            2 * sums.gradient(i, k) / coordinates.eigenvalues[j];
    }
  }
  if (m == 0) return out;
  out.hessian.topLeftCorner(m, m) -=
      2 * compute_symmetric_product(mean_scores, mean_scores, Transpose::left);
  if (is_restricted) {
    const ConstView flattened(out.jacobians.data(), q * q, m);
    out.hessian.topLeftCorner(m, m) -=
        compute_symmetric_product(flattened, flattened, Transpose::left);
  }
  return out;
}

}  // namespace

CovarianceCoordinates::CovarianceCoordinates(const Matrix& covariance,
                                             const std::vector<int>& term_sizes)
    : eigenvectors(Matrix::Zero(covariance.rows(), covariance.rows())),
      eigenvalues(covariance.rows()) {
  Index first = 0;
  for (const Index size : term_sizes) {
    const Eigendecomposition term =
        compute_eigendecomposition(covariance.block(first, first, size, size));
    eigenvectors.block(first, first, size, size) =
        term.vectors.rowwise().reverse();
    eigenvalues.segment(first, size) = term.values.reverse();
    const double threshold = kSumRounding * covariance.trace();
    for (Index j = first; j < first + size && eigenvalues[j] > threshold; ++j) {
      for (Index i = j; i < first + size; ++i) entries.push_back({i, j});
    }
    first += size;
  }
}

// A contrast has variance v = 1 with gradient g = c'J c, and the parameters
// have covariance 2 H^-1, so df = 2 v^2 / var(v) = 1 / (g' H^-1 g).
Vector compute_satterthwaite_df(const WhitenedTasks& tasks,
                                const WhitenedMean& mean,
                                double residual_sum_of_squares,
                                const CovarianceCoordinates& coordinates,
                                Criterion criterion,
                                bool has_known_residual_variance,
                                const Matrix& contrasts) {
  // Directions of less curvature, at a unit diagonal, are not identified. This
  // is lmerTest's tolerance.
  constexpr double kMinCurvature = 1e-8;
  const bool is_restricted = criterion == Criterion::reml;
  const Index q = contrasts.rows();
  const auto m = static_cast<Index>(coordinates.entries.size());
  const Index count = has_known_residual_variance ? m : m + 1;
  if (count == 0) return Vector::Constant(contrasts.cols(), kInfinity);
  VarianceDerivatives derivatives = assemble_derivatives(
      tasks.run_pass(DevianceHessianPass{
          coordinates.eigenvectors, coordinates.entries, mean, is_restricted}),
      coordinates, q, is_restricted);
  derivatives.hessian(m, m) = 2 * residual_sum_of_squares -
                              tasks.get_sums().row_count +
                              (is_restricted ? static_cast<double>(q) : 0);
  Matrix gradients(count, contrasts.cols());
  for (Index a = 0; a < count; ++a) {
    gradients.row(a) =
        compute_product(derivatives.jacobians.middleCols(a * q, q), contrasts)
            .cwiseProduct(contrasts)
            .colwise()
            .sum();
  }
  const Matrix factor = compute_inverse_factor(
      symmetrise_matrix(derivatives.hessian.topLeftCorner(count, count)),
      kMinCurvature);
  return compute_product(factor, gradients)
      .colwise()
      .squaredNorm()
      .cwiseInverse();
}

}  // namespace metaridge
