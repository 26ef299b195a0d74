#include "optim/factor_descent.h"

#include <cmath>
#include <optional>
#include <utility>

#include "optim/lbfgs_history.h"
#include "optim/line_search.h"
#include "optim/woodbury_preconditioner.h"

namespace metaridge {
namespace {

// Steps and gradients are in the coordinates of the axes, where the Hessian is
// nearly diagonal.
class FactorDescent {
 public:
  FactorDescent(FactorObjective& objective, const Matrix& axes, Matrix& factor)
      : objective_(objective),
        axes_(axes),
        factor_(factor),
        value_(evaluate_at(factor)) {}

  void run_iterations(const Vector& axis_gradients,
                      const std::function<double()>& get_allowed_error) {
    const Matrix weights = compute_inverse_curvatures(axis_gradients);
    const auto precondition = [&](const Matrix& g) -> Matrix {
      return woodbury_ ? (*woodbury_)(g) : g.cwiseProduct(weights);
    };
    LbfgsHistory history(kDepth);
    Matrix gradient = compute_gradient(factor_);
    double min_decrement = 0;
    for (int iteration = 0; iteration < kMaxSteps; ++iteration) {
      check_interrupt();
      if (iteration == kDiagonalSteps) {
        if (try_woodbury(axis_gradients)) history = LbfgsHistory(kDepth);
      } else if (woodbury_ && iteration % kWoodburyInterval == 0) {
        if (iteration >= kMaxStepsWithWoodbury) return;
        woodbury_->factorise_at(factor_, objective_.compute_entry_curvatures());
      }
      Matrix step = -history.solve_system(gradient, precondition);
      // About twice the excess of the value, which bounds the squared error.
      const double decrement = -compute_inner_product(gradient, step);
      if (iteration == 0) min_decrement = kDecrementReduction * decrement;
      if (!(decrement > min_decrement) ||
          (iteration >= kMinSteps && iteration % kCheckInterval == 0 &&
           std::sqrt(decrement) <= get_allowed_error()))
        return;
      Matrix next_gradient;
      if (!search_line(decrement, step, next_gradient)) return;
      history.add_entry(std::move(step), next_gradient - gradient,
                        precondition);
      gradient = std::move(next_gradient);
    }
  }

 private:
  // Calibrated with bench/tuning.R. They affect the iteration count alone.
  static constexpr std::size_t kDepth = 10;
  static constexpr int kMinSteps = 3;
  static constexpr int kMaxSteps = 300;
  static constexpr int kCheckInterval = 3;
  static constexpr double kDecrementReduction = 3e-4;
  static constexpr double kRidge = 0.01;
  static constexpr int kDiagonalSteps = 30;
  static constexpr int kWoodburyInterval = 5;
  static constexpr int kMaxStepsWithWoodbury = 90;
  static constexpr Index kMaxWoodburyEntriesPerRow = 30;
  static constexpr double kWoodburyRidge = 1e-4;
  // Below this relative decrement, differences of values are mostly rounding.
  static constexpr double kTrapezoidDecrement = 1e-9;

  double evaluate_at(const Matrix& factor) {
    return objective_.evaluate_at(
        compute_lower_product(factor, factor, Transpose::right));
  }

  Matrix compute_gradient(const Matrix& factor) const {
    return compute_product(
        axes_, compute_product(objective_.get_gradient(), Matrix(2 * factor)),
        Transpose::left);
  }

  // With the gradient G and the curvatures C, the Hessian maps a step D to
  // 2 G D + 2 (C o (F D' + D F')) F. Inverts about half of its diagonal.
  Matrix compute_inverse_curvatures(const Vector& axis_gradients) const {
    Matrix entries = objective_.compute_entry_curvatures();
    entries.diagonal() *= 2;
    const Matrix squares = factor_.cwiseAbs2();
    const Matrix curvatures =
        compute_product(Matrix(axes_.cwiseAbs2()),
                        compute_product(entries, squares), Transpose::left);
    const double ridge =
        kRidge * axis_gradients.mean() + kEpsilon * squares.mean();
    return ((curvatures.colwise() + axis_gradients).array() + ridge).inverse();
  }

  // Where few entries have curvature, the Hessian is far from diagonal: the
  // eigenvalues of the gradient then range over many orders of magnitude.
  bool try_woodbury(const Vector& axis_gradients) {
    const Matrix entries = objective_.compute_entry_curvatures();
    const double ridge = kWoodburyRidge * axis_gradients.mean();
    if (!(ridge > 0) || (entries.array() > 0).count() >
                            kMaxWoodburyEntriesPerRow * entries.rows())
      return false;
    woodbury_.emplace(axes_, axis_gradients.array() + ridge);
    if (!woodbury_->factorise_at(factor_, entries)) woodbury_.reset();
    return woodbury_.has_value();
  }

  // Backtracks along `step`, and replaces it by the step taken.
  bool search_line(double decrement, Matrix& step, Matrix& next_gradient) {
    const bool is_near_optimum =
        decrement < kTrapezoidDecrement * std::abs(value_);
    const Matrix direction = compute_product(axes_, step);
    Matrix next;
    double value = 0;
    const double length = search_step_length(
        decrement, is_near_optimum,
        [&](double trial_length) {
          next = factor_ + trial_length * direction;
          value = evaluate_at(next);
          return value - value_;
        },
        [&] {
          next_gradient = compute_gradient(next);
          return compute_inner_product(next_gradient, step);
        });
    if (length == 0) {
      evaluate_at(factor_);
      return false;
    }
    if (!is_near_optimum) next_gradient = compute_gradient(next);
    step *= length;
    factor_ = std::move(next);
    value_ = value;
    return true;
  }

  FactorObjective& objective_;
  const Matrix& axes_;
  Matrix& factor_;
  double value_;
  std::optional<WoodburyPreconditioner> woodbury_;
};

}  // namespace

void minimise_over_factor(FactorObjective& objective, const Matrix& axes,
                          const Vector& axis_gradients,
                          const std::function<double()>& get_allowed_error,
                          Matrix& factor) {
  FactorDescent descent(objective, axes, factor);
  if (factor.cols() > 0)
    descent.run_iterations(axis_gradients, get_allowed_error);
}

}  // namespace metaridge
