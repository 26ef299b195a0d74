#include "optim/sparse_projection.h"

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "optim/factor_descent.h"

namespace metaridge {
namespace {

// Calibrated with bench/tuning.R. They affect the iteration count alone.
constexpr int kMaxProjectionRounds = 20;
constexpr double kDescentErrorFraction = 0.5;
constexpr double kErrorTightening = 0.3;
constexpr double kMinPrimalRankRatio = 2;
constexpr double kMinPrimalDensity = 0.7;
constexpr int kMaxMultiplierUpdates = 4;
constexpr double kInitialLagrangianPenalty = 20;
constexpr double kMaxLagrangianPenalty = 1e5;
constexpr double kLagrangianPenaltyGrowth = 4;
constexpr double kMinInfeasibilityReduction = 0.5;
constexpr double kMaxErrorGrowth = 5;
constexpr double kMaxShiftRatio = 2;

// The t with t = weight * sum of max(values - t, 0), by Newton's method, which
// ends once the set of positive terms repeats.
double solve_trace_shift(const Vector& values, double weight) {
  double shift = 0;
  for (Index previous_count = values.size() + 1;;) {
    const auto is_positive = values.array() > shift;
    const Index count = is_positive.count();
    if (count >= previous_count) return shift;
    shift = weight * is_positive.select(values, 0).sum() /
            (1 + weight * static_cast<double>(count));
    previous_count = count;
  }
}

// The eigendecomposition of `a`, in no particular order. Only the rows with an
// off-diagonal entry are decomposed.
Eigendecomposition decompose_coupled_rows(const Matrix& a) {
  std::vector<Index> coupled;
  for (Index j = 0; j < a.cols(); ++j) {
    if ((a.col(j).array() != 0).count() > (a(j, j) != 0 ? 1 : 0))
      coupled.push_back(j);
  }
  const Eigendecomposition block =
      compute_eigendecomposition(a(coupled, coupled));
  Eigendecomposition out = {a.diagonal(), Matrix::Identity(a.rows(), a.rows())};
  out.values(coupled) = block.values;
  out.vectors(coupled, coupled) = block.vectors;
  return out;
}

// The greatest <A, y> - psi(y) - ridge |y|^2 / 2 up to a constant, where psi is
// the objective without the cone. Its gradient in A is the maximiser y.
class ConjugateObjective : public FactorObjective {
 public:
  ConjugateObjective(const SparseProjectionProblem& problem, double ridge)
      : problem_(problem), shrinkage_(1 / (1 + ridge)) {}

  double evaluate_at(Matrix product) override {
    point_ = std::move(product);
    const Index p = point_.rows();
    double squares = 0;
    for (Index j = 0; j + 1 < p; ++j) {
      auto column = point_.col(j).tail(p - j - 1);
      const auto limit = problem_.thresholds.col(j).tail(p - j - 1);
      const auto sum = column + problem_.target.col(j).tail(p - j - 1);
      column = shrinkage_ * (sum - sum.cwiseMin(limit).cwiseMax(-limit));
      squares += column.squaredNorm();
    }
    mirror_lower(point_);
    return squares / shrinkage_ + set_diagonal();
  }
  const Matrix& get_gradient() const override { return point_; }
  Matrix compute_entry_curvatures() const override {
    Matrix out = shrinkage_ * (point_.array() != 0).cast<double>();
    out.diagonal().setConstant(problem_.fixed_diagonal.size() > 0 ? 0
                                                                  : shrinkage_);
    return out;
  }

 private:
  // Replaces the diagonal of A by that of y, and returns its part of the value.
  double set_diagonal() {
    if (problem_.fixed_diagonal.size() > 0) {
      const double value = problem_.fixed_diagonal.dot(point_.diagonal());
      point_.diagonal() = problem_.fixed_diagonal;
      return value;
    }
    const Vector free = point_.diagonal() + problem_.target.diagonal();
    const double shift =
        solve_trace_shift(free, shrinkage_ * problem_.trace_weight);
    point_.diagonal() = shrinkage_ * (free.array() - shift).max(0);
    return (point_.diagonal().squaredNorm() / shrinkage_ +
            shift * point_.trace()) /
           2;
  }

  const SparseProjectionProblem& problem_;
  double shrinkage_;
  Matrix point_;
};

// The augmented Lagrangian of y = F F', minimised over y. Its gradient is the
// next multiplier, Z + penalty (F F' - y). A fixed diagonal is met by scaling
// the rows of F, and the diagonal of Z then follows from Z y = 0.
class AugmentedLagrangian : public FactorObjective {
 public:
  AugmentedLagrangian(const SparseProjectionProblem& problem,
                      const Matrix& multiplier, double penalty)
      : diagonal_(problem.fixed_diagonal),
        penalty_(penalty),
        conjugate_(problem, penalty),
        multiplier_(multiplier) {}

  double evaluate_at(Matrix product) override {
    mirror_lower(product);
    Vector scale = Vector::Ones(product.rows());
    if (diagonal_.size() > 0) {
      scale = compute_unit_scale(product).cwiseProduct(diagonal_.cwiseSqrt());
      product = scale_symmetric(product, scale);
    }
    next_multiplier_ = multiplier_ + penalty_ * product;
    const double value = (compute_inner_product(multiplier_, product) +
                          compute_inner_product(next_multiplier_, product)) /
                             2 -
                         conjugate_.evaluate_at(next_multiplier_);
    next_multiplier_ -= penalty_ * conjugate_.get_gradient();
    for (Index j = 0; j < diagonal_.size(); ++j) {
      next_multiplier_(j, j) -=
          next_multiplier_.col(j).dot(product.col(j)) / diagonal_[j];
    }
    gradient_ = scale_symmetric(next_multiplier_, scale);
    product_ = std::move(product);
    return value;
  }
  const Matrix& get_gradient() const override { return gradient_; }
  Matrix compute_entry_curvatures() const override {
    Matrix out = penalty_ *
                 (1 - penalty_ * conjugate_.compute_entry_curvatures().array());
    out.diagonal().head(diagonal_.size()).setZero();
    return out;
  }
  const Matrix& get_next_multiplier() const { return next_multiplier_; }
  double compute_infeasibility() const {
    return (product_ - conjugate_.get_gradient()).norm();
  }

 private:
  const Vector& diagonal_;
  double penalty_;
  ConjugateObjective conjugate_;
  const Matrix& multiplier_;
  Matrix product_;
  Matrix next_multiplier_;
  Matrix gradient_;
};

class ProjectionSolver {
 public:
  ProjectionSolver(const SparseProjectionProblem& problem, DualIterate& dual)
      : problem_(problem), dual_(dual), conjugate_(problem, 0) {
    update_multiplier();
  }

  const Matrix& get_point() const { return conjugate_.get_gradient(); }

  // Improves Z through the factor of the lower rank, and takes a projected
  // gradient step. Returns the length of that step.
  double run_round(const std::function<double()>& get_allowed_error) {
    if (!has_diverged_ && is_primal_cheaper()) {
      descend_primal(get_allowed_error());
    } else if (dual_.factor.cols() > 0) {
      minimise_over_factor(conjugate_, dual_.axes.vectors,
                           (-dual_.axes.values).cwiseMax(0), get_allowed_error,
                           dual_.factor);
      update_multiplier();
    }
    const Matrix previous = std::move(multiplier_);
    dual_.axes = decompose_coupled_rows(previous - get_point());
    dual_.factor = dual_.axes.compose_factor(dual_.axes.values);
    update_multiplier();
    const double length = (multiplier_ - previous).norm();
    min_length_ = std::min(min_length_, length);
    if (length > kMaxErrorGrowth * min_length_) has_diverged_ = true;
    return length;
  }

  SparseProjection collect_result(bool is_feasible) const {
    const Matrix& point = get_point();
    SparseProjection out = {
        is_feasible
            ? restore_feasibility(point, problem_.fixed_diagonal.size() > 0)
            : point,
        problem_.target + multiplier_ - point, multiplier_};
    out.entry_multiplier.diagonal().array() -=
        problem_.trace_weight * point.trace();
    out.slack = compute_inner_product(multiplier_, out.point) +
                out.entry_multiplier.diagonal().dot(point.diagonal() -
                                                    out.point.diagonal());
    return out;
  }

 private:
  void update_multiplier() {
    multiplier_ =
        compute_symmetric_product(dual_.factor, dual_.factor, Transpose::right);
    conjugate_.evaluate_at(multiplier_);
  }

  // Each zero of y is a constraint on F, which worsens its conditioning.
  bool is_primal_cheaper() const {
    const auto rank =
        static_cast<double>((dual_.axes.values.array() < 0).count());
    return rank > 0 &&
           static_cast<double>(dual_.factor.cols()) >
               kMinPrimalRankRatio * rank &&
           static_cast<double>((get_point().array() != 0).count()) >
               kMinPrimalDensity * static_cast<double>(get_point().size());
  }

  // The method of multipliers, on a factor F of y.
  void descend_primal(double allowed_error) {
    Matrix factor = dual_.axes.compose_factor(-dual_.axes.values);
    for (Index i = 0; i < problem_.fixed_diagonal.size(); ++i) {
      factor.row(i) =
          factor.row(i).normalized() * std::sqrt(problem_.fixed_diagonal[i]);
    }
    const double goal = kErrorTightening * allowed_error;
    double infeasibility = kInfinity;
    for (int update = 0; update < kMaxMultiplierUpdates && infeasibility > goal;
         ++update) {
      AugmentedLagrangian lagrangian(problem_, multiplier_, penalty_);
      minimise_over_factor(
          lagrangian, dual_.axes.vectors, dual_.axes.values.cwiseMax(0),
          [&] {
            return goal * std::sqrt(kInitialLagrangianPenalty / penalty_);
          },
          factor);
      multiplier_ = lagrangian.get_next_multiplier();
      const double previous =
          std::exchange(infeasibility, lagrangian.compute_infeasibility());
      if (infeasibility > kMinInfeasibilityReduction * previous) {
        penalty_ = std::min(kLagrangianPenaltyGrowth * penalty_,
                            kMaxLagrangianPenalty);
      }
    }
    conjugate_.evaluate_at(multiplier_);
  }

  const SparseProjectionProblem& problem_;
  DualIterate& dual_;
  ConjugateObjective conjugate_;  // the dual objective, last evaluated at Z
  Matrix multiplier_;             // Z
  double penalty_ = kInitialLagrangianPenalty;
  double min_length_ = kInfinity;  // of the projected gradient steps
  // A large penalty can amplify the errors of F. The dual descent is monotone.
  bool has_diverged_ = false;
};

}  // namespace

SparseProjection project_with_penalty(const SparseProjectionProblem& problem,
                                      const Matrix& start, double min_norm,
                                      const SubproblemAccuracy& accuracy,
                                      DualIterate& dual) {
  ProjectionSolver solver(problem, dual);
  const Matrix& point = solver.get_point();
  const auto get_norm = [&] { return std::max(point.norm(), min_norm); };
  const auto get_allowed_error = [&] {
    return std::max(accuracy.tolerance * get_norm(),
                    accuracy.forcing * (point - start).norm());
  };
  // The shift into the cone moves the diagonal entries of about as many rows as
  // a row has entries.
  const double row_entry_count =
      static_cast<double>((point.array() != 0).count()) /
      static_cast<double>(point.rows());
  double fraction =
      accuracy.feasible ? 1 / std::sqrt(std::max(row_entry_count, 1.0)) : 1;
  const int round_count =
      std::min(kMaxProjectionRounds, accuracy.max_iterations);
  for (int round = 1; round <= round_count; ++round) {
    const double error = solver.run_round(
        [&] { return kDescentErrorFraction * fraction * get_allowed_error(); });
    const double allowed_error = get_allowed_error();
    if (error > fraction * allowed_error) continue;
    SparseProjection out = solver.collect_result(accuracy.feasible);
    if (!accuracy.feasible ||
        (2 * std::abs(out.slack) <= allowed_error * get_norm() &&
         (out.point - point).norm() <= kMaxShiftRatio * allowed_error))
      return out;
    fraction *= kErrorTightening;
  }
  SparseProjection out = solver.collect_result(accuracy.feasible);
  out.converged = false;
  return out;
}

Matrix restore_feasibility(const Matrix& entries, bool is_diagonal_fixed) {
  const Vector used = (entries.array() != 0).colwise().any().cast<double>();
  Matrix padded = entries;
  padded.diagonal().array() +=
      (1 - used.array()) * entries.diagonal().maxCoeff();
  if (is_positive_definite(padded)) return entries;
  // Both shifts dominate the negative part of `entries`. The sums of its rows
  // are the smaller where its eigenvectors are localised.
  const Eigendecomposition parts = compute_eigendecomposition(padded);
  const Vector uniform = std::max(-parts.values[0], 0.0) * used;
  const Vector row_sums = parts.compose_matrix(-parts.values)
                              .cwiseAbs()
                              .rowwise()
                              .sum()
                              .cwiseProduct(used);
  Matrix out = entries;
  out.diagonal() += row_sums.norm() < uniform.norm() ? row_sums : uniform;
  if (!is_diagonal_fixed) return out;
  return scale_symmetric(
      out, entries.diagonal().cwiseQuotient(out.diagonal()).cwiseSqrt());
}

}  // namespace metaridge
