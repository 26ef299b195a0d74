#include "shared_effects/normal_equations.h"

#include <algorithm>

#include "data/task_batch.h"
#include "runtime/parallel_sum.h"

namespace metaridge {
namespace {

// The cost of reading one row at random, in flops.
constexpr Index kRowAccessFlops = 100;

// Adds the products of one stage's columns with its own and with later ones.
class LevelAccumulator {
 public:
  LevelAccumulator(const EliminationTree& tree,
                   const std::vector<EffectFactor>& factors, std::size_t stage,
                   const ConstView& rows, const Vector& response,
                   const double* scales, NormalEquations& out)
      : tree_(tree),
        factors_(factors),
        stage_(stage),
        rows_(rows),
        response_(response),
        scales_(scales),
        out_(out) {}

  void add_level(Index level) {
    const EliminationStage& stage = tree_.stages[stage_];
    const Buckets& buckets = stage.rows_by_level;
    const int* first = buckets.items.data() + buckets.starts[level];
    const int* last = buckets.find_item(level, response_.size());
    if (tree_.has_row_space_nodes) {
      remaining_rows_.clear();
      for (const int* row = first; row < last; ++row) {
        if (!tree_.is_in_row_space(factors_, *row)) {
          remaining_rows_.push_back(*row);
        } else if (stage_ == 0) {
          store_row(level, *row, row - first);
        }
      }
      first = remaining_rows_.data();
      last = first + remaining_rows_.size();
    }
    while (first < last) {
      const Index count = std::min<Index>(kBatchRows, last - first);
      if (count == kBatchRows) check_interrupt();
      add_batch(level, first, count);
      first += count;
    }
  }

 private:
  double get_scale(Index row) const {
    return scales_ == nullptr ? 1 : scales_[row];
  }

  // For a `row` in row space, which has `index` among those of `level`.
  void store_row(Index level, Index row, Index index) {
    const EliminationStage& stage = tree_.stages[0];
    const Supernode& node = tree_.nodes[stage.level_nodes[level]];
    const Index height = node.get_gram_height(stage.width);
    auto column = out_.grams.segment(node.gram_offset + index * height, height);
    expand_row(tree_, factors_, node, row, &rows_(0, row), column.data());
    column *= get_scale(row);
    column[height - 1] = response_[row];
  }

  void add_batch(Index level, const int* indices, Index count) {
    const EliminationStage& stage = tree_.stages[stage_];
    const Supernode& node = tree_.nodes[stage.level_nodes[level]];
    const Index p = stage.width;
    const Index column = stage.level_columns[level];
    const View gram = View(out_.grams.data() + node.gram_offset,
                           p + node.boundary_count, node.column_count)
                          .slice_cols(column - node.first_column, p);
    const View batch = workspace_.get_view(rows_.rows + 1, count);
    for (Index i = 0; i < count; ++i) {
      const double scale = get_scale(indices[i]);
      for (Index j = 0; j < rows_.rows; ++j)
        batch(j, i) = scale * rows_(j, indices[i]);
      batch(rows_.rows, i) = response_[indices[i]];
    }
    const ConstView own = batch.slice_rows(0, p);
    multiply_into(gram.slice_rows(0, p), own, own, Transpose::right, kAdd);
    multiply_into({&out_.response_products[column], p, 1}, own,
                  batch.slice_rows(rows_.rows, 1), Transpose::right, kAdd);
    for (std::size_t t = stage_ + 1, offset = p; t < tree_.stages.size(); ++t) {
      const EliminationStage& later = tree_.stages[t];
      const EffectFactor& factor = factors_[later.factor];
      const ConstView other =
          batch.slice_rows(static_cast<Index>(offset), later.width);
      offset += later.width;
      // One product for each run of rows with the same level.
      for (Index i = 0, end = 0; i < count; i = end) {
        const int other_level = factor.get_level(indices[i]);
        while (end < count && factor.get_level(indices[end]) == other_level)
          ++end;
        if (other_level < 0) continue;
        const Index row =
            tree_.find_panel_row(node, later.level_columns[other_level]);
        multiply_into(gram.slice_rows(row - node.column_count + p, later.width),
                      other.slice_cols(i, end - i), own.slice_cols(i, end - i),
                      Transpose::right, kAdd);
      }
    }
  }

  const EliminationTree& tree_;
  const std::vector<EffectFactor>& factors_;
  std::size_t stage_;
  ConstView rows_;  // the entries of this stage and of later ones
  const Vector& response_;
  const double* scales_;
  NormalEquations& out_;
  Workspace workspace_;
  std::vector<int> remaining_rows_;  // of a level, outside row space
};

}  // namespace

Matrix compress_rows(const EliminationTree& tree,
                     const std::vector<EffectFactor>& factors,
                     const ConstView& design, const Matrix& further_map) {
  Matrix map(0, design.cols);
  const auto append_map = [&](const Matrix& part) {
    map.conservativeResize(map.rows() + part.cols(), Eigen::NoChange);
    map.bottomRows(part.cols()) = part.transpose();
  };
  for (const EliminationStage& stage : tree.stages)
    append_map(factors[stage.factor].map);
  if (further_map.cols() > 0) append_map(further_map);
  Matrix out(map.rows(), design.rows);
  sum_in_parallel(
      design.rows, static_cast<double>(design.rows * (2 * map.size() + 20)),
      NoResult(), [&](Index first, Index last, NoResult&) {
        for (Index row = first; row < last; row += kBatchRows) {
          check_interrupt();
          const Index count = std::min<Index>(kBatchRows, last - row);
          multiply_into(View(out).slice_cols(row, count), map,
                        design.slice_rows(row, count), Transpose::right);
        }
      });
  return out;
}

void expand_row(const EliminationTree& tree,
                const std::vector<EffectFactor>& factors, const Supernode& node,
                Index row, const double* entries, double* out) {
  for (const EliminationStage& stage : tree.stages) {
    if (const int level = factors[stage.factor].get_level(row); level >= 0) {
      std::copy_n(entries, stage.width,
                  out + tree.find_panel_row(node, stage.level_columns[level]));
    }
    entries += stage.width;
  }
}

void NormalEquations::sum_rows(const EliminationTree& tree,
                               const std::vector<EffectFactor>& factors,
                               const ConstView& rows, const Vector& response,
                               const double* scales) {
  grams.setZero(tree.gram_entry_count);
  response_products.setZero(tree.column_count);
  sum_of_squares =
      Vector::NullaryExpr(response.size(), [&](Index row) {
        return tree.is_in_row_space(factors, row) ? 0 : response[row];
      }).squaredNorm();
  row_count = static_cast<double>(response.size());
  ConstView remaining = rows;
  for (std::size_t s = 0; s < tree.stages.size(); ++s) {
    const Index width = tree.stages[s].width;
    sum_in_parallel(tree.stages[s].level_count,
                    row_count * static_cast<double>(kRowAccessFlops +
                                                    2 * width * remaining.rows),
                    NoResult(), [&](Index first, Index last, NoResult&) {
                      LevelAccumulator sums(tree, factors, s, remaining,
                                            response, scales, *this);
                      for (Index level = first; level < last; ++level)
                        sums.add_level(level);
                    });
    remaining = remaining.slice_rows(width, remaining.rows - width);
  }
}

Matrix NormalEquations::compute_second_moments(const EliminationTree& tree,
                                               std::size_t s) const {
  const EliminationStage& stage = tree.stages[s];
  const Index p = stage.width;
  Matrix sum = Matrix::Zero(p, p);
  for (const Supernode& node : tree.nodes) {
    const ConstView gram = get_gram(tree, node);
    if (node.is_in_row_space()) {
      const Index first =
          s == 0 ? 0 : tree.find_panel_row(node, stage.first_column);
      const Index last = tree.find_panel_row(
          node, stage.first_column + stage.get_column_count());
      for (Index i = first; i < last; i += p) {
        const ConstView columns = gram.slice_rows(i, p);
        multiply_into(sum, columns, columns, Transpose::right, kAddLower);
      }
    } else if (node.stage == static_cast<int>(s)) {
      for (Index j = 0; j < gram.cols; j += p)
        sum += as_eigen_map(gram.get_block(0, j, p, p));
    }
  }
  mirror_lower(sum);
  return sum / row_count;
}

Vector multiply_rows(const EliminationTree& tree,
                     const std::vector<EffectFactor>& factors,
                     const ConstView& rows, Index first_row,
                     const Vector& effects) {
  Vector out = Vector::Zero(rows.cols);
  Index offset = 0;
  for (const EliminationStage& stage : tree.stages) {
    for (Index i = 0; i < rows.cols; ++i) {
      const int level = factors[stage.factor].get_level(first_row + i);
      if (level < 0) continue;
      out[i] +=
          as_eigen_map(rows)
              .col(i)
              .segment(offset, stage.width)
              .dot(effects.segment(stage.level_columns[level], stage.width));
    }
    offset += stage.width;
  }
  return out;
}

}  // namespace metaridge
