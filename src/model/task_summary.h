// Sufficient statistics of a Gaussian task, which replace its rows once the
// mean and the transform are fixed.
#ifndef METARIDGE_MODEL_TASK_SUMMARY_H
#define METARIDGE_MODEL_TASK_SUMMARY_H

#include <vector>

#include "data/task_posterior.h"
#include "data/task_store.h"

namespace metaridge {

// Standardised rows [design y] that give a task the posterior of all its rows:
// its at most p reduced rows, then a row of zeros whose response is the norm of
// the residuals outside the span of Z. Only task scales depend on that norm, so
// without them it is 0.
struct TaskSummary {
  Matrix rows;           // empty for a task without a summary
  double row_count = 0;  // of the rows that it replaces
};

// By task, how many more rows it has than its summary; empty if none has one.
using OmittedRowCounts = std::vector<double>;

inline double get_omitted_row_count(const OmittedRowCounts& counts,
                                    Index task) {
  return counts.empty() ? 0 : counts[task];
}

// Reduced tasks, each from an optional summary and further rows.
class LabelledTasks {
 public:
  // `summaries` is empty, or has one element per task of `rows`.
  LabelledTasks(const TaskData& rows, const std::vector<TaskSummary>& summaries,
                const ColumnTransform& transform);
  LabelledTasks(const LabelledTasks&) = delete;
  LabelledTasks& operator=(const LabelledTasks&) = delete;
  LabelledTasks(LabelledTasks&&) = delete;
  LabelledTasks& operator=(LabelledTasks&&) = delete;
  ~LabelledTasks() = default;

  // With summaries their transform is the identity.
  SelectedTasks get_tasks() const { return {store_.data, reduction_}; }
  const OmittedRowCounts& get_omitted_row_counts() const {
    return omitted_row_counts_;
  }

 private:
  TaskData stack_standardised_rows(const TaskData& rows,
                                   const std::vector<TaskSummary>& summaries,
                                   const ColumnTransform& transform);

  Matrix standardised_rows_;
  OmittedRowCounts omitted_row_counts_;
  TaskStore store_;
  Reduction reduction_;
};

// The summary of each of `task_indices`, which increase from 0. `effects` is
// from `compute_task_effects`.
std::vector<TaskSummary> summarise_tasks(
    const SelectedTasks& tasks, const TaskPrior& prior,
    const ConstView& effects, const std::vector<int>& task_indices,
    const OmittedRowCounts& omitted_row_counts = {});

}  // namespace metaridge

#endif
