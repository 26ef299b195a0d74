// A matrix whose products skip its zeros, by strips of rows. That saves half
// the work of a large triangular matrix, and nearly all of a diagonal one.
#ifndef METARIDGE_LINALG_STRIP_MATRIX_H
#define METARIDGE_LINALG_STRIP_MATRIX_H

#include <algorithm>
#include <utility>
#include <vector>

#include "linalg/dense.h"

namespace metaridge {

class StripMatrix {
 public:
  explicit StripMatrix(Matrix matrix) : matrix_(std::move(matrix)) {
    // A multiple of the rows of every kernel's tile.
    constexpr Index kStripRows = 48;
    // A nearly diagonal matrix has fewer zeros in narrower strips.
    constexpr Index kSparseStripRows = 12;
    constexpr Index kMaxSparseEntriesPerRow = 4;
    if (matrix_.rows() <= kStripRows) {
      blocks_.push_back({0, 0, matrix_.rows(), matrix_.cols(), false});
      return;
    }
    const Index height = (matrix_.array() != 0).count() <=
                                 kMaxSparseEntriesPerRow * matrix_.rows()
                             ? kSparseStripRows
                             : kStripRows;
    for (Index row = 0; row < matrix_.rows(); row += height)
      add_strip(row, std::min(height, matrix_.rows() - row));
  }

  Index get_row_count() const { return matrix_.rows(); }
  Index get_column_count() const { return matrix_.cols(); }

  // out = this b, or this b' for Transpose::right. On one thread.
  void multiply_into(const View& out, const ConstView& b,
                     Transpose transpose = Transpose::none) const {
    for (const auto& [row, col, rows, cols, is_added] : blocks_) {
      metaridge::multiply_into(
          out.slice_rows(row, rows),
          ConstView(matrix_).get_block(row, col, rows, cols),
          transpose == Transpose::right ? b.slice_cols(col, cols)
                                        : b.slice_rows(col, cols),
          transpose, {1, is_added, false});
    }
  }

 private:
  struct Block {
    Index row;
    Index col;
    Index rows;
    Index cols;
    bool is_added;  // does an earlier block have the same rows?
  };

  // Every strip gets a block, so that a product writes all of its result.
  void add_strip(Index row, Index rows) {
    // Fewer zero columns do not repay another product.
    constexpr Index kMinGap = 16;
    const std::size_t first = blocks_.size();
    for (Index j = 0; j < matrix_.cols(); ++j) {
      if (matrix_.col(j).segment(row, rows).isZero(0)) continue;
      const bool is_added = blocks_.size() > first;
      if (is_added && j - blocks_.back().col - blocks_.back().cols < kMinGap) {
        blocks_.back().cols = j + 1 - blocks_.back().col;
      } else {
        blocks_.push_back({row, j, rows, 1, is_added});
      }
    }
    if (blocks_.size() == first)
      blocks_.push_back({row, 0, rows, matrix_.cols(), false});
  }

  Matrix matrix_;
  std::vector<Block> blocks_;
};

}  // namespace metaridge

#endif
