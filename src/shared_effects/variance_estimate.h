// The estimators of the covariances of a model with shared effects.
#ifndef METARIDGE_SHARED_EFFECTS_VARIANCE_ESTIMATE_H
#define METARIDGE_SHARED_EFFECTS_VARIANCE_ESTIMATE_H

#include "shared_effects/average_information.h"
#include "shared_effects/factor_model.h"

namespace metaridge {

struct VarianceEstimate {
  Matrices covariances;  // by stage, divided by sigma2
  // The richest structure that was fitted, and its fit.
  std::vector<VarianceBlock> blocks;
  VarianceFit fit;
};

// The point of `structure` that gives the covariances of `point` in `blocks`,
// which have the same curves and no more freedom in the terms.
Matrix embed_point(const std::vector<VarianceBlock>& blocks,
                   const Matrix& point, const CovarianceStructure& structure,
                   const FactorModel& model, const EliminationTree& tree);

// The optimum of the deviance.
VarianceEstimate estimate_unstructured(ProfiledDeviance& deviance,
                                       const FactorModel& model,
                                       const SolverOptions& options);

// The default has two steps. The first fits `intercept_and_slopes`, from
// `start` unless that is empty.
VarianceEstimate estimate_base(ProfiledDeviance& deviance,
                               const FactorModel& model,
                               const SolverOptions& options,
                               const Matrix& start = {});
// The second fits the richer `TermStructure`s in turn, and moves to each by the
// James-Stein fraction of its gain in deviance that chance does not explain.
// One without an optimum is skipped. If no factor has two columns, they are all
// the same.
VarianceEstimate enrich_estimate(ProfiledDeviance& deviance,
                                 const FactorModel& model,
                                 VarianceEstimate base,
                                 const SolverOptions& options);

}  // namespace metaridge

#endif
