#include "data/lane_whitener.h"

#include <algorithm>
#include <array>
#include <numeric>

#include "data/task_moments.h"
#include "linalg/cholesky.h"

namespace metaridge {

namespace {

// The rows of the tasks of one lane matrix.
struct LaneSources {
  std::array<const double*, kLaneCount> responses;
  std::array<int, kLaneCount> first_rows;
  std::array<int, kLaneCount> row_counts;

  // Writes get_entry(lane, i) to a column of `row_count` rows per task.
  template <typename GetEntry>
  void fill_column(double* out, int row_count,
                   const GetEntry& get_entry) const {
    const int min_count =
        *std::min_element(row_counts.begin(), row_counts.end());
    for (int i = 0; i < row_count; ++i, out += kLaneCount) {
      if (i < min_count) {
#pragma GCC unroll 16
        for (int lane = 0; lane < kLaneCount; ++lane)
          out[lane] = get_entry(lane, i);
      } else {
        for (int lane = 0; lane < kLaneCount; ++lane)
          out[lane] = i < row_counts[lane] ? get_entry(lane, i) : 0;
      }
    }
  }
};

}  // namespace

void LaneWhitener::load_lanes(const BatchView& view, Index column_count,
                              const double* fitted) {
  int row_count = 0;
  for (const SharedDesignBlock& block : view.blocks)
    row_count = std::max(row_count, block.row_count);
  task_count_ = view.blocks.back().first_task + view.blocks.back().task_count;
  lane_row_count_ = row_count * kLaneCount;
  const Index group_count = (task_count_ + kLaneCount - 1) / kLaneCount;
  rows_ =
      workspaces_[0].get_view(group_count * lane_row_count_, column_count + 1);
  row_counts_ = workspaces_[1].get_view(group_count * kLaneCount, 1);
  const SharedDesignBlock* block = view.blocks.data();
  for (Index group = 0, task = 0; group < group_count; ++group) {
    LaneSources sources = {};
    for (int lane = 0; lane < kLaneCount && task < task_count_;
         ++lane, ++task) {
      if (task == block->first_task + block->task_count) ++block;
      sources.first_rows[lane] = block->first_row;
      sources.row_counts[lane] = block->row_count;
      sources.responses[lane] = view.get_responses(*block).data +
                                (task - block->first_task) * block->row_count;
    }
    std::copy(sources.row_counts.begin(), sources.row_counts.end(),
              row_counts_.data + group * kLaneCount);
    double* out = rows_.data + group * lane_row_count_;
    for (Index j = 0; j < column_count; ++j, out += rows_.stride) {
      const double* column = view.rows.data + j * view.rows.stride;
      sources.fill_column(out, row_count, [&](int lane, int i) {
        return column[sources.first_rows[lane] + i];
      });
    }
    sources.fill_column(out, row_count, [&](int lane, int i) {
      return sources.responses[lane][i] -
             (fitted == nullptr ? 0 : fitted[sources.first_rows[lane] + i]);
    });
  }
}

double LaneWhitener::whiten_lanes(Index first_column, bool has_information) {
  const Index p = whitening_.covariance_factor.rows();
  products_ = workspaces_[2].get_view(
      row_counts_.rows, first_column == 0
                            ? TaskMoments::count_products(p, rows_.cols)
                            : p * (rows_.cols - first_column));
  solved_ = workspaces_[3].get_view(rows_.rows, has_information ? p : 0);
  const View diagonals = workspaces_[4].get_view(rows_.rows, 1);
  std::array<double, kLaneCount> inverse_squares = {};
  const KernelTable& kernels = get_kernels(3 * rows_.rows * p * rows_.cols);
  for (Index task = 0, row = 0; task < task_count_;
       task += kLaneCount, row += lane_row_count_) {
    kernels.whiten_lanes(
        {whitening_.covariance_factor, whitening_.residual_variance,
         row_counts_.data + task, rows_.slice_rows(row, lane_row_count_),
         products_.slice_rows(task, kLaneCount), first_column,
         diagonals.data + row, solved_.slice_rows(row, lane_row_count_),
         inverse_squares.data()});
  }
  inverse_squares_ =
      std::accumulate(inverse_squares.begin(), inverse_squares.end(), 0.0);
  // Two at a time halve the chain of dependent products.
  return -2 * sum_logarithms(diagonals.rows / 2, [&](Index i) {
    return diagonals.data[2 * i] * diagonals.data[2 * i + 1];
  });
}

void LaneWhitener::add_batch(const BatchView& view, WhitenedSums& sums,
                             Matrix& moments) {
  const bool has_information = sums.cross_information.size() > 0;
  load_lanes(view, view.rows.cols - 1, nullptr);
  sums.log_determinant +=
      whiten_lanes(moments.size() > 0 ? 0 : rows_.cols, has_information);
  sums.task_count += static_cast<double>(task_count_);
  sums.row_count += as_eigen_map(row_counts_).col(0).sum();
  multiply_into(sums.gram, rows_, rows_, Transpose::left, kAddLower);
  if (moments.size() > 0)
    multiply_into(moments, products_, products_, Transpose::left, kAddLower);
  if (!has_information) return;
  multiply_into(sums.cross_information, solved_, solved_, Transpose::left,
                kAddLower);
  sums.residual_information += inverse_squares_;
}

ConstView LaneWhitener::compute_scores(const BatchView& view,
                                       const Vector& mean,
                                       double& log_determinant) {
  const Index p = whitening_.covariance_factor.rows();
  const View fitted = workspaces_[5].get_view(view.rows.rows, 1);
  multiply_into(fitted, view.rows.slice_cols(0, mean.size()), mean);
  load_lanes(view, p, fitted.data);
  log_determinant += whiten_lanes(p, false);
  return products_;
}

}  // namespace metaridge
