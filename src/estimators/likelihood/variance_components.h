// Maximum likelihood over non-negative combinations of given matrices.
#ifndef METARIDGE_ESTIMATORS_LIKELIHOOD_VARIANCE_COMPONENTS_H
#define METARIDGE_ESTIMATORS_LIKELIHOOD_VARIANCE_COMPONENTS_H

#include "estimators/likelihood/likelihood.h"
#include "model/standardisation.h"

namespace metaridge {

// The tasks of `selection` have Sigma = sum of weight * basis.
struct CovarianceBasis {
  TaskSelection selection;
  Matrices bases;

  Matrix combine_bases(const Vector& weights) const;
};

struct ComponentsFit {
  Vector weights;
  double residual_variance = 0;
  double deviance = 0;
  double gap = 0;
  bool is_converged = true;
  FixedEffectsFit fixed_effects;
  double start_deviance = 0;
  std::vector<VarianceParameters> distant_starts =
      {};  // that `fit_components` tried
};

// The information of `count` components and, in a last row, of sigma2:
// symmetric from its lower triangle, and definite also where it is approximate.
Matrix complete_component_information(Matrix lower, Index count);

// The local optimum from `start`, over weights that all parts share. It is
// accurate to a few parts in a thousand, which no prediction can resolve.
ComponentsFit optimise_components(Likelihood& likelihood,
                                  const std::vector<CovarianceBasis>& parts,
                                  const ComponentsFit& start,
                                  HessianChoice choice);

// The best of several starts, for all tasks. `bases` suit columns whose mean
// square is 1.
ComponentsFit fit_components(Likelihood& likelihood, const Matrices& bases,
                             HessianChoice choice);

// A random intercept, and one variance for all other columns.
Matrices make_intercept_and_slope_bases(const Standardisation& columns);

}  // namespace metaridge

#endif
