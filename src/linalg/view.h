// Plain views of column-major memory. They are all that crosses into the
// kernels, because each instruction set has its own copy of Eigen.
#ifndef METARIDGE_LINALG_VIEW_H
#define METARIDGE_LINALG_VIEW_H

#include <cassert>
#include <cstddef>
#include <type_traits>
#include <utility>

namespace metaridge {

using Index = std::ptrdiff_t;

template <typename Scalar>
struct BasicView {
  Scalar* data = nullptr;
  Index rows = 0;
  Index cols = 0;
  Index stride = 0;

  BasicView() = default;
  BasicView(Scalar* data, Index rows, Index cols, Index stride)
      : data(data), rows(rows), cols(cols), stride(stride) {}
  BasicView(Scalar* data, Index rows, Index cols)
      : BasicView(data, rows, cols, rows) {}

  // A read-only view from a writable one.
  template <typename Other,
            typename = std::enable_if_t<!std::is_const_v<Other>>>
  BasicView(const BasicView<Other>& other)
      : BasicView(other.data, other.rows, other.cols, other.stride) {}

  // From a column-major Eigen matrix, map or block.
  template <typename Dense,
            typename = decltype(std::declval<Dense&>().outerStride())>
  BasicView(Dense&& dense)  // NOLINT(bugprone-forwarding-reference-overload)
      : BasicView(dense.data(), dense.rows(), dense.cols(),
                  dense.outerStride()) {}

  Scalar& operator()(Index i, Index j) const {
    assert(i >= 0 && i < rows && j >= 0 && j < cols);
    return data[i + j * stride];
  }

  BasicView get_block(Index row, Index col, Index row_count,
                      Index col_count) const {
    assert(row >= 0 && row + row_count <= rows && col >= 0 &&
           col + col_count <= cols);
    return {data + row + col * stride, row_count, col_count, stride};
  }
  BasicView slice_rows(Index row, Index row_count) const {
    return get_block(row, 0, row_count, cols);
  }
  BasicView slice_cols(Index col, Index col_count) const {
    return get_block(0, col, rows, col_count);
  }
};

using View = BasicView<double>;
using ConstView = BasicView<const double>;

}  // namespace metaridge

#endif
