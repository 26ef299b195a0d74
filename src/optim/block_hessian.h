// A dense Hessian for several positive semidefinite matrices at once. They are
// the diagonal blocks of one matrix, which is positive semidefinite when they
// all are. The entries between blocks stay zero because their gradient is zero.
#ifndef METARIDGE_OPTIM_BLOCK_HESSIAN_H
#define METARIDGE_OPTIM_BLOCK_HESSIAN_H

#include <utility>
#include <vector>

#include "optim/hessian.h"

namespace metaridge {

// Orthonormal coordinates for the symmetric block-diagonal matrices.
class BlockCoordinates {
 public:
  explicit BlockCoordinates(const std::vector<Index>& block_sizes);

  Index get_count() const { return static_cast<Index>(entries_.size()); }
  Index get_matrix_size() const { return matrix_size_; }
  // The row and the column of a coordinate. Blocks are in order.
  const std::pair<Index, Index>& get_entry(Index coordinate) const {
    return entries_[coordinate];
  }
  Vector pack_matrix(const Matrix& x) const;
  // Writes the diagonal blocks of `out`, and returns it.
  Matrix unpack_vector(const Vector& packed, Matrix out) const;
  Matrix make_basis_matrix(Index coordinate) const;
  // Is every block a scalar?
  bool is_diagonal() const { return get_count() == matrix_size_; }

  // The one block of a coordinate's basis matrix that is not zero.
  struct BasisBlock {
    Index coordinate;
    std::size_t index;  // of the block
    Index first;        // its first row and column
    Matrix value;

    Matrix extract_from(const Matrix& x) const {
      return x.block(first, first, value.rows(), value.rows());
    }
  };
  // Calls `visit` for each coordinate in order.
  void visit_basis(const std::function<void(const BasisBlock&)>& visit) const;
  // The matrix, in these coordinates, of a linear map that acts within blocks.
  Matrix tabulate_map(
      const std::function<Matrix(const BasisBlock&)>& map_block) const;

 private:
  std::vector<Index> block_sizes_;
  std::vector<std::pair<Index, Index>> entries_;
  Index matrix_size_ = 0;
};

// Block by block, so that transformed matrices have the same blocks. `size` is
// the sum of those of `grams`.
PreconditioningBasis join_preconditioners(const Matrices& grams, Index size);

class BlockHessian : public HessianApproximation {
 public:
  // `hessian` is in `coordinates`, and positive semidefinite but for rounding.
  // On the block of each S of `grams` it is roughly x -> S x S.
  BlockHessian(const BlockCoordinates& coordinates, const Matrices& grams,
               const Matrix& hessian);

  Matrix apply_to(const Matrix& x) const override;
  Matrix solve_system(const Matrix& g) const override { return solve_(g); }
  LinearMap factorise_shifted(const Matrix& shift) const override {
    return factorise_sum(shift);
  }
  bool is_singular() const override { return false; }
  bool minimise_on_cone(const Matrix& c, Matrix& x,
                        Matrix& multiplier) const override;
  Matrix restrict_to_diagonal() const override;

 private:
  LinearMap factorise_sum(const Matrix& shift) const;

  BlockCoordinates coordinates_;
  Matrix hessian_;
  LinearMap solve_;
};

}  // namespace metaridge

#endif
