// One task's part of the gradient of each approximate deviance.
#ifndef METARIDGE_FAMILIES_TASK_GRADIENT_H
#define METARIDGE_FAMILIES_TASK_GRADIENT_H

#include <vector>

#include "families/task_sites.h"
#include "linalg/outer_product_sum.h"

namespace metaridge {

class TaskGradient {
 public:
  TaskGradient(const FamilyDeviancePass& pass,
               FamilyDeviancePass::Result& sums);

  // `task` has been approximated, with the finite result `deviance`.
  void add_task(TaskSites& task, double deviance, std::size_t part_index);
  // Call after the last task.
  void complete_sums();

 private:
  // As `differentiate_rows`. It also replaces `deviance`, and adds the gradient
  // in Lambda.
  double differentiate_quadrature(TaskSites& task, double& deviance,
                                  Matrix& factor_gradient) const;

  Approximation approximation_;
  bool differentiates_factor_;
  GaussHermiteRule rule_;
  FamilyDeviancePass::Result& sums_;
  std::vector<OuterProductSum> score_products_;  // by part
  Matrix scores_;                                // d x 2
};

}  // namespace metaridge

#endif
