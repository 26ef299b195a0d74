// Tasks as the estimators see them. Throughout, Z is a task's p random-effects
// columns, the design is Z with the other columns of the mean, and S = Z'Z.
#ifndef METARIDGE_PASSES_TASK_HANDLES_H
#define METARIDGE_PASSES_TASK_HANDLES_H

#include <memory>

#include "passes/aggregator.h"
#include "passes/whiten.h"

namespace metaridge {

// Of all tasks, whatever the selection.
struct TaskStatistics : TaskCounts {
  Index random_count = 0;  // p
  Index column_count = 0;  // d
  // The Gram matrix of what Z leaves of the other columns and y, within tasks.
  Matrix within_task_gram;
};

// A selection of reduced or whitened tasks, on which read-only passes run.
class TaskSet {
 public:
  template <typename Pass>
  typename Pass::Result run_pass(Pass pass) const {
    static_assert(
        std::is_invocable_v<decltype(&Pass::compute_result), const Pass&,
                            const TaskStore&, const RowsHandle&>,
        "The pass must not change the tasks.");
    return aggregator_->run_pass(std::move(pass), handle_);
  }

  const TaskStatistics& get_statistics() const { return *statistics_; }
  bool is_local() const { return aggregator_->is_local(); }
  int get_pass_count() const { return aggregator_->get_pass_count(); }

  TaskSet select_tasks(const TaskSelection& selection) const {
    TaskSet out = *this;
    out.handle_.selection = selection;
    return out;
  }

 protected:
  TaskAggregator* aggregator_ = nullptr;
  RowsHandle handle_;
  std::shared_ptr<const TaskStatistics> statistics_;
};

// Valid until any of its tasks is whitened again.
class WhitenedTasks : public TaskSet {
 public:
  WhitenedTasks() = default;

  // For the part of that index, and for all parts.
  const WhitenedSums& get_sums(std::size_t part = 0) const {
    return sums_[part];
  }
  WhitenedSums sum_parts() const;
  Matrix get_random_gram(std::size_t part = 0) const {
    return sums_[part].gram.topLeftCorner(statistics_->random_count,
                                          statistics_->random_count);
  }

 private:
  friend class ReducedTasks;
  explicit WhitenedTasks(const TaskSet& tasks) : TaskSet(tasks) {}

  std::vector<WhitenedSums> sums_;
};

// Tasks that share a covariance Sigma.
struct FoldCovariance {
  TaskSelection selection;
  Matrix covariance;
};

// Valid until its slot is reduced again.
class ReducedTasks : public TaskSet {
 public:
  ReducedTasks(TaskAggregator& aggregator, ColumnTransform transform,
               ReductionSlot slot = ReductionSlot::model,
               TaskWeighting weighting = TaskWeighting::equal);

  // The parts must not overlap.
  WhitenedTasks whiten_rows(const std::vector<FoldCovariance>& parts,
                            double residual_variance,
                            Derivatives derivatives = Derivatives::gradient);
  // Allows selections with a `stage_one_count` of up to `task_count`.
  void prepare_stage_one(int task_count);
  // For a pass that caches something of each task, and leaves its rows
  // unchanged.
  template <typename Pass>
  typename Pass::Result run_caching_pass(Pass pass) {
    return aggregator_->run_pass(std::move(pass), handle_);
  }
};

}  // namespace metaridge

#endif
