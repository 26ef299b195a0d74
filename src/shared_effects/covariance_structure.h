// From the optimiser's point, a block-diagonal matrix, to each factor's
// covariance. All covariances here are divided by sigma2.
#ifndef METARIDGE_SHARED_EFFECTS_COVARIANCE_STRUCTURE_H
#define METARIDGE_SHARED_EFFECTS_COVARIANCE_STRUCTURE_H

#include <vector>

#include "optim/block_hessian.h"
#include "shared_effects/elimination_tree.h"

namespace metaridge {

// One block of the point. It adds to the covariance of a stage, from column
// `first` on: itself, or, if it has a `profile`, its one entry times that
// diagonal.
struct VarianceBlock {
  std::size_t stage;
  Index first;
  Index size;
  Vector profile;

  // What it adds for the `value` of its block.
  Matrix expand_value(const Matrix& value) const {
    if (profile.size() == 0) return value;
    return (value(0, 0) * profile).asDiagonal();
  }
};
using BasisBlock = BlockCoordinates::BasisBlock;

// Orthonormal changes of a point, along pairs of its blocks' eigenvectors.
struct PrincipalDirections {
  Matrix directions;  // a column for each, in the structure's coordinates
  // For each, the larger eigenvalue of its pair, the index of its block, and
  // the change of that block.
  std::vector<double> variances;
  std::vector<std::size_t> blocks;
  Matrices changes;
};

class CovarianceStructure {
 public:
  CovarianceStructure(const EliminationTree& tree,
                      std::vector<VarianceBlock> blocks);

  const std::vector<VarianceBlock>& get_blocks() const { return blocks_; }
  const BlockCoordinates& get_coordinates() const { return coordinates_; }
  // A matrix for each stage. This map is linear.
  Matrices expand_point(const Matrix& point) const;
  // The adjoint of `expand_point`.
  Matrix collect_gradient(const Matrices& gradients) const;
  // The point that gives each stage's columns about `variance` in all.
  Matrix make_isotropic_point(double variance) const;
  PrincipalDirections list_principal_directions(const Matrix& point) const;

 private:
  const EliminationTree& tree_;
  std::vector<VarianceBlock> blocks_;
  BlockCoordinates coordinates_;
};

// Lambda, with Lambda Lambda' = covariance + floor I, and its inverse.
struct CovarianceFactor {
  Matrix lambda;
  Matrix inverse;
};
// Keeps the zeros between the diagonal blocks of `covariance`.
CovarianceFactor factorise_covariance(const Matrix& covariance, double floor);

}  // namespace metaridge

#endif
