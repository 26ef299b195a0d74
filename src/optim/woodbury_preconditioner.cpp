#include "optim/woodbury_preconditioner.h"

namespace metaridge {

WoodburyPreconditioner::WoodburyPreconditioner(const Matrix& axes,
                                               const Vector& axis_curvatures)
    : axes_(axes),
      inverse_curvatures_(axis_curvatures.cwiseInverse()),
      inverse_(
          Eigendecomposition{{}, axes}.compose_matrix(inverse_curvatures_)) {}

bool WoodburyPreconditioner::factorise_at(const Matrix& factor,
                                          const Matrix& entry_curvatures) {
  // Calibrated with bench/tuning.R. They affect the time alone. An entry is
  // omitted if its curvature is below this fraction of that of G.
  constexpr double kMinRelativeCurvature = 0.1;
  constexpr Index kMaxEntriesPerRow = 3;
  const Index p = factor.rows();
  const Matrix product =
      compute_symmetric_product(factor, factor, Transpose::right);
  const auto compute_coupling = [&](const Entry& first, const Entry& second) {
    const auto [i, j] = first;
    const auto [k, l] = second;
    return product(i, k) * inverse_(j, l) + product(i, l) * inverse_(j, k) +
           product(j, k) * inverse_(i, l) + product(j, l) * inverse_(i, k);
  };
  std::vector<Entry> entries;
  std::vector<double> weights;
  for (Index j = 0; j < p; ++j) {
    for (Index i = j; i < p; ++i) {
      const double weight = entry_curvatures(i, j) / (i == j ? 2 : 1);
      if (weight > 0 &&
          weight * compute_coupling({i, j}, {i, j}) > kMinRelativeCurvature) {
        entries.emplace_back(i, j);
        weights.push_back(weight);
      }
    }
  }
  const auto count = static_cast<Index>(entries.size());
  if (count == 0 || count > kMaxEntriesPerRow * p) return false;
  Matrix system = Matrix::Zero(count, count);
  for (Index column = 0; column < count; ++column) {
    for (Index row = column; row < count; ++row)
      system(row, column) = compute_coupling(entries[row], entries[column]);
    system(column, column) += 1 / weights[column];
  }
  if (!get_kernels().factorise_cholesky(system)) return false;
  factor_ = factor;
  entries_ = std::move(entries);
  cholesky_ = std::move(system);
  return true;
}

Matrix WoodburyPreconditioner::operator()(const Matrix& gradient) const {
  const Matrix step = compute_product(
      axes_, Matrix(inverse_curvatures_.asDiagonal() * gradient));
  Vector multipliers(cholesky_.rows());
  for (Index e = 0; e < multipliers.size(); ++e) {
    const auto [i, j] = entries_[e];
    multipliers[e] =
        factor_.row(i).dot(step.row(j)) + factor_.row(j).dot(step.row(i));
  }
  get_kernels().solve_cholesky(cholesky_, multipliers);
  Matrix correction = Matrix::Zero(step.rows(), step.cols());
  for (Index e = 0; e < multipliers.size(); ++e) {
    const auto [i, j] = entries_[e];
    correction.row(i) += multipliers[e] * factor_.row(j);
    correction.row(j) += multipliers[e] * factor_.row(i);
  }
  return inverse_curvatures_.asDiagonal() *
         (gradient - compute_product(axes_, correction, Transpose::left));
}

}  // namespace metaridge
