// Maximum likelihood over the positive semidefinite cone.
#ifndef METARIDGE_ESTIMATORS_LIKELIHOOD_UNSTRUCTURED_H
#define METARIDGE_ESTIMATORS_LIKELIHOOD_UNSTRUCTURED_H

#include "estimators/estimator.h"
#include "estimators/likelihood/likelihood.h"

namespace metaridge {

struct CovarianceFit {
  VarianceParameters parameters;
  Convergence convergence;
  double deviance = 0;
  FixedEffectsFit fixed_effects;
};

// The local optimum from `start`, over all Sigma that are zero wherever `mask`
// is.
CovarianceFit optimise_covariance(Likelihood& likelihood, const Matrix& mask,
                                  const VarianceParameters& start,
                                  HessianChoice choice,
                                  const SolverOptions& options);

// The best of the local optima from several starts.
CovarianceFit fit_covariance(Likelihood& likelihood, const Matrix& mask,
                             const EstimatorOptions& options);

}  // namespace metaridge

#endif
