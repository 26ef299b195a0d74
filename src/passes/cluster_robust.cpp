#include "passes/cluster_robust.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "linalg/eigensolver.h"

namespace metaridge {
namespace {

// A leverage within this distance of 1 counts as 1. The information has a
// relative error of up to the square root of the machine epsilon.
constexpr double kUnitLeverageTolerance = 1e-6;

class LeverageAdjuster {
 public:
  // Multiplies `columns` by (I - X X')^(-1/2), as a pseudo-inverse. Returns the
  // eigenvectors of X X' whose eigenvalue is 1.
  Matrix adjust_columns(const ConstView& x, const View& columns) {
    // Up to this norm of X X', the binomial series needs at most 12 terms.
    constexpr double kMaxSeriesNorm = 0.1;
    const View hat = workspaces_[0].get_view(x.rows, x.rows);
    multiply_into(hat, x, x, Transpose::right);
    const double norm = std::sqrt(sum_squares(hat));
    if (norm <= kMaxSeriesNorm) {
      apply_series(hat, norm, columns);
      return {};
    }
    const Eigendecomposition decomposition =
        compute_eigendecomposition(as_eigen_map(hat));
    const Vector remainders = 1 - decomposition.values.array();
    const auto is_unit = remainders.array() < kUnitLeverageTolerance;
    const Matrix adjustment = decomposition.compose_matrix(
        is_unit.select(0, remainders.array().rsqrt()));
    copy_into(columns, compute_product(adjustment, columns));
    return decomposition.vectors.rightCols(is_unit.count());
  }

 private:
  void apply_series(const ConstView& hat, double norm, const View& columns) {
    View term = workspaces_[1].get_view(columns.rows, columns.cols);
    View next = workspaces_[2].get_view(columns.rows, columns.cols);
    copy_into(term, columns);
    double bound = norm;
    for (int order = 1; bound > kRankTolerance; ++order, bound *= norm) {
      multiply_into(next, hat, term, Transpose::none, {1 - 0.5 / order});
      as_eigen_map(columns) += as_eigen_map(next);
      std::swap(term, next);
    }
  }

  Workspace workspaces_[3];
};

class ClusterRobustAccumulator {
 public:
  ClusterRobustAccumulator(const ClusterRobustPass& pass,
                           ClusterRobustPass::Result& sum)
      : pass_(pass),
        sum_(sum),
        q_(pass.contrasts.rows()),
        k_(pass.contrasts.cols()),
        h_size_(pass.is_exact ? q_ : 1) {}

  void add_batch(const BatchView& view, Index task_count) {
    const View rows = workspaces_[0].get_view(view.rows.rows, q_ + k_ + 1);
    pass_.mean.transform_design(view, rows.slice_cols(0, q_),
                                rows.slice_cols(q_ + k_, 1));
    multiply_into(rows.slice_cols(q_, k_), rows.slice_cols(0, q_),
                  pass_.contrasts);
    const View scores = workspaces_[1].get_view(q_, task_count);
    const View vectors = workspaces_[2].get_view(
        h_size_ * k_, static_cast<Index>(view.blocks.size()));
    for (Index i = 0; i < vectors.cols; ++i) {
      const SharedDesignBlock& block = view.blocks[i];
      add_block(rows.slice_rows(block.first_row, block.row_count),
                view.get_responses(block),
                scores.slice_cols(block.first_task, block.task_count),
                {&vectors(0, i), h_size_, k_});
    }
    multiply_into(sum_.meat, scores, scores, Transpose::right, kAddLower);
    for (Index j = 0; j < k_; ++j) {
      const ConstView h = vectors.slice_rows(j * h_size_, h_size_);
      multiply_into({sum_.outer_products.col(j).data(), h_size_, h_size_}, h, h,
                    Transpose::right, kAddLower);
    }
  }

 private:
  // From the rows [X, X contrasts, fitted values] of a block. `vectors` gets
  // each contrast's h, times the square root of the number of tasks.
  void add_block(const ConstView& rows, const ConstView& responses,
                 const View& scores, const View& vectors) {
    if (rows.rows == 0) {
      as_eigen_map(scores).setZero();
      as_eigen_map(vectors).setZero();
      return;
    }
    const ConstView x = rows.slice_cols(0, q_);
    const ConstView x_contrasts = rows.slice_cols(q_, k_);
    const View columns = workspaces_[3].get_view(
        rows.rows, responses.cols + (pass_.is_exact ? k_ : 0));
    const View residuals = columns.slice_cols(0, responses.cols);
    const View adjusted =
        columns.slice_cols(responses.cols, columns.cols - responses.cols);
    as_eigen_map(residuals) =
        as_eigen_map(responses).colwise() - as_eigen_map(rows).col(q_ + k_);
    copy_into(adjusted, x_contrasts.slice_cols(0, adjusted.cols));
    const Matrix unit_vectors = adjuster_.adjust_columns(x, columns);
    multiply_into(scores, x, residuals, Transpose::left);
    if (pass_.is_exact) multiply_into(vectors, x, adjusted, Transpose::left);

    shares_ = as_eigen_map(x_contrasts).colwise().squaredNorm();
    if (unit_vectors.cols() > 0)
      add_single_task_directions(
          compute_product(x, unit_vectors, Transpose::left));
    const auto task_count = static_cast<double>(responses.cols);
    for (Index j = 0; j < k_; ++j) {
      const double share = shares_[j];
      if (!pass_.is_exact)
        vectors(0, j) =
            share / std::sqrt(std::max(1 - share, kUnitLeverageTolerance));
      const double squared_norm = as_eigen_map(vectors).col(j).squaredNorm();
      sum_.diagonal_terms[j] +=
          task_count * (share * share - squared_norm * squared_norm);
    }
    as_eigen_map(vectors) *= std::sqrt(task_count);
  }

  // `directions` has q rows and orthonormal columns.
  void add_single_task_directions(const Matrix& directions) {
    multiply_into(sum_.meat, directions, directions, Transpose::right,
                  kAddLower);
    const Vector shares =
        compute_product(pass_.contrasts, directions, Transpose::left)
            .rowwise()
            .squaredNorm();
    sum_.single_task_shares += shares;
    shares_ -= shares;
  }

  const ClusterRobustPass& pass_;
  ClusterRobustPass::Result& sum_;
  Index q_;
  Index k_;
  Index h_size_;
  Vector shares_;
  LeverageAdjuster adjuster_;
  Workspace workspaces_[4];
};

}  // namespace

ClusterRobustPass::Result ClusterRobustPass::compute_result(
    const TaskStore& store, const RowsHandle& handle) const {
  const Index q = contrasts.rows();
  const Index k = contrasts.cols();
  Result out =
      SelectedTasks(store, handle)
          .sum_over_batches(
              (is_exact ? 20 : 6) * mean.basis.size() + 400,
              Result{Matrix::Zero(q, q), Vector::Zero(k), Vector::Zero(k),
                     Matrix::Zero(is_exact ? q * q : 1, k)},
              [&](BatchCursor& cursor, Result& sum) {
                ClusterRobustAccumulator accumulator(*this, sum);
                while (cursor.load_next_batch())
                  accumulator.add_batch(cursor.get_view(),
                                        cursor.get_batch().get_task_count());
              });
  complete_symmetric_sum(out.meat);
  return out;
}

}  // namespace metaridge
