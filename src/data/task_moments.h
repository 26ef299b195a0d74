// The sum over tasks of m m', where m lists the entries of Z' V^-1 [design y]:
// the lower triangle of S = Z' V^-1 Z, then the other columns. The gradient and
// the information of the likelihood are contractions of it, and need no pass.
#ifndef METARIDGE_DATA_TASK_MOMENTS_H
#define METARIDGE_DATA_TASK_MOMENTS_H

#include "linalg/vech.h"

namespace metaridge {

class TaskMoments {
 public:
  // The length of m, for `column_count` columns of [design y].
  static Index count_products(Index random_count, Index column_count) {
    return count_vech_entries(random_count) +
           random_count * (column_count - random_count);
  }
  // Fourth moments square the condition number of `gram`, which is the sum of
  // [design y]' V^-1 [design y]. Do they keep 11 digits?
  static bool is_accurate(const Matrix& gram);

  // From the lower triangle of the sum.
  TaskMoments(Matrix moments, Index random_count);

  // The results of `SandwichPass`, `ScoreOuterProductsPass` and `VechGramPass`.
  Matrix compute_sandwich_sum(const Matrix& middle) const;
  Matrix compute_score_outer_products(const Vector& mean) const;
  Matrix compute_vech_gram(const Matrix& basis) const;

 private:
  Matrix moments_;
  // The index in m of each entry of Z' V^-1 [design y], transposed.
  Eigen::Matrix<Index, Eigen::Dynamic, Eigen::Dynamic> indices_;
};

}  // namespace metaridge

#endif
