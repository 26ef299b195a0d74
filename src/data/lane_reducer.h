// Reduces tasks of few rows and columns, one task to a vector lane.
#ifndef METARIDGE_DATA_LANE_REDUCER_H
#define METARIDGE_DATA_LANE_REDUCER_H

#include <vector>

#include "data/task_data.h"

namespace metaridge {

class LaneReducer {
 public:
  // See `reduce_tasks` for `weights`.
  LaneReducer(const TaskData& data, const ColumnTransform& transform,
              const std::vector<double>& weights)
      : data_(data), transform_(transform), weights_(weights) {}

  // Reduces the blocks that suit lanes into their rows of `out`, sets their
  // ranks and sums of squares in `batch`, and adds their residuals to the lower
  // triangle of `residual_gram`. Lists the other blocks in `remaining`.
  void reduce_small_tasks(TaskBatch& batch, const View& out,
                          const View& residual_gram,
                          std::vector<SharedDesignBlock*>& remaining);

 private:
  struct Lane {
    SharedDesignBlock* block;
    Index task;
    Index row_count;
  };

  // The transformed lane matrix of `count` tasks, of which the last is longest.
  View load_lanes(const Lane* lanes, Index count);
  void reduce_lanes(const Lane* lanes, Index count, TaskBatch& batch,
                    const View& out, const View& residual_gram);

  const TaskData& data_;
  const ColumnTransform& transform_;
  const std::vector<double>& weights_;
  std::vector<Lane> lanes_;
  Workspace raw_;
  Workspace transformed_;
  Workspace triangle_;
};

}  // namespace metaridge

#endif
