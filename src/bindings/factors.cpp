// Models with shared effects.
#include "bindings/factors.h"

#include <algorithm>

#include "bindings/arguments.h"
#include "exports.h"
#include "shared_effects/condition_effects.h"
#include "shared_effects/factor_diagnosis.h"
#include "shared_effects/fit_factors.h"

using namespace metaridge;

namespace {

// Calls visit(element) for each element of the list `name`.
template <typename Visitor>
void visit_elements(SEXP list, const char* name, const Visitor& visit) {
  SEXP elements = get_element(list, name);
  require_shape(Rf_xlength(elements) == 0 || TYPEOF(elements) == VECSXP, name);
  for (R_xlen_t i = 0; i < Rf_xlength(elements); ++i)
    visit(VECTOR_ELT(elements, i));
}

// From list(levels, level_count), or list() for one level.
FactorSpec read_levels(SEXP factor, Index row_count) {
  SEXP levels = get_element(factor, "levels");
  if (levels == R_NilValue) return {};
  FactorSpec out = {read_integer_array(levels, "levels"),
                    static_cast<Index>(get_number(factor, "level_count"))};
  require_shape(
      Rf_xlength(levels) == row_count && out.level_count >= 0 &&
          std::all_of(out.levels, out.levels + row_count,
                      [&](int level) { return level <= out.level_count; }),
      "levels");
  return out;
}

}  // namespace

FactorRows metaridge::read_factor_rows(SEXP rows) {
  const ConstView design = read_view(get_element(rows, "x"), "x");
  SEXP extras = get_element(rows, "extras");
  return {design, read_view(get_element(rows, "y"), "y", design.rows, 1),
          extras == R_NilValue ? ConstView()
                               : read_view(extras, "extras", design.rows, 2)};
}

std::shared_ptr<FactorShard> metaridge::read_factor_shard(SEXP rows) {
  if (get_element(rows, "factor_levels") == R_NilValue) return nullptr;
  auto shard = std::make_shared<FactorShard>();
  shard->rows = read_factor_rows(rows);
  visit_elements(rows, "factor_levels", [&](SEXP levels) {
    require_shape(Rf_xlength(levels) == shard->rows.design.rows,
                  "factor_levels");
    shard->levels.push_back(read_integer_array(levels, "factor_levels"));
  });
  return shard;
}

FactorSource metaridge::read_factor_source(SEXP source) {
  SEXP rows = get_element(source, "rows");
  if (rows != R_NilValue) return {read_factor_rows(rows), read_task_data(rows)};
  return {read_aggregator(source),
          static_cast<Index>(get_number(source, "pattern_count"))};
}

FactorModelSpec metaridge::read_factor_model_spec(SEXP layout,
                                                  FactorSource& source) {
  const Index column_count = source.get_tasks().get_raw_column_count();
  const Index pattern_count = source.get_pattern_count();
  FactorModelSpec spec = {read_model_spec(layout, column_count)};
  std::size_t term_count = 0;
  visit_elements(layout, "random_factors", [&](SEXP element) {
    FactorSpec factor = read_levels(element, pattern_count);
    factor.term_count =
        static_cast<std::size_t>(get_number(element, "term_count"));
    term_count += factor.term_count;
    visit_elements(element, "curves", [&](SEXP curve) {
      ColumnIndices columns =
          get_column_indices(curve, "columns", column_count);
      const auto size = static_cast<Index>(columns.size());
      factor.curves.push_back(
          {std::move(columns), get_matrix(curve, "profiles", size)});
    });
    spec.random_factors.push_back(std::move(factor));
  });
  require_shape(term_count == spec.columns.random_terms.size() &&
                    !spec.random_factors.empty(),
                "random_factors");
  visit_elements(layout, "fixed_factors", [&](SEXP element) {
    require_shape(spec.columns.intercept >= 0, "intercept");
    spec.fixed_factors.push_back(read_levels(element, pattern_count));
  });
  return spec;
}

Index metaridge::get_max_dense_columns(SEXP control) {
  return static_cast<Index>(get_number(control, "max_shared_columns"));
}

void metaridge::read_effect_factors(SEXP problem, ConditioningProblem& in) {
  visit_elements(problem, "factors", [&](SEXP element) {
    const FactorSpec factor = read_levels(element, in.design.rows);
    Matrix map = get_matrix(element, "transform", in.design.cols);
    const Index p = map.cols();
    const bool is_fixed = get_element(element, "relative_factor") == R_NilValue;
    in.lambdas.push_back(is_fixed
                             ? Matrix::Identity(p, p)
                             : get_matrix(element, "relative_factor", p, p));
    in.factors.push_back(
        {factor.levels, factor.level_count, std::move(map), is_fixed});
  });
}

SEXP cpp_fit_factors(SEXP source, SEXP layout, SEXP settings, SEXP control) {
  return run_with_control(control, [&] {
    FactorSource rows = read_factor_source(source);
    const std::string method = get_string(settings, "method");
    return convert_to_r(fit_factors(
        rows, read_factor_model_spec(layout, rows),
        method == "ml"     ? FactorMethod::ml
        : method == "reml" ? FactorMethod::reml
                           : FactorMethod::shrinkage,
        read_estimator_options(settings, control,
                               rows.get_tasks().get_raw_column_count()),
        get_max_dense_columns(control)));
  });
}

SEXP cpp_has_aliased_levels(SEXP source, SEXP layout, SEXP control) {
  return run_with_control(control, [&] {
    FactorSource rows = read_factor_source(source);
    const FactorModelSpec spec = read_factor_model_spec(layout, rows);
    const FactorModel model(rows, spec, ColumnScaling::moments);
    return convert_to_r(Record{
        {"is_aliased",
         has_aliased_levels(model, rows, get_max_dense_columns(control))}});
  });
}

SEXP cpp_condition_effects(SEXP problem, SEXP control) {
  return run_with_control(control, [&] {
    ConditioningProblem in = {{},
                              {},
                              read_view(get_element(problem, "x"), "x"),
                              get_matrix(problem, "y", kAnySize, 1),
                              get_max_dense_columns(control),
                              get_number(problem, "needs_covariances") != 0};
    require_shape(in.response.size() <= in.design.rows, "y");
    read_effect_factors(problem, in);
    return convert_to_r(condition_effects(in));
  });
}
