// The loop over tasks that the passes for binary and count responses share.
#ifndef METARIDGE_FAMILIES_TASK_LOOP_H
#define METARIDGE_FAMILIES_TASK_LOOP_H

#include "families/site_posterior.h"

namespace metaridge {

// The posterior of each task of `data` under the first part of `model`, which
// is written to the outputs that have columns: `effects` has a row per task,
// and `curvatures` one per row. Throws the EstimationError "invalid_response".
void approximate_tasks(TaskData data, const FamilyModel& model,
                       Approximation approximation, const View& effects,
                       const View& curvatures);

}  // namespace metaridge

#endif
