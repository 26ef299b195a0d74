#include "optim/hessian.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace metaridge {
namespace {

// Moves the null space of S far below the spectrum, so that projection drops
// it.
constexpr double kNullSpaceShift = 1e3;

}  // namespace

Matrix append_corner(const Matrix& block, double corner) {
  const Index p = block.rows();
  Matrix out = Matrix::Zero(p + 1, p + 1);
  out.topLeftCorner(p, p) = block;
  out(p, p) = corner;
  return out;
}

PreconditioningBasis::PreconditioningBasis(const Matrix& gram, BasisKind kind)
    : scale(compute_unit_scale(gram)) {
  const Matrix correlation = scale_symmetric(gram, scale);
  if (kind == BasisKind::triangular) {
    Matrix inverse = correlation;
    if (get_kernels().invert_cholesky(inverse) &&
        inverse.colwise().squaredNorm().maxCoeff() < kMaxVarianceInflation) {
      range_mask = values = Vector::Ones(gram.rows());
      inverse_sqrt_correlation = inverse.transpose();
      basis = scale.asDiagonal() * inverse_sqrt_correlation;
      cobasis = compute_lower_product(gram, basis, Transpose::none)
                    .triangularView<Eigen::Lower>();
      return;
    }
  }
  const Eigendecomposition parts = compute_eigendecomposition(correlation);
  const double zero = kRankTolerance * std::max(parts.values.maxCoeff(), 1.0);
  range_mask = (parts.values.array() > zero).cast<double>();
  values = (range_mask.array() > 0).select(parts.values, 1.0);
  inverse_sqrt_correlation =
      parts.vectors * values.cwiseSqrt().cwiseInverse().asDiagonal();
  basis = scale.asDiagonal() * inverse_sqrt_correlation;
  cobasis = scale.cwiseInverse().asDiagonal() * inverse_sqrt_correlation *
            values.asDiagonal();
}

void PreconditioningBasis::normalise_curvature(double level) {
  const double unit = std::pow(level, -0.25);
  scale *= unit;
  basis *= unit;
  cobasis /= unit;
}

void PreconditioningBasis::append_axis(double curvature) {
  const double unit = std::pow(curvature, -0.25);
  const auto append_entry = [](Vector& vector, double value) {
    vector.conservativeResize(vector.size() + 1);
    vector[vector.size() - 1] = value;
  };
  append_entry(scale, unit);
  append_entry(values, 1);
  append_entry(range_mask, 1);
  inverse_sqrt_correlation = append_corner(inverse_sqrt_correlation, 1);
  basis = append_corner(basis, unit);
  cobasis = append_corner(cobasis, 1 / unit);
}

Matrix HessianApproximation::compute_entry_variances() const {
  const Matrix inverse = compute_symmetric_product(
      preconditioner_.basis, preconditioner_.basis, Transpose::right);
  const Vector diagonal = inverse.diagonal();
  return (compute_product(diagonal, diagonal, Transpose::right) +
          inverse.cwiseAbs2()) /
         2;
}

Matrix HessianApproximation::restrict_to_diagonal() const {
  Matrix out(preconditioner_.get_size(), preconditioner_.get_size());
  for (Index j = 0; j < preconditioner_.get_size(); ++j) {
    const Vector axis = preconditioner_.cobasis.row(j);
    out.col(j) = preconditioner_
                     .inverse_transform_gradient(apply_to(
                         compute_product(axis, axis, Transpose::right)))
                     .diagonal();
  }
  return symmetrise_matrix(out);
}

Matrix HessianApproximation::restrict_to_span(const Matrices& bases) const {
  const auto count = static_cast<Index>(bases.size());
  Matrix out(count, count);
  Matrices transformed;
  for (Index i = 0; i < count; ++i) {
    transformed.push_back(preconditioner_.transform_point(bases[i]));
    const Matrix image = apply_to(transformed.back());
    for (Index j = 0; j <= i; ++j)
      out(j, i) = out(i, j) = compute_inner_product(image, transformed[j]);
  }
  return out;
}

Matrix KroneckerHessian::compute_gram() const {
  const Matrix root =
      preconditioner_.cobasis * preconditioner_.range_mask.asDiagonal();
  return compute_symmetric_product(root, root, Transpose::right);
}

// tr(S A S B) + b tr(S A) tr(S B) needs one product for each basis.
Matrix KroneckerHessian::restrict_to_span(const Matrices& bases) const {
  const Matrix gram = compute_gram();
  const auto count = static_cast<Index>(bases.size());
  Matrix out(count, count);
  Matrices products;
  for (Index i = 0; i < count; ++i) {
    products.push_back(is_diagonal(bases[i])
                           ? Matrix(gram * bases[i].diagonal().asDiagonal())
                           : compute_product(gram, bases[i]));
    const Matrix transposed = products.back().transpose();
    for (Index j = 0; j <= i; ++j) {
      out(j, i) = out(i, j) =
          compute_inner_product(transposed, products[j]) +
          trace_weight_ * transposed.trace() * products[j].trace();
    }
  }
  return out;
}

Matrix KroneckerHessian::restrict_to_diagonal() const {
  const Matrix gram = compute_gram();
  const Vector diagonal = gram.diagonal();
  return gram.cwiseAbs2() +
         trace_weight_ * compute_product(diagonal, diagonal, Transpose::right);
}

// a and b match H along the identity, and match its trace.
KroneckerHessian::KroneckerHessian(PreconditioningBasis preconditioner,
                                   double squares, double squared_traces)
    : HessianApproximation(std::move(preconditioner)) {
  const double p = preconditioner_.range_mask.sum();
  if (p == 0) return;
  const double along = squares / p;  // a + b p
  const double trace = (squares + squared_traces) / 2;
  const double a = p == 1 ? along : (trace - along) / (p * (p + 1) / 2 - 1);
  trace_weight_ = (along / a - 1) / p;
  preconditioner_.normalise_curvature(a);
}

Matrix KroneckerHessian::apply_to(const Matrix& x) const {
  Matrix out = scale_symmetric(x, preconditioner_.range_mask);
  out.diagonal() += trace_weight_ * out.trace() * preconditioner_.range_mask;
  return out;
}

Matrix KroneckerHessian::solve_system(const Matrix& g) const {
  Matrix out = g;
  out.diagonal() -= trace_weight_ *
                    g.diagonal().dot(preconditioner_.range_mask) /
                    (1 + trace_weight_ * preconditioner_.range_mask.sum()) *
                    preconditioner_.range_mask;
  return out;
}

LinearMap KroneckerHessian::factorise_shifted(const Matrix& shift) const {
  const Matrix inverse =
      (shift + compute_product(preconditioner_.range_mask,
                               preconditioner_.range_mask, Transpose::right))
          .cwiseInverse();
  const Vector axis =
      inverse.diagonal().cwiseProduct(preconditioner_.range_mask);
  const double weight = trace_weight_ / (1 + trace_weight_ * axis.sum());
  return [=](const Matrix& g) {
    Matrix out = g.cwiseProduct(inverse);
    out.diagonal() -= weight * g.diagonal().dot(axis) * axis;
    return out;
  };
}

// The eigenvalues of c less b tr(x), clipped at zero. The larger ones join x
// one by one until that threshold is consistent.
bool KroneckerHessian::minimise_on_cone(const Matrix& c, Matrix& x,
                                        Matrix& multiplier) const {
  Matrix masked = scale_symmetric(c, preconditioner_.range_mask);
  masked.diagonal().array() += (preconditioner_.range_mask.array() - 1) *
                               (1 + c.norm()) * kNullSpaceShift;
  const Eigendecomposition parts = compute_eigendecomposition(masked);
  double threshold = 0;
  double total = 0;
  double count = 0;
  for (Index i = c.rows() - 1; i >= 0 && parts.values[i] > threshold &&
                               count < preconditioner_.range_mask.sum();
       --i) {
    total += parts.values[i];
    threshold = trace_weight_ * total / (1 + trace_weight_ * ++count);
  }
  Vector weights = parts.values.array() - threshold;
  weights.head(c.rows() - static_cast<Index>(count)).setZero();
  x = parts.compose_matrix(weights);
  multiplier = apply_to(x) - scale_symmetric(c, preconditioner_.range_mask);
  return true;
}

BorderedHessian::BorderedHessian(
    std::shared_ptr<const HessianApproximation> block, const Matrix& cross,
    double corner)
    : HessianApproximation(block->get_preconditioner()),
      block_(std::move(block)),
      cross_(preconditioner_.transform_gradient(cross) / std::sqrt(corner)) {
  preconditioner_.append_axis(corner);
  // Positive definite, also where the block is only approximate.
  corner_ = std::max(
      1.0, kSchurComplementMargin *
               compute_inner_product(cross_, block_->solve_system(cross_)));
  solve_ = eliminate_corner(
      [this](const Matrix& g) { return block_->solve_system(g); }, corner_);
}

Matrix BorderedHessian::apply_to(const Matrix& x) const {
  const Index p = cross_.rows();
  const Matrix block = x.topLeftCorner(p, p);
  return append_corner(
      block_->apply_to(block) + x(p, p) * cross_,
      compute_inner_product(cross_, block) + corner_ * x(p, p));
}

LinearMap BorderedHessian::factorise_shifted(const Matrix& shift) const {
  const Index p = cross_.rows();
  return eliminate_corner(block_->factorise_shifted(shift.topLeftCorner(p, p)),
                          corner_ + shift(p, p));
}

// With the block minimised out, the slope in the corner t is increasing and
// piecewise smooth. Its root is found by the secant method, within a bracket.
bool BorderedHessian::minimise_on_cone(const Matrix& c, Matrix& x,
                                       Matrix& multiplier) const {
  constexpr int kMaxIterations = 40;
  const Index p = cross_.rows();
  const auto compute_slope = [&](double t) {
    return corner_ * t + compute_inner_product(cross_, x) - c(p, p);
  };
  const auto minimise_block = [&](double t) {
    return block_->minimise_on_cone(c.topLeftCorner(p, p) - t * cross_, x,
                                    multiplier);
  };
  if (!minimise_block(0)) return false;
  double t = 0;
  double slope = compute_slope(0);
  double curvature = corner_;
  double lower = 0;
  double upper = slope < 0 ? kInfinity : 0;
  const double tolerance = kGramRounding * c.norm();
  for (int i = 0;
       i < kMaxIterations && upper > lower && std::abs(slope) > tolerance;
       ++i) {
    double next = t - slope / curvature;
    if (!(next > lower && next < upper))
      next = upper < kInfinity ? (lower + upper) / 2 : 2 * lower;
    minimise_block(next);
    const double next_slope = compute_slope(next);
    curvature = (next_slope - slope) / (next - t);
    t = next;
    slope = next_slope;
    (slope < 0 ? lower : upper) = t;
  }
  x = append_corner(x, t);
  multiplier = append_corner(multiplier, t == 0 ? std::max(slope, 0.0) : 0);
  return true;
}

LinearMap BorderedHessian::eliminate_corner(LinearMap solve_block,
                                            double corner) const {
  Matrix solved = solve_block(cross_);
  const double pivot = corner - compute_inner_product(cross_, solved);
  return [solve_block = std::move(solve_block), solved = std::move(solved),
          pivot](const Matrix& g) {
    const Index p = solved.rows();
    const Matrix block = g.topLeftCorner(p, p);
    const double last =
        (g(p, p) - compute_inner_product(solved, block)) / pivot;
    return append_corner(solve_block(block) - last * solved, last);
  };
}

}  // namespace metaridge
