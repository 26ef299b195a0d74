// The posterior of one task, with dense linear algebra.
#ifndef METARIDGE_FAMILIES_TASK_SITES_H
#define METARIDGE_FAMILIES_TASK_SITES_H

#include "families/site_posterior.h"
#include "linalg/strip_matrix.h"

namespace metaridge {

class TaskSites final : public SitePosterior {
 public:
  using SitePosterior::SitePosterior;

  // `transposed_design` is d x n, and `transposed_factor` is Lambda'.
  void load_task(const ConstView& transposed_design,
                 const StripMatrix& transposed_factor);
  bool factorise_precision() override;
  double get_log_determinant() const override;
  void compute_variances() override;  // and `whitened`
  void multiply_by_covariance() override;
  // Are the task's effects in n coordinates?
  bool is_compressed() const { return effects.size() < full_design_.rows; }
  // V^-1, after `compute_variances`. For a compressed task.
  ConstView compute_row_precision();
  // Adds to the lower triangle of `out` the matrix R V^-1 R', for k x n `rows`.
  void add_whitened_gram(const ConstView& rows, const View& out);
  // Adds the gradient in Lambda to the p x r `out`, after `differentiate_rows`.
  void add_factor_gradient(const View& out);
  // u, after `approximate_posterior`. For a task with fewer rows than effects,
  // `effects` and the matrices below may be in n coordinates instead.
  Vector compute_full_effects();

  ConstView design;       // d x n
  View spherical_design;  // Lambda' Z', r x n
  View whitened;          // L^-1 Lambda' Z'
  Matrix inverse_factor;  // L^-1

 private:
  double compute_step() override;
  void compress_design();

  View full_design_;  // Lambda' Z'
  Vector half_step_;
  Workspace compressed_storage_;
  Workspace inverse_storage_;
  Workspace spherical_storage_;
  Workspace whitened_storage_;
  Workspace weighted_storage_;
  Workspace product_storage_;
};

}  // namespace metaridge

#endif
