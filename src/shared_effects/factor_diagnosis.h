// What the design of a model with shared effects does not identify.
#ifndef METARIDGE_SHARED_EFFECTS_FACTOR_DIAGNOSIS_H
#define METARIDGE_SHARED_EFFECTS_FACTOR_DIAGNOSIS_H

#include <string>

#include "shared_effects/factor_model.h"
#include "shared_effects/normal_equations.h"

namespace metaridge {

// Do the other fixed effects explain a level of a fixed factor?
bool has_aliased_levels(const FactorModel& model, FactorSource& source,
                        Index max_dense_columns);

// As `diagnose_identifiability`, with the further code "equal_factors".
std::string diagnose_factors(const FactorModel& model,
                             const EliminationTree& tree,
                             const NormalEquations& equations,
                             bool has_known_residual_variance);

}  // namespace metaridge

#endif
