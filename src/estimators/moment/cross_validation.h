// The paper's estimators, with cross-validation of lambda and L0 over tasks.
#ifndef METARIDGE_ESTIMATORS_MOMENT_CROSS_VALIDATION_H
#define METARIDGE_ESTIMATORS_MOMENT_CROSS_VALIDATION_H

#include "estimators/moment/moment_problem.h"
#include "runtime/record.h"

namespace metaridge {

// `moment` is (16) and (19), and `correlation` is (20).
enum class MomentMethod { moment, correlation };

struct TunedMomentFit {
  MomentFit fit;  // on all tasks

  std::vector<double> lambdas;        // descending
  std::vector<int> stage_one_counts;  // one 0 for the moment method
  // A row per pair, with lambda varying fastest. The loss is (16) on whitened
  // held-out tasks, per task, less that of the isotropic model. Empty without
  // tuning.
  Vector losses;
  Vector standard_errors;
  Index best_index = 0;
};

// With several folds, fits with the best pair. With one, fits with the first
// lambda and L0; without an L0, stage one takes the tasks of full rank, but at
// most half of all.
TunedMomentFit fit_moments(ReducedTasks& tasks, MomentMethod method,
                           const EstimatorOptions& options);

Record record_moment_fit(const TunedMomentFit& tuned);

}  // namespace metaridge

#endif
