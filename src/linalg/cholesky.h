// Cholesky factorisation of matrices that rounding may leave just indefinite.
#ifndef METARIDGE_LINALG_CHOLESKY_H
#define METARIDGE_LINALG_CHOLESKY_H

#include <cmath>

#include "linalg/dense.h"

namespace metaridge {

// Calls `try_factorise(jitter)`, which adds `jitter` to a diagonal, with
// `jitter` growing by `growth` from `first_jitter` until the call succeeds.
// Returns false once `jitter` exceeds `max_jitter`.
template <typename Attempt>
bool factorise_with_jitter(double first_jitter, double growth,
                           double max_jitter, const Attempt& try_factorise) {
  for (double jitter = first_jitter; jitter > 0 && jitter <= max_jitter;
       jitter *= growth) {
    if (try_factorise(jitter)) return true;
  }
  return false;
}

// The sum of log get_factor(i), with as few logarithms as is safe from
// overflow.
template <typename GetFactor>
double sum_logarithms(Index count, const GetFactor& get_factor) {
  constexpr double kMaxPartialProduct = 1e100;
  double total = 0;
  double partial = 1;
  for (Index i = 0; i < count; ++i) {
    partial *= get_factor(i);
    if (partial < 1 / kMaxPartialProduct || partial > kMaxPartialProduct ||
        i + 1 == count) {
      total += std::log(partial);
      partial = 1;
    }
  }
  return total;
}

// log det(L L'), from L^-1.
inline double compute_log_determinant(const ConstView& inverse_factor) {
  return -2 * sum_logarithms(inverse_factor.rows,
                             [&](Index i) { return inverse_factor(i, i); });
}

}  // namespace metaridge

#endif
