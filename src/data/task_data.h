// The caller's rows, read in place.
#ifndef METARIDGE_DATA_TASK_DATA_H
#define METARIDGE_DATA_TASK_DATA_H

#include <vector>

#include "data/task_batch.h"
#include "runtime/parallel_sum.h"

namespace metaridge {

// From the caller's D columns to the d columns of the design that estimators
// see: first the p columns of Z, then what else the columns of X need.
struct ColumnTransform {
  // D x (d + 1); empty for the identity. The last column holds the coefficients
  // of an offset, which is subtracted from y before it is divided by `scale`.
  Matrix map;
  double scale = 1;
  Index random_count = 0;  // p
  METARIDGE_FIELDS(map, scale, random_count)
};

class TaskData {
 public:
  // Where one task lies: in a matrix of its own, or in rows of a shared one.
  struct Source {
    ConstView design;
    const double* response;  // null if the rows have none
  };

  // One source per task.
  TaskData(std::vector<Source> sources, Index column_count);
  // Task t has sizes[t] rows of `source`, next in `order` (from 1; null if the
  // rows are in task order already).
  TaskData(const Source& source, const int* sizes, Index task_count,
           const int* order);

  Index get_task_count() const {
    return static_cast<Index>(starts_.size()) - 1;
  }
  Index get_column_count() const { return column_count_; }
  Index get_row_count() const { return starts_.back(); }
  Index get_task_size(Index task) const {
    return starts_[task + 1] - starts_[task];
  }
  // The index of a task's row among all rows, in the caller's order.
  Index get_row_index(Index task, Index row) const {
    const Index index = starts_[task] + row;
    return order_ == nullptr ? index : order_[index] - 1;
  }

  void copy_response(Index task, double* out) const;
  // The design, with the response in the last column of `out`.
  void copy_task(Index task, const View& out) const;
  // The same, into one lane of a lane matrix.
  void copy_task_to_lane(Index task, const View& out, Index lane) const;
  bool has_same_design(Index first, Index second) const;

  // The rows [design y] of tasks `first` to `last - 1`, stacked in `workspace`.
  View stack_tasks(Index first, Index last, Workspace& workspace) const;
  // Splits the tasks into runs of about `row_count` rows. Returns the first
  // task of each run, then the number of tasks.
  std::vector<Index> split_tasks(Index row_count) const;

 private:
  const Source& get_source(Index task) const {
    return sources_[is_stacked_ ? 0 : task];
  }
  // These write the rows from the first of `task` on, `step` doubles apart. A
  // null `column` is zero.
  void copy_column(Index task, Index row_count, const double* column,
                   double* out, Index step) const;
  void copy_rows(Index task, const View& out, Index step) const;

  std::vector<Source> sources_;
  std::vector<Index> starts_;
  Index column_count_;
  bool is_stacked_;
  const int* order_ = nullptr;
};

// add_run(first_task, last_task, rows, workspace, sum) adds to a copy of `zero`
// the stacked rows [design y] of a run of tasks, in about `flops_per_row` each.
template <typename Sum, typename AddRun>
Sum sum_over_raw_rows(const TaskData& data, Index flops_per_row,
                      const Sum& zero, const AddRun& add_run) {
  const std::vector<Index> runs = data.split_tasks(kBatchRows);
  return sum_in_parallel(
      static_cast<Index>(runs.size()) - 1,
      static_cast<double>(data.get_row_count() * flops_per_row), zero,
      [&](Index first, Index last, Sum& sum) {
        Workspace raw;
        Workspace workspace;
        for (Index run = first; run < last; ++run) {
          check_interrupt();
          add_run(runs[run], runs[run + 1],
                  data.stack_tasks(runs[run], runs[run + 1], raw), workspace,
                  sum);
        }
      });
}

// Transforms rows [design y], into `workspace` unless `transform` is the
// identity.
View transform_rows(const View& rows, const ColumnTransform& transform,
                    Workspace& workspace);

}  // namespace metaridge

#endif
