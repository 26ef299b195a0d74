// From the caller's columns to well-scaled ones that do not depend on units,
// origins or the coding of factors.
#ifndef METARIDGE_MODEL_STANDARDISATION_H
#define METARIDGE_MODEL_STANDARDISATION_H

#include <vector>

#include "data/task_data.h"
#include "model/model_spec.h"
#include "passes/aggregator.h"

namespace metaridge {

// A combination of the caller's columns that is zero in every training row. A
// new row in which it exceeds `tolerance` is not estimable.
struct NullDirection {
  int column;
  Vector coefficients;
  double tolerance;
};

struct Standardisation {
  ColumnTransform transform;
  // For each column of Z: the index of its group, 1 if it is the intercept, and
  // 1 if its sign has a meaning.
  std::vector<int> groups;
  Vector intercept_mask;
  Vector signed_mask;
  Matrix term_mask;  // p x p: 1 within a term, else 0

  // The mean has an orthonormal design of q columns, which is both the new
  // design times `fixed_basis` and the caller's times `raw_fixed_basis`.
  Matrix fixed_basis;
  Matrix raw_fixed_basis;
  double fixed_log_determinant = 0;  // log det(X'X / N), for the caller's X
  ColumnIndices aliased_columns;     // columns of X that earlier ones explain
  // For each column that was dropped from X or from a group.
  std::vector<NullDirection> null_directions;
  bool has_constant_response = false;  // does the mean fit it exactly?

  Matrix second_moments;  // p x p, of Z
  Matrix cross_moments;   // p x D, of Z with the caller's columns
};

// `robust` centres and scales a numeric column of Z without its gross outliers.
// It needs a group for each such column.
enum class ColumnScaling { moments, robust };

Standardisation standardise_columns(
    TaskAggregator& aggregator, const ModelSpec& spec,
    ColumnScaling scaling = ColumnScaling::moments);

}  // namespace metaridge

#endif
