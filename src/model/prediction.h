// Each task by itself: its random effects, and predictions from them.
#ifndef METARIDGE_MODEL_PREDICTION_H
#define METARIDGE_MODEL_PREDICTION_H

#include "model/task_summary.h"

namespace metaridge {

// Writes each task's standardised random effects in a row of `out` (L x p). A
// task of n rows has the residual variance of `prior` plus n * penalty.
void compute_task_effects(const SelectedTasks& tasks, const TaskPrior& prior,
                          double penalty, const View& out,
                          const OmittedRowCounts& omitted_row_counts = {});

// Writes design mean + Z effects for every row, in the caller's order and
// units. `effects` has a row per task.
void predict_rows(const TaskData& queries, const ColumnTransform& transform,
                  const Vector& mean, const ConstView& effects, double* out);

}  // namespace metaridge

#endif
