// The marginal deviance of a binary or count response, and its minimisation
// over the variances, the fixed effects and the dispersion together.
#ifndef METARIDGE_FAMILIES_MARGINAL_MODEL_H
#define METARIDGE_FAMILIES_MARGINAL_MODEL_H

#include "estimators/estimator.h"
#include "optim/psd_subproblem.h"

namespace metaridge {

// The deviance gains this times the squared norm of the standardised fixed
// effects. It keeps them finite under separation, and otherwise moves them by
// less than the solver's tolerance.
constexpr double kCoefficientRidge = 1e-7;

// The default's deviance gains this times the variance of Z b, as under a
// half-normal prior of scale 10 on its SD. Without it, tasks that are all
// constant have an infinite variance, and tasks of one binary row any.
constexpr double kVariancePenalty = 0.01;

struct FamilyParameters {
  Matrix variances;       // a covariance, or a column of weights
  Vector coefficients;    // q, of the standardised fixed effects
  double dispersion = 0;  // 1 / theta; 0 unless the family has one
};

struct MarginalDeviance {
  double value = 0;
  FamilyParameters gradient;
  // Approximate second derivatives.
  Matrix coefficient_information;
  double dispersion_information = 0;
};

class MarginalModel {
 public:
  virtual ~MarginalModel() = default;
  // The value is not finite if a posterior overflows.
  virtual MarginalDeviance compute_deviance(
      const FamilyParameters& parameters) = 0;
  // Moves the local model of the variances to the point last evaluated.
  virtual void update_information() = 0;
  virtual LocalModel& get_variance_model() = 0;
  virtual double get_task_count() const = 0;
};

struct MarginalFit {
  FamilyParameters parameters;
  MarginalDeviance deviance;
  Convergence convergence;
};

enum class Variances { free, fixed };

// The local optimum from `start`.
MarginalFit minimise_deviance(MarginalModel& model,
                              const FamilyParameters& start,
                              const SolverOptions& options,
                              Variances variances = Variances::free);

// A model whose optimum has a low rank.
class LowRankModel {
 public:
  virtual ~LowRankModel() = default;
  // The variances, and their gradient, are those of a factor F of the
  // covariance F F'. The result has no second derivatives.
  virtual MarginalDeviance compute_factor_deviance(
      const FamilyParameters& parameters) = 0;
  // Are the random effects so large that they separate most tasks' rows?
  virtual bool separates_rows(const Matrix& covariance) const = 0;
};

// `minimise_deviance` for a positive semidefinite matrix whose local model
// `subproblem` has no penalty. Where scoring converges slowly, it profiles the
// other parameters out, and continues with L-BFGS. With a `low_rank` model,
// L-BFGS starts at once, on that.
MarginalFit minimise_over_cone(MarginalModel& model,
                               PsdSubproblemSolver& subproblem,
                               const FamilyParameters& start,
                               const SolverOptions& options,
                               LowRankModel* low_rank = nullptr);

// The default's solver options for so many random effects.
SolverOptions choose_default_options(double effect_count);
// Minimises over the other parameters at the variances of `start`, as far as
// the noise of the default's sites allows.
MarginalFit minimise_at_variances(MarginalModel& model,
                                  const FamilyParameters& start,
                                  SolverOptions options);
// Refits the other parameters at the variances of `stacked`.
MarginalFit finish_default_fit(MarginalModel& model, const MarginalFit& stacked,
                               SolverOptions options);

// The Newton step in the coefficients.
Vector solve_coefficients(const MarginalDeviance& deviance);
// The inverse of `coefficient_information` with the ridge.
Matrix invert_information(Matrix information);

}  // namespace metaridge

#endif
