// The uncertainty of predictions.
#include "model/uncertainty.h"

#include "bindings/arguments.h"
#include "exports.h"

using namespace metaridge;

namespace {

// Calls compute(tasks, queries, model) on the reduced `labelled_rows`.
template <typename Compute>
RValue compute_on_labelled_rows(SEXP rows, SEXP labelled_rows, SEXP model,
                                const Compute& compute) {
  const auto [transform, prior] = read_standardised_model(model);
  const TaskData queries = read_task_data(rows, transform.map.rows());
  const LabelledTasks labelled = read_labelled_tasks(labelled_rows, transform);
  require_shape(
      labelled.get_tasks().data.get_task_count() == queries.get_task_count(),
      "labelled_rows");
  const Index d = prior.mean.size();
  const bool is_split =
      get_element(model, "between_mean_covariance") != R_NilValue;
  return compute(
      labelled, queries,
      UncertaintyModel{
          transform, prior, get_matrix(model, "mean_covariance", d, d),
          is_split ? get_matrix(model, "between_mean_covariance", d, d)
                   : Matrix()});
}

}  // namespace

SEXP cpp_compute_prediction_errors(SEXP rows, SEXP labelled_rows, SEXP model,
                                   SEXP noise_multiples, bool includes_mean,
                                   SEXP control) {
  return run_with_control(control, [&] {
    return compute_on_labelled_rows(
        rows, labelled_rows, model,
        [&](const LabelledTasks& tasks, const TaskData& queries,
            const UncertaintyModel& uncertainty) {
          const Index count = queries.get_row_count();
          const ConstView multiples =
              read_view(noise_multiples, "noise_multiples",
                        Rf_xlength(noise_multiples) == 1 ? 1 : count, 1);
          RValue out = allocate_doubles(count, 3);
          const View columns = {REAL(out.get()), count, 3};
          compute_prediction_errors(
              tasks, queries, uncertainty,
              includes_mean ? PredictionTarget::coefficients
                            : PredictionTarget::random_effects,
              multiples,
              {columns.slice_cols(0, 1), columns.slice_cols(1, 1),
               columns.slice_cols(2, 1)});
          return out;
        });
  });
}

SEXP cpp_compute_prediction_covariance(SEXP rows, SEXP labelled_rows,
                                       SEXP model, SEXP control) {
  return run_with_control(control, [&] {
    return compute_on_labelled_rows(
        rows, labelled_rows, model,
        [](const LabelledTasks& tasks, const TaskData& queries,
           const UncertaintyModel& uncertainty) {
          require_shape(queries.get_task_count() == 1, "rows");
          return convert_to_r(
              compute_prediction_covariance(tasks, queries, uncertainty));
        });
  });
}
