// The posterior of the effects of several factors, at given variances.
#ifndef METARIDGE_SHARED_EFFECTS_CONDITION_EFFECTS_H
#define METARIDGE_SHARED_EFFECTS_CONDITION_EFFECTS_H

#include <vector>

#include "runtime/record.h"
#include "shared_effects/supernodal_cholesky.h"

namespace metaridge {

struct ConditioningProblem {
  std::vector<EffectFactor> factors;
  Matrices lambdas;  // by factor; see `SupernodalCholesky`
  ConstView design;
  Vector response;  // of the first rows; the others are queries
  Index max_dense_columns;
  bool needs_covariances = false;
};

// Returns each factor's `effects`, with a row per level, and the queries'
// `means`. On request also the queries' `variances` and, if there are no
// queries, each factor's `covariances`, both divided by sigma2. These have p
// columns for each level, with rows for that level's effects, then for the last
// factor's if it has one level.
Record condition_effects(const ConditioningProblem& problem);

// Those `covariances`, from the inverted equations.
Record record_level_covariances(const std::vector<EffectFactor>& factors,
                                const EliminationTree& tree,
                                const SupernodalCholesky& inverse);

}  // namespace metaridge

#endif
