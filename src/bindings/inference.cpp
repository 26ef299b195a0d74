// Inference on the mean, and the selection of rows to label.
#include "bindings/arguments.h"
#include "estimators/inference/mean_inference.h"
#include "exports.h"
#include "model/row_selection.h"

using namespace metaridge;

namespace {

FittedModel read_fitted_model(SEXP model, SEXP mean_model) {
  const auto [transform, prior] = read_standardised_model(model);
  const Matrix& factor = prior.covariance_factor;
  FittedModel out;
  out.transform = transform;
  out.parameters = {compute_symmetric_product(factor, factor, Transpose::right),
                    prior.residual_variance};
  out.fixed_basis = get_matrix(mean_model, "fixed_basis", prior.mean.size());
  out.coefficient_map =
      get_matrix(mean_model, "coefficient_map", transform.map.rows(),
                 out.fixed_basis.cols());
  out.term_sizes = get_integers(mean_model, "term_sizes");
  Index total = 0;
  for (const int size : out.term_sizes) {
    require_shape(size > 0, "term_sizes");
    total += size;
  }
  require_shape(total == transform.random_count, "term_sizes");
  out.has_known_residual_variance =
      get_number(mean_model, "has_known_residual_variance") != 0;
  return out;
}

}  // namespace

SEXP cpp_infer_mean(SEXP source, SEXP model, SEXP mean_model, SEXP contrasts,
                    SEXP control) {
  return run_with_control(control, [&] {
    TaskAggregator aggregator = read_aggregator(source);
    const FittedModel fitted = read_fitted_model(model, mean_model);
    const Index column_count = fitted.transform.map.rows();
    require_shape(aggregator.get_raw_column_count() == column_count, "source");
    return convert_to_r(infer_mean(
        aggregator, fitted,
        read_mean_inference_method(get_string(mean_model, "method")),
        read_matrix(contrasts, "contrasts", kAnySize, column_count)));
  });
}

SEXP cpp_select_rows(SEXP rows, SEXP weights, SEXP labelled_rows, SEXP model,
                     int size, SEXP control) {
  return run_with_control(control, [&] {
    const auto [transform, prior] = read_standardised_model(model);
    const TaskData candidates = read_task_data(rows, transform.map.rows());
    const LabelledTasks labelled =
        read_labelled_tasks(labelled_rows, transform);
    require_shape(labelled.get_tasks().data.get_task_count() ==
                      candidates.get_task_count(),
                  "labelled_rows");
    require_shape(size >= 0, "size");
    return convert_to_r(select_rows(
        candidates,
        read_view(weights, "weights", candidates.get_row_count(), 1).data,
        labelled.get_tasks(), transform, prior, size));
  });
}
