// Variances that the data cannot determine, whatever the estimator.
#ifndef METARIDGE_ESTIMATORS_IDENTIFIABILITY_H
#define METARIDGE_ESTIMATORS_IDENTIFIABILITY_H

#include <string>

#include "estimators/estimator.h"

namespace metaridge {

// "constant_response", "absorbed_by_mean", "residual_variance", or "" if none
// applies.
std::string diagnose_identifiability(EstimationProblem& problem);

}  // namespace metaridge

#endif
