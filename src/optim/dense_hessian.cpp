#include <cmath>
#include <stdexcept>
#include <utility>

#include "linalg/cholesky.h"
#include "linalg/vech.h"
#include "optim/hessian.h"

namespace metaridge {
namespace {

constexpr double kRootTwo = 1.4142135623730951;

// Ridges on H, whose mean eigenvalue is 1: for a regular, an ill-conditioned
// and a singular H. Calibrated on the random designs of test-properties.R.
constexpr double kIllConditionedRidge = 1e-6;
constexpr double kSingularRidge = 1e-4;
constexpr double kSingularEigenvalue = 1e-10;

// The default weight preserves inner products.
Vector pack_matrix(const Matrix& x, double off_diagonal_weight = kRootTwo) {
  Vector out(count_vech_entries(x.rows()));
  pack_vech(x, off_diagonal_weight, out.data());
  return out;
}

// Calls set(row, column, i, j, k, l, w) for the entries of the packed form of a
// map on symmetric matrices: row is (i, j), column is (k, l), and the entry of
// x -> A x A' is w (A_ik A_jl + A_il A_jk).
template <typename Set>
void visit_operator_entries(Index p, bool lower, const Set& set) {
  visit_vech_entries(p, [&](Index column, Index k, Index l) {
    if (k == l) check_interrupt();
    const double weight = k == l ? 1 / kRootTwo : 1;
    // The trailing columns of a lower triangle are a smaller one.
    const Index first = lower ? l : 0;
    const Index offset = count_vech_entries(p) - count_vech_entries(p - first);
    visit_vech_entries(p - first, [&](Index row, Index i, Index j) {
      set(offset + row, column, first + i, first + j, k, l,
          i == j ? weight / kRootTwo : weight);
    });
  });
}

Matrix factorise_with_shift(const Matrix& hessian, const Vector& shift) {
  constexpr double kGrowth = 100;
  constexpr double kMaxMultiple = 1e29;
  Matrix factor;
  if (!factorise_with_jitter(1, kGrowth, kMaxMultiple, [&](double multiple) {
        check_interrupt();
        factor = hessian;
        factor.diagonal() += multiple * shift;
        return get_kernels().factorise_cholesky(factor);
      })) {
    throw std::overflow_error("the factorisation of the Hessian");
  }
  return factor;
}

Matrix solve_factorised(const Matrix& factor, const Matrix& g) {
  Vector packed = pack_matrix(g);
  get_kernels().solve_cholesky(factor, packed);
  return unpack_vech(packed.data(), g.rows(), 1 / kRootTwo);
}

}  // namespace

DenseHessian::DenseHessian(PreconditioningBasis preconditioner,
                           const Matrix& moments, double weight)
    : HessianApproximation(std::move(preconditioner)),
      hessian_(moments.rows(), moments.rows()) {
  const Index p = preconditioner_.get_size();
  Eigen::Matrix<Index, Eigen::Dynamic, Eigen::Dynamic> vech_index(p, p);
  visit_vech_entries(p, [&](Index index, Index i, Index j) {
    vech_index(i, j) = vech_index(j, i) = index;
  });
  const auto get_moment = [&](Index a, Index b) {
    return moments(std::max(a, b), std::min(a, b));
  };
  visit_operator_entries(p, true,
                         [&](Index row, Index column, Index i, Index j, Index k,
                             Index l, double w) {
                           hessian_(row, column) =
                               w *
                               (get_moment(vech_index(i, k), vech_index(j, l)) +
                                get_moment(vech_index(i, l), vech_index(j, k)));
                         });
  mirror_lower(hessian_);
  const double rank = preconditioner_.range_mask.sum();
  if (rank == 0) return;
  const double level = hessian_.trace() / (rank * (rank + 1) / 2);
  hessian_ /= level;
  preconditioner_.normalise_curvature(weight * level);
}

Matrix DenseHessian::apply_to(const Matrix& x) const {
  return unpack_vech(
      compute_product(hessian_, pack_matrix(x), Transpose::left).data(),
      x.rows(), 1 / kRootTwo);
}

void DenseHessian::factorise_once() const {
  if (factor_.size() > 0) return;
  const Index m = hessian_.rows();
  ridge_ = kGramRounding;
  factor_ = factorise_with_shift(hessian_, Vector::Constant(m, ridge_));
  // Inverse iteration from any irregular vector finds the least eigenvalue.
  Vector probe = Vector::LinSpaced(m, 1, static_cast<double>(m)).array().sin();
  for (int round = 0; round < 2; ++round) {
    probe.normalize();
    get_kernels().solve_cholesky(factor_, probe);
  }
  const double min_eigenvalue = 1 / probe.norm();
  singular_ = min_eigenvalue < kSingularEigenvalue;
  if (min_eigenvalue < kIllConditionedRidge) {
    ridge_ = singular_ ? kSingularRidge : kIllConditionedRidge;
    factor_ = factorise_with_shift(hessian_, Vector::Constant(m, ridge_));
  }
}

bool DenseHessian::is_singular() const {
  factorise_once();
  return singular_;
}

Matrix DenseHessian::solve_system(const Matrix& g) const {
  factorise_once();
  return solve_factorised(factor_, g);
}

LinearMap DenseHessian::factorise_shifted(const Matrix& shift) const {
  return [factor = factorise_with_shift(hessian_, pack_matrix(shift, 1))](
             const Matrix& g) { return solve_factorised(factor, g); };
}

Matrix DenseHessian::compute_entry_variances() const {
  factorise_once();
  const Index p = preconditioner_.get_size();
  const Matrix& basis = preconditioner_.basis;
  Matrix basis_change(hessian_.rows(), hessian_.rows());
  visit_operator_entries(
      p, false,
      [&](Index row, Index column, Index i, Index j, Index k, Index l,
          double w) {
        basis_change(row, column) =
            w * (basis(k, i) * basis(l, j) + basis(l, i) * basis(k, j));
      });
  Matrix root = hessian_;
  root.diagonal().array() += std::max(ridge_, kSingularEigenvalue);
  if (!get_kernels().invert_cholesky(root))
    return HessianApproximation::compute_entry_variances();
  const Vector variances =
      compute_product(root, basis_change).colwise().squaredNorm();
  return unpack_vech(variances.data(), p, 0.5);
}

}  // namespace metaridge
