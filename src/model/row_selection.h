// The rows of a task that are most worth labelling.
#ifndef METARIDGE_MODEL_ROW_SELECTION_H
#define METARIDGE_MODEL_ROW_SELECTION_H

#include <vector>

#include "data/task_posterior.h"
#include "data/task_store.h"

namespace metaridge {

// Selects up to `size` rows of each task of `candidates`. Each in turn most
// reduces the sum of the posterior variances of Z b over the task's candidates,
// given the earlier ones and the same task of `labelled`. Returns their indices
// among all candidates, by task and then in the order of selection. A label
// has the residual variance divided by its row's entry of `weights`.
std::vector<int> select_rows(const TaskData& candidates, const double* weights,
                             const SelectedTasks& labelled,
                             const ColumnTransform& transform,
                             const TaskPrior& prior, Index size);

}  // namespace metaridge

#endif
