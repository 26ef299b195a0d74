// Whitens the rows of a batch, one block of tasks at a time.
#ifndef METARIDGE_DATA_BATCH_WHITENER_H
#define METARIDGE_DATA_BATCH_WHITENER_H

#include "data/task_batch.h"
#include "data/whitener.h"
#include "runtime/fields.h"

namespace metaridge {

// V = Z Lambda Lambda' Z' + sigma2 I.
struct Whitening {
  Matrix covariance_factor;  // Lambda, p x k
  double residual_variance = 0;
  int generation = 0;
};

// Sums over all rows, those in which Z is zero included.
struct WhitenedSums {
  Matrix gram;  // [design y]' V^-1 [design y]
  // On request, the Fisher information between Sigma and sigma2, Z' V^-2 Z, and
  // that of sigma2, tr V^-2.
  Matrix cross_information;
  double residual_information = 0;
  double log_determinant = 0;
  double task_count = 0;
  double row_count = 0;
  METARIDGE_FIELDS(gram, cross_information, residual_information,
                   log_determinant, task_count, row_count)
};

class BatchWhitener {
 public:
  explicit BatchWhitener(const Whitening& whitening)
      : whitening_(whitening), whitener_(whitening.covariance_factor) {}

  // Fills the cache of `batch` from its reduced rows in `view`. Unless `sums`
  // is null, adds to its lower triangles; to the information only if
  // `cross_information` is not empty.
  void whiten_batch(const BatchView& view, const TaskBatch& batch,
                    WhitenedSums* sums);

 private:
  ConstView compute_inverse(const ConstView& w);
  void add_batch_gram(const View& total, const BatchView& view);

  const Whitening& whitening_;
  Whitener whitener_;
  Workspace workspace_;
  Workspace solved_workspace_;
  Workspace inverse_workspace_;
};

}  // namespace metaridge

#endif
