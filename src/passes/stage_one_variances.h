// Over the tasks of stage one, with z the least-squares coefficients and v the
// diagonal of S^-1: the sum of z^2 - sigma2 v, weighted by
// (variances + sigma2 v)^-2.
#ifndef METARIDGE_PASSES_STAGE_ONE_VARIANCES_H
#define METARIDGE_PASSES_STAGE_ONE_VARIANCES_H

#include "data/task_store.h"

namespace metaridge {

struct StageOneVariancesPass {
  static constexpr const char* kName = "stage_one_variances";
  Vector variances;
  double residual_variance = 0;
  METARIDGE_FIELDS(variances, residual_variance)

  struct Result {
    Vector weighted_sum;
    Vector weight_sum;
    METARIDGE_FIELDS(weighted_sum, weight_sum)
  };

  Result compute_result(const TaskStore& store,
                        const RowsHandle& handle) const {
    const SelectedTasks tasks(store, handle);
    const Index p = tasks.get_random_count();
    return tasks.sum_over_batches(
        p * p / 8, Result{Vector::Zero(p), Vector::Zero(p)},
        [&](BatchCursor& cursor, Result& sum) {
          Eigen::ArrayXd weights = Eigen::ArrayXd::Ones(p);
          while (cursor.load_next_batch()) {
            const StageOneCache& cache = cursor.get_batch().stage_one;
            for (int i = 0; i < static_cast<int>(cache.ordinals.size()); ++i) {
              if (!cache.contains_task(i, handle.selection.stage_one_count))
                continue;
              const auto error =
                  residual_variance * cache.inverse_diagonals.col(i).array();
              if (residual_variance > 0)
                weights = (variances.array() + error).square().inverse();
              sum.weighted_sum.array() +=
                  weights * (cache.squared_coefficients.col(i).array() - error);
              sum.weight_sum.array() += weights;
            }
          }
        });
  }
};

}  // namespace metaridge

#endif
