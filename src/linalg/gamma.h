// The gamma function's logarithm and its derivative. Both are thread-safe.
#ifndef METARIDGE_LINALG_GAMMA_H
#define METARIDGE_LINALG_GAMMA_H

#include "linalg/view.h"

namespace metaridge {

double compute_log_gamma(double x);
double compute_digamma(double x);

}  // namespace metaridge

#endif
