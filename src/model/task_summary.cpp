#include "model/task_summary.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace metaridge {
namespace {

// The squared norm of y - design mean outside the span of Z. The task's effects
// are subtracted first, so that large ones cancel no digits.
double compute_outside_squares(const ConstView& all_rows,
                               const ConstView& reduced_rows,
                               const Vector& mean, const Vector& effects) {
  Vector coefficients(mean.size() + 1);
  coefficients << mean, -1;
  coefficients.head(effects.size()) += effects;
  return std::max(compute_product(all_rows, coefficients).squaredNorm() -
                      compute_product(reduced_rows, coefficients).squaredNorm(),
                  0.0);
}

}  // namespace

LabelledTasks::LabelledTasks(const TaskData& rows,
                             const std::vector<TaskSummary>& summaries,
                             const ColumnTransform& transform)
    : store_(summaries.empty()
                 ? rows
                 : stack_standardised_rows(rows, summaries, transform)),
      reduction_(reduce_tasks(
          store_.data, store_.folds,
          summaries.empty() ? transform
                            : ColumnTransform{{}, 1, transform.random_count})) {
}

TaskData LabelledTasks::stack_standardised_rows(
    const TaskData& rows, const std::vector<TaskSummary>& summaries,
    const ColumnTransform& transform) {
  const Index d = transform.map.cols() - 1;
  Index row_count = rows.get_row_count();
  for (const TaskSummary& summary : summaries) row_count += summary.rows.rows();
  standardised_rows_.resize(row_count, d + 1);
  const View stacked = standardised_rows_;
  TaskLoader loader(rows, transform);
  std::vector<TaskData::Source> sources;
  for (Index task = 0, first = 0; task < rows.get_task_count(); ++task) {
    const TaskSummary& summary = summaries[task];
    const Index summary_size = summary.rows.rows();
    const Index size = rows.get_task_size(task);
    const View out = stacked.slice_rows(first, summary_size + size);
    if (summary_size > 0)
      copy_into(out.slice_rows(0, summary_size), summary.rows);
    if (size > 0)
      copy_into(out.slice_rows(summary_size, size), loader.load_task(task));
    sources.push_back({out.slice_cols(0, d), out.slice_cols(d, 1).data});
    omitted_row_counts_.push_back(summary.row_count -
                                  static_cast<double>(summary_size));
    first += out.rows;
  }
  return {std::move(sources), d};
}

std::vector<TaskSummary> summarise_tasks(
    const SelectedTasks& tasks, const TaskPrior& prior,
    const ConstView& effects, const std::vector<int>& task_indices,
    const OmittedRowCounts& omitted_row_counts) {
  std::vector<TaskSummary> summaries(task_indices.size());
  if (task_indices.empty()) return summaries;
  const Index d = prior.mean.size();
  const auto summarise_block = [&](BatchCursor& cursor, const BatchView& view,
                                   const SharedDesignBlock& block,
                                   TaskLoader& loader) {
    const TaskBatch& batch = cursor.get_batch();
    const Index rank = block.row_count;
    for (int i = 0; i < block.task_count; ++i) {
      const int task = batch.tasks[block.first_task + i];
      const auto found =
          std::lower_bound(task_indices.begin(), task_indices.end(), task);
      if (found == task_indices.end() || *found != task) continue;
      TaskSummary& summary = summaries[found - task_indices.begin()];
      summary.row_count = static_cast<double>(tasks.data.get_task_size(task)) +
                          get_omitted_row_count(omitted_row_counts, task);
      summary.rows.setZero(rank + 1, d + 1);
      const View reduced = View(summary.rows).slice_rows(0, rank);
      copy_into(reduced.slice_cols(0, d), view.get_design(block, d));
      copy_into(reduced.slice_cols(d, 1),
                view.get_responses(block).slice_cols(i, 1));
      if (!prior.scales.is_active()) continue;
      summary.rows(rank, d) =
          std::sqrt(d == tasks.get_random_count()
                        ? batch.within_task_squares[block.first_task + i]
                        : compute_outside_squares(
                              loader.load_task(task), reduced, prior.mean,
                              as_eigen_map(effects).row(task).transpose()));
    }
  };
  tasks.sum_over_batches(d, NoResult(), [&](BatchCursor& cursor, NoResult&) {
    TaskLoader loader(tasks.data, tasks.reduction.transform);
    while (cursor.load_next_batch()) {
      const BatchView view = cursor.get_view();
      for (const SharedDesignBlock& block : view.blocks)
        summarise_block(cursor, view, block, loader);
    }
  });
  return summaries;
}

}  // namespace metaridge
