#include "shared_effects/factor_model.h"

#include <algorithm>

#include "runtime/error.h"

namespace metaridge {
namespace {

Matrix append_unit_columns(Matrix map, const ColumnIndices& columns) {
  for (const int column : columns) {
    map.conservativeResize(Eigen::NoChange, map.cols() + 1);
    map.rightCols(1) = Vector::Unit(map.rows(), column);
  }
  return map;
}

}  // namespace

FactorModel::FactorModel(FactorSource& source, const FactorModelSpec& spec,
                         ColumnScaling scaling)
    : spec(spec),
      columns(source.standardise_rows(spec.columns, scaling)),
      first_columns{0} {
  const Matrix& map = columns.transform.map;
  auto term = spec.columns.random_terms.begin();
  int group_count = 0;
  for (const FactorSpec& factor : spec.random_factors) {
    for (std::size_t k = 0; k < factor.term_count; ++k, ++term)
      group_count += static_cast<int>(term->groups.size());
    const Index first = first_columns.back();
    const std::vector<int>& groups = columns.groups;
    first_columns.push_back(
        std::lower_bound(groups.begin(), groups.end(), group_count) -
        groups.begin());
    Matrix own = map.middleCols(first, first_columns.back() - first);
    for (const CurveSpec& curve : factor.curves)
      own = append_unit_columns(std::move(own), curve.columns);
    if (own.cols() == 0) throw EstimationError("no_varying_column");
    factors.push_back({factor.levels, factor.level_count, std::move(own)});
  }
  for (const FactorSpec& factor : spec.fixed_factors) {
    factors.push_back({factor.levels, factor.level_count,
                       Vector::Unit(map.rows(), spec.columns.intercept), true});
  }
  factors.push_back({nullptr, 1, columns.raw_fixed_basis, true});
}

std::vector<VarianceBlock> FactorModel::list_blocks(
    const EliminationTree& tree, TermStructure structure) const {
  // Do two adjacent columns share a block?
  const auto is_joined = [&](Index i, Index j) {
    switch (structure) {
      case TermStructure::intercept_and_slopes:
        return columns.intercept_mask[i] == columns.intercept_mask[j];
      case TermStructure::diagonal:
        return columns.groups[i] == columns.groups[j];
      default:
        return columns.term_mask(i, j) > 0;
    }
  };
  std::vector<VarianceBlock> blocks;
  for (std::size_t s = 0; s < tree.stages.size(); ++s) {
    if (tree.stages[s].is_fixed) continue;
    const std::size_t f = tree.stages[s].factor;
    const Index origin = first_columns[f];
    const Index width = first_columns[f + 1] - origin;
    for (Index first = 0, size = 1; first < width; first += size) {
      size = 1;
      while (first + size < width &&
             is_joined(origin + first, origin + first + size))
        ++size;
      blocks.push_back(structure == TermStructure::unstructured
                           ? VarianceBlock{s, first, size, {}}
                           : VarianceBlock{s, first, 1, Vector::Ones(size)});
    }
    Index first = width;
    for (const CurveSpec& curve : spec.random_factors[f].curves) {
      for (Index k = 0; k < curve.profiles.cols(); ++k)
        blocks.push_back({s, first, 1, curve.profiles.col(k)});
      first += curve.profiles.rows();
    }
  }
  return blocks;
}

}  // namespace metaridge
