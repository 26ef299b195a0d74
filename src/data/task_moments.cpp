#include "data/task_moments.h"

#include <utility>

#include "linalg/eigensolver.h"

namespace metaridge {

bool TaskMoments::is_accurate(const Matrix& gram) {
  constexpr double kMaxInflation = 300;
  Matrix inverse = scale_symmetric(gram, compute_unit_scale(gram));
  return get_kernels().invert_cholesky(inverse) &&
         inverse.colwise().squaredNorm().maxCoeff() < kMaxInflation;
}

TaskMoments::TaskMoments(Matrix moments, Index random_count)
    : moments_(std::move(moments)) {
  mirror_lower(moments_);
  const Index p = random_count;
  const Index first = count_vech_entries(p);
  indices_.resize(p + (moments_.rows() - first) / p, p);
  visit_vech_entries(p, [&](Index index, Index i, Index j) {
    indices_(i, j) = indices_(j, i) = index;
  });
  for (Index index = first; index < moments_.rows(); ++index)
    indices_(p + (index - first) / p, (index - first) % p) = index;
}

Matrix TaskMoments::compute_sandwich_sum(const Matrix& middle) const {
  const Index p = indices_.cols();
  Matrix out(p, p);
  // Column j has the moments of all of m with entry j of row k of
  // Z' V^-1 [design y] A.
  Matrix columns(moments_.rows(), middle.rows());
  for (Index k = 0; k < p; ++k) {
    for (Index j = 0; j < middle.rows(); ++j)
      columns.col(j) = moments_.col(indices_(j, k));
    const Matrix mixed = compute_product(columns, middle);
    for (Index i = k; i < p; ++i) {
      double sum = 0;
      for (Index j = 0; j < middle.rows(); ++j) sum += mixed(indices_(j, i), j);
      out(i, k) = out(k, i) = sum;
    }
  }
  return out;
}

Matrix TaskMoments::compute_score_outer_products(const Vector& mean) const {
  Vector weights = Vector::Zero(indices_.rows());
  weights.head(mean.size()) = -mean;
  weights[weights.size() - 1] = 1;
  return compute_sandwich_sum(
      compute_product(weights, weights, Transpose::right));
}

Matrix TaskMoments::compute_vech_gram(const Matrix& basis) const {
  const Index size = count_vech_entries(basis.rows());
  // From vech(S) to vech(B'S B).
  Matrix map(count_vech_entries(basis.cols()), size);
  visit_vech_entries(basis.rows(), [&](Index column, Index k, Index l) {
    visit_vech_entries(basis.cols(), [&](Index row, Index i, Index j) {
      map(row, column) =
          basis(k, i) * basis(l, j) + (k == l ? 0 : basis(l, i) * basis(k, j));
    });
  });
  return compute_sandwich(map, moments_.topLeftCorner(size, size));
}

}  // namespace metaridge
