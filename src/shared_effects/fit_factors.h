// Fits a model with shared effects, and reports it in the caller's units.
#ifndef METARIDGE_SHARED_EFFECTS_FIT_FACTORS_H
#define METARIDGE_SHARED_EFFECTS_FIT_FACTORS_H

#include "estimators/options.h"
#include "runtime/record.h"
#include "shared_effects/factor_model.h"

namespace metaridge {

enum class FactorMethod { ml, reml, shrinkage };

// The record has the entries of `fit_model`'s, for the task factor, and
// `factors`, with an entry for each random factor. The coefficients of the
// fixed factors' levels follow those of the caller's columns. None of those
// levels may be aliased. For shards, whose rows the fit will lack, it also has
// the `level_covariances` of `record_level_covariances`.
Record fit_factors(FactorSource& source, const FactorModelSpec& spec,
                   FactorMethod method, const EstimatorOptions& options,
                   Index max_dense_columns);

}  // namespace metaridge

#endif
