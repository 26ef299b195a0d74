#include "families/task_gradient.h"

#include <cmath>

#include "families/row_gradient.h"

namespace metaridge {

TaskGradient::TaskGradient(const FamilyDeviancePass& pass,
                           FamilyDeviancePass::Result& sums)
    : approximation_(pass.approximation),
      differentiates_factor_(pass.differentiates_factor),
      rule_(pass.node_count),
      sums_(sums),
      scores_(pass.model.map.cols(), 2) {
  for (FamilyPartSums& part : sums.parts)
    score_products_.emplace_back(part.score_products, kAdd);
}

// Adaptive Gauss-Hermite quadrature at the nodes u = mode + L^-T z. The
// gradient is exact: it follows the nodes as the mode and L move.
double TaskGradient::differentiate_quadrature(TaskSites& task, double& deviance,
                                              Matrix& factor_gradient) const {
  const Index p = task.effects.size();
  const Index n = task.design.cols;
  const Index size = rule_.nodes.size();
  const ConstView random = task.design.slice_rows(0, p);
  const Vector slopes = task.map_array(kCurvatureSlope);
  const double log_determinant = task.get_log_determinant();
  // Sums over the nodes, weighted by the posterior, of (1, z) times each of:
  // the rows' scores; and minus half the gradient in u.
  Matrix row_moments = Matrix::Zero(n, p + 1);
  Matrix effect_moments = Matrix::Zero(p, p + 1);
  double mass = 0;
  double dispersion_sum = 0;
  Vector node = Vector::Ones(p + 1);
  const ConstView z = ConstView(node).slice_rows(1, p);
  Vector effects(p);
  const auto node_count = static_cast<Index>(std::pow(size, p));
  for (Index k = 0; k < node_count; ++k) {
    double weight = 1;
    for (Index j = 0, rest = k; j < p; ++j, rest /= size) {
      node[j + 1] = rule_.nodes[rest % size];
      weight *= rule_.weights[rest % size];
    }
    effects = task.effects;
    multiply_into(effects, task.inverse_factor, z, Transpose::left, kAdd);
    task.map_array(kPredictorStep) = task.map_array(kPredictor);
    multiply_into(task.view_arrays(kPredictorStep), task.whitened, z,
                  Transpose::left, kAdd);
    get_kernels().evaluate_link(
        task.describe_rows(kPredictorStep, kNextScore, kNextCurvature));
    weight *= std::exp(task.map_array(kLogLikelihood).sum() +
                       (deviance - log_determinant + node.squaredNorm() - 1 -
                        effects.squaredNorm()) /
                           2);
    if (weight == 0) continue;
    mass += weight;
    multiply_into(row_moments, task.view_arrays(kNextScore), node,
                  Transpose::right, {weight, true, false});
    multiply_into(effect_moments, effects, node, Transpose::right,
                  {-weight, true, false});
    for (Index i = 0; task.has_dispersion() && i < n; ++i) {
      dispersion_sum +=
          weight * task.get_array(kWeight)[i] *
          compute_row_terms(task, i, task.get_array(kPredictorStep)[i])
              .log_likelihood;
    }
  }
  deviance -= 2 * std::log(mass);
  row_moments /= mass;
  effect_moments /= mass;
  multiply_into(effect_moments, task.spherical_design, row_moments,
                Transpose::none, kAdd);
  const Matrix moments =
      -2 * compute_product(task.inverse_factor, effect_moments);

  // The derivative in A is L^-T middle L^-1.
  Matrix middle = -moments.rightCols(p).transpose() / 2;
  mirror_lower(middle);
  middle.diagonal().array() += 1;
  const Matrix multiplied = compute_product(middle, task.whitened);
  auto gradient = task.map_array(kPredictorGradient);
  for (Index i = 0; i < n; ++i) {
    task.get_array(kVariance)[i] =
        multiplied.col(i).dot(as_eigen_map(task.whitened).col(i));
    gradient[i] = slopes[i] * task.get_array(kVariance)[i];
  }
  const Vector projection =
      moments.col(0) +
      compute_product(task.whitened, task.view_arrays(kPredictorGradient));
  multiply_into(task.view_arrays(kPredictorStep), task.whitened, projection,
                Transpose::left);
  gradient -= task.map_array(kCurvature) * task.map_array(kPredictorStep) +
              2 * row_moments.col(0).array();

  Matrix whitened_terms = -2 * row_moments.rightCols(p);
  for (Index i = 0; i < n; ++i) {
    whitened_terms.row(i) +=
        (2 * task.get_array(kCurvature)[i] * multiplied.col(i) +
         task.get_array(kScore)[i] * projection)
            .transpose();
  }
  Matrix row_terms = compute_product(whitened_terms, task.inverse_factor);
  multiply_into(row_terms, task.view_arrays(kPredictorGradient), task.effects,
                Transpose::right, kAdd);
  multiply_into(factor_gradient, random, row_terms, Transpose::none, kAdd);
  return differentiate_at_mode(task, 0) - 2 * dispersion_sum / mass;
}

void TaskGradient::add_task(TaskSites& task, double deviance,
                            std::size_t part_index) {
  FamilyPartSums& part = sums_.parts[part_index];
  if (!differentiates_factor_) task.add_whitened_gram(task.design, part.gram);
  add_count_terms(task, sums_);
  sums_.dispersion_gradient +=
      approximation_ == Approximation::quadrature
          ? differentiate_quadrature(task, deviance, part.score_products)
          : differentiate_rows(task, approximation_);
  sums_.deviance += deviance;
  multiply_into(scores_, task.design, task.view_arrays(kScore, 2));
  part.mean_gradient += scores_.col(1);
  part.task_count += 1;
  if (approximation_ == Approximation::quadrature) return;
  if (differentiates_factor_)
    return task.add_factor_gradient(part.score_products);
  scores_.col(1) += scores_.col(0);
  score_products_[part_index].add_term(scores_.col(1).data(),
                                       scores_.col(0).data());
}

void TaskGradient::complete_sums() {
  for (OuterProductSum& products : score_products_) products.flush_terms();
}

}  // namespace metaridge
