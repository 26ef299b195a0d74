// The core's arguments, from the lists that R builds.
#ifndef METARIDGE_BINDINGS_ARGUMENTS_H
#define METARIDGE_BINDINGS_ARGUMENTS_H

#include "bindings/r_values.h"
#include "data/task_posterior.h"
#include "estimators/options.h"
#include "model/model_spec.h"
#include "model/task_summary.h"
#include "passes/aggregator.h"

namespace metaridge {

// Runs `work` with the threads, kernels and progress callback of `control`. An
// error of the core comes back as list(error_code = code, detail, counts), from
// which R formats the message.
SEXP run_with_control(SEXP control, const std::function<RValue()>& work);

// list(tasks = ) for a task list, or list(x, y, sizes, order) for stacked rows.
// The result points into `rows`.
TaskData read_task_data(SEXP rows, Index column_count = kAnySize);
// The external pointer from `cpp_open_store`.
TaskStore& get_task_store(SEXP pointer);
// The store's reduction for the model, which must have the columns of `prior`.
const Reduction& get_model_reduction(const TaskStore& store,
                                     const TaskPrior& prior);
// list(store) for tasks in this process, or list(send_request, columns) for
// shards, where send_request(request) returns the list of the shards'
// responses.
TaskAggregator read_aggregator(SEXP source);

// R counts columns from 1, and the result from 0.
ColumnIndices get_column_indices(SEXP list, const char* name,
                                 Index column_count);
ModelSpec read_model_spec(SEXP layout, Index column_count);
EstimatorOptions read_estimator_options(SEXP settings, SEXP control,
                                        Index column_count);
MeanInferenceMethod read_mean_inference_method(const std::string& name);

// The part of a fit that predicts.
struct StandardisedModel {
  ColumnTransform transform;
  TaskPrior prior;
};
StandardisedModel read_standardised_model(SEXP model);

// Stacked rows, whose `summaries` are NULL, or have for each task NULL or
// list(rows, row_count).
LabelledTasks read_labelled_tasks(SEXP rows, const ColumnTransform& transform);

// A matrix with a row per task; see `compute_task_effects`.
RValue create_effects_matrix(const TaskData& data, const Reduction& reduction,
                             const TaskPrior& prior, double penalty = 0);

}  // namespace metaridge

#endif
