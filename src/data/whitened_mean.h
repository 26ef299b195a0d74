// The fitted mean, in coordinates in which its information is the identity.
#ifndef METARIDGE_DATA_WHITENED_MEAN_H
#define METARIDGE_DATA_WHITENED_MEAN_H

#include "data/task_batch.h"
#include "runtime/fields.h"

namespace metaridge {

struct WhitenedMean {
  // d x q. X is the whitened design times this, and X'X sums to I over tasks.
  Matrix basis;
  Vector coefficients;  // d
  METARIDGE_FIELDS(basis, coefficients)

  // Writes X and the fitted values of a whitened batch.
  void transform_design(const BatchView& view, const View& x,
                        const View& fitted) const {
    const ConstView design = view.rows.slice_cols(0, basis.rows());
    multiply_into(x, design, basis);
    multiply_into(fitted, design, coefficients);
  }
};

}  // namespace metaridge

#endif
