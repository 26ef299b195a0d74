// The estimators (16), (19) and (20) of Jin, Balasubramanian and Paul (2024).
#ifndef METARIDGE_ESTIMATORS_MOMENT_MOMENT_PROBLEM_H
#define METARIDGE_ESTIMATORS_MOMENT_MOMENT_PROBLEM_H

#include "estimators/task_operator.h"
#include "optim/quadratic_solver.h"

namespace metaridge {

struct MomentFit {
  Matrix omega;
  double sigma2 = 0;
  double lambda = 0;
  int stage_one_count = 0;
  double objective = 0;
  double gap = 0;
  bool converged = true;
  bool identified = true;
  int passes = 0;
  std::vector<TraceRow> trace;
};

// Throws unless the tasks can provide L0 = `stage_one_count`.
void check_stage_one(const TaskStatistics& statistics, int stage_one_count);

// One estimator on one selection of tasks, for any lambda. It is (20) if the
// selection excludes tasks for stage one. Each solution starts from the last.
class MomentProblem {
 public:
  MomentProblem(const ReducedTasks& tasks, const TaskSelection& selection,
                double sigma2, const EstimatorOptions& options);

  MomentFit solve_at(double lambda, const SolverOptions& solver);
  // Omega to about the tolerance of `solver`, and not exactly feasible.
  Matrix approximate_omega(double lambda, const SolverOptions& solver);
  // The least lambda at which the estimate is diagonal.
  double compute_largest_lambda();

  int get_stage_one_count() const { return stage_one_count_; }
  const Iterate& get_start() const { return last_; }
  // `start` is an earlier result of `get_start`.
  void set_start(const Iterate& start) { last_ = start; }

 private:
  Penalty make_penalty(double lambda) const;
  Matrix convert_to_omega(const Matrix& x) const;

  TaskSet tasks_;
  const EstimatorOptions& options_;
  double sigma2_;
  int stage_one_count_;
  Vector diagonal_;  // W of (20)
  Matrix map_;       // its root, without the columns that are zero
  double constant_ = 0;
  std::optional<TaskOperator> hessian_;
  std::optional<Quadratic> quadratic_;
  std::optional<QuadraticSolver> solver_;
  Iterate last_;
};

}  // namespace metaridge

#endif
