// The limited-memory BFGS approximation of an inverse Hessian.
#ifndef METARIDGE_OPTIM_LBFGS_HISTORY_H
#define METARIDGE_OPTIM_LBFGS_HISTORY_H

#include <deque>
#include <utility>
#include <vector>

#include "linalg/dense.h"

namespace metaridge {

// Recent steps with their changes of the gradient. `precondition` maps a
// gradient to a step, up to a scale that the last entry determines.
class LbfgsHistory {
 public:
  explicit LbfgsHistory(std::size_t depth) : depth_(depth) {}

  // Drops the oldest entries beyond `depth`.
  void set_depth(std::size_t depth) {
    depth_ = depth;
    if (pairs_.size() > depth) pairs_.resize(depth);
  }

  template <typename Preconditioner>
  void add_entry(Matrix step, Matrix change,
                 const Preconditioner& precondition) {
    const double directional_curvature = compute_inner_product(step, change);
    if (!(directional_curvature > 0)) return;
    scale_ = directional_curvature /
             compute_inner_product(change, precondition(change));
    if (pairs_.size() == depth_) pairs_.pop_back();
    pairs_.push_front(
        {std::move(step), std::move(change), directional_curvature});
  }

  template <typename Preconditioner>
  Matrix solve_system(Matrix gradient,
                      const Preconditioner& precondition) const {
    std::vector<double> coefficients;
    for (const Pair& pair : pairs_) {
      coefficients.push_back(compute_inner_product(pair.step, gradient) /
                             pair.directional_curvature);
      gradient -= coefficients.back() * pair.change;
    }
    Matrix out = scale_ * precondition(gradient);
    for (std::size_t i = pairs_.size(); i-- > 0;) {
      const Pair& pair = pairs_[i];
      out += (coefficients[i] - compute_inner_product(pair.change, out) /
                                    pair.directional_curvature) *
             pair.step;
    }
    return out;
  }

  // For a change of coordinates that is orthogonal on those that remain.
  template <typename LinearMap>
  void transform_entries(const LinearMap& map) {
    std::deque<Pair> pairs;
    for (const Pair& pair : pairs_) {
      Pair next = {map(pair.step), map(pair.change), 0};
      next.directional_curvature =
          compute_inner_product(next.step, next.change);
      if (next.directional_curvature > 0) pairs.push_back(std::move(next));
    }
    pairs_ = std::move(pairs);
  }

 private:
  struct Pair {
    Matrix step;
    Matrix change;
    double directional_curvature;
  };
  std::size_t depth_;
  std::deque<Pair> pairs_;
  double scale_ = 0.5;
};

}  // namespace metaridge

#endif
