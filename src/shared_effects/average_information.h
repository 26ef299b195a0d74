// Minimises the profiled deviance by proximal Newton steps, whose local model
// is the average of the observed and the expected information.
#ifndef METARIDGE_SHARED_EFFECTS_AVERAGE_INFORMATION_H
#define METARIDGE_SHARED_EFFECTS_AVERAGE_INFORMATION_H

#include "optim/problem.h"
#include "shared_effects/profiled_deviance.h"

namespace metaridge {

// The most parameters for which the average information is always computed.
constexpr Index kMaxDenseParameters = 600;

struct VarianceFit {
  Solution solution;
  // Near the optimum, in the structure's coordinates. Empty if the steps had a
  // Kronecker model.
  Matrix information;
  double residual_variance = 1;  // at the optimum
  bool has_diverged = false;     // did sigma2 tend to zero, with no optimum?
};

// The local optimum from `start`.
VarianceFit optimise_variances(ProfiledDeviance& deviance,
                               const CovarianceStructure& structure,
                               const Matrix& start,
                               const SolverOptions& options);

// The best of the local optima from several starts.
VarianceFit fit_variances(ProfiledDeviance& deviance,
                          const CovarianceStructure& structure,
                          const SolverOptions& options);

// The local model that `optimise_variances` has at `point`.
std::shared_ptr<const HessianApproximation> build_scoring_hessian(
    ProfiledDeviance& deviance, const CovarianceStructure& structure,
    const Matrix& point);

// The gradient at `point`, in the structure's coordinates. NaN if the equations
// cannot be factorised.
Vector compute_variance_gradient(ProfiledDeviance& deviance,
                                 const CovarianceStructure& structure,
                                 const Matrix& point);

}  // namespace metaridge

#endif
