// Starting points from which the likelihood may reach another optimum.
#ifndef METARIDGE_ESTIMATORS_LIKELIHOOD_STARTS_H
#define METARIDGE_ESTIMATORS_LIKELIHOOD_STARTS_H

#include "estimators/likelihood/likelihood.h"

namespace metaridge {

// The starts of the within-task fit and of the pooled fit, each only if its
// fixed effects are far from those of the optimum found so far.
std::vector<VarianceParameters> propose_distant_starts(
    Likelihood& likelihood, const FixedEffectsFit& fixed_effects);

// For an unstructured Sigma: those or, where other optima are likely and the
// search is cheap, both of them and starts in random directions.
std::vector<VarianceParameters> propose_starts(
    Likelihood& likelihood, const VarianceParameters& optimum,
    const FixedEffectsFit& fixed_effects);

}  // namespace metaridge

#endif
