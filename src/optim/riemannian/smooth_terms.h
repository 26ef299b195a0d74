// What the Riemannian solver adds to the quadratic: a vanishing barrier, which
// keeps a singular optimum within reach of the manifold, and a smoothed
// penalty.
#ifndef METARIDGE_OPTIM_RIEMANNIAN_SMOOTH_TERMS_H
#define METARIDGE_OPTIM_RIEMANNIAN_SMOOTH_TERMS_H

#include "optim/problem.h"
#include "optim/riemannian/manifold.h"

namespace metaridge {

// barrier * (<trace_weights, x> - log det x), plus Huber's function of each
// entry, shifted by a multiplier. The trace term bounds what the data leave
// free, and the multiplier lets entries reach zero while the smoothing stays
// mild.
class SmoothTerms {
 public:
  // `penalty_parameter` is the curvature of each entry's Huber function.
  SmoothTerms(const Penalty& penalty, Matrix trace_weights,
              Matrix penalty_parameter, double barrier)
      : weights_(penalty.is_active() ? penalty.weights
                                     : Matrix::Zero(trace_weights.rows(),
                                                    trace_weights.rows())),
        trace_weights_(std::move(trace_weights)),
        penalty_parameter_(std::move(penalty_parameter)),
        multiplier_(Matrix::Zero(trace_weights_.rows(), trace_weights_.rows())),
        barrier_(barrier) {}

  double get_barrier() const { return barrier_; }

  // The smoothed penalty's gradient. No entry exceeds its weight.
  Matrix compute_subgradient(const Matrix& x) const {
    return shift_by_multiplier(x).cwiseMin(weights_).cwiseMax(-weights_);
  }

  double compute_value(const Point& point) const {
    const Eigen::ArrayXXd slope = compute_subgradient(point.x);
    const double huber =
        (slope * point.x.array() - (slope - multiplier_.array()).square() /
                                       (2 * penalty_parameter_.array()))
            .sum();
    return huber + barrier_ * (compute_inner_product(trace_weights_, point.x) -
                               point.get_log_determinant());
  }

  Matrix compute_gradient(const Point& point) const {
    return compute_subgradient(point.x) +
           barrier_ * (trace_weights_ - point.compute_inverse());
  }

  // The smoothed penalty's second derivative in each entry.
  Matrix compute_entry_curvature(const Matrix& x) const {
    return (shift_by_multiplier(x).array().abs() < weights_.array())
        .select(penalty_parameter_, 0);
  }

  // These three move on to a problem that is nearer the true one. The first
  // returns how far that is, in units of the objective.
  double update_multiplier(const Matrix& x) {
    const Matrix change = compute_subgradient(x) - multiplier_;
    multiplier_ += change;
    return compute_inner_product(change,
                                 change.cwiseQuotient(penalty_parameter_));
  }
  void increase_penalty_parameter(double factor) {
    penalty_parameter_ *= factor;
  }
  void set_barrier(double barrier) { barrier_ = barrier; }

 private:
  Matrix shift_by_multiplier(const Matrix& x) const {
    return multiplier_ + penalty_parameter_.cwiseProduct(x);
  }

  Matrix weights_;
  Matrix trace_weights_;
  Matrix penalty_parameter_;
  Matrix multiplier_;
  double barrier_;
};

}  // namespace metaridge

#endif
