#include "estimators/stacking/candidates.h"

#include <algorithm>
#include <cmath>

#include "estimators/stacking/diagonal.h"
#include "estimators/stacking/shrinkage.h"
#include "optim/psd_subproblem.h"

namespace metaridge {
namespace {

// Derived from rounding.

constexpr double kMinExplainedFraction = 1e-9;
constexpr SubproblemAccuracy kFullCandidateAccuracy = {0, 1e-8, true, 500};
// Calibrated with bench/default.R.
constexpr double kNullStatistic = 9;
constexpr double kNullStatisticPerEntry = 0.03;
constexpr Index kMinParallelColumns = 16;

Matrix build_diagonal_candidate(const QuadraticExpansion& expansion,
                                const Standardisation& columns,
                                const ColumnPartition& partition) {
  const HessianApproximation& information = *expansion.information;
  // The gradient, carried to the diagonal part of the point.
  const Vector variances =
      partition.average_by_group(expansion.covariance.diagonal());
  const Matrix step = partition.make_diagonal(variances) - expansion.covariance;
  const Matrix gradient =
      step.isZero(0)
          ? expansion.gradient
          : expansion.gradient + information.multiply_untransformed(step);
  return shrink_diagonal(
      {variances, partition.sum_by_group(gradient.diagonal()),
       partition.sum_blocks(information.restrict_to_diagonal()),
       partition.sum_by_group(expansion.gram.diagonal())},
      columns);
}

// Two coefficients that move with a third often move with each other. So the
// covariances are shrunk towards zero, and then towards the multiple of those
// indirect links that explains them best.
Matrix build_sparse_candidate(const Matrix& raw, const Matrix& diagonal,
                              const HessianApproximation& information,
                              const ColumnPartition& partition,
                              const Vector& signed_mask) {
  const Matrix error_variance =
      partition.average_blocks(2 * information.compute_entry_variances());
  const Matrix excess = raw - diagonal;
  Matrix out =
      shrink_covariance_entries(excess, error_variance, partition, signed_mask);
  const Vector sizes =
      diagonal.diagonal() + error_variance.diagonal().cwiseSqrt();
  const Matrix links = partition.zero_diagonal_blocks(out) *
                       sizes.cwiseSqrt().cwiseInverse().asDiagonal();
  Matrix indirect = partition.zero_diagonal_blocks(
      compute_symmetric_product(links, links, Transpose::right));
  const Matrix weighted = indirect.cwiseQuotient(2 * error_variance);
  const double cross_product = compute_inner_product(weighted, excess);
  const double size = compute_inner_product(weighted, indirect);
  // The estimate's errors are skewed, which alone explains a small share.
  const double null_statistic =
      kNullStatistic + kNullStatisticPerEntry * static_cast<double>(raw.size());
  if (cross_product > 0 &&
      cross_product * cross_product > null_statistic * size) {
    indirect *= cross_product / size - null_statistic / cross_product;
    out =
        indirect + shrink_covariance_entries(excess - indirect, error_variance,
                                             partition, signed_mask);
  }
  // Projected in the preconditioning basis, where the errors of all directions
  // are alike.
  const PreconditioningBasis& preconditioner = information.get_preconditioner();
  return preconditioner.inverse_transform_point(
      project_onto_psd_cone(preconditioner.transform_point(out + diagonal)));
}

// In the preconditioning basis the estimate's noise has entries of variance 1,
// so eigenvalues within 2 sqrt(p) of the bulk's centre say nothing. Those
// beyond are corrected for the bias that the noise gives them and their
// vectors.
Matrix build_low_rank_candidate(const Matrix& transformed,
                                const PreconditioningBasis& preconditioner) {
  const Eigendecomposition decomposition =
      compute_eigendecomposition(transformed);
  const Index p = preconditioner.get_size();
  const double prior_mean = std::max(decomposition.values[(p - 1) / 2], 0.0);
  const Eigen::ArrayXd excess =
      (decomposition.values.array() - prior_mean).max(0);
  return preconditioner.inverse_transform_point(decomposition.compose_matrix(
      (excess.square() - 4 * preconditioner.range_mask.sum())
          .max(0)
          .sqrt()
          .matrix()));
}

// `transformed` is the minimiser without the cone.
Matrix build_full_candidate(const QuadraticExpansion& expansion,
                            const Matrix& transformed) {
  const HessianApproximation& information = *expansion.information;
  Matrix point;
  Matrix multiplier;
  if (information.minimise_on_cone(information.apply_to(transformed), point,
                                   multiplier))
    return information.get_preconditioner().inverse_transform_point(point);
  PsdSubproblemSolver subproblem(ErrorNorm::hessian);
  subproblem.set_hessian(expansion.information);
  return subproblem
      .propose_step(expansion.covariance, expansion.gradient, 1,
                    kFullCandidateAccuracy)
      .point;
}

}  // namespace

Matrices build_candidates(const QuadraticExpansion& expansion,
                          const Standardisation& columns) {
  const ColumnPartition partition(columns.groups);
  const HessianApproximation& information = *expansion.information;
  const PreconditioningBasis& preconditioner = information.get_preconditioner();
  const Matrix transformed =
      preconditioner.transform_point(expansion.covariance) -
      information.solve_system(
          preconditioner.transform_gradient(expansion.gradient));
  Matrices out(4);
  out[0] = build_diagonal_candidate(expansion, columns, partition);
  const Matrix raw = preconditioner.inverse_transform_point(transformed);
  // `solve_system` has factorised the information, so from here it is only
  // read.
  const auto build_candidate = [&](Index which) {
    out[which + 1] =
        which == 0 ? build_sparse_candidate(raw, out[0], information, partition,
                                            columns.signed_mask)
        : which == 1 ? build_low_rank_candidate(transformed, preconditioner)
                     : build_full_candidate(expansion, transformed);
  };
  run_parallel_for(3, build_candidate,
                   preconditioner.get_size() >= kMinParallelColumns);
  const double variance =
      compute_inner_product(expansion.covariance, columns.second_moments);
  for (Matrix& candidate : out) {
    candidate.array() *= columns.term_mask.array();
    // With collinear columns, what a candidate explains can be rounding alone.
    if (compute_inner_product(candidate, columns.second_moments) <=
        kMinExplainedFraction * std::max(candidate.trace(), variance)) {
      candidate.setZero();
    }
  }
  return out;
}

}  // namespace metaridge
