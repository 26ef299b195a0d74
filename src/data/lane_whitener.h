// Whitens the rows of a batch of small tasks, one task to a vector lane.
#ifndef METARIDGE_DATA_LANE_WHITENER_H
#define METARIDGE_DATA_LANE_WHITENER_H

#include "data/batch_whitener.h"

namespace metaridge {

// The log determinants are not finite if rounding leaves some V indefinite.
class LaneWhitener {
 public:
  // The residual variance must be positive, and p at most kMaxLaneColumns.
  explicit LaneWhitener(const Whitening& whitening) : whitening_(whitening) {}

  // Adds to `sums` as `BatchWhitener` does, and to the lower triangle of the
  // `TaskMoments` unless they are empty.
  void add_batch(const BatchView& view, WhitenedSums& sums, Matrix& moments);
  // Z' V^-1 (y - design mean), with a row per task and then rows of zeros. Adds
  // to `log_determinant`.
  ConstView compute_scores(const BatchView& view, const Vector& mean,
                           double& log_determinant);

 private:
  // Loads so many leading columns of the design, and the response less `fitted`
  // unless that is null.
  void load_lanes(const BatchView& view, Index column_count,
                  const double* fitted);
  // Returns the log determinant. See `LaneWhitening` for the arguments.
  double whiten_lanes(Index first_column, bool has_information);

  const Whitening& whitening_;
  Index task_count_ = 0;
  Index lane_row_count_ = 0;  // the rows of one lane matrix
  // The lane matrices of the groups of tasks, one below the other.
  View rows_;
  View solved_;
  View products_;
  View row_counts_;
  double inverse_squares_ = 0;
  Workspace workspaces_[6];
};

// The cost of a reduced row, for `sum_over_batches`.
inline Index estimate_lane_flops(Index random_count, Index column_count) {
  return 3 * random_count * column_count * column_count / 2 +
         10 * random_count * column_count + 150;
}

}  // namespace metaridge

#endif
