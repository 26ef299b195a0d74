#include "passes/task_handles.h"

#include <algorithm>

#include "linalg/eigensolver.h"
#include "passes/prepare_stage_one.h"
#include "passes/reduce.h"

namespace metaridge {

WhitenedSums WhitenedTasks::sum_parts() const {
  WhitenedSums total = sums_[0];
  for (std::size_t i = 1; i < sums_.size(); ++i) add_value(total, sums_[i]);
  return total;
}

ReducedTasks::ReducedTasks(TaskAggregator& aggregator,
                           ColumnTransform transform, ReductionSlot slot,
                           TaskWeighting weighting) {
  aggregator_ = &aggregator;
  handle_.slot = slot;
  handle_.reduction_generation = aggregator.create_generation();
  const Index p = transform.random_count;
  ReducePass::Result sums =
      aggregator.run_pass(ReducePass{std::move(transform), weighting}, handle_);
  statistics_ = std::make_shared<TaskStatistics>(
      TaskStatistics{sums.counts, p, p + sums.within_task_gram.rows() - 1,
                     std::move(sums.within_task_gram)});
}

WhitenedTasks ReducedTasks::whiten_rows(
    const std::vector<FoldCovariance>& parts, double residual_variance,
    Derivatives derivatives) {
  WhitenPass pass = {{}, residual_variance, derivatives};
  for (const FoldCovariance& part : parts)
    pass.parts.push_back({part.selection, compute_psd_factor(part.covariance)});
  WhitenedTasks out(*this);
  out.handle_.whitening_generation = aggregator_->create_generation();
  if (parts.size() == 1) out.handle_.selection = parts[0].selection;
  out.sums_ = aggregator_->run_pass(std::move(pass), out.handle_);
  return out;
}

void ReducedTasks::prepare_stage_one(int task_count) {
  std::vector<double> ranks = run_pass(ListStageOnePass{task_count}).values;
  std::sort(ranks.begin(), ranks.end());
  ranks.resize(std::min<std::size_t>(ranks.size(), task_count));
  run_caching_pass(PrepareStageOnePass{std::move(ranks), task_count});
}

}  // namespace metaridge
