#include "data/task_data.h"

#include <algorithm>
#include <utility>

namespace metaridge {

TaskData::TaskData(std::vector<Source> sources, Index column_count)
    : sources_(std::move(sources)),
      starts_(1, 0),
      column_count_(column_count),
      is_stacked_(false) {
  for (const Source& task : sources_)
    starts_.push_back(starts_.back() + task.design.rows);
}

TaskData::TaskData(const Source& source, const int* sizes, Index task_count,
                   const int* order)
    : sources_(1, source),
      starts_(task_count + 1, 0),
      column_count_(source.design.cols),
      is_stacked_(true),
      order_(order) {
  for (Index t = 0; t < task_count; ++t) starts_[t + 1] = starts_[t] + sizes[t];
}

void TaskData::copy_column(Index task, Index row_count, const double* column,
                           double* out, Index step) const {
  if (column == nullptr) {
    for (Index i = 0; i < row_count; ++i) out[i * step] = 0;
  } else if (order_ != nullptr) {
    const int* order = order_ + starts_[task];
    for (Index i = 0; i < row_count; ++i) out[i * step] = column[order[i] - 1];
  } else {
    const double* first = column + (is_stacked_ ? starts_[task] : 0);
    if (step == 1) {
      std::copy_n(first, row_count, out);
    } else {
      for (Index i = 0; i < row_count; ++i) out[i * step] = first[i];
    }
  }
}

void TaskData::copy_response(Index task, double* out) const {
  copy_column(task, get_task_size(task), get_source(task).response, out, 1);
}

void TaskData::copy_rows(Index task, const View& out, Index step) const {
  const Source& source = get_source(task);
  for (Index j = 0; j <= column_count_; ++j) {
    copy_column(task, out.rows,
                j < column_count_
                    ? source.design.data + j * source.design.stride
                    : source.response,
                out.data + j * out.stride, step);
  }
}

void TaskData::copy_task(Index task, const View& out) const {
  copy_rows(task, {out.data, get_task_size(task), out.cols, out.stride}, 1);
}

void TaskData::copy_task_to_lane(Index task, const View& out,
                                 Index lane) const {
  copy_rows(task, {out.data + lane, get_task_size(task), out.cols, out.stride},
            kLaneCount);
}

bool TaskData::has_same_design(Index first, Index second) const {
  if (get_task_size(first) != get_task_size(second)) return false;
  const ConstView& a = get_source(first).design;
  const ConstView& b = get_source(second).design;
  if (!is_stacked_ && a.data == b.data) return true;
  // From the last column, since the first is often an intercept.
  for (Index j = column_count_ - 1; j >= 0; --j) {
    for (Index i = 0; i < get_task_size(first); ++i) {
      if (a(is_stacked_ ? get_row_index(first, i) : i, j) !=
          b(is_stacked_ ? get_row_index(second, i) : i, j))
        return false;
    }
  }
  return true;
}

View TaskData::stack_tasks(Index first, Index last,
                           Workspace& workspace) const {
  const View out =
      workspace.get_view(starts_[last] - starts_[first], column_count_ + 1);
  if (is_stacked_) {
    copy_rows(first, out, 1);
    return out;
  }
  for (Index task = first; task < last; ++task) {
    copy_task(task, out.slice_rows(starts_[task] - starts_[first],
                                   get_task_size(task)));
  }
  return out;
}

std::vector<Index> TaskData::split_tasks(Index row_count) const {
  std::vector<Index> boundaries(1, 0);
  for (Index end = 1; end <= get_task_count(); ++end) {
    if (starts_[end] - starts_[boundaries.back()] >= row_count ||
        end == get_task_count())
      boundaries.push_back(end);
  }
  return boundaries;
}

View transform_rows(const View& rows, const ColumnTransform& transform,
                    Workspace& workspace) {
  if (transform.map.size() == 0) return rows;
  const View out = workspace.get_view(rows.rows, transform.map.cols());
  const Index column_count = rows.cols - 1;
  multiply_into(out, rows.slice_cols(0, column_count), transform.map);
  auto response = as_eigen_map(out.slice_cols(out.cols - 1, 1));
  response = (as_eigen_map(rows.slice_cols(column_count, 1)) - response) /
             transform.scale;
  return out;
}

}  // namespace metaridge
