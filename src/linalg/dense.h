// Dense linear algebra on the selected kernels. Elsewhere Eigen serves only for
// storage and entrywise work, since it is compiled without AVX.
#ifndef METARIDGE_LINALG_DENSE_H
#define METARIDGE_LINALG_DENSE_H

#include <vector>

#include "linalg/eigen.h"
#include "linalg/tolerances.h"
#include "runtime/execution.h"

namespace metaridge {

using Matrix = Eigen::MatrixXd;
using Vector = Eigen::VectorXd;
using Matrices = std::vector<Matrix>;

inline Eigen::Map<Matrix, 0, Eigen::OuterStride<>> as_eigen_map(const View& a) {
  return {a.data, a.rows, a.cols, Eigen::OuterStride<>(a.stride)};
}
inline Eigen::Map<const Matrix, 0, Eigen::OuterStride<>> as_eigen_map(
    const ConstView& a) {
  return {a.data, a.rows, a.cols, Eigen::OuterStride<>(a.stride)};
}

// Memory that is reused from task to task. A new view invalidates the last one.
class Workspace {
 public:
  View get_view(Index rows, Index cols) {
    if (storage_.size() < rows * cols) storage_.resize(rows * cols);
    return {storage_.data(), rows, cols};
  }

 private:
  Vector storage_;
};

// A product is cut at so many rows of A, so that it can be interrupted.
constexpr Index kMaxProductRows = 16384;
void multiply_in_row_blocks(const View& out, const ConstView& a,
                            const ConstView& b, Transpose transpose,
                            Update update);

// On one thread, into memory that overlaps neither factor.
inline void multiply_into(const View& out, const ConstView& a,
                          const ConstView& b,
                          Transpose transpose = Transpose::none,
                          const Update& update = {}) {
  if (a.rows > kMaxProductRows && b.cols > 1) {
    return multiply_in_row_blocks(out, a, b, transpose, update);
  }
  const Index flops = (update.lower ? 1 : 2) * a.rows * a.cols * out.cols;
  get_kernels(flops).compute_product(out, a, b, transpose, update);
}
constexpr Update kAdd = {1, true, false};
constexpr Update kSubtract = {-1, true, false};
constexpr Update kLower = {1, false, true};
constexpr Update kAddLower = {1, true, true};

// A T and T B for a lower triangular T, in up to half the work. On one thread.
void right_multiply_triangular(const View& out, const ConstView& a,
                               const ConstView& lower);
void left_multiply_triangular(const View& out, const ConstView& lower,
                              const ConstView& b);

// These use threads when large. The result does not depend on how many.
Matrix compute_product(const ConstView& a, const ConstView& b,
                       Transpose transpose = Transpose::none);
// The entries above the diagonal are unspecified.
Matrix compute_lower_product(const ConstView& a, const ConstView& b,
                             Transpose transpose);
// For a product that is known to be symmetric.
Matrix compute_symmetric_product(const ConstView& a, const ConstView& b,
                                 Transpose transpose);
Matrix compute_sandwich(const Matrix& outer, const Matrix& middle);  // A M A'
Matrix compute_transposed_sandwich(const Matrix& outer,
                                   const Matrix& middle);  // A' M A

void copy_into(const View& out, const ConstView& in);
void mirror_lower(const View& a);
double compute_inner_product(const Matrix& a, const Matrix& b);
double sum_squares(const ConstView& a);
Matrix symmetrise_matrix(const Matrix& a);
// diag(scale) A diag(scale)
Matrix scale_symmetric(const Matrix& a, const Vector& scale);
// Reads the upper triangle.
Matrix invert_upper_triangular(const ConstView& a);
bool is_diagonal(const Matrix& a);
bool is_positive_definite(Matrix a);

}  // namespace metaridge

#endif
