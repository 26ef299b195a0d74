// Classical Gram-Schmidt with one reorthogonalisation.
#ifndef METARIDGE_LINALG_GRAM_SCHMIDT_H
#define METARIDGE_LINALG_GRAM_SCHMIDT_H

#include "linalg/dense.h"

namespace metaridge {

// Subtracts from `column` its projection on the columns of `basis`, and adds
// the coordinates to `coordinates`. Inner products use the first `metric_rows`
// rows, in which `basis` is orthonormal.
inline void orthogonalise_column(const ConstView& basis, Index metric_rows,
                                 const View& column, const View& coordinates,
                                 Workspace& workspace) {
  const View overlap = workspace.get_view(basis.cols, 1);
  for (int round = 0; round < 2; ++round) {
    multiply_into(overlap, basis.slice_rows(0, metric_rows),
                  column.slice_rows(0, metric_rows), Transpose::left);
    multiply_into(column, basis, overlap, Transpose::none, kSubtract);
    as_eigen_map(coordinates) += as_eigen_map(overlap);
  }
}

}  // namespace metaridge

#endif
