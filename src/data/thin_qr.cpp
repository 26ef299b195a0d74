#include "data/thin_qr.h"

#include <cmath>

#include "linalg/gram_schmidt.h"

namespace metaridge {

Index ThinQr::factorise_design(const ConstView& design, const View& triangle) {
  design_ = design;
  if (design.cols == 0 || !try_cholesky_qr(triangle))
    run_gram_schmidt(triangle);
  return rank_;
}

void ThinQr::project_columns(const View& columns, const View& coordinates) {
  if (columns.cols == 0) return;
  if (inverse_factor_.data == nullptr) {
    multiply_into(coordinates, basis_, columns, Transpose::left);
    multiply_into(columns, basis_, coordinates, Transpose::none, kSubtract);
    return;
  }
  const View coefficients = workspace_.get_view(rank_, columns.cols);
  multiply_into(coefficients, design_, columns, Transpose::left);
  multiply_into(coordinates, inverse_factor_, coefficients);
  multiply_into(coefficients, inverse_factor_, coordinates, Transpose::left);
  multiply_into(columns, design_, coefficients, Transpose::none, kSubtract);
}

// Several times faster than Gram-Schmidt. Returns false if a variance inflation
// factor reaches kMaxVarianceInflation.
bool ThinQr::try_cholesky_qr(const View& triangle) {
  const Index p = design_.cols;
  const View gram = workspace_.get_view(p, p);
  inverse_factor_ = factor_workspace_.get_view(p, p);
  multiply_into(gram, design_, design_, Transpose::left, kLower);
  mirror_lower(gram);
  copy_into(inverse_factor_, gram);
  if (!get_kernels().invert_cholesky(inverse_factor_)) return false;
  for (Index j = 0; j < p; ++j) {
    const double inflation =
        as_eigen_map(inverse_factor_).col(j).squaredNorm() * gram(j, j);
    if (!(inflation < kMaxVarianceInflation)) return false;
  }
  rank_ = p;
  multiply_into(triangle.slice_rows(0, p), inverse_factor_, gram);
  return true;
}

// Skips a column that the earlier ones explain.
void ThinQr::run_gram_schmidt(const View& triangle) {
  constexpr Index kEntriesPerInterruptCheck = 1000000;
  const View columns = factor_workspace_.get_view(design_.rows, design_.cols);
  inverse_factor_ = {};
  rank_ = 0;
  as_eigen_map(triangle).setZero();
  for (Index j = 0; j < design_.cols; ++j) {
    if (design_.rows * j > kEntriesPerInterruptCheck) check_interrupt();
    const View column = columns.slice_cols(rank_, 1);
    copy_into(column, design_.slice_cols(j, 1));
    const double total = sum_squares(column);
    orthogonalise_column(columns.slice_cols(0, rank_), design_.rows, column,
                         triangle.get_block(0, j, rank_, 1), workspace_);
    const double residual = sum_squares(column);
    if (residual <= kMinResidualFraction * total) continue;
    triangle(rank_, j) = std::sqrt(residual);
    as_eigen_map(column) /= triangle(rank_++, j);
  }
  basis_ = columns.slice_cols(0, rank_);
}

}  // namespace metaridge
