#include "shared_effects/row_space.h"

#include <utility>

#include "linalg/blocked_cholesky.h"
#include "linalg/cholesky.h"

namespace metaridge {

LambdaMultiplier::LambdaMultiplier(Matrix lambda)
    : lambda_(std::move(lambda)),
      transposed_(lambda_.transpose()),
      is_diagonal_(metaridge::is_diagonal(lambda_)) {}

void LambdaMultiplier::multiply_columns(const View& out, const ConstView& x,
                                        Transpose transpose,
                                        const Update& update) const {
  // For fewer rows, the kernel's dense product is faster.
  constexpr Index kMinScaledRows = 16;
  if (!is_diagonal_ || x.rows < kMinScaledRows) {
    multiply_into(out, transpose == Transpose::left ? transposed_ : lambda_, x,
                  Transpose::none, update);
    return;
  }
  const Vector scales = lambda_.diagonal();
  if (update.add) {
    as_eigen_map(out) += scales.asDiagonal() * as_eigen_map(x);
  } else {
    as_eigen_map(out) = scales.asDiagonal() * as_eigen_map(x);
  }
}

void RowPanel::project_columns(const ConstView& x, const View& projected,
                               const View& update) const {
  multiply_into(projected, own, x, Transpose::left);
  multiply_into(update, boundary, projected);
}

void RowPanel::solve_forward(const View& x, const View& update,
                             Workspace& workspace) const {
  const View both = workspace.get_view(own.cols, 2 * x.cols);
  const View projected = both.slice_cols(0, x.cols);
  const View weighted = both.slice_cols(x.cols, x.cols);
  project_columns(x, projected, update);
  multiply_into(weighted, root, projected);
  multiply_into(x, own, weighted, Transpose::none, kSubtract);
}

void RowPanel::solve_backward(const View& x, const ConstView& known,
                              Workspace& workspace) const {
  const View both = workspace.get_view(own.cols, 2 * x.cols);
  const View projected = both.slice_cols(0, x.cols);
  const View weighted = both.slice_cols(x.cols, x.cols);
  multiply_into(projected, own, x, Transpose::left);
  multiply_into(weighted, root, projected, Transpose::left);
  multiply_into(weighted, boundary, known, Transpose::left, kAdd);
  multiply_into(x, own, weighted, Transpose::none, kSubtract);
}

ConstView RowPanel::compute_precision(const ConstView& product,
                                      Workspace& workspace) const {
  const View out = workspace.get_view(own.cols, own.cols);
  as_eigen_map(out).setIdentity();
  multiply_into(out, boundary, product, Transpose::left, kSubtract);
  return out;
}

double factorise_rows(const View& panel, const ConstView& rows,
                      const LambdaMultiplier& lambda, Workspaces& workspaces) {
  const Index p = lambda.get_matrix().rows();
  const Index n = rows.cols;
  const View scaled = workspaces[0].get_view(p, n);
  lambda.multiply_columns(scaled, rows.slice_rows(0, p), Transpose::left);
  const View whitener = workspaces[1].get_view(n, n);
  as_eigen_map(whitener).setIdentity();
  multiply_into(whitener, scaled, scaled, Transpose::left, kAddLower);
  if (!invert_cholesky_blocked(whitener, workspaces[2])) return kInfinity;
  multiply_into(panel.slice_rows(0, p), scaled, whitener, Transpose::right);
  multiply_into(panel.slice_rows(p, rows.rows - p),
                rows.slice_rows(p, rows.rows - p), whitener, Transpose::right);
  const View shifted = workspaces[2].get_view(n, n);
  as_eigen_map(shifted) =
      as_eigen_map(whitener).transpose() + Matrix::Identity(n, n);
  copy_into(panel.slice_rows(rows.rows, n), invert_upper_triangular(shifted));
  return compute_log_determinant(whitener);
}

}  // namespace metaridge
