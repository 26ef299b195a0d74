#include "linalg/dense.h"

#include <algorithm>

namespace metaridge {
namespace {

// Column panels of a fixed width, so that threads change nothing but the time.
Matrix multiply_by_panels(const ConstView& a, const ConstView& b,
                          Transpose transpose, bool lower) {
  constexpr Index kPanel = 128;
  const Index rows = transpose == Transpose::left ? a.cols : a.rows;
  const Index cols = transpose == Transpose::right ? b.rows : b.cols;
  Matrix out(rows, cols);
  if (cols <= kPanel + kPanel / 2 || a.rows * a.cols < kPanel * kPanel) {
    multiply_into(out, a, b, transpose, {1, false, lower});
    return out;
  }
  run_parallel_for((cols + kPanel - 1) / kPanel, [&](Index panel) {
    const Index col = panel * kPanel;
    const Index width = std::min(kPanel, cols - col);
    const Index row = lower ? col : 0;
    multiply_into(View(out).get_block(row, col, rows - row, width),
                  transpose == Transpose::left ? a.slice_cols(row, rows - row)
                                               : a.slice_rows(row, rows - row),
                  transpose == Transpose::right ? b.slice_rows(col, width)
                                                : b.slice_cols(col, width),
                  transpose);
  });
  return out;
}

Index get_strip_width(const ConstView& triangle) {
  return triangle.rows < 384 ? 64 : 128;
}

}  // namespace

void multiply_in_row_blocks(const View& out, const ConstView& a,
                            const ConstView& b, Transpose transpose,
                            Update update) {
  const bool summed = transpose == Transpose::left;
  update.lower = update.lower && summed;
  for (Index row = 0; row < a.rows; row += kMaxProductRows) {
    check_interrupt();
    const Index rows = std::min(kMaxProductRows, a.rows - row);
    multiply_into(summed ? out : out.slice_rows(row, rows),
                  a.slice_rows(row, rows), summed ? b.slice_rows(row, rows) : b,
                  transpose, update);
    update.add = update.add || summed;
  }
}

void right_multiply_triangular(const View& out, const ConstView& a,
                               const ConstView& lower) {
  const Index size = lower.rows;
  for (Index j = 0; j < size; j += get_strip_width(lower)) {
    const Index width = std::min(get_strip_width(lower), size - j);
    multiply_into(out.slice_cols(j, width), a.slice_cols(j, size - j),
                  lower.get_block(j, j, size - j, width));
  }
}

void left_multiply_triangular(const View& out, const ConstView& lower,
                              const ConstView& b) {
  constexpr Index kStrip = 96;
  for (Index i = 0; i < lower.rows; i += kStrip) {
    const Index end = std::min(i + kStrip, lower.rows);
    multiply_into(out.slice_rows(i, end - i),
                  lower.get_block(i, 0, end - i, end), b.slice_rows(0, end));
  }
}

Matrix compute_product(const ConstView& a, const ConstView& b,
                       Transpose transpose) {
  return multiply_by_panels(a, b, transpose, false);
}

Matrix compute_lower_product(const ConstView& a, const ConstView& b,
                             Transpose transpose) {
  return multiply_by_panels(a, b, transpose, true);
}

Matrix compute_symmetric_product(const ConstView& a, const ConstView& b,
                                 Transpose transpose) {
  Matrix out = compute_lower_product(a, b, transpose);
  mirror_lower(out);
  return out;
}

Matrix compute_sandwich(const Matrix& outer, const Matrix& middle) {
  return compute_symmetric_product(compute_product(outer, middle), outer,
                                   Transpose::right);
}

Matrix compute_transposed_sandwich(const Matrix& outer, const Matrix& middle) {
  return compute_sandwich(outer.transpose(), middle);
}

void copy_into(const View& out, const ConstView& in) {
  for (Index j = 0; j < in.cols; ++j) {
    std::copy_n(in.data + j * in.stride, in.rows, out.data + j * out.stride);
  }
}

void mirror_lower(const View& a) {
  constexpr Index kStrip = 8;  // one cache line of each source column
  for (Index first = 0; first < a.rows; first += kStrip) {
    const Index last = std::min(first + kStrip, a.rows);
    for (Index j = 0; j < last; ++j) {
      for (Index i = std::max(first, j + 1); i < last; ++i) a(j, i) = a(i, j);
    }
  }
}

double compute_inner_product(const Matrix& a, const Matrix& b) {
  double total = 0;
  multiply_into({&total, 1, 1}, {a.data(), a.size(), 1},
                {b.data(), b.size(), 1}, Transpose::left);
  return total;
}

double sum_squares(const ConstView& a) { return as_eigen_map(a).squaredNorm(); }

Matrix symmetrise_matrix(const Matrix& a) { return (a + a.transpose()) / 2; }

Matrix scale_symmetric(const Matrix& a, const Vector& scale) {
  Matrix out(a.rows(), a.cols());
  for (Index j = 0; j < a.cols(); ++j) {
    out.col(j) = a.col(j).cwiseProduct(scale * scale[j]);
  }
  return out;
}

Matrix invert_upper_triangular(const ConstView& a) {
  Matrix inverse = Matrix::Identity(a.cols, a.cols);
  for (Index j = 0; j < a.cols; ++j) {
    if (j % 64 == 63) check_interrupt();
    for (Index i = j; i >= 0; --i) {
      inverse(i, j) /= a(i, i);
      inverse.col(j).head(i) -= inverse(i, j) * as_eigen_map(a).col(i).head(i);
    }
  }
  return inverse;
}

bool is_diagonal(const Matrix& a) {
  return a.rows() == a.cols() &&
         (a.array() != 0).count() == (a.diagonal().array() != 0).count();
}

bool is_positive_definite(Matrix a) {
  return get_kernels().factorise_cholesky(a);
}

}  // namespace metaridge
