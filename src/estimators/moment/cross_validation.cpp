#include "estimators/moment/cross_validation.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <optional>

#include "estimators/estimator.h"
#include "estimators/moment/fold_fits.h"
#include "estimators/moment/residual_variance.h"

namespace metaridge {
namespace {

// The automatic path, as ?cv_hypercov states it.
constexpr int kMaxPathLength = 20;
constexpr double kPathRange = 1e-3;
constexpr Index kRisingSteps = 2;

// The values of L0, for which the tasks are prepared. Without any in `options`,
// they are `fractions` of the tasks, and at least `min_count`.
std::vector<int> prepare_stage_one_grid(ReducedTasks& tasks,
                                        MomentMethod method,
                                        const EstimatorOptions& options,
                                        const std::vector<double>& fractions,
                                        int min_count) {
  if (method != MomentMethod::correlation) return {0};
  const TaskStatistics& statistics = tasks.get_statistics();
  std::vector<int> grid = options.stage_one_counts;
  if (grid.empty()) {
    for (const double fraction : fractions) {
      const double count = std::min(fraction * statistics.task_count,
                                    statistics.full_rank_count);
      grid.push_back(std::max(static_cast<int>(count), min_count));
    }
  }
  std::sort(grid.begin(), grid.end());
  grid.erase(std::unique(grid.begin(), grid.end()), grid.end());
  check_stage_one(statistics, grid.back());
  tasks.prepare_stage_one(grid.back());
  return grid;
}

// The lambdas scored so far, in descending order.
struct ScoredPath {
  std::vector<double> lambdas;
  ValidationScores scores;

  void add_rows(const std::vector<double>& added_lambdas,
                const ValidationScores& added);
  Index find_best_row() const {
    Index row = 0;
    scores.losses.rowwise().minCoeff().minCoeff(&row);
    return row;
  }
  // Has the loss of every L0 left its minimum behind?
  bool has_risen() const;
};

void ScoredPath::add_rows(const std::vector<double>& added_lambdas,
                          const ValidationScores& added) {
  for (Index i = 0; i < added.losses.rows(); ++i) {
    const auto position = std::lower_bound(lambdas.begin(), lambdas.end(),
                                           added_lambdas[i], std::greater<>());
    const Index row = position - lambdas.begin();
    lambdas.insert(position, added_lambdas[i]);
    const auto insert_row = [&](Matrix& table, const Matrix& source) {
      const Index moved_count = table.rows() - row;
      table.conservativeResize(table.rows() + 1, source.cols());
      table.bottomRows(moved_count) = table.middleRows(row, moved_count).eval();
      table.row(row) = source.row(i);
    };
    insert_row(scores.losses, added.losses);
    insert_row(scores.standard_errors, added.standard_errors);
  }
}

bool ScoredPath::has_risen() const {
  const Index last = scores.losses.rows() - 1;
  for (Index j = 0; j < scores.losses.cols(); ++j) {
    const auto losses = scores.losses.col(j);
    Index best = 0;
    const double least = losses.minCoeff(&best);
    if (last - best < kRisingSteps ||
        losses[last] <= least + scores.standard_errors(best, j))
      return false;
    for (Index i = last; i > last - kRisingSteps; --i) {
      if (losses[i] <= losses[i - 1]) return false;
    }
  }
  return true;
}

// Descends from `largest` until the loss has risen, and then halves the steps
// on both sides of the minimum.
ScoredPath search_lambda_path(FoldFits& folds, double largest) {
  ScoredPath path;
  const int max_length = largest > 0 ? kMaxPathLength : 1;
  for (int i = 0; i < max_length && (i == 0 || !path.has_risen()); ++i) {
    const std::vector<double> lambdas = {
        largest * std::pow(kPathRange, i / (kMaxPathLength - 1.0))};
    path.add_rows(lambdas, folds.score_lambdas(lambdas));
    if (path.find_best_row() == i) folds.save_starts();
    // The length is not known in advance.
    report_progress((i + 1.0) / (i + 5.0));
  }
  const Index best = path.find_best_row();
  std::vector<double> midpoints;
  for (const Index neighbour : {best - 1, best + 1}) {
    if (neighbour >= 0 && neighbour < static_cast<Index>(path.lambdas.size())) {
      midpoints.push_back(std::sqrt(path.lambdas[best]) *
                          std::sqrt(path.lambdas[neighbour]));
    }
  }
  if (midpoints.empty()) return path;
  folds.restore_starts();
  path.add_rows(midpoints, folds.score_lambdas(midpoints));
  return path;
}

}  // namespace

TunedMomentFit fit_moments(ReducedTasks& tasks, MomentMethod method,
                           const EstimatorOptions& options) {
  const bool should_tune = options.fold_count > 1;
  TunedMomentFit out;
  out.stage_one_counts =
      should_tune ? prepare_stage_one_grid(tasks, method, options,
                                           {0.1, 0.2, 0.35, 0.5, 0.7}, 2)
                  : prepare_stage_one_grid(tasks, method, options, {0.5}, 1);
  const double sigma2 = estimate_residual_variance(tasks, options);
  // The problem on all tasks, which is kept while L0 stays the same.
  std::optional<MomentProblem> problem;
  const auto get_problem = [&](int stage_one_count) -> MomentProblem& {
    if (!problem || problem->get_stage_one_count() != stage_one_count) {
      problem.emplace(tasks, TaskSelection{-1, false, stage_one_count}, sigma2,
                      options);
    }
    return *problem;
  };
  out.lambdas = options.lambdas;
  std::sort(out.lambdas.begin(), out.lambdas.end(), std::greater<>());
  out.lambdas.erase(std::unique(out.lambdas.begin(), out.lambdas.end()),
                    out.lambdas.end());
  if (out.lambdas.empty()) {
    out.lambdas = {0};
    for (const int count : out.stage_one_counts) {
      out.lambdas[0] =
          std::max(out.lambdas[0], get_problem(count).compute_largest_lambda());
    }
  }
  if (should_tune) {
    FoldFits folds(tasks, out.stage_one_counts, sigma2, options);
    const ScoredPath path =
        options.lambdas.empty()
            ? search_lambda_path(folds, out.lambdas[0])
            : ScoredPath{out.lambdas, folds.score_lambdas(out.lambdas, true)};
    out.lambdas = path.lambdas;
    out.losses = path.scores.losses.reshaped();
    out.standard_errors = path.scores.standard_errors.reshaped();
    out.losses.minCoeff(&out.best_index);
  }
  const auto path_length = static_cast<Index>(out.lambdas.size());
  out.fit =
      get_problem(out.stage_one_counts[out.best_index / path_length])
          .solve_at(out.lambdas[out.best_index % path_length], options.solver);
  return out;
}

Record record_moment_fit(const TunedMomentFit& tuned) {
  const MomentFit& fit = tuned.fit;
  Record best = {
      {"omega", fit.omega},         {"sigma2", fit.sigma2},
      {"lambda", fit.lambda},       {"L0", fit.stage_one_count},
      {"objective", fit.objective}, {"gap", fit.gap},
      {"converged", fit.converged}, {"identified", fit.identified},
      {"passes", fit.passes},       {"trace", tabulate_trace(fit.trace)}};
  return {{"lambda", tuned.lambdas},
          {"L0", tuned.stage_one_counts},
          {"loss", to_std_vector(tuned.losses)},
          {"se", to_std_vector(tuned.standard_errors)},
          {"best", static_cast<int>(tuned.best_index) + 1},
          {"fit", std::move(best)}};
}

}  // namespace metaridge
