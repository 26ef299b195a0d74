// Caches each task's log-determinants and quadratic forms at the ratios of the
// prior, in a column of `scale_profiles`. Returns their sums over tasks.
#ifndef METARIDGE_PASSES_SCALE_PROFILE_H
#define METARIDGE_PASSES_SCALE_PROFILE_H

#include "data/spectral_posterior.h"
#include "data/task_store.h"

namespace metaridge {

// Calls visit(task, row_count, log_likelihood) with `posterior` on each cached
// profile of the cursor.
template <typename Visitor>
void visit_scale_profiles(BatchCursor& cursor, const TaskData& data,
                          RatioPosterior& posterior, const Visitor& visit) {
  while (cursor.load_next_batch()) {
    const TaskBatch& batch = cursor.get_batch();
    const Index count = batch.scale_profiles.rows() / 2;
    for (Index i = 0; i < batch.get_task_count(); ++i) {
      const auto profile = batch.scale_profiles.col(i).array();
      const auto n = static_cast<double>(data.get_task_size(batch.tasks[i]));
      visit(batch.tasks[i], n,
            posterior.condition_on_task(profile.head(count),
                                        profile.tail(count), n));
    }
  }
}

// The cost of that visit for each reduced row, for `sum_over_batches`.
constexpr Index kScaleProfileFlops = 2000;

struct ScaleProfilePass {
  static constexpr const char* kName = "scale_profile";
  TaskPrior prior;
  METARIDGE_FIELDS(prior)

  struct Result {
    Vector log_determinants;
    Vector quadratic_forms;
    METARIDGE_FIELDS(log_determinants, quadratic_forms)
  };

  Result compute_result(TaskStore& store, const RowsHandle& handle) {
    Reduction& reduction = store.get_mutable_reduction(handle);
    const SelectedTasks tasks(store, handle);
    const Index count = prior.scales.ratios.size();
    return tasks.sum_over_batches(
        estimate_spectral_flops(reduction.column_count),
        Result{Vector::Zero(count), Vector::Zero(count)},
        [&](BatchCursor& cursor, Result& sum) {
          SpectralPosterior posterior(tasks, prior);
          visit_spectral_posteriors(cursor, posterior, [&](int index) {
            TaskBatch& batch = reduction.batches[cursor.get_batch_index()];
            batch.scale_profiles.resize(2 * count, batch.get_task_count());
            batch.scale_profiles.col(index) << posterior.get_log_determinants(),
                posterior.get_quadratic_forms();
            sum.log_determinants.array() += posterior.get_log_determinants();
            sum.quadratic_forms.array() += posterior.get_quadratic_forms();
          });
        });
  }
};

}  // namespace metaridge

#endif
