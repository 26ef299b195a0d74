#include "families/fit_family_factors.h"

#include <algorithm>
#include <cmath>
#include <stdexcept>
#include <utility>

#include "families/fit_family.h"
#include "families/row_gradient.h"
#include "families/weight_scoring.h"
#include "runtime/error.h"
#include "shared_effects/average_information.h"
#include "shared_effects/factor_diagnosis.h"
#include "shared_effects/factor_record.h"

namespace metaridge {

FamilyFactorFitter::FamilyFactorFitter(FactorSource& source,
                                       const FactorModelSpec& spec,
                                       const FamilyOptions& options,
                                       Index max_dense_columns)
    : options_(options),
      model_(source, spec, options.get_column_scaling()),
      sites_(source, {model_.factors.begin(), model_.factors.end() - 1},
             model_.columns.raw_fixed_basis, options.kind, kFitSiteTolerance,
             max_dense_columns),
      full_tree_(model_.factors, source.get_pattern_count(), max_dense_columns,
                 source.get_local_row_count()),
      full_cholesky_(full_tree_),
      totals_(check_totals(sites_.call_rows<&FactorSiteRows::sum_responses>(),
                           options.kind)),
      approximation_(options.approximation) {
  keep_response_units(model_.columns.transform);
}

void FamilyFactorFitter::select_structure(TermStructure structure) {
  structure_.emplace(sites_.tree, model_.list_blocks(sites_.tree, structure));
  subproblem_.emplace(ErrorNorm::hessian);
}

MarginalDeviance FamilyFactorFitter::compute_deviance(
    const FamilyParameters& parameters) {
  // The gradient needs Lambda^-1, and loses the digits by which Lambda is
  // small. This fraction of a level's sampling variance is added to its
  // covariance.
  constexpr double kVarianceFloor = 1e-8;
  const EliminationTree& tree = sites_.tree;
  point_ = weight_subproblem_ ? Matrix(parameters.variances.asDiagonal())
                              : parameters.variances;
  const Matrices covariances = structure_->expand_point(point_);
  // For a large count, the curvature is the count.
  const double precision = std::max(totals_.weight_sum, totals_.response_sum);
  Matrices lambdas;
  Matrices inverses;
  for (std::size_t s = 0; s < covariances.size(); ++s) {
    CovarianceFactor factor = factorise_covariance(
        covariances[s], kVarianceFloor *
                            static_cast<double>(tree.stages[s].level_count) /
                            precision);
    lambdas.push_back(std::move(factor.lambda));
    inverses.push_back(std::move(factor.inverse));
  }
  sites_.dispersion = parameters.dispersion;
  sums_ = {};
  sums_.deviance =
      sites_.update_posterior(lambdas, parameters.coefficients, approximation_);
  if (!std::isfinite(sums_.deviance)) return {kInfinity};
  add_value(sums_, sites_.call_rows<&FactorSiteRows::sum_count_terms>());
  sums_.dispersion_gradient += differentiate_rows(sites_, approximation_);

  const double penalty = options_.is_default() ? kVariancePenalty : 0;
  double value = sums_.deviance - 2 * totals_.log_constant;
  FactorGradientSums terms =
      sites_.call_rows<&FactorSiteRows::sum_gradient_terms>();
  Matrix& scores = terms.level_scores;
  scores.col(1) += scores.col(0);
  const Matrices reductions = sites_.sum_variance_reductions();
  Matrices gradients;
  for (std::size_t s = 0; s < covariances.size(); ++s) {
    const auto view_scores = [&](Index j) {
      return tree.stages[s].view_levels(ConstView(scores), j,
                                        tree.column_count);
    };
    gradients.push_back(
        compute_transposed_sandwich(inverses[s], reductions[s]) +
        symmetrise_matrix(
            compute_product(view_scores(1), view_scores(0), Transpose::right)));
    gradients.back().diagonal().array() += penalty;
    value += penalty * covariances[s].trace();
  }
  Matrix gradient = structure_->collect_gradient(gradients);
  if (weight_subproblem_) gradient = gradient.diagonal().eval();
  Matrix information;
  if (parameters.coefficients.size() > 0) {
    information =
        2 * full_cholesky_.compute_fixed_information(
                sites_.build_full_equations(full_tree_, model_.factors,
                                            parameters.coefficients),
                std::move(lambdas));
    if (information.size() == 0) return {kInfinity};
  }
  return {value,
          {std::move(gradient), terms.coefficient_gradient,
           sums_.dispersion_gradient},
          std::move(information),
          sums_.dispersion_information};
}

void FamilyFactorFitter::update_information() {
  const NormalEquations& equations = sites_.build_equations();
  ProfiledDeviance working(sites_.tree, equations, FixedEffects::known, 1);
  auto hessian = build_scoring_hessian(working, *structure_, point_);
  if (weight_subproblem_) {
    weight_subproblem_->set_hessian(hessian->restrict_to_diagonal());
  } else {
    subproblem_->set_hessian(std::move(hessian));
  }
}

FamilyParameters FamilyFactorFitter::compute_start() {
  constexpr double kInitialVariance = 0.5;
  FamilyParameters start = {structure_->make_isotropic_point(kInitialVariance),
                            Vector::Zero(model_.columns.raw_fixed_basis.cols()),
                            get_initial_dispersion(options_.kind)};
  approximation_ = Approximation::fixed_sites;
  start.coefficients = solve_coefficients(compute_deviance(start));
  approximation_ = options_.approximation;
  return start;
}

MarginalFit FamilyFactorFitter::optimise_structure(FamilyParameters start) {
  if (!structure_->get_coordinates().is_diagonal())
    return minimise_deviance(*this, start,
                             choose_default_options(get_task_count()));
  start.variances = start.variances.diagonal().eval();
  MarginalFit fit = minimise_over_weights(*this, weight_subproblem_.emplace(),
                                          start, get_task_count());
  weight_subproblem_.reset();
  fit.parameters.variances = Matrix(fit.parameters.variances.asDiagonal());
  return fit;
}

// As the Gaussian default does with several factors, this moves to each richer
// structure by the James-Stein fraction of its gain that chance does not
// explain.
MarginalFit FamilyFactorFitter::fit_default() {
  const SolverOptions options = choose_default_options(get_task_count());
  select_structure(TermStructure::intercept_and_slopes);
  MarginalFit fit = optimise_structure(compute_start());
  Matrices covariances = structure_->expand_point(fit.parameters.variances);
  Index count = structure_->get_coordinates().get_count();
  const double gap = fit.convergence.gap;
  for (const TermStructure kind :
       {TermStructure::diagonal, TermStructure::unstructured}) {
    report_progress(kind == TermStructure::diagonal ? 0.4 : 0.6);
    const std::vector<VarianceBlock> blocks = structure_->get_blocks();
    const CovarianceStructure richer(sites_.tree,
                                     model_.list_blocks(sites_.tree, kind));
    const Index added_count = richer.get_coordinates().get_count() - count;
    if (added_count <= 0 || count + added_count > kMaxDenseParameters) continue;
    count += added_count;
    FamilyParameters start = fit.parameters;
    start.variances = embed_point(blocks, fit.parameters.variances, richer,
                                  model_, sites_.tree);
    select_structure(kind);
    const double simpler_deviance = fit.deviance.value;
    fit = optimise_structure(std::move(start));
    const double gain = simpler_deviance - fit.deviance.value;
    const double weight =
        1 - static_cast<double>(added_count) /
                std::max(gain, static_cast<double>(added_count));
    const Matrices optimum = structure_->expand_point(fit.parameters.variances);
    for (std::size_t s = 0; s < covariances.size(); ++s)
      covariances[s] += weight * (optimum[s] - covariances[s]);
  }
  // One block for each stage holds any covariances.
  std::vector<VarianceBlock> blocks;
  blocks.reserve(covariances.size());
  for (std::size_t s = 0; s < covariances.size(); ++s)
    blocks.push_back({s, 0, covariances[s].rows(), {}});
  structure_.emplace(sites_.tree, std::move(blocks));
  fit.parameters.variances = structure_->collect_gradient(covariances);
  fit.convergence.gap = gap;
  return finish_default_fit(*this, fit, options);
}

// The engine records the sites' Gaussian model.
Record FamilyFactorFitter::record_working_model(const MarginalFit& fit) {
  const EliminationTree& tree = full_tree_;
  const NormalEquations& equations = sites_.build_full_equations(
      tree, model_.factors, fit.parameters.coefficients);
  const Matrices random = structure_->expand_point(fit.parameters.variances);
  ScaledEstimate estimate;
  estimate.variances.blocks = model_.list_blocks(tree, TermStructure::diagonal);
  for (const EliminationStage& stage : tree.stages) {
    Matrix& covariance = estimate.variances.covariances.emplace_back(
        Matrix::Zero(stage.width, stage.width));
    for (std::size_t s = 0; s < random.size(); ++s) {
      if (sites_.tree.stages[s].factor == stage.factor) covariance = random[s];
    }
  }
  ProfiledDeviance working(tree, equations, FixedEffects::known, 1);
  if (!std::isfinite(working.compute_value(estimate.variances.covariances,
                                           VarianceFloor::negligible)))
    throw std::overflow_error("the mixed-model equations");
  Record out = record_effects(model_, working, estimate, Matrix());
  out.push_back(
      {"unidentified", diagnose_factors(model_, tree, equations, true)});
  return out;
}

Record FamilyFactorFitter::fit_model() {
  MarginalFit fit;
  if (options_.is_default()) {
    fit = fit_default();
  } else {
    select_structure(TermStructure::unstructured);
    fit = minimise_over_cone(*this, *subproblem_, compute_start(),
                             options_.estimator.solver);
  }
  // The solver's last evaluation may have been at a point that it rejected.
  fit.deviance = compute_deviance(fit.parameters);
  fit.deviance.value = sums_.deviance - 2 * totals_.log_constant;
  Record out = record_working_model(fit);
  const Vector moments =
      sites_.call_rows<&FactorSiteRows::sum_predictor_powers>() /
      totals_.row_count;
  out.push_back({"predictor_variance", moments[1] - moments[0] * moments[0]});
  append_fit_record(
      out, fit, sums_, totals_.row_count, model_.columns,
      {fit, model_.columns.raw_fixed_basis, model_.spec.columns.intercept});
  return out;
}

Record FamilyFactorFitter::evaluate_at(const FamilyParameters& parameters) {
  select_structure(TermStructure::unstructured);
  check_parameter_shapes(parameters,
                         structure_->get_coordinates().get_matrix_size(),
                         model_.columns.raw_fixed_basis.cols());
  return record_deviance(compute_deviance(parameters));
}

}  // namespace metaridge
