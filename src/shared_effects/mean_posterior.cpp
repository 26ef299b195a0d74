#include "shared_effects/mean_posterior.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace metaridge {
namespace {

// A basis of the changes of `point` that keep the rank of each block.
Matrix list_free_directions(const ProfiledDeviance& deviance,
                            const CovarianceStructure& structure,
                            const Matrix& point) {
  constexpr double kMinVarianceFraction = 1e-6;
  const PrincipalDirections all = structure.list_principal_directions(point);
  std::vector<Index> free;
  for (std::size_t k = 0; k < all.blocks.size(); ++k) {
    if (all.variances[k] >
        kMinVarianceFraction * deviance.get_sampling_variance(
                                   structure.get_blocks()[all.blocks[k]].stage))
      free.push_back(static_cast<Index>(k));
  }
  return all.directions(Eigen::all, free);
}

// The columns of `directions`, recombined so that `hessian` of the deviance,
// which is in their coordinates, gives each a variance of 1.
Matrix whiten_directions(const Matrix& directions, const Matrix& hessian) {
  constexpr double kCollinearityTolerance = 1e-7;
  return std::sqrt(2.0) * compute_product(directions,
                                          compute_inverse_factor(
                                              hessian, kCollinearityTolerance),
                                          Transpose::right);
}

// Z'V^-1 X cov(beta), up to sign, for each stage: a column for each of its
// columns, and a row for each level of each column of `solved`.
Matrices compute_sensitivities(const ProfiledDeviance& deviance,
                               const Matrix& solved) {
  const EliminationTree& tree = deviance.get_tree();
  Matrices out;
  for (std::size_t s = 0; s < tree.stages.size() && !tree.stages[s].is_fixed;
       ++s) {
    const EliminationStage& stage = tree.stages[s];
    const Matrix rows =
        solved.middleRows(stage.first_column, stage.get_column_count());
    out.push_back(compute_product(
        {rows.data(), stage.width, stage.level_count * solved.cols()},
        deviance.get_covariance_factor(s).inverse, Transpose::left));
  }
  return out;
}

// Which entries of the covariance of some contrasts are differentiated?
enum class Entries { diagonal, all };

// The derivative of those entries over sigma2 along each coordinate of
// `structure`, as a column. A coordinate changes few entries of the
// covariances.
Matrix differentiate_covariance(const Matrices& sensitivities,
                                const CovarianceStructure& structure,
                                Index count, Entries entries) {
  const Index width = entries == Entries::all ? count : 1;
  const Index coordinate_count = structure.get_coordinates().get_count();
  Matrix out = Matrix::Zero(count * width, coordinate_count);
  structure.get_coordinates().visit_basis([&](const BasisBlock& basis) {
    const VarianceBlock& block = structure.get_blocks()[basis.index];
    const Matrix change = block.expand_value(basis.value);
    const View derivative = {out.col(basis.coordinate).data(), count, width};
    const auto get_column = [&](Index j) {
      const Matrix& m = sensitivities[block.stage];
      return ConstView(m.col(block.first + j).data(), m.rows() / count, count);
    };
    for (Index j = 0; j < change.cols(); ++j) {
      for (Index i = 0; i < change.cols(); ++i) {
        if (change(i, j) == 0) continue;
        if (entries == Entries::all) {
          multiply_into(derivative, get_column(i), get_column(j),
                        Transpose::left, {change(i, j), true, true});
        } else {
          as_eigen_map(derivative) +=
              change(i, j) * as_eigen_map(get_column(i))
                                 .cwiseProduct(as_eigen_map(get_column(j)))
                                 .colwise()
                                 .sum()
                                 .transpose();
        }
      }
    }
    if (entries == Entries::all) mirror_lower(derivative);
  });
  return out;
}

// A contrast is a column with an entry for each of the mean's columns.
class ContrastSolver {
 public:
  ContrastSolver(const ProfiledDeviance& deviance,
                 const CovarianceStructure& structure,
                 const Matrix& variance_errors)
      : deviance_(deviance),
        structure_(structure),
        errors_(variance_errors),
        scale_changes_(Vector::Zero(variance_errors.cols() + 1)) {
    if (deviance.has_known_residual_variance()) return;
    const double df = deviance.get_degrees_of_freedom();
    const Vector rates = structure.get_coordinates().pack_matrix(
        structure.collect_gradient(deviance.get_observed_moments()));
    for (Index k = 0; k < errors_.cols(); ++k)
      scale_changes_[k] = -rates.dot(errors_.col(k)) / df;
    scale_changes_[errors_.cols()] = std::sqrt(2 / df);
  }

  // cov(mean) times `contrasts`.
  Matrix multiply_by_covariance(const Matrix& contrasts) const {
    return deviance_.get_residual_variance() *
           solve_equations(contrasts, contrasts.rows()).scaled;
  }

  // How the `entries` of their covariance change with each error, as a column.
  Matrix compute_changes(const Matrix& contrasts, Entries entries) const {
    const Index error_count = errors_.cols();
    const Effects solved = solve_equations(
        contrasts, error_count == 0 ? contrasts.rows()
                                    : deviance_.get_tree().column_count);
    const Matrix covariance = compute_product(
        contrasts, solved.scaled.bottomRows(contrasts.rows()), Transpose::left);
    const Vector values = entries == Entries::all
                              ? Vector(covariance.reshaped())
                              : Vector(covariance.diagonal());
    Matrix out = compute_product(values, scale_changes_, Transpose::right);
    if (error_count > 0) {
      out.leftCols(error_count) += compute_product(
          differentiate_covariance(
              compute_sensitivities(deviance_, solved.spherical), structure_,
              contrasts.cols(), entries),
          errors_);
    }
    out *= deviance_.get_residual_variance();
    return out;
  }

  // Satterthwaite's degrees of freedom of contrasts with these `variances`.
  Vector compute_df(const Matrix& contrasts, const Vector& variances) const {
    return 2 * variances.array().square() /
           compute_changes(contrasts, Entries::diagonal)
               .rowwise()
               .squaredNorm()
               .array();
  }

  // Without the errors of the variances: a contrast's variance is divided among
  // the random factors in proportion to what their effects add to it, and each
  // part has the degrees of freedom of the factor's levels.
  Vector approximate_df(const Matrix& contrasts) const {
    const EliminationTree& tree = deviance_.get_tree();
    const Matrix solved =
        solve_equations(contrasts, tree.column_count).spherical;
    Eigen::ArrayXd sums = Eigen::ArrayXd::Zero(contrasts.cols());
    Eigen::ArrayXd squares = sums;
    for (const EliminationStage& stage : tree.stages) {
      if (stage.is_fixed) break;
      const Eigen::ArrayXd parts =
          solved.middleRows(stage.first_column, stage.get_column_count())
              .colwise()
              .squaredNorm();
      sums += parts;
      squares +=
          parts.square() / static_cast<double>(stage.level_count > 1
                                                   ? stage.level_count - 1
                                                   : stage.width);
    }
    return sums.square() / squares;
  }

 private:
  // The last `row_count` rows of the solution.
  Effects solve_equations(const Matrix& contrasts, Index row_count) const {
    Matrix padded = Matrix::Zero(row_count, contrasts.cols());
    padded.bottomRows(contrasts.rows()) =
        deviance_.get_cholesky().solve_forward(
            {Matrix::Zero(contrasts.rows(), contrasts.cols()), contrasts});
    return deviance_.get_cholesky().solve_backward(std::move(padded));
  }

  const ProfiledDeviance& deviance_;
  const CovarianceStructure& structure_;
  const Matrix& errors_;
  // The change of log sigma2: along its profile for each error, then its own.
  Vector scale_changes_;
};

}  // namespace

std::optional<Matrix> compute_variance_errors(ProfiledDeviance& deviance,
                                              const VarianceEstimate& estimate,
                                              bool is_optimum) {
  // In larger problems the average information is close to the observed.
  constexpr double kMaxDifferencingFlops = 2e7;
  constexpr Index kMaxParameters = 2100;  // a term of 64 columns, and a few
  constexpr double kStep = 1e-4;          // in standard errors
  const CovarianceStructure structure(deviance.get_tree(), estimate.blocks);
  const BlockCoordinates& coordinates = structure.get_coordinates();
  const Iterate& optimum = estimate.fit.solution.iterate;
  Matrix information = estimate.fit.information;
  if (information.size() == 0) {
    if (coordinates.get_count() > kMaxParameters ||
        !std::isfinite(deviance.compute_value(estimate.covariances,
                                              VarianceFloor::derivatives)))
      return std::nullopt;
    information =
        deviance.compute_average_information(structure, optimum.point);
  }
  Matrix free = list_free_directions(deviance, structure, optimum.point);
  if (free.cols() == 0) return free;
  Matrix errors =
      whiten_directions(free, compute_transposed_sandwich(free, information));
  if (!is_optimum || errors.cols() == 0 ||
      static_cast<double>(errors.cols()) * deviance.estimate_flops() >
          kMaxDifferencingFlops)
    return errors;
  Matrix differences(errors.rows(), errors.cols());
  const Vector packed = coordinates.pack_matrix(optimum.point);
  for (Index k = 0; k < errors.cols(); ++k) {
    differences.col(k) =
        compute_variance_gradient(
            deviance, structure,
            coordinates.unpack_vector(packed + kStep * errors.col(k),
                                      optimum.point)) -
        coordinates.pack_matrix(optimum.gradient);
  }
  const Matrix hessian = symmetrise_matrix(
      compute_product(errors, differences, Transpose::left) / kStep);
  return hessian.allFinite() && is_positive_definite(hessian)
             ? whiten_directions(errors, hessian)
             : errors;
}

MeanPosterior compute_mean_posterior(
    const ProfiledDeviance& deviance, const CovarianceStructure& structure,
    const std::optional<Matrix>& variance_errors, Index mean_count,
    const Matrix& coefficient_map) {
  constexpr Index kMaxChangeEntries = Index{1} << 24;  // 128 MB
  const Matrix errors = variance_errors.value_or(Matrix());
  const ContrastSolver solver(deviance, structure, errors);
  const auto compute_df = [&](const Matrix& contrasts,
                              const Vector& variances) {
    return variance_errors ? solver.compute_df(contrasts, variances)
                           : solver.approximate_df(contrasts);
  };
  const Index q = coefficient_map.cols();
  const auto make_units = [&](Index first, Index count) {
    Matrix units = Matrix::Zero(mean_count, count);
    units.middleRows(first, count).setIdentity();
    return units;
  };
  MeanPosterior out = {Matrix(mean_count, mean_count), Vector::Zero(mean_count),
                       Matrix(q * q, 0)};
  visit_column_batches(mean_count, [&](Index first, Index count) {
    out.covariance.middleCols(first, count) =
        solver.multiply_by_covariance(make_units(first, count));
  });
  mirror_lower(out.covariance);
  const Index fixed_count = deviance.get_tree().fixed_count;
  visit_column_batches(fixed_count - q, [&](Index offset, Index count) {
    const Index first = mean_count - fixed_count + offset;
    out.level_df.segment(first, count) =
        compute_df(make_units(first, count),
                   out.covariance.diagonal().segment(first, count));
  });
  if (q == 0) {
    out.covariance_changes.resize(0, errors.cols() + 1);
  } else if (variance_errors &&
             q * q * (errors.cols() + 1) <= kMaxChangeEntries) {
    out.covariance_changes =
        solver.compute_changes(make_units(mean_count - q, q), Entries::all);
  } else {
    const Vector variances =
        compute_sandwich(coefficient_map,
                         out.covariance.bottomRightCorner(q, q))
            .diagonal();
    out.coefficient_df.resize(variances.size());
    visit_column_batches(variances.size(), [&](Index first, Index count) {
      Matrix contrasts = Matrix::Zero(mean_count, count);
      contrasts.bottomRows(q) =
          coefficient_map.middleRows(first, count).transpose();
      out.coefficient_df.segment(first, count) =
          compute_df(contrasts, variances.segment(first, count));
    });
  }
  return out;
}

}  // namespace metaridge
