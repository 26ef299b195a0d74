// The operator under every estimator: H(x) = weight * sum of S x S over tasks.
#ifndef METARIDGE_ESTIMATORS_TASK_OPERATOR_H
#define METARIDGE_ESTIMATORS_TASK_OPERATOR_H

#include <memory>

#include "estimators/options.h"
#include "passes/task_handles.h"

namespace metaridge {

// Should H be a dense matrix, after `pass_count` passes without one? A small H
// always should, and a larger one once the passes have cost as much as it
// would.
bool should_form_hessian(const TaskStatistics& statistics, Index size,
                         HessianChoice choice, int pass_count = 0);

// H, or its Kronecker approximation. `gram` is the sum of S over the tasks. A
// `map` that is not empty replaces Z by Z map.
std::shared_ptr<const HessianApproximation> build_task_hessian(
    const TaskSet& tasks, const Matrix& gram, bool is_dense, double weight = 1,
    const Matrix& map = {}, BasisKind kind = BasisKind::eigenvectors);
// The same, for the few variances and the candidates of stacking.
inline std::shared_ptr<const HessianApproximation> build_unpenalised_hessian(
    const TaskSet& tasks, const Matrix& gram, bool is_dense) {
  return build_task_hessian(
      tasks, gram, is_dense, 1, {},
      is_dense ? BasisKind::eigenvectors : BasisKind::triangular);
}

class TaskOperator : public Operator {
 public:
  TaskOperator(TaskSet tasks, Matrix gram, HessianChoice choice,
               double weight = 1, Matrix map = {});

  Matrix apply_to(const Matrix& x) override;
  std::shared_ptr<const HessianApproximation> get_hessian() override;
  bool is_exact() const override { return is_dense_; }
  // Of one product with H, while that is not dense.
  double estimate_product_flops() const;
  // False if the data are seen to leave some direction of x free.
  bool is_identified();

 private:
  TaskSet tasks_;
  Matrix gram_;
  HessianChoice choice_;
  double weight_;
  Matrix map_;
  std::shared_ptr<const HessianApproximation> hessian_;
  bool is_dense_ = false;
  int pass_count_ = 0;
};

// With H x = cross_information, the Schur complement
// residual_information - <x, cross_information> is the information for sigma2
// with Sigma profiled out.
struct ResidualProjection {
  Matrix covariance;  // x
  double information;
};

// `tasks` were whitened with their residual information. Sigma is zero wherever
// `mask` is.
ResidualProjection project_residual_variance(const WhitenedTasks& tasks,
                                             const Matrix& mask,
                                             HessianChoice choice);

}  // namespace metaridge

#endif
