// Limits that the user can meet. R reads them through the bindings.
#ifndef METARIDGE_RUNTIME_LIMITS_H
#define METARIDGE_RUNTIME_LIMITS_H

#include "linalg/view.h"

namespace metaridge {

// Fourth powers of larger values, summed, would overflow.
constexpr double kMaxMagnitude = 1e50;
// With so many columns the dense Hessian takes 130 MB, and is held three times.
constexpr Index kMaxDenseHessianColumns = 90;
// From so many columns, the limiting risk is within about 1% of the exact one.
constexpr Index kLimitingRiskColumns = 64;

}  // namespace metaridge

#endif
