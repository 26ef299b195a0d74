#include "shared_effects/fit_factors.h"

#include <algorithm>
#include <cmath>
#include <stdexcept>
#include <utility>

#include "estimators/fit_model.h"
#include "runtime/error.h"
#include "shared_effects/condition_effects.h"
#include "shared_effects/factor_diagnosis.h"
#include "shared_effects/factor_record.h"
#include "shared_effects/mean_posterior.h"

namespace metaridge {
namespace {

bool has_one_grouping_factor(const FactorModel& model) {
  return std::count_if(model.factors.begin(), model.factors.end(),
                       [](const EffectFactor& factor) {
                         return factor.levels != nullptr;
                       }) == 1;
}

}  // namespace

Record fit_factors(FactorSource& source, const FactorModelSpec& spec,
                   FactorMethod method, const EstimatorOptions& options,
                   Index max_dense_columns) {
  const bool is_optimum = method != FactorMethod::shrinkage;
  const FactorModel model(
      source, spec,
      is_optimum ? ColumnScaling::moments : ColumnScaling::robust);
  const EliminationTree tree(model.factors, source.get_pattern_count(),
                             max_dense_columns, source.get_local_row_count());
  const ColumnTransform& transform = model.columns.transform;
  const NormalEquations equations =
      source.sum_equations(tree, model.factors, transform);
  const double row_count = equations.row_count;
  const auto fixed_count = static_cast<double>(tree.fixed_count);
  if (row_count <= fixed_count)
    throw EstimationError("few_rows", {row_count, fixed_count});
  const double unit = transform.scale * transform.scale;
  std::optional<double> known_variance = options.residual_variance;
  if (known_variance) *known_variance /= unit;
  const std::string unidentified =
      diagnose_factors(model, tree, equations, known_variance.has_value());
  ProfiledDeviance deviance(tree, equations,
                            method == FactorMethod::ml
                                ? FixedEffects::known
                                : FixedEffects::estimated,
                            known_variance);

  ScaledEstimate estimate;
  if (is_optimum) {
    estimate.variances = estimate_unstructured(deviance, model, options.solver);
  } else if (!known_variance && has_one_grouping_factor(model)) {
    estimate = estimate_with_task_scales(model, tree, equations, source,
                                         options.solver);
  } else {
    estimate.variances = enrich_estimate(
        deviance, model, estimate_base(deviance, model, options.solver),
        options.solver);
  }
  const std::optional<Matrix> errors =
      compute_variance_errors(deviance, estimate.variances, is_optimum);
  if (estimate.residual_variance)
    deviance.hold_residual_variance(*estimate.residual_variance);
  const Matrices& covariances = estimate.variances.covariances;
  double value = deviance.compute_value(covariances, VarianceFloor::negligible);
  // Where sigma2 vanishes, only the solver's own floor is sure to factorise.
  if (!std::isfinite(value))
    value = deviance.compute_value(covariances, VarianceFloor::derivatives);
  if (!std::isfinite(value))
    throw std::overflow_error("the mixed-model equations");

  const double ml_change_of_units = row_count * std::log(unit);
  const double change_of_units = method == FactorMethod::ml
                                     ? ml_change_of_units
                                     : ml_change_of_units +
                                           model.columns.fixed_log_determinant -
                                           fixed_count * std::log(unit);
  Solution& solution = estimate.variances.fit.solution;
  for (TraceRow& row : solution.trace) row.objective += change_of_units;
  Record out = {
      {"sigma2", options.residual_variance.value_or(
                     unit * deviance.get_residual_variance())},
      {"deviance", is_optimum ? value + change_of_units
                              : value - deviance.get_restriction_term() +
                                    ml_change_of_units},
      {"unidentified", unidentified},
      {"gap", solution.gap},
      {"converged", solution.converged},
      {"trace", tabulate_trace(solution.trace)}};
  for (const Record& part : {record_effects(model, deviance, estimate, errors),
                             record_null_space(model.columns)})
    out.insert(out.end(), part.begin(), part.end());
  if (source.is_sharded() && !has_one_grouping_factor(model)) {
    SupernodalCholesky inverse = deviance.get_cholesky();
    inverse.invert_equations(FixedEffects::estimated);
    out.push_back({"level_covariances",
                   record_level_covariances(model.factors, tree, inverse)});
  }
  return out;
}

}  // namespace metaridge
