// Stores each task's posterior mean of 1 / s as its weight, from the cached
// profiles.
#ifndef METARIDGE_PASSES_WEIGH_TASKS_H
#define METARIDGE_PASSES_WEIGH_TASKS_H

#include <algorithm>
#include <cmath>

#include "data/task_store.h"
#include "passes/scale_profile.h"

namespace metaridge {

struct WeighTasksPass {
  static constexpr const char* kName = "weigh_tasks";
  TaskScales scales;
  METARIDGE_FIELDS(scales)

  struct Result {
    double log_weight = 0;
    double squared_log_weight = 0;
    METARIDGE_FIELDS(log_weight, squared_log_weight)
  };

  Result compute_result(TaskStore& store, const RowsHandle& handle) {
    // Keeps tasks whose responses are constant from dominating.
    constexpr double kMaxWeight = 100;
    store.weights.resize(store.data.get_task_count());
    return SelectedTasks(store, handle)
        .sum_over_batches(
            kScaleProfileFlops, Result(),
            [&](BatchCursor& cursor, Result& sum) {
              RatioPosterior posterior(scales);
              visit_scale_profiles(
                  cursor, store.data, posterior,
                  [&](int task, double n, double /*log_likelihood*/) {
                    store.weights[task] = std::min(
                        (scales.degrees_of_freedom + n) *
                            (posterior.probabilities / posterior.squares).sum(),
                        kMaxWeight);
                    const double log_weight = std::log(store.weights[task]);
                    sum.log_weight += log_weight;
                    sum.squared_log_weight += log_weight * log_weight;
                  });
            });
  }
};

}  // namespace metaridge

#endif
