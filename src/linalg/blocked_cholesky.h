// Cholesky factorisation and inversion of large dense matrices, in place. The
// tiles depend on the size alone, so threads change nothing but the time, and
// every tile checks for an interrupt.
#ifndef METARIDGE_LINALG_BLOCKED_CHOLESKY_H
#define METARIDGE_LINALG_BLOCKED_CHOLESKY_H

#include "linalg/dense.h"

namespace metaridge {

// Replaces the lower triangle of a = L L' by L^-1, with zeros above the
// diagonal. Returns false unless `a` is positive definite.
bool invert_cholesky_blocked(const View& a, Workspace& workspace);

// Replaces the lower triangular T by the lower triangle of T' T.
void square_triangular_blocked(const View& t, Workspace& workspace);

// Adds `scale` times A B' (`Transpose::right`) or A' B (`Transpose::left`) to
// the lower triangle of `out`. Entries above the diagonal are unspecified.
void add_lower_product(const View& out, const ConstView& a, const ConstView& b,
                       Transpose transpose, double scale);

// a <- a B, or a B'.
void right_multiply_in_place(const View& a, const ConstView& b,
                             Transpose transpose, Workspace& workspace);

}  // namespace metaridge

#endif
