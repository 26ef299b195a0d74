#include "shared_effects/factor_record.h"

#include <utility>

#include "estimators/fit_model.h"
#include "shared_effects/mean_posterior.h"

namespace metaridge {
namespace {

class FactorRecorder {
 public:
  FactorRecorder(const FactorModel& model, const ProfiledDeviance& deviance,
                 const VarianceEstimate& estimate)
      : model_(model),
        deviance_(deviance),
        estimate_(estimate),
        tree_(deviance.get_tree()),
        scale_(model.columns.transform.scale),
        stages_(model.factors.size()) {
    for (std::size_t s = 0; s < tree_.stages.size(); ++s) {
      const EliminationStage& stage = tree_.stages[s];
      const EffectFactor& factor = model.factors[stage.factor];
      stages_[stage.factor] = s;
      if (stage.is_fixed || factor.levels == nullptr)
        mean_count_ += stage.get_column_count();
    }
  }

  Index get_mean_count() const { return mean_count_; }

  Record record_factor(std::size_t f) const {
    constexpr double kMinVarianceFraction = 1e-7;
    const std::size_t s = stages_[f];
    const Matrix& map = model_.factors[f].map;
    const Matrix& relative = estimate_.covariances[s];
    const Index k = model_.first_columns[f + 1] - model_.first_columns[f];
    const double zero =
        kMinVarianceFraction * deviance_.get_sampling_variance(s);
    const Index rank =
        k == 0
            ? 0
            : (compute_eigenvalues(relative.topLeftCorner(k, k)).array() > zero)
                  .count();
    return {{"transform", map},
            {"relative_factor", deviance_.get_covariance_factor(s).lambda},
            {"covariance",
             Matrix(scale_ * scale_ * deviance_.get_residual_variance() *
                    compute_sandwich(map, relative))},
            {"rank", static_cast<int>(rank)},
            {"effects", Matrix(scale_ * tree_.stages[s].extract_levels(
                                            deviance_.get_effects().scaled))}};
  }

  // From rows for the mean's columns of the tree to rows for the caller's
  // columns, then for the levels of each fixed factor.
  Matrix map_mean_rows(const Matrix& x) const {
    const Index skipped = tree_.column_count - mean_count_;
    const Index raw_count = model_.columns.transform.map.rows();
    Matrix out = Matrix::Zero(raw_count, x.cols());
    for (std::size_t f = 0; f < model_.factors.size(); ++f) {
      const EffectFactor& factor = model_.factors[f];
      const EliminationStage& stage = tree_.stages[stages_[f]];
      if (factor.levels == nullptr && factor.get_width() > 0) {
        out.topRows(raw_count) += compute_product(
            factor.map,
            x.middleRows(stage.first_column - skipped, stage.width));
      } else if (factor.levels != nullptr && factor.is_fixed) {
        std::vector<int> rows = stage.level_columns;
        for (int& row : rows) row -= static_cast<int>(skipped);
        out.conservativeResize(out.rows() + stage.level_count, Eigen::NoChange);
        out.bottomRows(stage.level_count) = x(rows, Eigen::all);
      }
    }
    return out;
  }

  // It is the whole model if there is no other factor.
  Record record_standardised_model(const MeanPosterior& posterior) const {
    TaskModel task = build_task_model(model_, deviance_, estimate_.covariances);
    const Index p = task.transform.random_count;
    const Index d = task.prior.mean.size();
    for (Index& column : task.mean_columns)
      column -= tree_.column_count - mean_count_;
    Matrix mean_covariance = Matrix::Zero(d, d);
    mean_covariance.bottomRightCorner(d - p, d - p) =
        posterior.covariance(task.mean_columns, task.mean_columns);
    return {{"transform", std::move(task.transform.map)},
            {"scale", scale_},
            {"covariance_factor", std::move(task.prior.covariance_factor)},
            {"residual_variance", task.prior.residual_variance},
            {"mean", to_std_vector(task.prior.mean)},
            {"mean_covariance", std::move(mean_covariance)},
            {"second_moments", deviance_.get_equations().compute_second_moments(
                                   tree_, stages_[0])}};
  }

  Record record_mean(const MeanPosterior& posterior) const {
    const Matrix& map = model_.columns.transform.map;
    Vector coefficients = scale_ * map_mean_rows(get_mean());
    coefficients.head(map.rows()) += map.rightCols(1);
    const Index q = model_.columns.raw_fixed_basis.cols();
    const Index level_count = coefficients.size() - map.rows();
    return {
        {"coefficients", to_std_vector(coefficients)},
        {"covariance",
         Matrix(
             scale_ * scale_ *
             map_mean_rows(map_mean_rows(posterior.covariance).transpose()))},
        {"satterthwaite",
         Record{{"coefficient_map", model_.columns.raw_fixed_basis},
                {"covariance",
                 Matrix(posterior.covariance.bottomRightCorner(q, q))},
                {"covariance_changes", posterior.covariance_changes},
                {"coefficient_df", to_std_vector(posterior.coefficient_df)},
                {"level_covariance",
                 Matrix(map_mean_rows(posterior.covariance.rightCols(q))
                            .bottomRows(level_count))},
                {"level_df", to_std_vector(map_mean_rows(posterior.level_df)
                                               .bottomRows(level_count))}}}};
  }

 private:
  Vector get_mean() const {
    return deviance_.get_effects().scaled.bottomRows(mean_count_);
  }

  const FactorModel& model_;
  const ProfiledDeviance& deviance_;
  const VarianceEstimate& estimate_;
  const EliminationTree& tree_;
  double scale_;
  std::vector<std::size_t> stages_;  // of each factor
  Index mean_count_ = 0;
};

}  // namespace

Record record_effects(const FactorModel& model,
                      const ProfiledDeviance& deviance,
                      const ScaledEstimate& estimate,
                      const std::optional<Matrix>& variance_errors) {
  const FactorRecorder recorder(model, deviance, estimate.variances);
  const MeanPosterior posterior = compute_mean_posterior(
      deviance, {deviance.get_tree(), estimate.variances.blocks},
      variance_errors, recorder.get_mean_count(),
      model.columns.raw_fixed_basis);
  Record factors;
  for (std::size_t f = 0; f < model.spec.random_factors.size(); ++f)
    factors.push_back({"", recorder.record_factor(f)});
  Record standardised_model = recorder.record_standardised_model(posterior);
  if (estimate.scales.is_active())
    standardised_model.push_back(
        {"task_scales", record_task_scales(estimate.scales)});
  Record out = recorder.record_mean(posterior);
  out.push_back({"standardised_model", std::move(standardised_model)});
  out.push_back({"factors", std::move(factors)});
  return out;
}

}  // namespace metaridge
