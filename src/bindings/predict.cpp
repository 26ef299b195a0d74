// Random effects, predictions and their variances.
#include <algorithm>
#include <utility>

#include "bindings/arguments.h"
#include "exports.h"
#include "linalg/eigensolver.h"
#include "model/prediction.h"

using namespace metaridge;

namespace {

// A list with a list(rows, row_count) for each of `task_indices`, from 1.
Record record_summaries(const SelectedTasks& tasks, const TaskPrior& prior,
                        const ConstView& effects, SEXP task_indices,
                        const OmittedRowCounts& omitted_row_counts = {}) {
  const int* first = read_integer_array(task_indices, "task_indices");
  std::vector<int> indices(first, first + Rf_xlength(task_indices));
  require_shape(
      std::is_sorted(indices.begin(), indices.end()) &&
          (indices.empty() || (indices.front() >= 1 &&
                               indices.back() <= tasks.data.get_task_count())),
      "task_indices");
  for (int& index : indices) --index;
  Record record;
  for (TaskSummary& summary :
       summarise_tasks(tasks, prior, effects, indices, omitted_row_counts)) {
    record.push_back({"", Record{{"rows", std::move(summary.rows)},
                                 {"row_count", summary.row_count}}});
  }
  return record;
}

}  // namespace

LabelledTasks metaridge::read_labelled_tasks(SEXP rows,
                                             const ColumnTransform& transform) {
  const TaskData data = read_task_data(rows, transform.map.rows());
  SEXP list = get_element(rows, "summaries");
  require_shape(
      list == R_NilValue ||
          (TYPEOF(list) == VECSXP && Rf_xlength(list) == data.get_task_count()),
      "summaries");
  std::vector<TaskSummary> summaries(Rf_xlength(list));
  for (R_xlen_t i = 0; i < Rf_xlength(list); ++i) {
    if (SEXP summary = VECTOR_ELT(list, i); summary != R_NilValue) {
      summaries[i] = {
          get_matrix(summary, "rows", kAnySize, transform.map.cols()),
          get_number(summary, "row_count")};
    }
  }
  return {data, summaries, transform};
}

RValue metaridge::create_effects_matrix(const TaskData& data,
                                        const Reduction& reduction,
                                        const TaskPrior& prior,
                                        double penalty) {
  const Index p = reduction.transform.random_count;
  RValue out = allocate_doubles(data.get_task_count(), p);
  compute_task_effects({data, reduction}, prior, penalty,
                       {REAL(out.get()), data.get_task_count(), p});
  return out;
}

SEXP cpp_compute_effects(SEXP rows, SEXP model, SEXP control) {
  return run_with_control(control, [&] {
    const auto [transform, prior] = read_standardised_model(model);
    const TaskStore store(read_task_data(rows, transform.map.rows()));
    return create_effects_matrix(
        store.data, reduce_tasks(store.data, store.folds, transform), prior);
  });
}

SEXP cpp_update_tasks(SEXP labelled_rows, SEXP model, SEXP task_indices,
                      SEXP control) {
  return run_with_control(control, [&] {
    const auto [transform, prior] = read_standardised_model(model);
    const LabelledTasks labelled =
        read_labelled_tasks(labelled_rows, transform);
    const SelectedTasks tasks = labelled.get_tasks();
    const OmittedRowCounts& omitted = labelled.get_omitted_row_counts();
    Matrix effects(tasks.data.get_task_count(), transform.random_count);
    compute_task_effects(tasks, prior, 0, effects, omitted);
    Record summaries =
        record_summaries(tasks, prior, effects, task_indices, omitted);
    return convert_to_r(Record{{"effects", std::move(effects)},
                               {"summaries", std::move(summaries)}});
  });
}

SEXP cpp_summarise_stored_tasks(SEXP store, SEXP model, SEXP effects,
                                SEXP task_indices, SEXP control) {
  return run_with_control(control, [&] {
    const TaskStore& tasks = get_task_store(store);
    const TaskPrior prior = read_standardised_model(model).prior;
    return convert_to_r(record_summaries(
        {tasks.data, get_model_reduction(tasks, prior)}, prior,
        read_view(effects, "effects", tasks.data.get_task_count(),
                  prior.covariance_factor.rows()),
        task_indices));
  });
}

SEXP cpp_compute_ridge(SEXP rows, SEXP omega, double ridge, double penalty,
                       SEXP control) {
  return run_with_control(control, [&] {
    const TaskStore store(read_task_data(rows));
    const Index p = store.data.get_column_count();
    const TaskPrior prior = {
        compute_psd_factor(read_matrix(omega, "omega", p, p)), ridge,
        Vector::Zero(p)};
    return create_effects_matrix(
        store.data, reduce_tasks(store.data, store.folds, {{}, 1, p}), prior,
        penalty);
  });
}

SEXP cpp_predict_rows(SEXP rows, SEXP model, SEXP effects, SEXP control) {
  return run_with_control(control, [&] {
    const auto [transform, prior] = read_standardised_model(model);
    const TaskData queries = read_task_data(rows, transform.map.rows());
    RValue out = allocate_doubles(queries.get_row_count());
    predict_rows(queries, transform, prior.mean,
                 read_view(effects, "effects", queries.get_task_count(),
                           transform.random_count),
                 REAL(out.get()));
    return out;
  });
}
