#include "estimators/moment/fold_fits.h"

#include <algorithm>
#include <atomic>
#include <utility>

#include "estimators/moment/residual_variance.h"
#include "linalg/vech.h"
#include "passes/score_outer_products.h"
#include "passes/trace_moments.h"
#include "runtime/limits.h"

namespace metaridge {
namespace {

// Scores need far less accuracy than the fit that is returned.
constexpr double kFoldTolerance = 2e-3;
constexpr int kMaxFoldIterations = 100;

// A problem holds about 20 matrices of p x p, and may hold a dense H 3 times.
Index count_retained_problems(Index p, HessianChoice choice) {
  constexpr Index kMaxRetainedEntries = Index{1} << 27;  // 1 GB
  const Index dense_size =
      choice != HessianChoice::matrix_free && p <= kMaxDenseHessianColumns
          ? count_vech_entries(p)
          : 0;
  return kMaxRetainedEntries / (20 * p * p + 3 * dense_size * dense_size);
}

// Threads take whole problems where the solver's own work exceeds that of the
// passes, which use threads themselves. Calibrated with bench/tuning.R.
bool should_run_folds_in_parallel(const TaskSet& tasks, HessianChoice choice) {
  constexpr Index kMinColumns = 8;
  constexpr double kMaxRowsPerColumn = 100;
  constexpr double kMaxDenseRowsPerColumn = 3000;
  const TaskStatistics& statistics = tasks.get_statistics();
  const Index p = statistics.random_count;
  return tasks.is_local() && p >= kMinColumns &&
         statistics.reduced_row_count / static_cast<double>(p) <
             (should_form_hessian(statistics, p, choice)
                  ? kMaxDenseRowsPerColumn
                  : kMaxRowsPerColumn);
}

}  // namespace

HeldOutLoss::HeldOutLoss(ReducedTasks& tasks, int fold,
                         const VarianceParameters& isotropic, double sigma2)
    : variances_(isotropic.covariance.diagonal()) {
  const WhitenedTasks whitened =
      tasks.whiten_rows({{{fold}, isotropic.covariance}},
                        isotropic.residual_variance, Derivatives::information);
  tasks_ = whitened.select_tasks({fold});
  gradient_ = whitened.get_random_gram() -
              whitened.run_pass(
                  ScoreOuterProductsPass{Vector::Zero(variances_.size())}) +
              (sigma2 - isotropic.residual_variance) *
                  whitened.get_sums().cross_information;
  task_count_ = whitened.get_sums().task_count;
}

double HeldOutLoss::compute_loss(const Matrix& omega) const {
  Matrix step = omega / static_cast<double>(omega.rows());
  step.diagonal() -= variances_;
  return (2 * compute_inner_product(gradient_, step) +
          tasks_.run_pass(TraceMomentsPass{step}).trace_of_square) /
         task_count_;
}

FoldFits::FoldFits(ReducedTasks& tasks, std::vector<int> stage_one_counts,
                   double sigma2, const EstimatorOptions& options)
    : tasks_(tasks),
      stage_one_counts_(std::move(stage_one_counts)),
      sigma2_(sigma2),
      options_(options),
      fold_weights_(options.fold_count),
      problems_(stage_one_counts_.size() * options.fold_count) {
  const TaskStatistics& statistics = tasks.get_statistics();
  const VarianceParameters isotropic =
      fit_isotropic_model(tasks, options.hessian);
  for (int fold = 0; fold < options.fold_count; ++fold) {
    fold_weights_[fold] = held_out_.emplace_back(tasks, fold, isotropic, sigma2)
                              .get_task_count() /
                          statistics.task_count;
  }
  saved_starts_.resize(std::min<std::size_t>(
      problems_.size(),
      count_retained_problems(statistics.random_count, options.hessian)));
}

ValidationScores FoldFits::score_lambdas(const std::vector<double>& lambdas,
                                         bool is_only_call) {
  const SolverOptions solver = {
      std::max(kFoldTolerance, options_.solver.tolerance),
      std::min(options_.solver.max_iterations, kMaxFoldIterations)};
  const auto lambda_count = static_cast<Index>(lambdas.size());
  const auto problem_count = static_cast<Index>(problems_.size());
  const int fold_count = options_.fold_count;
  Matrix losses(lambda_count, problem_count);
  std::atomic<int> solved_count{0};
  const auto score_problem = [&](Index index) {
    const auto fold = static_cast<int>(index % fold_count);
    std::unique_ptr<MomentProblem>& problem = problems_[index];
    if (!problem) {
      problem = std::make_unique<MomentProblem>(
          tasks_,
          TaskSelection{fold, true, stage_one_counts_[index / fold_count]},
          sigma2_, options_);
    }
    for (Index i = 0; i < lambda_count; ++i) {
      losses(i, index) = held_out_[fold].compute_loss(
          problem->approximate_omega(lambdas[i], solver));
      if (is_only_call)
        report_progress(++solved_count /
                        static_cast<double>(losses.size() + 2));
    }
    if (is_only_call || index >= static_cast<Index>(saved_starts_.size()))
      problem.reset();
  };
  run_parallel_for(problem_count, score_problem,
                   should_run_folds_in_parallel(tasks_, options_.hessian));

  const Index column_count = problem_count / fold_count;
  ValidationScores out = {Matrix(lambda_count, column_count),
                          Matrix(lambda_count, column_count)};
  for (Index j = 0; j < column_count; ++j) {
    const auto by_fold = losses.middleCols(j * fold_count, fold_count);
    out.losses.col(j) = compute_product(by_fold, fold_weights_);
    const Matrix squares = (by_fold.colwise() - out.losses.col(j)).cwiseAbs2();
    out.standard_errors.col(j) =
        (compute_product(squares, fold_weights_) / (fold_count - 1))
            .cwiseSqrt();
  }
  return out;
}

void FoldFits::save_starts() {
  for (std::size_t i = 0; i < saved_starts_.size(); ++i)
    saved_starts_[i] = problems_[i]->get_start();
}

void FoldFits::restore_starts() {
  for (std::size_t i = 0; i < saved_starts_.size(); ++i)
    problems_[i]->set_start(saved_starts_[i]);
}

}  // namespace metaridge
