// The fits that leave out one fold of the tasks, and their held-out losses.
#ifndef METARIDGE_ESTIMATORS_MOMENT_FOLD_FITS_H
#define METARIDGE_ESTIMATORS_MOMENT_FOLD_FITS_H

#include <memory>
#include <vector>

#include "estimators/moment/moment_problem.h"
#include "model/model_spec.h"

namespace metaridge {

// (16) on the whitened tasks of one fold, per task, less that of the isotropic
// model. Whitened, a task counts for at most its rank, however many rows it
// has.
class HeldOutLoss {
 public:
  HeldOutLoss(ReducedTasks& tasks, int fold,
              const VarianceParameters& isotropic, double sigma2);

  double get_task_count() const { return task_count_; }
  double compute_loss(const Matrix& omega) const;

 private:
  TaskSet tasks_;
  Vector variances_;  // of the isotropic model
  Matrix gradient_;
  double task_count_ = 0;
};

// Means over the folds: a row per lambda, and a column per L0.
struct ValidationScores {
  Matrix losses;
  Matrix standard_errors;
};

// One problem for each fold and each L0. As many as fit in a memory budget are
// kept between calls, and continue from their last solutions.
class FoldFits {
 public:
  FoldFits(ReducedTasks& tasks, std::vector<int> stage_one_counts,
           double sigma2, const EstimatorOptions& options);

  // With `is_only_call`, each problem is released after its last lambda, and
  // the progress is reported.
  ValidationScores score_lambdas(const std::vector<double>& lambdas,
                                 bool is_only_call = false);
  void save_starts();
  // The next solutions start from those at the last `save_starts`.
  void restore_starts();

 private:
  const ReducedTasks& tasks_;
  std::vector<int> stage_one_counts_;
  double sigma2_;
  const EstimatorOptions& options_;
  std::vector<HeldOutLoss> held_out_;
  Vector fold_weights_;
  std::vector<std::unique_ptr<MomentProblem>> problems_;  // fold varies fastest
  std::vector<Iterate> saved_starts_;  // one for each problem that is kept
};

}  // namespace metaridge

#endif
