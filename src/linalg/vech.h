// Half-vectorisation: the lower triangle of a symmetric matrix, by columns.
#ifndef METARIDGE_LINALG_VECH_H
#define METARIDGE_LINALG_VECH_H

#include "linalg/dense.h"

namespace metaridge {

inline Index count_vech_entries(Index size) { return size * (size + 1) / 2; }

// Calls visit(index, row, column) for each entry, in order.
template <typename Visitor>
void visit_vech_entries(Index size, const Visitor& visit) {
  for (Index column = 0, index = 0; column < size; ++column) {
    for (Index row = column; row < size; ++row) visit(index++, row, column);
  }
}

// Entries off the diagonal are multiplied by `off_diagonal_weight`.
inline void pack_vech(const ConstView& a, double off_diagonal_weight,
                      double* out) {
  visit_vech_entries(a.rows, [&](Index index, Index i, Index j) {
    out[index] = i == j ? a(i, j) : off_diagonal_weight * a(i, j);
  });
}

inline Matrix unpack_vech(const double* packed, Index size,
                          double off_diagonal_weight) {
  Matrix out(size, size);
  visit_vech_entries(size, [&](Index index, Index i, Index j) {
    out(i, j) = out(j, i) =
        i == j ? packed[index] : off_diagonal_weight * packed[index];
  });
  return out;
}

}  // namespace metaridge

#endif
