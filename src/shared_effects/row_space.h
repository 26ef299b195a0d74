// The elimination of one level with n rows and p > n columns, in the space of
// its rows. With Z its own columns, B those of its boundary and A = Z Lambda,
// its block of C is I + A'A, and V = I + A A' is only n x n. Eliminating it
// leaves B'V^-1 B in the later blocks.
#ifndef METARIDGE_SHARED_EFFECTS_ROW_SPACE_H
#define METARIDGE_SHARED_EFFECTS_ROW_SPACE_H

#include <array>

#include "linalg/dense.h"

namespace metaridge {

using Workspaces = std::array<Workspace, 4>;

// Multiplies by a stage's Lambda, and skips its zeros if it is diagonal.
class LambdaMultiplier {
 public:
  explicit LambdaMultiplier(Matrix lambda);

  const Matrix& get_matrix() const { return lambda_; }
  const Matrix& get_transposed() const { return transposed_; }
  bool is_diagonal() const { return is_diagonal_; }
  // Lambda x, or Lambda' x for `Transpose::left`. `update` has a scale of 1.
  void multiply_columns(const View& out, const ConstView& x,
                        Transpose transpose, const Update& update = {}) const;

 private:
  Matrix lambda_;
  Matrix transposed_;
  bool is_diagonal_;
};

// With M the inverse Cholesky factor of V and H = M A, the inverse of the
// level's block is I - H'H = T'T, for T = I - H' (I + M')^-1 H. T stands in for
// the inverse of its block of L.
struct RowPanel {
  // `panel` has n columns, and the rows of the four members in turn.
  RowPanel(const ConstView& panel, Index p)
      : own(panel.slice_rows(0, p)),
        boundary(panel.slice_rows(p, panel.rows - p - 1 - panel.cols)),
        response(panel.slice_rows(p + boundary.rows, 1)),
        root(panel.slice_rows(panel.rows - panel.cols, panel.cols)) {}

  // `projected` becomes H x, and `update` the boundary's rows of L times T x.
  void project_columns(const ConstView& x, const View& projected,
                       const View& update) const;
  // x <- T x, with the same `update`.
  void solve_forward(const View& x, const View& update,
                     Workspace& workspace) const;
  // x <- T' (x - the transpose of those rows times `known`).
  void solve_backward(const View& x, const ConstView& known,
                      Workspace& workspace) const;
  // Q, n x n, such that I - cov(u) = H' Q H. `product` is the boundary's
  // covariance times `boundary`.
  ConstView compute_precision(const ConstView& product,
                              Workspace& workspace) const;

  ConstView own;       // H', p x n
  ConstView boundary;  // (M B)'
  ConstView response;  // (M y)'
  ConstView root;      // (I + M')^-1, n x n
};

// Fills the `panel` of a `RowPanel` from `rows`, which is (Z, B, y)'. Returns
// log det V, or infinity if rounding has left V indefinite.
double factorise_rows(const View& panel, const ConstView& rows,
                      const LambdaMultiplier& lambda, Workspaces& workspaces);

}  // namespace metaridge

#endif
