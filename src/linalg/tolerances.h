// Numerical thresholds that several algorithms share. All are derived from
// the machine epsilon of doubles, 2e-16.
#ifndef METARIDGE_LINALG_TOLERANCES_H
#define METARIDGE_LINALG_TOLERANCES_H

#include <limits>

namespace metaridge {

constexpr double kEpsilon = std::numeric_limits<double>::epsilon();
constexpr double kInfinity = std::numeric_limits<double>::infinity();
// A Gram matrix is factorised directly while every variance inflation factor is
// below this, which keeps the relative error near 1e-10.
constexpr double kMaxVarianceInflation = 1e5;
// An eigenvalue of a Gram matrix with a unit diagonal is zero below this.
constexpr double kRankTolerance = 1e-12;
// The relative rounding error of a Gram matrix that was summed over many rows.
constexpr double kGramRounding = 1e-13;
// The relative rounding error of a short sum of products.
constexpr double kSumRounding = 1e-14;

}  // namespace metaridge

#endif
