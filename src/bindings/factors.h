// The arguments of models with shared effects, from the lists that R builds.
#ifndef METARIDGE_BINDINGS_FACTORS_H
#define METARIDGE_BINDINGS_FACTORS_H

#include "bindings/r_values.h"
#include "shared_effects/condition_effects.h"
#include "shared_effects/factor_model.h"

namespace metaridge {

// From list(x, y), and optionally `extras`.
FactorRows read_factor_rows(SEXP rows);
// Null unless the rows have `factor_levels`, a list of integer vectors.
std::shared_ptr<FactorShard> read_factor_shard(SEXP rows);
// From list(rows), or from the shards of `read_aggregator` with their
// `pattern_count`.
FactorSource read_factor_source(SEXP source);
FactorModelSpec read_factor_model_spec(SEXP layout, FactorSource& source);
Index get_max_dense_columns(SEXP control);
// Appends the list `factors` of `problem` to `in`, which has its design.
void read_effect_factors(SEXP problem, ConditioningProblem& in);

}  // namespace metaridge

#endif
