#include "bindings/arguments.h"

#include <algorithm>
#include <chrono>
#include <stdexcept>
#include <utility>

#include "runtime/error.h"

namespace metaridge {
namespace {

std::function<void()> make_interrupt_callback() {
  // Asking R costs more than most steps.
  constexpr std::chrono::milliseconds kInterval(20);
  using Clock = std::chrono::steady_clock;
  return [kInterval, last = std::make_shared<Clock::time_point>(Clock::now())] {
    if (Clock::now() - *last < kInterval) return;
    call_r_safely([] {
      R_CheckUserInterrupt();
      return R_NilValue;
    });
    *last = Clock::now();
  };
}

TaskData::Source read_source(SEXP design, SEXP response, Index column_count) {
  const ConstView view = read_view(design, "design", kAnySize, column_count);
  return {view, response == R_NilValue
                    ? nullptr
                    : read_view(response, "response", view.rows, 1).data};
}

TaskScales read_task_scales(SEXP scales) {
  if (scales == R_NilValue) return {};
  const Vector ratios = get_matrix(scales, "ratios", kAnySize, 1);
  return {ratios,
          get_matrix(scales, "log_probabilities", ratios.size(), 1),
          get_matrix(scales, "noise_scales", ratios.size(), 1),
          get_number(scales, "degrees_of_freedom"),
          get_number(scales, "mixture_weight"),
          get_number(scales, "reference_ratio")};
}

SEXP report_error(const std::string& code, const std::string& detail,
                  const std::vector<double>& counts = {}) {
  return release_to_r(convert_to_r(
      Record{{"error_code", code}, {"detail", detail}, {"counts", counts}}));
}

}  // namespace

SEXP run_with_control(SEXP control, const std::function<RValue()>& work) {
  Execution execution = {static_cast<int>(get_number(control, "threads")),
                         &select_kernels(get_string(control, "kernels")),
                         make_interrupt_callback(), nullptr};
  if (SEXP report = get_element(control, "progress_callback");
      report != R_NilValue) {
    execution.progress_callback = [report](double fraction) {
      call_r_function(report, fraction);
    };
  }
  const ExecutionScope scope(std::move(execution));
  try {
    return release_to_r(work());
  } catch (const EstimationError& error) {
    return report_error(error.what(), "", error.counts);
  } catch (const std::overflow_error& error) {
    return report_error("overflow", error.what());
  } catch (const std::bad_alloc&) {
    return report_error("memory", "");
  }
}

TaskData read_task_data(SEXP rows, Index column_count) {
  if (SEXP tasks = get_element(rows, "tasks"); tasks != R_NilValue) {
    require_shape(TYPEOF(tasks) == VECSXP && Rf_xlength(tasks) > 0, "tasks");
    std::vector<TaskData::Source> sources;
    sources.reserve(Rf_xlength(tasks));
    for (R_xlen_t i = 0; i < Rf_xlength(tasks); ++i) {
      SEXP task = VECTOR_ELT(tasks, i);
      require_shape(TYPEOF(task) == VECSXP && Rf_xlength(task) >= 2, "task");
      sources.push_back(
          read_source(VECTOR_ELT(task, 0), VECTOR_ELT(task, 1), column_count));
      column_count = sources.back().design.cols;
    }
    return {std::move(sources), column_count};
  }
  const TaskData::Source source =
      read_source(get_element(rows, "x"), get_element(rows, "y"), column_count);
  const Index row_count = source.design.rows;
  const Index task_count = Rf_xlength(get_element(rows, "sizes"));
  const int* sizes = read_integer_array(get_element(rows, "sizes"), "sizes");
  require_shape(std::all_of(sizes, sizes + task_count,
                            [](int size) { return size >= 0; }),
                "sizes");
  const int* order = nullptr;
  if (SEXP indices = get_element(rows, "order"); indices != R_NilValue) {
    order = read_integer_array(indices, "order");
    require_shape(
        Rf_xlength(indices) == row_count &&
            std::all_of(order, order + row_count,
                        [&](int row) { return row >= 1 && row <= row_count; }),
        "order");
  }
  TaskData data(source, sizes, task_count, order);
  require_shape(data.get_row_count() == row_count, "sizes");
  return data;
}

TaskStore& get_task_store(SEXP pointer) {
  require_shape(
      TYPEOF(pointer) == EXTPTRSXP && R_ExternalPtrAddr(pointer) != nullptr,
      "store");
  return *static_cast<TaskStore*>(R_ExternalPtrAddr(pointer));
}

TaskAggregator read_aggregator(SEXP source) {
  SEXP broadcast = get_element(source, "send_request");
  if (broadcast == R_NilValue)
    return TaskAggregator(get_task_store(get_element(source, "store")));
  const auto send_request = [broadcast](const PassRequest& request) {
    const RValue responses = call_r_function(
        broadcast,
        Record{{"name", request.name}, {"payload", request.payload}});
    require_shape(TYPEOF(responses.get()) == VECSXP, "responses");
    std::vector<Payload> payloads;
    for (R_xlen_t i = 0; i < Rf_xlength(responses.get()); ++i) {
      const ConstView payload =
          read_view(VECTOR_ELT(responses.get(), i), "response", kAnySize, 1);
      payloads.emplace_back(payload.data, payload.data + payload.rows);
    }
    return payloads;
  };
  return {send_request, static_cast<Index>(get_number(source, "columns"))};
}

ColumnIndices get_column_indices(SEXP list, const char* name,
                                 Index column_count) {
  ColumnIndices indices = get_integers(list, name);
  for (int& index : indices) {
    require_shape(index >= 1 && index <= column_count, name);
    --index;
  }
  return indices;
}

ModelSpec read_model_spec(SEXP layout, Index column_count) {
  ModelSpec spec = {get_column_indices(layout, "fixed", column_count),
                    {},
                    static_cast<int>(get_number(layout, "intercept")) - 1};
  require_shape(spec.intercept < column_count, "intercept");
  SEXP groups = get_element(layout, "groups");
  require_shape(TYPEOF(groups) == VECSXP, "groups");
  double last_block = 0;
  for (R_xlen_t i = 0; i < Rf_xlength(groups); ++i) {
    SEXP group = VECTOR_ELT(groups, i);
    if (i == 0 || get_number(group, "block") != last_block)
      spec.random_terms.emplace_back();
    last_block = get_number(group, "block");
    spec.random_terms.back().groups.push_back(
        {get_column_indices(group, "columns", column_count),
         get_column_indices(group, "lower_order_columns", column_count),
         get_number(group, "is_factor") != 0});
  }
  return spec;
}

MeanInferenceMethod read_mean_inference_method(const std::string& name) {
  if (name == "ml") return MeanInferenceMethod::ml;
  if (name == "reml") return MeanInferenceMethod::reml;
  require_shape(name == "cluster_robust", "mean_inference");
  return MeanInferenceMethod::cluster_robust;
}

EstimatorOptions read_estimator_options(SEXP settings, SEXP control,
                                        Index column_count) {
  EstimatorOptions options;
  options.lambdas = get_doubles(settings, "lambda");
  options.stage_one_counts = get_integers(settings, "L0");
  if (get_element(settings, "sigma2") != R_NilValue)
    options.residual_variance = get_number(settings, "sigma2");
  options.fold_count = static_cast<int>(get_number(settings, "folds"));
  options.has_content_folds = get_number(settings, "has_content_folds") != 0;
  options.is_riemannian = get_number(settings, "riemannian") != 0;
  if (get_element(settings, "start") != R_NilValue)
    options.start = get_matrix(settings, "start", column_count, column_count);
  if (get_element(settings, "mean_inference") != R_NilValue)
    options.mean_inference =
        read_mean_inference_method(get_string(settings, "mean_inference"));
  const std::string hessian = get_string(control, "operator");
  if (hessian == "formed") options.hessian = HessianChoice::dense;
  if (hessian == "matrix_free") options.hessian = HessianChoice::matrix_free;
  options.solver = {get_number(control, "tol"),
                    static_cast<int>(get_number(control, "max_iter")), true,
                    options.fold_count == 1};
  return options;
}

StandardisedModel read_standardised_model(SEXP model) {
  Matrix map = get_matrix(model, "transform");
  Matrix factor = get_matrix(model, "covariance_factor");
  const Index d = map.cols() - 1;
  const Index p = factor.rows();
  require_shape(p >= 1 && p <= d && map.rows() > 0, "covariance_factor");
  return {{std::move(map), get_number(model, "scale"), p},
          {std::move(factor), get_number(model, "residual_variance"),
           get_matrix(model, "mean", d, 1),
           read_task_scales(get_element(model, "task_scales"))}};
}

}  // namespace metaridge
