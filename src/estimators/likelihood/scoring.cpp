#include "estimators/likelihood/scoring.h"

#include <algorithm>

#include "estimators/task_operator.h"

namespace metaridge {

FisherScoring::FisherScoring(Likelihood& likelihood, HessianChoice choice)
    : likelihood_(likelihood),
      is_dense_(should_form_hessian(likelihood.get_statistics(),
                                    likelihood.get_statistics().random_count,
                                    choice)) {}

Iterate FisherScoring::start_at(const Matrix& start) {
  Iterate first = evaluate_at(start);
  accept_point();
  return first;
}

double FisherScoring::get_residual_variance(const Matrix& x) const {
  const ResidualVarianceRange& range = likelihood_.get_residual_range();
  return range.is_known ? range.start
                        : range.floor + std::max(x(x.size() - 1), 0.0);
}

Iterate FisherScoring::evaluate_at(const Matrix& x) {
  // The information changes slowly, so it is kept until the point has moved by
  // this squared Fisher distance per task, or by less once it is old.
  // Calibrated with bench/likelihood.R.
  constexpr double kMaxDistancePerTask = 0.02;
  constexpr int kOldAge = 8;
  constexpr double kOldAgeFactor = 30;
  is_information_stale_ =
      expansion_point_.size() == 0 ||
      get_local_model().compute_squared_norm(x - expansion_point_) *
              (++information_age_ < kOldAge ? 1 : kOldAgeFactor) >
          kMaxDistancePerTask * likelihood_.get_statistics().task_count;
  last_point_ = x;
  last_deviance_ = likelihood_.compute_deviance(
      get_covariances(x), get_residual_variance(x),
      is_information_stale_ ? Derivatives::information : Derivatives::gradient);
  return {x, last_deviance_.value, collect_gradient(last_deviance_)};
}

bool FisherScoring::accept_point() {
  fixed_effects_ = last_deviance_.fixed_effects;
  if (!is_information_stale_) return false;
  expansion_point_ = last_point_;
  information_age_ = 0;
  update_fisher_information(last_deviance_);
  return true;
}

std::shared_ptr<const HessianApproximation> FisherScoring::build_information(
    const Deviance& deviance, std::size_t part,
    const TaskSelection& selection) const {
  const auto tasks = deviance.whitened.select_tasks(selection);
  const Matrix gram = deviance.whitened.get_random_gram(part);
  return is_entrywise() ? build_task_hessian(tasks, gram, is_dense_)
                        : build_unpenalised_hessian(tasks, gram, is_dense_);
}

}  // namespace metaridge
