// The arguments of the kernels that give each small task one vector lane.
#ifndef METARIDGE_LINALG_SIMD_LANE_TABLE_H
#define METARIDGE_LINALG_SIMD_LANE_TABLE_H

#include "linalg/view.h"

namespace metaridge {

// A lane matrix interleaves the matrices of so many tasks: entry (i, j) of task
// t is in row i * kLaneCount + t of column j. Absent rows and tasks are zero,
// so its Gram matrix is the sum of the tasks'.
constexpr Index kLaneCount = 16;
// The most random-effects columns of a lane matrix.
constexpr Index kMaxLaneColumns = 12;

// A column whose squared norm falls to this fraction is explained by the
// earlier ones. It is the square of the accuracy of Cholesky QR.
constexpr double kMinResidualFraction = 1e-20;

// Tasks of at most p rows, with V = Z Lambda Lambda' Z' + sigma2 I = (W'W)^-1.
struct LaneWhitening {
  ConstView covariance_factor;  // Lambda, p x k with k <= p
  double residual_variance;     // sigma2 > 0
  const double* row_counts;     // one per lane
  View rows;  // the lane matrix [Z others], which is multiplied by W
  // A row per lane: Z' V^-1 times the columns of `rows` from `first_column` on.
  // Of Z' V^-1 Z it has the lower triangle.
  View products;
  Index first_column;
  double* diagonals;  // of W, as a lane matrix; 1 in an absent row
  // Unless `solved` has no columns it gets V^-1 Z, and tr V^-2 is added to
  // `inverse_squares`, which has one entry per lane.
  View solved;
  double* inverse_squares;
};

}  // namespace metaridge

#endif
