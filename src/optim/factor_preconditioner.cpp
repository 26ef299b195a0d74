#include "optim/factor_preconditioner.h"

#include <vector>

namespace metaridge {

FactorPreconditioner::FactorPreconditioner(
    const PreconditioningBasis& preconditioner, const Matrix& factor,
    const Matrix& gradient, double ridge) {
  const Matrix transformed =
      compute_product(preconditioner.cobasis, factor, Transpose::left);
  const Eigendecomposition left = compute_eigendecomposition(
      compute_symmetric_product(transformed, transformed, Transpose::right));
  right_ =
      compute_eigendecomposition(
          compute_symmetric_product(transformed, transformed, Transpose::left))
          .vectors;
  left_ = compute_product(preconditioner.basis, left.vectors);
  values_ = left.values.cwiseMax(0);
  const Index rank = factor.cols();
  const Index nullity = factor.rows() - rank;
  if (nullity > 0) {
    // Outside the range of F, only the gradient curves the objective.
    const Matrix null_space = left_.leftCols(nullity);
    left_.leftCols(nullity) = compute_product(
        null_space, compute_eigendecomposition(
                        compute_transposed_sandwich(null_space, gradient))
                        .vectors);
    values_.head(nullity).setZero();
  }
  slopes_ =
      compute_product(gradient, left_).cwiseProduct(left_).colwise().sum();
  const Vector rows = values_ + slopes_.cwiseAbs();
  weights_ =
      0.5 /
      ((rows.replicate(1, rank).rowwise() + values_.tail(rank).transpose())
           .array() +
       ridge * values_.mean());
}

Matrix FactorPreconditioner::operator()(const Matrix& gradient) const {
  const Matrix transformed = compute_product(
      compute_product(left_, gradient, Transpose::left), right_);
  return compute_product(
      left_, compute_product(Matrix(transformed.cwiseProduct(weights_)), right_,
                             Transpose::right));
}

FactorPreconditioner::RankChange FactorPreconditioner::propose_rank_change()
    const {
  // A Newton step moves an eigenvalue by minus its slope.
  constexpr double kDroppedFraction = 0.5;
  constexpr double kAddedFraction = 0.3;
  const Index nullity = left_.cols() - right_.cols();
  std::vector<Index> kept;
  for (Index j = 0; j < right_.cols(); ++j) {
    if (values_[nullity + j] >= kDroppedFraction * slopes_[nullity + j] ||
        j + 1 == right_.cols())
      kept.push_back(j);
  }
  const Eigendecomposition null_space = {{}, left_.leftCols(nullity)};
  return {right_(Eigen::all, kept),
          null_space.compose_factor(-kAddedFraction * slopes_.head(nullity))};
}

}  // namespace metaridge
