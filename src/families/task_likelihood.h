// The marginal deviance of a model with one grouping factor, as sums over
// tasks.
#ifndef METARIDGE_FAMILIES_TASK_LIKELIHOOD_H
#define METARIDGE_FAMILIES_TASK_LIKELIHOOD_H

#include "families/marginal_model.h"
#include "passes/family_passes.h"

namespace metaridge {

struct FamilyOptions {
  FamilyKind kind = FamilyKind::logit;
  Approximation approximation = Approximation::laplace;
  int node_count = 1;
  Index design_column_count = 0;  // without the offset and the weight
  bool is_pooled = false;         // is Sigma held at zero?
  EstimatorOptions estimator;

  bool is_default() const {
    return approximation == Approximation::propagation;
  }
  ColumnScaling get_column_scaling() const {
    return is_default() ? ColumnScaling::robust : ColumnScaling::moments;
  }
};

// Returns `totals`, or throws the EstimationError "invalid_response" or
// "constant_response".
ResponseTotals check_totals(const ResponseTotals& totals, FamilyKind kind);

// The dispersion from which a fit starts: 0 unless the family has one.
double get_initial_dispersion(FamilyKind kind);

struct TrainingGradient {
  Matrix gram;      // the sum of Z' V^-1 Z
  Matrix gradient;  // in the covariance
};

class TaskLikelihood : public LowRankModel {
 public:
  TaskLikelihood(TaskAggregator& aggregator, const Standardisation& columns,
                 const FamilyOptions& options);

  // A covariance that suits any response, and the first step of iteratively
  // reweighted least squares under it.
  FamilyParameters compute_start();
  MarginalDeviance compute_factor_deviance(
      const FamilyParameters& parameters) override;
  bool separates_rows(const Matrix& covariance) const override;
  // Ignores `parameters.variances`, and leaves its gradient empty. All below
  // refer to the last call.
  MarginalDeviance compute_deviance(const std::vector<FoldCovariance>& parts,
                                    const FamilyParameters& parameters);
  // In the covariance of a part.
  Matrix get_gradient(std::size_t part) const;
  Matrix get_random_gram(std::size_t part) const;  // the sum of Z' V^-1 Z
  // For the tasks of all parts but `omitted_part`, which may be -1, around
  // their own mean. Scores around the mean of all tasks sum to zero, so they
  // would reveal the held-out tasks. Not for quadrature.
  TrainingGradient sum_training_gradient(int omitted_part) const;
  const FamilyDeviancePass::Result& get_sums() const { return sums_; }
  // The information for a covariance that all parts share, times `weight`.
  // `kind` applies where it is not dense.
  std::shared_ptr<const HessianApproximation> build_information(
      double weight = 1, BasisKind kind = BasisKind::triangular);

  const Standardisation& columns;
  const FamilyOptions& options;
  const ResponseTotals totals;

 private:
  TaskAggregator& aggregator_;
  Index p_;
  FamilyDeviancePass pass_;
  FamilyDeviancePass::Result sums_;
};

// One covariance for all tasks, which is zero between terms.
class CovarianceModel : public MarginalModel {
 public:
  explicit CovarianceModel(TaskLikelihood& likelihood);

  MarginalDeviance compute_deviance(
      const FamilyParameters& parameters) override;
  void update_information() override {
    subproblem_.set_hessian(
        likelihood_.build_information(1, BasisKind::eigenvectors));
  }
  PsdSubproblemSolver& get_variance_model() override { return subproblem_; }
  double get_task_count() const override {
    return likelihood_.totals.task_count;
  }

 private:
  TaskLikelihood& likelihood_;
  PsdSubproblemSolver subproblem_;
};

}  // namespace metaridge

#endif
