// Multiplies the rows by V^(-1/2), where V = Z Sigma Z' + sigma2 I, under the
// whitening generation of the handle. Of small tasks it keeps only their
// `TaskMoments`, and a pass that needs the rows computes them.
#ifndef METARIDGE_PASSES_WHITEN_H
#define METARIDGE_PASSES_WHITEN_H

#include "data/task_store.h"

namespace metaridge {

// Tasks that share a covariance, with its p x k factor.
struct FoldFactor {
  TaskSelection selection;
  Matrix covariance_factor;
  METARIDGE_FIELDS(selection, covariance_factor)
};

// What the caller will ask of the whitened tasks. `information` is the
// gradient, and the residual information of `WhitenedSums`.
enum class Derivatives { none, gradient, information };

struct WhitenPass {
  static constexpr const char* kName = "whiten";
  std::vector<FoldFactor> parts;
  double residual_variance = 0;
  Derivatives derivatives = Derivatives::gradient;
  METARIDGE_FIELDS(parts, residual_variance, derivatives)

  using Result = std::vector<WhitenedSums>;  // one per part

  Result compute_result(TaskStore& store, const RowsHandle& handle);
};

}  // namespace metaridge

#endif
