// A fit with shared effects, in the caller's columns and units.
#ifndef METARIDGE_SHARED_EFFECTS_FACTOR_RECORD_H
#define METARIDGE_SHARED_EFFECTS_FACTOR_RECORD_H

#include "runtime/record.h"
#include "shared_effects/curve_scales.h"

namespace metaridge {

// The standardised model, the random factors and the mean, at the last value of
// `deviance`. `variance_errors` are from `compute_variance_errors`.
Record record_effects(const FactorModel& model,
                      const ProfiledDeviance& deviance,
                      const ScaledEstimate& estimate,
                      const std::optional<Matrix>& variance_errors);

}  // namespace metaridge

#endif
