#include "shared_effects/covariance_structure.h"

#include <utility>

namespace metaridge {
namespace {

std::vector<Index> list_block_sizes(const std::vector<VarianceBlock>& blocks) {
  std::vector<Index> sizes;
  sizes.reserve(blocks.size());
  for (const VarianceBlock& block : blocks) sizes.push_back(block.size);
  return sizes;
}

}  // namespace

CovarianceStructure::CovarianceStructure(const EliminationTree& tree,
                                         std::vector<VarianceBlock> blocks)
    : tree_(tree),
      blocks_(std::move(blocks)),
      coordinates_(list_block_sizes(blocks_)) {}

Matrices CovarianceStructure::expand_point(const Matrix& point) const {
  Matrices out;
  for (const EliminationStage& stage : tree_.stages)
    out.push_back(Matrix::Zero(stage.width, stage.width));
  Index offset = 0;
  for (const auto& [stage, first, size, profile] : blocks_) {
    if (profile.size() > 0) {
      out[stage].diagonal().segment(first, profile.size()) +=
          point(offset, offset) * profile;
    } else {
      out[stage].block(first, first, size, size) +=
          point.block(offset, offset, size, size);
    }
    offset += size;
  }
  return out;
}

Matrix CovarianceStructure::collect_gradient(const Matrices& gradients) const {
  const Index total = coordinates_.get_matrix_size();
  Matrix out = Matrix::Zero(total, total);
  Index offset = 0;
  for (const auto& [stage, first, size, profile] : blocks_) {
    if (profile.size() > 0) {
      out(offset, offset) = gradients[stage]
                                .diagonal()
                                .segment(first, profile.size())
                                .dot(profile);
    } else {
      out.block(offset, offset, size, size) =
          gradients[stage].block(first, first, size, size);
    }
    offset += size;
  }
  return out;
}

Matrix CovarianceStructure::make_isotropic_point(double variance) const {
  Vector counts = Vector::Zero(static_cast<Index>(tree_.stages.size()));
  for (const VarianceBlock& block : blocks_)
    counts[static_cast<Index>(block.stage)] += static_cast<double>(block.size);
  Vector diagonal(coordinates_.get_matrix_size());
  Index offset = 0;
  for (const VarianceBlock& block : blocks_) {
    const auto s = static_cast<Index>(block.stage);
    diagonal.segment(offset, block.size)
        .setConstant(variance / counts[s] /
                     (block.profile.size() > 0 ? block.profile.sum() : 1));
    offset += block.size;
  }
  return diagonal.asDiagonal();
}

PrincipalDirections CovarianceStructure::list_principal_directions(
    const Matrix& point) const {
  PrincipalDirections out;
  Eigendecomposition parts;
  out.directions = coordinates_.tabulate_map([&](const BasisBlock& block) {
    const Index larger =
        coordinates_.get_entry(block.coordinate).first - block.first;
    if (larger == 0)
      parts = compute_eigendecomposition(block.extract_from(point));
    out.variances.push_back(parts.values[larger]);
    out.blocks.push_back(block.index);
    return out.changes.emplace_back(
        compute_sandwich(parts.vectors, block.value));
  });
  return out;
}

CovarianceFactor factorise_covariance(const Matrix& covariance, double floor) {
  const Index p = covariance.rows();
  CovarianceFactor out = {Matrix::Zero(p, p), Matrix::Zero(p, p)};
  for (Index first = 0, size = 1; first < p; first += size) {
    size = 1;
    while (!covariance.block(first + size, first, p - first - size, size)
                .isZero(0))
      ++size;
    const Matrix block = covariance.block(first, first, size, size);
    const Eigendecomposition parts =
        size == 1 ? Eigendecomposition{block, Matrix::Ones(1, 1)}
                  : compute_eigendecomposition(block);
    const Vector roots = (parts.values.array().max(0) + floor).sqrt();
    out.lambda.block(first, first, size, size) =
        parts.vectors * roots.asDiagonal();
    out.inverse.block(first, first, size, size) =
        roots.cwiseInverse().asDiagonal() * parts.vectors.transpose();
  }
  return out;
}

}  // namespace metaridge
