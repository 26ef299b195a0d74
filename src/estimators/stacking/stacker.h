// Stacking: candidates for Sigma, each estimated without a fold of the tasks,
// are combined with the weights under which the folds are most likely.
#ifndef METARIDGE_ESTIMATORS_STACKING_STACKER_H
#define METARIDGE_ESTIMATORS_STACKING_STACKER_H

#include "estimators/estimator.h"
#include "estimators/stacking/diagonal.h"

namespace metaridge {

// The bases are the intercept, the identity on the slopes, and then four
// candidates for each round, of which the first is diagonal.
constexpr Index kFirstDiagonal = 2;
constexpr Index kCandidatesPerRound = 4;

double compute_null_deviance_gain(Index p);
// Those of `StackedFit`, for `weights` on `bases`.
Vector compute_variance_proportions(const Matrices& bases,
                                    const Vector& weights,
                                    const Standardisation& columns);

struct StackedFit {
  VarianceParameters parameters;
  std::vector<FoldCovariance>
      fold_covariances;  // each estimated without its fold
  // Of the variance between tasks: the intercept, the scaled identity, and the
  // diagonal, sparse, low-rank and full candidates.
  Vector variance_proportions;
  Convergence convergence;
};

// `likelihood` is on `tasks`, and `start` is its diagonal fit.
StackedFit stack_candidates(ReducedTasks& tasks, Likelihood& likelihood,
                            const DiagonalFit& start,
                            const Standardisation& columns,
                            const EstimatorOptions& options);

// For each fold of tasks that were whitened by folds, the fit to the other
// folds.
std::vector<FixedEffectsFit> fit_training_means(const WhitenedTasks& folds,
                                                int fold_count,
                                                const Matrix& fixed_basis);

}  // namespace metaridge

#endif
