#include "passes/whiten.h"

#include <algorithm>
#include <cmath>
#include <memory>
#include <utility>

#include "data/lane_whitener.h"

namespace metaridge {
namespace {

// With more products per task, their moments cost more than the passes that
// they replace.
constexpr Index kMaxMomentProducts = 96;

struct LaneSums {
  WhitenedSums sums;
  Matrices moments_by_fold;
  METARIDGE_FIELDS(sums, moments_by_fold)
};

// The sums over the reduced rows. The moments are empty unless lanes serve.
LaneSums sum_whitened_rows(const SelectedTasks& tasks,
                           const Whitening& whitening, const WhitenedSums& zero,
                           bool sums_moments) {
  const Index p = tasks.get_random_count();
  const Index size = zero.gram.rows();
  const Index count = TaskMoments::count_products(p, size);
  const std::size_t fold_count = tasks.reduction.whitenings_by_fold.size();
  if (whitening.residual_variance > 0 && count <= kMaxMomentProducts &&
      tasks.should_use_lanes()) {
    LaneSums out = {zero, Matrices(fold_count)};
    for (std::size_t fold = 0; fold < fold_count; ++fold) {
      if (sums_moments &&
          tasks.handle.selection.contains_fold(static_cast<int>(fold)))
        out.moments_by_fold[fold].setZero(count, count);
    }
    out = tasks.sum_over_batches(
        estimate_lane_flops(p, size), out,
        [&](BatchCursor& cursor, LaneSums& sum) {
          LaneWhitener whitener(whitening);
          while (cursor.load_next_batch()) {
            whitener.add_batch(cursor.get_view(), sum.sums,
                               sum.moments_by_fold[cursor.get_batch().fold]);
          }
        },
        0);
    if (std::isfinite(out.sums.log_determinant)) return out;
  }
  const auto add_batches = [&](BatchCursor& cursor, WhitenedSums& sum) {
    BatchWhitener whitener(whitening);
    while (cursor.load_next_batch())
      whitener.whiten_batch(cursor.get_view(), cursor.get_batch(), &sum);
  };
  return {tasks.sum_over_batches(8 * size * size + 400, zero, add_batches),
          Matrices(fold_count)};
}

// The rows in which Z is zero have V = sigma2 I.
void add_within_task_rows(const WithinTaskResidual& residual, double variance,
                          WhitenedSums& sums) {
  const Index size = residual.gram.rows();
  sums.gram.bottomRightCorner(size, size) += residual.gram / variance;
  sums.log_determinant += residual.row_count * std::log(variance);
  sums.row_count += residual.row_count;
  sums.residual_information += residual.row_count / (variance * variance);
}

}  // namespace

WhitenPass::Result WhitenPass::compute_result(TaskStore& store,
                                              const RowsHandle& handle) {
  Reduction& reduction = store.get_mutable_reduction(handle);
  const Index size = reduction.column_count + 1;
  const Index cross_size = derivatives == Derivatives::information
                               ? reduction.transform.random_count
                               : 0;
  Result out;
  for (FoldFactor& part : parts) {
    RowsHandle reduced;
    reduced.selection = part.selection;
    const SelectedTasks tasks(store.data, reduction, reduced);
    const auto whitening = std::make_shared<const Whitening>(
        Whitening{std::move(part.covariance_factor), residual_variance,
                  handle.whitening_generation});
    auto [sums, moments_by_fold] = sum_whitened_rows(
        tasks, *whitening,
        {Matrix::Zero(size, size), Matrix::Zero(cross_size, cross_size)},
        derivatives != Derivatives::none);
    add_within_task_rows(tasks.sum_within_task_residuals(), residual_variance,
                         sums);
    complete_symmetric_sum(sums.gram);
    complete_symmetric_sum(sums.cross_information);
    const bool keeps_moments =
        std::any_of(moments_by_fold.begin(), moments_by_fold.end(),
                    [](const Matrix& moments) { return moments.size() > 0; }) &&
        TaskMoments::is_accurate(sums.gram);
    for (std::size_t fold = 0; fold < moments_by_fold.size(); ++fold) {
      if (!part.selection.contains_fold(static_cast<int>(fold))) continue;
      Matrix& moments = moments_by_fold[fold];
      if (!keeps_moments || !moments.allFinite()) moments.resize(0, 0);
      reduction.whitenings_by_fold[fold] = {whitening, std::move(moments)};
    }
    out.push_back(std::move(sums));
  }
  return out;
}

}  // namespace metaridge
