// Folds of tasks that do not depend on their labels or order.
#ifndef METARIDGE_ESTIMATORS_FOLDS_H
#define METARIDGE_ESTIMATORS_FOLDS_H

#include "passes/aggregator.h"

namespace metaridge {

// Sorts the tasks by `TaskKeysPass`, and deals them to the folds. Reductions
// made afterwards use those folds.
void assign_folds_by_content(TaskAggregator& aggregator,
                             const ColumnTransform& transform, int fold_count);

}  // namespace metaridge

#endif
