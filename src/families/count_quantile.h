// Quantiles of a count whose linear predictor is normal.
#ifndef METARIDGE_FAMILIES_COUNT_QUANTILE_H
#define METARIDGE_FAMILIES_COUNT_QUANTILE_H

#include "linalg/dense.h"

namespace metaridge {

// For each row (mean, variance, trials), the least count whose cumulative
// probability is at least `probability`, by summing from 0. `rule` has the
// nodes and the weights of a rule for the standard normal distribution. The
// result is NaN where a row has a NaN, the count is large, or the sum would
// underflow.
Vector find_small_quantiles(FamilyKind kind, double dispersion,
                            const ConstView& rows, const ConstView& rule,
                            double probability);

}  // namespace metaridge

#endif
