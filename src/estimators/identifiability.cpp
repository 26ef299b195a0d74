#include "estimators/identifiability.h"

#include "estimators/likelihood/likelihood.h"
#include "estimators/task_operator.h"
#include "linalg/vech.h"
#include "passes/sandwich.h"

namespace metaridge {
namespace {

// Information that is below this fraction of its total is rounding error.
constexpr double kMinInformationFraction = 1e-6;

// Is there a random effect of which the fixed effects leave no information?
bool is_absorbed_by_mean(const WhitenedTasks& tasks,
                         const Matrix& fixed_basis) {
  const FixedEffectsFit fit =
      fit_fixed_effects(tasks.get_sums().gram, fixed_basis);
  const Matrix absorbed = tasks.run_pass(
      SandwichPass{compute_sandwich(fixed_basis, fit.covariance)});
  const Matrix factor = compute_inverse_factor(
      tasks.get_random_gram(), kRankTolerance / kMinInformationFraction);
  return compute_eigenvalues(compute_sandwich(factor, absorbed)).maxCoeff() >
         1 - kMinInformationFraction;
}

// With random designs, and tasks enough for Sigma, only tasks of one row
// confound it with sigma2. Above `kMaxColumns` the test costs several passes,
// so it is then run only for one-row tasks and shared designs.
bool may_confound_residual_variance(const TaskStatistics& statistics) {
  constexpr Index kMaxColumns = 32;
  const auto entry_count =
      static_cast<double>(count_vech_entries(statistics.random_count));
  const double product_count =
      statistics.row_count *
      (statistics.row_count / statistics.task_count + 1) / 2;
  return statistics.row_count == statistics.reduced_row_count &&
         (statistics.row_count == statistics.task_count ||
          (product_count > 2 * entry_count &&
           (statistics.random_count <= kMaxColumns ||
            statistics.moment_count <= entry_count)));
}

}  // namespace

std::string diagnose_identifiability(EstimationProblem& problem) {
  const Standardisation& columns = problem.columns;
  if (columns.has_constant_response) return "constant_response";
  const TaskStatistics& statistics = problem.tasks.get_statistics();
  const bool may_absorb =
      static_cast<double>(columns.fixed_basis.cols()) >= statistics.task_count;
  const bool may_confound = !problem.options.residual_variance &&
                            may_confound_residual_variance(statistics);
  if (!may_absorb && !may_confound) return "";
  // Any variances serve, since identifiability depends on the designs alone.
  const Index p = statistics.random_count;
  const WhitenedTasks tasks = problem.tasks.whiten_rows(
      {{{}, Matrix::Identity(p, p) / static_cast<double>(p)}}, 1,
      Derivatives::information);
  if (may_absorb && is_absorbed_by_mean(tasks, columns.fixed_basis))
    return "absorbed_by_mean";
  if (may_confound &&
      project_residual_variance(tasks, columns.term_mask,
                                problem.options.hessian)
              .information <
          kMinInformationFraction * tasks.get_sums().residual_information) {
    return "residual_variance";
  }
  return "";
}

}  // namespace metaridge
