#include "data/lane_reducer.h"

#include <algorithm>
#include <cmath>

namespace metaridge {

void LaneReducer::reduce_small_tasks(
    TaskBatch& batch, const View& out, const View& residual_gram,
    std::vector<SharedDesignBlock*>& remaining) {
  // A larger task repays the overhead of its own products, and its lane matrix
  // would not fit the cache.
  constexpr Index kMaxTaskEntries = 600;
  const Index p = transform_.random_count;
  const Index max_row_count =
      p <= kMaxLaneColumns ? kMaxTaskEntries / (data_.get_column_count() + 1)
                           : 0;
  lanes_.clear();
  remaining.clear();
  for (SharedDesignBlock& block : batch.blocks) {
    const Index task = batch.tasks[block.first_task];
    const Index n = data_.get_task_size(task);
    if (block.task_count == 1 && p > 0 && n >= p && n <= max_row_count) {
      lanes_.push_back({&block, task, n});
    } else {
      remaining.push_back(&block);
    }
  }
  // Tasks of similar size share a lane matrix, so that few of its rows are
  // zero.
  const auto is_shorter = [](const Lane& a, const Lane& b) {
    return a.row_count < b.row_count;
  };
  if (!std::is_sorted(lanes_.begin(), lanes_.end(), is_shorter))
    std::stable_sort(lanes_.begin(), lanes_.end(), is_shorter);
  const auto count = static_cast<Index>(lanes_.size());
  for (Index first = 0; first < count; first += kLaneCount) {
    reduce_lanes(&lanes_[first], std::min(kLaneCount, count - first), batch,
                 out, residual_gram);
  }
}

View LaneReducer::load_lanes(const Lane* lanes, Index count) {
  const Index n = lanes[count - 1].row_count;
  const View raw = raw_.get_view(n * kLaneCount, data_.get_column_count() + 1);
  const Index full_row_count = count < kLaneCount ? 0 : lanes[0].row_count;
  as_eigen_map(raw).bottomRows((n - full_row_count) * kLaneCount).setZero();
  for (Index lane = 0; lane < count; ++lane)
    data_.copy_task_to_lane(lanes[lane].task, raw, lane);
  const View rows = transform_rows(raw, transform_, transformed_);
  if (weights_.empty()) return rows;
  Eigen::Array<double, kLaneCount, 1> roots;
  for (Index lane = 0; lane < kLaneCount; ++lane)
    roots[lane] = lane < count ? std::sqrt(weights_[lanes[lane].task]) : 0;
  Eigen::Map<Eigen::Array<double, kLaneCount, Eigen::Dynamic>>(
      rows.data, kLaneCount, n * rows.cols)
      .colwise() *= roots;
  return rows;
}

void LaneReducer::reduce_lanes(const Lane* lanes, Index count, TaskBatch& batch,
                               const View& out, const View& residual_gram) {
  const Index p = transform_.random_count;
  const View rows = load_lanes(lanes, count);
  const auto sum_response_squares = [&] {
    using Lanes = Eigen::Array<double, kLaneCount, 1>;
    Lanes squares = Lanes::Zero();
    for (Index i = 0; i < rows.rows; i += kLaneCount)
      squares += Lanes::Map(&rows(i, rows.cols - 1)).square();
    return squares;
  };
  const auto squared_norms = sum_response_squares();
  const View triangle = triangle_.get_view(p * kLaneCount, rows.cols);
  get_kernels(2 * rows.rows * p * (2 * rows.cols - p))
      .reduce_lanes(rows, triangle);
  const auto within_task_squares = sum_response_squares();
  const ConstView residuals = rows.slice_cols(p, rows.cols - p);
  multiply_into(residual_gram, residuals, residuals, Transpose::left,
                kAddLower);
  for (Index lane = 0; lane < count; ++lane) {
    SharedDesignBlock& block = *lanes[lane].block;
    batch.squared_norms[block.first_task] = squared_norms[lane];
    batch.within_task_squares[block.first_task] = within_task_squares[lane];
    block.row_count = 0;
    for (Index i = 0; i < p; ++i) {
      if (triangle(i * kLaneCount + lane, i) == 0) continue;
      const Index row = block.first_row + block.row_count++;
      for (Index j = 0; j < rows.cols; ++j)
        out(row, j) = triangle(i * kLaneCount + lane, j);
    }
  }
}

}  // namespace metaridge
