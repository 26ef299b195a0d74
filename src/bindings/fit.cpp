// Fitting, in this process and on the workers of a cluster.
#include "bindings/arguments.h"
#include "bindings/factors.h"
#include "estimators/fit_model.h"
#include "estimators/moment/cross_validation.h"
#include "exports.h"

using namespace metaridge;

SEXP cpp_fit_hypercov(SEXP source, SEXP settings, SEXP control) {
  return run_with_control(control, [&] {
    TaskAggregator aggregator = read_aggregator(source);
    const Index p = aggregator.get_raw_column_count();
    const EstimatorOptions options =
        read_estimator_options(settings, control, p);
    ReducedTasks tasks(aggregator, {{}, 1, p});
    const MomentMethod method = get_string(settings, "method") == "correlation"
                                    ? MomentMethod::correlation
                                    : MomentMethod::moment;
    return convert_to_r(record_moment_fit(fit_moments(tasks, method, options)));
  });
}

SEXP cpp_fit_model(SEXP source, SEXP layout, SEXP settings, SEXP control) {
  return run_with_control(control, [&] {
    TaskAggregator aggregator = read_aggregator(source);
    const Index column_count = aggregator.get_raw_column_count();
    EstimatorOptions options =
        read_estimator_options(settings, control, column_count);
    options.uses_raw_units = get_number(layout, "uses_raw_units") != 0;
    Record record =
        fit_model(aggregator, read_model_spec(layout, column_count),
                  get_estimator(get_string(settings, "method")), options);
    return convert_to_r(std::move(record));
  });
}

SEXP cpp_open_store(SEXP source, int shard_number) {
  TaskData data = read_task_data(get_element(source, "rows"));
  std::vector<int> folds = get_integers(source, "folds");
  require_shape((folds.empty() ||
                 static_cast<Index>(folds.size()) == data.get_task_count()) &&
                    std::all_of(folds.begin(), folds.end(),
                                [](int fold) { return fold >= 0; }),
                "folds");
  std::vector<int> ranks = get_integers(source, "task_indices");
  require_shape(ranks.empty() ||
                    static_cast<Index>(ranks.size()) == data.get_task_count(),
                "task_indices");
  require_shape(shard_number >= 1, "shard_number");
  auto store = std::make_unique<TaskStore>(std::move(data), std::move(folds),
                                           shard_number - 1, std::move(ranks));
  store->factor_shard = read_factor_shard(get_element(source, "rows"));
  RValue pointer = create_r_value([&] {
    SEXP out = PROTECT(R_MakeExternalPtr(nullptr, R_NilValue, source));
    R_RegisterCFinalizer(out, cpp_close_store);
    UNPROTECT(1);
    return out;
  });
  R_SetExternalPtrAddr(pointer.get(), store.release());
  return release_to_r(std::move(pointer));
}

SEXP cpp_handle_request(SEXP store, SEXP request, SEXP control) {
  return run_with_control(control, [&] {
    return convert_to_r(handle_request(
        get_task_store(store),
        {get_string(request, "name"), get_doubles(request, "payload")}));
  });
}

const Reduction& metaridge::get_model_reduction(const TaskStore& store,
                                                const TaskPrior& prior) {
  const Reduction& reduction =
      store.reductions[static_cast<std::size_t>(ReductionSlot::model)];
  require_shape(
      prior.mean.size() == reduction.column_count &&
          prior.covariance_factor.rows() == reduction.transform.random_count,
      "model");
  return reduction;
}

SEXP cpp_compute_stored_effects(SEXP store, SEXP model, SEXP control) {
  return run_with_control(control, [&] {
    const TaskStore& tasks = get_task_store(store);
    const TaskPrior prior = read_standardised_model(model).prior;
    return create_effects_matrix(tasks.data, get_model_reduction(tasks, prior),
                                 prior);
  });
}

void cpp_close_store(SEXP store) {
  require_shape(TYPEOF(store) == EXTPTRSXP, "store");
  delete static_cast<TaskStore*>(R_ExternalPtrAddr(store));
  R_ClearExternalPtr(store);
}
