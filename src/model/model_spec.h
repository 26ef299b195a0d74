// The structure of a model, in the caller's columns, counted from 0.
#ifndef METARIDGE_MODEL_MODEL_SPEC_H
#define METARIDGE_MODEL_MODEL_SPEC_H

#include <vector>

#include "linalg/dense.h"

namespace metaridge {

using ColumnIndices = std::vector<int>;

// Random-effects columns that are orthonormalised together, after projecting
// out the lower-order columns: the intercept, or an interaction's main effects.
struct ColumnGroup {
  ColumnIndices columns;
  ColumnIndices lower_order_columns;
  bool is_factor = false;  // the signs of a factor's columns mean nothing
};

// Columns with an unstructured covariance. Different terms are uncorrelated.
struct RandomEffectsTerm {
  std::vector<ColumnGroup> groups;
};

struct ModelSpec {
  ColumnIndices fixed_columns;  // X; an intercept comes first
  std::vector<RandomEffectsTerm> random_terms;
  int intercept = -1;
};

struct VarianceParameters {
  Matrix covariance;  // Sigma, which is the paper's Omega / p
  double residual_variance = 0;
};

}  // namespace metaridge

#endif
