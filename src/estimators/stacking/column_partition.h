// Sums over, and copies to, the columns of each group.
#ifndef METARIDGE_ESTIMATORS_STACKING_COLUMN_PARTITION_H
#define METARIDGE_ESTIMATORS_STACKING_COLUMN_PARTITION_H

#include <vector>

#include "linalg/dense.h"

namespace metaridge {

class ColumnPartition {
 public:
  // Each column's group; the columns of a group are adjacent.
  explicit ColumnPartition(const std::vector<int>& groups) {
    for (std::size_t i = 0; i < groups.size(); ++i) {
      if (i == 0 || groups[i] != groups[i - 1]) ++count_;
      group_.push_back(count_ - 1);
    }
  }

  Index operator[](Index column) const { return group_[column]; }
  Index get_group_count() const { return count_; }
  // From one value per group.
  Matrix make_diagonal(const Vector& values) const {
    return values(group_).asDiagonal();
  }
  Vector sum_by_group(const Vector& a) const {
    Vector out = Vector::Zero(count_);
    for (Index i = 0; i < a.size(); ++i) out[group_[i]] += a[i];
    return out;
  }
  Vector average_by_group(const Vector& a) const {
    return sum_by_group(a).cwiseQuotient(sum_by_group(Vector::Ones(a.size())));
  }
  Matrix sum_blocks(const Matrix& a) const {
    Matrix out = Matrix::Zero(count_, count_);
    for (Index j = 0; j < a.cols(); ++j) {
      for (Index i = 0; i < a.rows(); ++i) out(group_[i], group_[j]) += a(i, j);
    }
    return out;
  }
  // Each entry is replaced by the mean of its block.
  Matrix average_blocks(const Matrix& a) const {
    const Matrix means = sum_blocks(a).cwiseQuotient(
        sum_blocks(Matrix::Ones(a.rows(), a.cols())));
    return Matrix::NullaryExpr(a.rows(), a.cols(), [&](Index i, Index j) {
      return means(group_[i], group_[j]);
    });
  }
  // Without the blocks within a group.
  Matrix zero_diagonal_blocks(const Matrix& a) const {
    return Matrix::NullaryExpr(a.rows(), a.cols(), [&](Index i, Index j) {
      return group_[i] == group_[j] ? 0 : a(i, j);
    });
  }

 private:
  std::vector<Index> group_;
  Index count_ = 0;
};

}  // namespace metaridge

#endif
