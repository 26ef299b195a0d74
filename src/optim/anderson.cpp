#include "optim/anderson.h"

namespace metaridge {
namespace {

// Tikhonov regularisation of the least-squares problem, relative to its
// diagonal.
constexpr double kRegularisation = 1e-10;

ConstView flatten_matrix(const Matrix& a) { return {a.data(), a.size(), 1}; }

}  // namespace

void Anderson::add_entry(const Matrix& iterate, const Matrix& residual,
                         const Matrix& weighted) {
  const Index depth = gram_.rows();
  iterates_.resize(iterate.size(), depth);
  residuals_.resize(residual.size(), depth);
  const Index slot = entry_count_++ % depth;
  copy_into(iterates_.col(slot), flatten_matrix(iterate));
  copy_into(residuals_.col(slot), flatten_matrix(residual));
  multiply_into(gram_.block(0, slot, get_size(), 1),
                residuals_.leftCols(get_size()), flatten_matrix(weighted),
                Transpose::left);
  for (Index i = 0; i < get_size(); ++i) gram_(slot, i) = gram_(i, slot);
}

void Anderson::combine_iterates(Matrix& iterate) const {
  const Index count = get_size();
  Matrix factor = gram_.topLeftCorner(count, count);
  factor.diagonal() *= 1 + kRegularisation;
  Vector weights = Vector::Ones(count);
  const bool is_definite = get_kernels().factorise_cholesky(factor);
  if (is_definite) {
    get_kernels().solve_cholesky(factor, weights);
    weights /= weights.sum();
  }
  if (!is_definite || !weights.allFinite()) {
    weights = Vector::Unit(count, (entry_count_ - 1) % gram_.rows());
  }
  multiply_into({iterate.data(), iterate.size(), 1}, iterates_.leftCols(count),
                weights);
}

}  // namespace metaridge
