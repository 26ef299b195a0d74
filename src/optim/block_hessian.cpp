#include "optim/block_hessian.h"

#include <cmath>
#include <stdexcept>

#include "linalg/cholesky.h"
#include "linalg/vech.h"
#include "optim/nonnegative_qp.h"

namespace metaridge {
namespace {

double get_entry_weight(const std::pair<Index, Index>& entry) {
  return entry.first == entry.second ? 1 : std::sqrt(2.0);
}

}  // namespace

PreconditioningBasis join_preconditioners(const Matrices& grams, Index size) {
  PreconditioningBasis out(Matrix::Identity(size, size));
  for (Matrix* part : {&out.inverse_sqrt_correlation, &out.basis, &out.cobasis})
    part->setZero();
  Index first = 0;
  for (const Matrix& gram : grams) {
    const PreconditioningBasis block(gram);
    const Index k = gram.rows();
    out.scale.segment(first, k) = block.scale;
    out.values.segment(first, k) = block.values;
    out.inverse_sqrt_correlation.block(first, first, k, k) =
        block.inverse_sqrt_correlation;
    out.basis.block(first, first, k, k) = block.basis;
    out.cobasis.block(first, first, k, k) = block.cobasis;
    first += k;
  }
  return out;
}

BlockCoordinates::BlockCoordinates(const std::vector<Index>& block_sizes)
    : block_sizes_(block_sizes) {
  for (const Index size : block_sizes) {
    visit_vech_entries(size, [&](Index /*index*/, Index i, Index j) {
      entries_.emplace_back(matrix_size_ + i, matrix_size_ + j);
    });
    matrix_size_ += size;
  }
}

Vector BlockCoordinates::pack_matrix(const Matrix& x) const {
  Vector out(get_count());
  for (Index k = 0; k < out.size(); ++k) {
    out[k] = get_entry_weight(entries_[k]) *
             x(entries_[k].first, entries_[k].second);
  }
  return out;
}

Matrix BlockCoordinates::unpack_vector(const Vector& packed, Matrix out) const {
  for (Index k = 0; k < packed.size(); ++k) {
    const auto [i, j] = entries_[k];
    out(i, j) = out(j, i) = packed[k] / get_entry_weight(entries_[k]);
  }
  return out;
}

Matrix BlockCoordinates::make_basis_matrix(Index coordinate) const {
  return unpack_vector(Vector::Unit(get_count(), coordinate),
                       Matrix::Zero(matrix_size_, matrix_size_));
}

void BlockCoordinates::visit_basis(
    const std::function<void(const BasisBlock&)>& visit) const {
  BasisBlock block = {0, 0, 0, {}};
  for (const Index size : block_sizes_) {
    visit_vech_entries(size, [&](Index /*index*/, Index i, Index j) {
      check_interrupt();
      block.value.setZero(size, size);
      block.value(i, j) = block.value(j, i) = 1 / get_entry_weight({i, j});
      visit(block);
      ++block.coordinate;
    });
    ++block.index;
    block.first += size;
  }
}

Matrix BlockCoordinates::tabulate_map(
    const std::function<Matrix(const BasisBlock&)>& map_block) const {
  Matrix out = Matrix::Zero(get_count(), get_count());
  Index first = 0;  // the first coordinate of the block
  visit_basis([&](const BasisBlock& block) {
    if (entries_[block.coordinate].first == block.first)
      first = block.coordinate;
    const Matrix image = map_block(block);
    visit_vech_entries(image.rows(), [&](Index index, Index i, Index j) {
      out(first + index, block.coordinate) =
          get_entry_weight({i, j}) * image(i, j);
    });
  });
  return out;
}

BlockHessian::BlockHessian(const BlockCoordinates& coordinates,
                           const Matrices& grams, const Matrix& hessian)
    : HessianApproximation(
          join_preconditioners(grams, coordinates.get_matrix_size())),
      coordinates_(coordinates) {
  // Bounds the step along a direction that the data do not identify.
  constexpr double kRidge = 1e-6;
  const Matrix basis_change =
      coordinates.tabulate_map([&](const BlockCoordinates::BasisBlock& block) {
        return compute_sandwich(block.extract_from(preconditioner_.basis),
                                block.value);
      });
  hessian_ = compute_transposed_sandwich(basis_change, hessian);
  hessian_.diagonal().array() += kRidge;
  if (!is_positive_definite(hessian_)) {
    const Eigendecomposition parts = compute_eigendecomposition(hessian_);
    hessian_ = parts.compose_matrix(parts.values.array().abs() + kRidge);
  }
  const Index size = coordinates.get_matrix_size();
  solve_ = factorise_sum(Matrix::Zero(size, size));
}

// Between blocks, the curvature is 1.
Matrix BlockHessian::apply_to(const Matrix& x) const {
  return coordinates_.unpack_vector(
      compute_product(hessian_, coordinates_.pack_matrix(x)), x);
}

bool BlockHessian::minimise_on_cone(const Matrix& c, Matrix& x,
                                    Matrix& multiplier) const {
  if (!coordinates_.is_diagonal()) return false;
  const Vector point = solve_nonnegative_qp(hessian_, c.diagonal());
  const Vector gradient = compute_product(hessian_, point) - c.diagonal();
  x = point.asDiagonal();
  multiplier =
      Vector((point.array() > 0).select(0, gradient.cwiseMax(0))).asDiagonal();
  return true;
}

Matrix BlockHessian::restrict_to_diagonal() const {
  return coordinates_.is_diagonal()
             ? scale_symmetric(hessian_,
                               preconditioner_.cobasis.diagonal().cwiseAbs2())
             : HessianApproximation::restrict_to_diagonal();
}

LinearMap BlockHessian::factorise_sum(const Matrix& shift) const {
  constexpr double kGrowth = 100;
  Matrix factor;
  const auto try_factorise = [&](double jitter) {
    factor = hessian_;
    for (Index k = 0; k < factor.rows(); ++k) {
      const auto [i, j] = coordinates_.get_entry(k);
      factor(k, k) += shift(i, j) + jitter * hessian_.trace();
    }
    return get_kernels().factorise_cholesky(factor);
  };
  if (!try_factorise(0) &&
      !factorise_with_jitter(kGramRounding, kGrowth, kGrowth, try_factorise)) {
    throw std::overflow_error("the factorisation of the Hessian");
  }
  return [this, factor = std::move(factor), shift](const Matrix& g) {
    Vector packed = coordinates_.pack_matrix(g);
    get_kernels().solve_cholesky(factor, packed);
    return coordinates_.unpack_vector(packed, g.array() / (1 + shift.array()));
  };
}

}  // namespace metaridge
