// A task's posterior at every ratio of a grid, from one eigendecomposition of
// Z Sigma Z' / sigma2 = U diag(values) U'. Below, responses are in units of
// sigma.
#ifndef METARIDGE_DATA_SPECTRAL_POSTERIOR_H
#define METARIDGE_DATA_SPECTRAL_POSTERIOR_H

#include "data/task_posterior.h"
#include "data/task_store.h"

namespace metaridge {

class SpectralPosterior {
 public:
  // Uses the ratios of `prior.scales`.
  SpectralPosterior(const SelectedTasks& tasks, const TaskPrior& prior);

  // Each must follow the one before it.
  void load_batch(BatchCursor& cursor);
  void load_block(const SharedDesignBlock& block);
  void load_task(int index_in_block);

  // By ratio; see `RatioPosterior`.
  const Eigen::ArrayXd& get_log_determinants() const {
    return log_determinants_;
  }
  const Eigen::ArrayXd& get_quadratic_forms() const { return quadratic_forms_; }
  double get_row_count() const {
    return static_cast<double>(tasks_.data.get_task_size(task_));
  }
  Index get_task() const { return task_; }

  // The posterior mean at a ratio shrinks by 1 / (values + 1 / ratio).
  Vector compute_shrinkage(double ratio) const {
    return (values_.array() + 1 / ratio).inverse();
  }
  Vector average_shrinkage(const Eigen::ArrayXd& probabilities) const {
    return compute_product(shrinkage_, probabilities);
  }
  // That of point predictions.
  Vector blend_shrinkage(const Eigen::ArrayXd& probabilities) const;
  // The random effects are Lambda times these.
  Vector compute_spherical_effects(const Vector& shrinkage) const;

  // Rows of the design that are to be predicted.
  struct Query {
    Matrix z_lambda;   // Z Lambda / sigma
    Matrix loadings;   // their covariance with U' y
    Matrix means;      // of Z b, a column per ratio
    Matrix variances;  // of Z b at s = 1, a column per ratio
  };
  Query project_rows(const ConstView& rows) const;
  Vector compute_means(const Query& query, const Vector& shrinkage) const {
    return compute_product(query.loadings,
                           Vector(shrinkage.cwiseProduct(scores_)));
  }
  // U' design
  Matrix rotate_design() const {
    return compute_product(vectors_, design_, Transpose::left);
  }

 private:
  double compute_within_task_squares(int index_in_batch);

  const SelectedTasks& tasks_;
  const TaskPrior& prior_;
  double sigma_;
  Matrix relative_factor_;  // Lambda / sigma
  Whitener whitener_;
  TaskLoader loader_;
  Workspace workspaces_[2];

  const TaskBatch* batch_ = nullptr;
  ConstView rows_;
  View z_lambda_;
  View fitted_;
  SharedDesignBlock block_ = {};
  ConstView design_;
  Vector values_;
  Matrix vectors_;
  Matrix rotated_z_lambda_;
  Matrix shrinkage_;  // a column per ratio
  Eigen::ArrayXd log_determinants_;
  Index task_ = 0;
  Vector scores_;  // U' (y - design mean)
  Eigen::ArrayXd quadratic_forms_;
};

// Calls visit(index_in_batch) with `posterior` on each task of the cursor.
template <typename Visitor>
void visit_spectral_posteriors(BatchCursor& cursor,
                               SpectralPosterior& posterior,
                               const Visitor& visit) {
  while (cursor.load_next_batch()) {
    posterior.load_batch(cursor);
    for (const SharedDesignBlock& block : cursor.get_batch().blocks) {
      posterior.load_block(block);
      for (int i = 0; i < block.task_count; ++i) {
        posterior.load_task(i);
        visit(block.first_task + i);
      }
    }
  }
}

// The cost of a spectral posterior, for `sum_over_batches`.
inline Index estimate_spectral_flops(Index column_count) {
  return 4 * estimate_posterior_flops(column_count) + 10000;
}

}  // namespace metaridge

#endif
