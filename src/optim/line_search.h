// A backtracking line search with the Armijo condition.
#ifndef METARIDGE_OPTIM_LINE_SEARCH_H
#define METARIDGE_OPTIM_LINE_SEARCH_H

namespace metaridge {

// The step length that is accepted, or 0 if there is none. `decrement` is minus
// the slope at length 0. `compute_change(length)` evaluates the objective and
// returns its change, and `compute_slope()` returns the slope at that length.
// With `is_near_optimum`, differences of values are mostly rounding, and the
// trapezoid rule replaces them. An accepted length is the last one evaluated.
template <typename ComputeChange, typename ComputeSlope>
double search_step_length(double decrement, bool is_near_optimum,
                          const ComputeChange& compute_change,
                          const ComputeSlope& compute_slope) {
  // The customary constant of the Armijo condition.
  constexpr double kArmijoConstant = 1e-4;
  // Calibrated with bench/width.R. They affect the iteration count alone.
  constexpr double kBacktrackingFactor = 4;
  constexpr double kMinStepLength = 1e-8;
  for (double length = 1; length > kMinStepLength;
       length /= kBacktrackingFactor) {
    double change = compute_change(length);
    if (is_near_optimum) change = length * (compute_slope() - decrement) / 2;
    if (change <= -kArmijoConstant * length * decrement) return length;
  }
  return 0;
}

}  // namespace metaridge

#endif
