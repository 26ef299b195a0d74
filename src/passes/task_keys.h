// A number for each task that depends on its rows alone: not on labels, order,
// units or the coding of factors. Tasks that differ rarely tie.
#ifndef METARIDGE_PASSES_TASK_KEYS_H
#define METARIDGE_PASSES_TASK_KEYS_H

#include "data/task_store.h"

namespace metaridge {

struct TaskKeysPass {
  static constexpr const char* kName = "task_keys";
  ColumnTransform transform;  // to standardised columns
  METARIDGE_FIELDS(transform)

  struct Result {
    Gathered keys;
    Gathered ranks;  // empty if one store has all tasks
    Gathered shard_sizes;
    METARIDGE_FIELDS(keys, ranks, shard_sizes)
  };

  Result compute_result(const TaskStore& store,
                        const RowsHandle& /*handle*/) const {
    // The key is y'y, but for a small term that breaks ties in discrete data.
    constexpr double kTieBreakerWeight = 1e-3;
    const TaskData& data = store.data;
    Result out = {{std::vector<double>(data.get_task_count())},
                  {{store.task_ranks.begin(), store.task_ranks.end()}},
                  {{static_cast<double>(data.get_task_count())}}};
    sum_over_raw_rows(
        data, 100 + 2 * transform.map.size(), NoResult(),
        [&](Index first, Index last, const View& raw, Workspace& workspace,
            NoResult&) {
          const auto rows =
              as_eigen_map(transform_rows(raw, transform, workspace));
          const auto squares = rows.col(rows.cols() - 1).array().square();
          Eigen::ArrayXd terms = Eigen::ArrayXd::Zero(rows.rows());
          for (Index j = 0; j < transform.random_count; ++j)
            terms += rows.col(j).array().square();
          terms = squares + kTieBreakerWeight * terms / (1 + squares);
          for (Index task = first, row = 0; task < last;
               row += data.get_task_size(task++)) {
            out.keys.values[task] =
                terms.segment(row, data.get_task_size(task)).sum();
          }
        });
    return out;
  }
};

}  // namespace metaridge

#endif
