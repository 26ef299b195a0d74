#include "families/family_stacker.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "estimators/stacking/candidates.h"
#include "estimators/stacking/stacker.h"
#include "families/weight_scoring.h"

namespace metaridge {
namespace {

// The variances are non-negative weights on each part's bases.
class ComponentModel : public MarginalModel {
 public:
  ComponentModel(TaskLikelihood& likelihood, std::vector<CovarianceBasis> parts)
      : likelihood_(likelihood), parts_(std::move(parts)) {}

  MarginalDeviance compute_deviance(
      const FamilyParameters& parameters) override {
    std::vector<FoldCovariance> covariances;
    covariances.reserve(parts_.size());
    for (const CovarianceBasis& part : parts_)
      covariances.push_back(
          {part.selection, part.combine_bases(parameters.variances)});
    MarginalDeviance out =
        likelihood_.compute_deviance(covariances, parameters);
    const Matrix penalty = likelihood_.columns.second_moments *
                           (kVariancePenalty / get_part_count());
    out.gradient.variances.setZero(parameters.variances.size(), 1);
    for (std::size_t k = 0; k < parts_.size(); ++k) {
      out.value += compute_inner_product(penalty, covariances[k].covariance);
      const Matrix gradient = likelihood_.get_gradient(k) + penalty;
      for (Index c = 0; c < parameters.variances.size(); ++c)
        out.gradient.variances(c) +=
            compute_inner_product(gradient, parts_[k].bases[c]);
    }
    return out;
  }

  // Each part is taken to hold an equal share of the information.
  void update_information() override {
    const auto information =
        likelihood_.build_information(1 / get_part_count());
    const auto count = static_cast<Index>(parts_[0].bases.size());
    Matrix hessian = Matrix::Zero(count, count);
    for (const CovarianceBasis& part : parts_)
      hessian += information->restrict_to_span(part.bases);
    subproblem_.set_hessian(hessian);
  }

  NonnegativeQpSolver& get_variance_model() override { return subproblem_; }
  double get_task_count() const override {
    return likelihood_.totals.task_count;
  }

 private:
  double get_part_count() const { return static_cast<double>(parts_.size()); }

  TaskLikelihood& likelihood_;
  std::vector<CovarianceBasis> parts_;
  NonnegativeQpSolver subproblem_;
};

// Bases 0 to K - 1 are estimated without their fold. Basis K has all tasks.
class FamilyStacker {
 public:
  explicit FamilyStacker(TaskLikelihood& likelihood)
      : likelihood_(likelihood),
        columns_(likelihood.columns),
        fold_count_(likelihood.options.estimator.fold_count),
        p_(columns_.transform.random_count),
        effect_count_(likelihood.totals.task_count * static_cast<double>(p_)),
        options_(choose_default_options(effect_count_)) {
    for (int k = 0; k <= fold_count_; ++k)
      bases_.push_back({{k < fold_count_ ? k : -1},
                        make_intercept_and_slope_bases(columns_)});
  }

  StackedFamilyFit fit_weights() {
    FamilyParameters start = likelihood_.compute_start();
    start.variances = Vector::Constant(2, start.variances(0, 0));
    ComponentModel common(likelihood_, {bases_.back()});
    MarginalFit fit = minimise_over_weights(common, common.get_variance_model(),
                                            start, effect_count_);
    report_progress(0.2);
    if (p_ > 1) fit = stack_rounds(fit);
    const Vector weights = fit.parameters.variances;
    fit.parameters.variances = bases_.back().combine_bases(weights);
    CovarianceModel model(likelihood_);
    return {
        finish_default_fit(model, fit, options_),
        compute_variance_proportions(bases_.back().bases, weights, columns_)};
  }

 private:
  MarginalFit stack_rounds(const MarginalFit& common) {
    // A round is followed by another if it gained this much deviance for each
    // task and column. Calibrated with bench/families.R.
    constexpr double kMinRoundGain = 0.01;
    constexpr int kMaxRounds = 4;
    FamilyParameters start = common.parameters;
    add_first_candidates(start);
    start.variances = Vector::Unit(count_bases(), kFirstDiagonal);
    const MarginalFit diagonal = optimise_weights(start, Variances::fixed);
    // The common variance is diagonal too, and can be the better start.
    const MarginalFit& best_diagonal =
        common.deviance.value < diagonal.deviance.value ? common : diagonal;
    MarginalFit fit =
        optimise_weights(best_diagonal.parameters, Variances::free);
    const double null_gain = compute_null_deviance_gain(p_);
    double gain = best_diagonal.deviance.value - fit.deviance.value;
    double min_gain = null_gain;
    for (int round = 1; round < kMaxRounds && gain > min_gain; ++round) {
      report_progress(static_cast<double>(round + 1) / (round + 3));
      add_refined_candidates(fit.parameters);
      gain = fit.deviance.value;
      fit = optimise_weights(fit.parameters, Variances::free);
      gain -= fit.deviance.value;
      min_gain += kMinRoundGain * effect_count_;
    }
    // As in the Gaussian default, the weights move back towards the diagonal,
    // the further the more of their gain chance explains.
    const double fraction = std::pow(
        null_gain /
            std::max(diagonal.deviance.value - fit.deviance.value, null_gain),
        2);
    fit.parameters.variances *= 1 - fraction;
    fit.parameters.variances(kFirstDiagonal) += fraction;
    return fit;
  }

  Index count_bases() const {
    return static_cast<Index>(bases_[0].bases.size());
  }

  void add_candidates(int k, const Matrix& covariance,
                      TrainingGradient training,
                      std::shared_ptr<const HessianApproximation> information) {
    const QuadraticExpansion expansion = {
        covariance,
        training.gradient + kVariancePenalty * columns_.second_moments,
        std::move(training.gram), std::move(information)};
    for (Matrix& candidate : build_candidates(expansion, columns_))
      bases_[k].bases.push_back(std::move(candidate));
  }

  // All tasks share one covariance, so a training set is the total less a fold.
  void add_first_candidates(const FamilyParameters& start) {
    const Matrix covariance = bases_.back().combine_bases(start.variances);
    std::vector<FoldCovariance> parts;
    parts.reserve(fold_count_);
    for (int k = 0; k < fold_count_; ++k) parts.push_back({{k}, covariance});
    likelihood_.compute_deviance(parts, start);
    const auto training = likelihood_.build_information(1 - 1.0 / fold_count_);
    for (int k = 0; k <= fold_count_; ++k) {
      add_candidates(
          k, covariance,
          likelihood_.sum_training_gradient(bases_[k].selection.fold),
          k < fold_count_ ? training : likelihood_.build_information());
    }
  }

  // Expands each training set at its own stacked estimate.
  void add_refined_candidates(const FamilyParameters& parameters) {
    for (int k = 0; k <= fold_count_; ++k) {
      const Matrix covariance = bases_[k].combine_bases(parameters.variances);
      likelihood_.compute_deviance(
          {{{bases_[k].selection.fold, true}, covariance}}, parameters);
      add_candidates(k, covariance, likelihood_.sum_training_gradient(-1),
                     likelihood_.build_information());
    }
  }

  // Bases beyond the weights of `start` begin with the weight 0.
  MarginalFit optimise_weights(FamilyParameters start, Variances variances) {
    start.variances.conservativeResizeLike(Matrix::Zero(count_bases(), 1));
    ComponentModel model(likelihood_, {bases_.begin(), bases_.end() - 1});
    return variances == Variances::fixed
               ? minimise_at_variances(model, start, options_)
               : minimise_over_weights(model, model.get_variance_model(), start,
                                       effect_count_);
  }

  TaskLikelihood& likelihood_;
  const Standardisation& columns_;
  int fold_count_;
  Index p_;
  double effect_count_;
  SolverOptions options_;
  std::vector<CovarianceBasis> bases_;
};

StackedFamilyFit fit_unstructured(TaskLikelihood& likelihood) {
  const Matrix& mask = likelihood.columns.term_mask;
  const SolverOptions options =
      choose_default_options(likelihood.totals.task_count * mask.trace());
  CovarianceModel model(likelihood);
  const MarginalFit fit =
      minimise_deviance(model, likelihood.compute_start(), options);
  const Index count = kFirstDiagonal + kCandidatesPerRound;
  return {finish_default_fit(model, fit, options),
          Vector::Unit(count, is_diagonal(mask) ? kFirstDiagonal : count - 1) *
              (fit.parameters.variances.isZero(0) ? 0 : 1)};
}

}  // namespace

StackedFamilyFit stack_family_candidates(TaskLikelihood& likelihood) {
  // The optimum of m parameters loses m / 2L in log density on a new task. At
  // this many tasks for each, no structure can gain more than 0.001.
  constexpr double kMinTasksPerParameter = 500;
  const Matrix& mask = likelihood.columns.term_mask;
  if (mask.rows() > 1 &&
      likelihood.totals.task_count >=
          kMinTasksPerParameter * (mask.sum() + mask.trace()) / 2)
    return fit_unstructured(likelihood);
  return FamilyStacker(likelihood).fit_weights();
}

}  // namespace metaridge
