// The distribution of a task's own scales. Its noise variance is s sigma2 and
// its covariance is ratio s Sigma. The ratio lies on a grid, and given the
// ratio, s is scaled inverse chi-squared, so that s is integrated out exactly.
#ifndef METARIDGE_DATA_TASK_SCALES_H
#define METARIDGE_DATA_TASK_SCALES_H

#include "runtime/fields.h"

namespace metaridge {

struct TaskScales {
  Vector ratios;  // empty if all tasks have the same scales
  Vector log_probabilities;
  Vector noise_scales;  // the scale of s at each ratio
  double degrees_of_freedom = 0;
  // Point predictions give the mixture's posterior mean this weight, and the
  // rest to the posterior mean at `reference_ratio`, which is on the grid.
  double mixture_weight = 1;
  double reference_ratio = 1;
  METARIDGE_FIELDS(ratios, log_probabilities, noise_scales, degrees_of_freedom,
                   mixture_weight, reference_ratio)

  bool is_active() const { return ratios.size() > 0; }
};

// The posterior of the ratio of one task at a time.
class RatioPosterior {
 public:
  explicit RatioPosterior(const TaskScales& scales)
      : df_(scales.degrees_of_freedom),
        prior_squares_(df_ * scales.noise_scales.array()),
        log_constants_(scales.log_probabilities.array() +
                       df_ / 2 * prior_squares_.log()) {}

  // With V = ratio Z Sigma Z' / sigma2 + I, from log det V and r' V^-1 r /
  // sigma2 at each ratio. Returns the log-likelihood, less terms in the row
  // count and the degrees of freedom alone.
  template <typename Determinants, typename Forms>
  double condition_on_task(const Determinants& log_determinants,
                           const Forms& quadratic_forms, double row_count) {
    squares = prior_squares_ + quadratic_forms;
    log_squares = squares.log();
    probabilities = log_constants_ -
                    (log_determinants + (df_ + row_count) * log_squares) / 2;
    const double largest = probabilities.maxCoeff();
    probabilities = (probabilities - largest).exp();
    const double total = probabilities.sum();
    probabilities /= total;
    return largest + std::log(total);
  }

  // By ratio. Given it, s is `squares` over a chi-squared variable whose
  // degrees of freedom are the prior's plus the row count.
  Eigen::ArrayXd probabilities;
  Eigen::ArrayXd squares;
  Eigen::ArrayXd log_squares;

 private:
  double df_;
  Eigen::ArrayXd prior_squares_;
  Eigen::ArrayXd log_constants_;
};

}  // namespace metaridge

#endif
