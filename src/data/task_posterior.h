// The posterior of the random effects of one block of tasks at a time.
#ifndef METARIDGE_DATA_TASK_POSTERIOR_H
#define METARIDGE_DATA_TASK_POSTERIOR_H

#include "data/task_batch.h"
#include "data/task_data.h"
#include "data/task_scales.h"
#include "data/whitener.h"

namespace metaridge {

// The distribution of a new task: coefficients mean + Lambda N(0, I), and
// noise.
struct TaskPrior {
  Matrix covariance_factor;  // Lambda, p x k
  double residual_variance = 0;
  Vector mean;  // d
  TaskScales scales = {};
  METARIDGE_FIELDS(covariance_factor, residual_variance, mean, scales)
};

class TaskPosterior {
 public:
  explicit TaskPosterior(const TaskPrior& prior)
      : prior_(prior), whitener_(prior.covariance_factor) {}

  void load_batch(const BatchView& view);
  void condition_on_block(const BatchView& view, const SharedDesignBlock& block,
                          double residual_variance);

  const ConstView& get_inverse_factor() const { return inverse_factor_; }
  // V^-1 (y - design mean), a column per task.
  const View& get_solved_residuals() const { return solved_; }
  // The random effects are Lambda times these.
  void compute_spherical_effects(const View& out) const {
    multiply_into(out, block_z_lambda_, solved_, Transpose::left);
  }
  // For `rows` of this task: K, such that K W (y - design mean) is the
  // posterior mean of Z b. `variances` gets its posterior variance.
  View compute_gain(const ConstView& rows, const View& variances);

 private:
  const TaskPrior& prior_;
  Whitener whitener_;
  View z_lambda_;
  View fitted_;
  ConstView block_z_lambda_;
  ConstView inverse_factor_;
  View solved_;
  View whitened_z_lambda_;  // computed on first use
  Workspace workspaces_[6];
};

// Loads one task's transformed rows [design y].
class TaskLoader {
 public:
  TaskLoader(const TaskData& data, const ColumnTransform& transform)
      : data_(data), transform_(transform) {}

  View load_task(Index task);
  // Turns the `rows` last loaded into those of another task with that design.
  void replace_response(Index task, const View& rows);

 private:
  const TaskData& data_;
  const ColumnTransform& transform_;
  Workspace raw_;
  Workspace transformed_;
};

// The cost of a posterior, for `sum_over_batches`.
inline Index estimate_posterior_flops(Index column_count) {
  return 6 * column_count * column_count + 500;
}

}  // namespace metaridge

#endif
