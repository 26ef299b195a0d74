#include "estimators/task_operator.h"

#include <utility>

#include "linalg/vech.h"
#include "optim/conjugate_gradient.h"
#include "passes/sandwich.h"
#include "passes/trace_moments.h"
#include "passes/vech_gram.h"
#include "runtime/limits.h"

namespace metaridge {
namespace {

double estimate_pass_flops(const TaskStatistics& statistics, Index size) {
  return 5 * static_cast<double>(size * size) * statistics.reduced_row_count;
}

}  // namespace

bool should_form_hessian(const TaskStatistics& statistics, Index size,
                         HessianChoice choice, int pass_count) {
  // Calibrated with bench/solvers.R. The solver's own work is put at 300 p^3
  // flops for each pass without H, and at 4000 m^2 in all with it.
  constexpr Index kMaxAlwaysDenseColumns = 32;
  constexpr int kMinPasses = 12;
  constexpr double kMatrixFreeSolverCost = 300;
  constexpr double kDenseSolverCost = 4000;
  if (choice == HessianChoice::matrix_free || size > kMaxDenseHessianColumns)
    return false;
  if (choice == HessianChoice::dense || size <= kMaxAlwaysDenseColumns)
    return true;
  const auto p = static_cast<double>(size);
  const auto m = static_cast<double>(count_vech_entries(size));
  const double pass_flops =
      estimate_pass_flops(statistics, size) + kMatrixFreeSolverCost * p * p * p;
  return pass_count > kMinPasses &&
         pass_count * pass_flops >
             m * m * (statistics.task_count + 2 * m + kDenseSolverCost);
}

std::shared_ptr<const HessianApproximation> build_task_hessian(
    const TaskSet& tasks, const Matrix& gram, bool is_dense, double weight,
    const Matrix& map, BasisKind kind) {
  PreconditioningBasis preconditioner(
      map.size() == 0 ? gram : compute_transposed_sandwich(map, gram), kind);
  Matrix basis = preconditioner.basis * preconditioner.range_mask.asDiagonal();
  if (map.size() > 0) basis = compute_product(map, basis);
  if (is_dense)
    return std::make_shared<DenseHessian>(
        std::move(preconditioner), tasks.run_pass(VechGramPass{basis}), weight);
  const auto moments = tasks.run_pass(TraceMomentsPass{
      compute_symmetric_product(basis, basis, Transpose::right)});
  return std::make_shared<KroneckerHessian>(std::move(preconditioner),
                                            weight * moments.trace_of_square,
                                            weight * moments.square_of_trace);
}

TaskOperator::TaskOperator(TaskSet tasks, Matrix gram, HessianChoice choice,
                           double weight, Matrix map)
    : tasks_(std::move(tasks)),
      gram_(std::move(gram)),
      choice_(choice),
      weight_(weight),
      map_(std::move(map)) {}

std::shared_ptr<const HessianApproximation> TaskOperator::get_hessian() {
  const Index size = map_.size() == 0 ? gram_.rows() : map_.cols();
  const bool is_dense =
      should_form_hessian(tasks_.get_statistics(), size, choice_, pass_count_);
  if (!hessian_ || is_dense != is_dense_) {
    is_dense_ = is_dense;
    hessian_ = build_task_hessian(tasks_, gram_, is_dense, weight_, map_);
  }
  return hessian_;
}

Matrix TaskOperator::apply_to(const Matrix& x) {
  if (is_dense_) return hessian_->multiply_untransformed(x);
  ++pass_count_;
  if (map_.size() == 0) return weight_ * tasks_.run_pass(SandwichPass{x});
  return weight_ *
         compute_transposed_sandwich(
             map_, tasks_.run_pass(SandwichPass{compute_sandwich(map_, x)}));
}

double TaskOperator::estimate_product_flops() const {
  return estimate_pass_flops(tasks_.get_statistics(), gram_.rows());
}

bool TaskOperator::is_identified() {
  const HessianApproximation& hessian = *get_hessian();
  return !hessian.is_singular() &&
         tasks_.get_statistics().moment_count >=
             static_cast<double>(
                 count_vech_entries(hessian.get_preconditioner().get_size()));
}

ResidualProjection project_residual_variance(const WhitenedTasks& tasks,
                                             const Matrix& mask,
                                             HessianChoice choice) {
  // The error of the information is the square of this tolerance.
  constexpr double kTolerance = 1e-4;
  constexpr int kMaxIterations = 200;
  const WhitenedSums& sums = tasks.get_sums();
  TaskOperator information(tasks, tasks.get_random_gram(), choice);
  const auto hessian = information.get_hessian();
  const PreconditioningBasis& basis = hessian->get_preconditioner();
  const Matrix covariance = solve_conjugate_gradient(
      [&](const Matrix& x) -> Matrix {
        return mask.cwiseProduct(information.apply_to(x));
      },
      [&](const Matrix& g) -> Matrix {
        return mask.cwiseProduct(basis.inverse_transform_point(
            hessian->solve_system(basis.transform_gradient(g))));
      },
      mask.cwiseProduct(sums.cross_information), kTolerance, kMaxIterations);
  return {covariance,
          sums.residual_information -
              compute_inner_product(covariance, sums.cross_information)};
}

}  // namespace metaridge
