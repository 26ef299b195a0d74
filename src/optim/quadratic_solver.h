// Minimises a quadratic plus a penalty over the cone, by proximal Newton steps
// on the cheaper of two local models.
#ifndef METARIDGE_OPTIM_QUADRATIC_SOLVER_H
#define METARIDGE_OPTIM_QUADRATIC_SOLVER_H

#include <optional>

#include "optim/entrywise_model.h"
#include "optim/psd_subproblem.h"

namespace metaridge {

// With a penalty and an approximate Hessian, it starts on the entrywise model,
// whose steps are cheap. Where those would be too many, it changes for good to
// the operator's own approximation. Multipliers are kept from call to call.
class QuadraticSolver : private Objective {
 public:
  // `operator_flops` is the cost of one product with H.
  QuadraticSolver(const Quadratic& quadratic, double operator_flops);

  Solution minimise_objective(const Penalty& penalty, Iterate start,
                              const SolverOptions& options);
  // A point within about `options.tolerance` of the minimiser, which need not
  // be exactly feasible. `iterate` is the start, and becomes the last point
  // whose gradient was computed.
  Matrix approximate_minimiser(const Penalty& penalty, Iterate& iterate,
                               SolverOptions options);

 private:
  Iterate evaluate_at(const Matrix& x) override;
  bool accept_point() override;
  LocalModel& get_local_model() override;
  bool is_exact() const override { return is_exact_; }

  bool is_admm_cheaper() const;
  // True if the model has changed.
  bool update_model();

  const Quadratic& quadratic_;
  double product_cost_;  // of H, in units of p^3 flops
  // Of S with a unit diagonal: the condition number, and the mean over its
  // columns of their sums of squares.
  double gram_condition_ = 1;
  double squared_correlation_sum_ = 1;
  PsdSubproblemSolver subproblem_{ErrorNorm::entrywise};
  std::optional<EntrywiseModel> entrywise_;
  bool is_exact_ = false;
  bool is_sparse_ = true;  // the last point evaluated
  int step_count_ = 0;     // of the present call
};

}  // namespace metaridge

#endif
