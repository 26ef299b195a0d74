// The sums behind the CR2 covariance of the mean and its degrees of freedom
// (Bell and McCaffrey 2002), on whitened rows. X has unit information, so a
// task's block of the hat matrix is H = X X', and its adjustment is
// A = (I - H)^(-1/2). No row may have been summed into the within-task Gram
// matrix, except where the design is zero.
#ifndef METARIDGE_PASSES_CLUSTER_ROBUST_H
#define METARIDGE_PASSES_CLUSTER_ROBUST_H

#include "data/task_store.h"
#include "data/whitened_mean.h"

namespace metaridge {

struct ClusterRobustPass {
  static constexpr const char* kName = "cluster_robust";
  WhitenedMean mean;
  Matrix contrasts;  // q x k, with columns c of unit length
  bool is_exact = true;
  METARIDGE_FIELDS(mean, contrasts, is_exact)

  // For each contrast, a task has the share w = |X c|^2 of the information and
  // the vector h = X'A X c. Unless `is_exact`, h is taken to be the number
  // w / sqrt(1 - w), which it is when c is an eigenvector of X'X.
  struct Result {
    // q x q: s s' for s = X'A r, plus the projection on the directions that a
    // single task determines, in which r is zero.
    Matrix meat;
    Vector single_task_shares;  // k: the part of w in those directions
    Vector diagonal_terms;      // k: w^2 - |h|^4, for the rest of w
    Matrix outer_products;      // q^2 x k, or 1 x k: the lower triangle of h h'
    METARIDGE_FIELDS(meat, single_task_shares, diagonal_terms, outer_products)
  };

  Result compute_result(const TaskStore& store, const RowsHandle& handle) const;
};

}  // namespace metaridge

#endif
