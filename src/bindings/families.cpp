// Binary and count responses.
#include <map>

#include "bindings/arguments.h"
#include "bindings/factors.h"
#include "exports.h"
#include "families/count_quantile.h"
#include "families/fit_family.h"
#include "families/fit_family_factors.h"
#include "families/task_loop.h"

using namespace metaridge;

namespace {

template <typename Value>
Value read_named_value(SEXP list, const char* name,
                       const std::map<std::string, Value>& values) {
  const auto entry = values.find(get_string(list, name));
  require_shape(entry != values.end(), name);
  return entry->second;
}

FamilyKind read_family_kind(SEXP family) {
  return read_named_value<FamilyKind>(
      family, "kind",
      {{"logit", FamilyKind::logit},
       {"probit", FamilyKind::probit},
       {"cloglog", FamilyKind::cloglog},
       {"poisson", FamilyKind::poisson},
       {"negative_binomial", FamilyKind::negative_binomial}});
}

Approximation read_approximation(SEXP family) {
  return read_named_value<Approximation>(
      family, "approximation",
      {{"laplace", Approximation::laplace},
       {"quadrature", Approximation::quadrature},
       {"propagation", Approximation::propagation}});
}

// Rows have the design's columns, and may end with an offset and a weight.
void check_row_width(Index width, Index design_column_count) {
  require_shape(
      width == design_column_count || width == design_column_count + 2, "rows");
}

FamilyOptions read_family_options(SEXP settings, SEXP control,
                                  Index column_count) {
  SEXP family = get_element(settings, "family");
  const auto node_count = static_cast<int>(get_number(family, "node_count"));
  require_shape(node_count >= 1, "node_count");
  return {read_family_kind(family),
          read_approximation(family),
          node_count,
          column_count,
          get_element(settings, "is_pooled") != R_NilValue,
          read_estimator_options(settings, control, column_count)};
}

FamilyParameters read_family_parameters(SEXP parameters) {
  return {get_matrix(parameters, "variances"),
          get_matrix(parameters, "coefficients", kAnySize, 1),
          get_number(parameters, "dispersion")};
}

}  // namespace

SEXP cpp_fit_family(SEXP source, SEXP layout, SEXP settings, SEXP control) {
  return run_with_control(control, [&] {
    TaskAggregator aggregator = read_aggregator(source);
    const FamilyOptions options = read_family_options(
        settings, control,
        static_cast<Index>(get_number(settings, "column_count")));
    check_row_width(aggregator.get_raw_column_count(),
                    options.design_column_count);
    const ModelSpec spec = read_model_spec(layout, options.design_column_count);
    SEXP parameters = get_element(settings, "parameters");
    return convert_to_r(
        parameters == R_NilValue
            ? fit_family(aggregator, spec, options)
            : evaluate_family(aggregator, spec, options,
                              read_family_parameters(parameters)));
  });
}

SEXP cpp_approximate_tasks(SEXP rows, SEXP model, bool returns_curvatures,
                           SEXP control) {
  return run_with_control(control, [&] {
    auto [transform, prior] = read_standardised_model(model);
    SEXP family = get_element(model, "family");
    const Index p = transform.random_count;
    if (prior.covariance_factor.cols() == 0)
      prior.covariance_factor.setZero(p, 1);
    TaskData data = read_task_data(rows);
    check_row_width(data.get_column_count(), transform.map.rows());
    const Index row_count =
        returns_curvatures ? data.get_row_count() : data.get_task_count();
    const Index column_count = returns_curvatures ? 1 : p;
    RValue out = allocate_doubles(row_count, column_count);
    const View view = {REAL(out.get()), row_count, column_count};
    approximate_tasks(std::move(data),
                      {read_family_kind(family),
                       get_number(family, "dispersion"),
                       transform.map.leftCols(prior.mean.size()),
                       prior.mean,
                       {{{}, prior.covariance_factor}}},
                      read_approximation(family),
                      returns_curvatures ? View() : view,
                      returns_curvatures ? view : View());
    return out;
  });
}

SEXP cpp_integrate_log_density(SEXP rows, SEXP family, SEXP control) {
  return run_with_control(control, [&] {
    const ConstView view = read_view(rows, "rows", kAnySize, 4);
    require_shape(as_eigen_map(view).allFinite(), "rows");
    return convert_to_r(to_std_vector(integrate_log_density(
        read_family_kind(family), get_number(family, "dispersion"), view)));
  });
}

SEXP cpp_find_small_quantiles(SEXP rows, SEXP rule, double probability,
                              SEXP family, SEXP control) {
  return run_with_control(control, [&] {
    return convert_to_r(to_std_vector(find_small_quantiles(
        read_family_kind(family), get_number(family, "dispersion"),
        read_view(rows, "rows", kAnySize, 3),
        read_view(rule, "rule", kAnySize, 2), probability)));
  });
}

SEXP cpp_fit_family_factors(SEXP source, SEXP layout, SEXP settings,
                            SEXP control) {
  return run_with_control(control, [&] {
    FactorSource rows = read_factor_source(source);
    const FactorModelSpec spec = read_factor_model_spec(layout, rows);
    require_shape(spec.fixed_factors.empty(), "fixed_factors");
    const FamilyOptions options = read_family_options(
        settings, control, rows.get_tasks().get_raw_column_count());
    require_shape(options.approximation != Approximation::quadrature,
                  "approximation");
    FamilyFactorFitter fitter(rows, spec, options,
                              get_max_dense_columns(control));
    SEXP parameters = get_element(settings, "parameters");
    return convert_to_r(
        parameters == R_NilValue
            ? fitter.fit_model()
            : fitter.evaluate_at(read_family_parameters(parameters)));
  });
}

SEXP cpp_approximate_factors(SEXP rows, SEXP priors, SEXP family,
                             SEXP control) {
  return run_with_control(control, [&] {
    const FactorRows data = read_factor_rows(rows);
    FactorSource source(
        data, {{{data.design, data.response.data}}, data.design.cols});
    ConditioningProblem problem = {
        {}, {}, data.design, {}, get_max_dense_columns(control)};
    read_effect_factors(priors, problem);
    return convert_to_r(approximate_factors(
        problem, source, read_family_kind(family),
        get_number(family, "dispersion"), read_approximation(family)));
  });
}
