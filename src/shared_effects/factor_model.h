// A model with several grouping factors, curves, or fixed factors of many
// levels: first in the caller's columns, then as the factors of the engine.
#ifndef METARIDGE_SHARED_EFFECTS_FACTOR_MODEL_H
#define METARIDGE_SHARED_EFFECTS_FACTOR_MODEL_H

#include <vector>

#include "model/standardisation.h"
#include "shared_effects/covariance_structure.h"
#include "shared_effects/factor_source.h"

namespace metaridge {

// The basis of one curve. The variances of its coefficients are a non-negative
// combination of the columns of `profiles`.
struct CurveSpec {
  ColumnIndices columns;
  Matrix profiles;
};

struct FactorSpec {
  const int* levels = nullptr;  // as in `EffectFactor`
  Index level_count = 1;
  std::size_t term_count = 0;  // it has the next so many random-effects terms
  std::vector<CurveSpec> curves;
};

struct FactorModelSpec {
  ModelSpec columns;
  // The task factor comes first. One without levels has the mean's curves.
  std::vector<FactorSpec> random_factors;
  // Each level adds its effect to the intercept.
  std::vector<FactorSpec> fixed_factors;
};

// Which variances of a factor's terms are free, and are their columns
// correlated?
enum class TermStructure {
  intercept_and_slopes,  // one variance for all slopes
  diagonal,
  unstructured
};

struct FactorModel {
  FactorModel(FactorSource& source, const FactorModelSpec& spec,
              ColumnScaling scaling);

  std::vector<VarianceBlock> list_blocks(const EliminationTree& tree,
                                         TermStructure structure) const;

  const FactorModelSpec& spec;
  Standardisation columns;
  // The random factors, the fixed factors, and the other fixed effects. The
  // columns of a random factor are those of its terms, then of its curves.
  std::vector<EffectFactor> factors;
  // For each random factor, its first standardised column; then their number.
  std::vector<Index> first_columns;
};

}  // namespace metaridge

#endif
