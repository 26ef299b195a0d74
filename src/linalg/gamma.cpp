#define METARIDGE_SPECIAL_FUNCTIONS
#include "linalg/gamma.h"

#include "linalg/eigen.h"

namespace metaridge {

double compute_log_gamma(double x) { return Eigen::numext::lgamma(x); }

double compute_digamma(double x) { return Eigen::numext::digamma(x); }

}  // namespace metaridge
