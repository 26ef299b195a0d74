// The sums behind the observed Hessian of the deviance in Sigma, on whitened
// rows. With Z in the columns of `basis`, parameter (i, j) moves Sigma along
// E = e_i e_j' + e_j e_i'. For each task S = Z'Z, B = Z'X and u = Z'r, where X
// has unit information and r is the residual from the mean.
#ifndef METARIDGE_PASSES_DEVIANCE_HESSIAN_H
#define METARIDGE_PASSES_DEVIANCE_HESSIAN_H

#include <vector>

#include "data/task_store.h"
#include "data/whitened_mean.h"

namespace metaridge {

struct CovarianceEntry {
  Index row = 0;
  Index column = 0;
  METARIDGE_FIELDS(row, column)
};

struct DevianceHessianPass {
  static constexpr const char* kName = "deviance_hessian";
  Matrix basis;                          // p x p
  std::vector<CovarianceEntry> entries;  // m, by column, with row >= column
  WhitenedMean mean;
  bool is_restricted = false;
  METARIDGE_FIELDS(basis, entries, mean, is_restricted)

  // With R = u u', plus B B' if `is_restricted`, and K = 2 R - S.
  struct Result {
    Matrix gradient;  // p x p: S - R
    Matrix traces;    // m x m, the lower triangle: tr(E_a S E_b K)
    // (q + 1)^2 x m: the outer product of rows i and j of [B u].
    Matrix outer_products;
    METARIDGE_FIELDS(gradient, traces, outer_products)
  };

  Result compute_result(const TaskStore& store,
                        const RowsHandle& handle) const {
    const Index p = basis.rows();
    const Index q = mean.basis.cols();
    const auto m = static_cast<Index>(entries.size());
    const Index height = get_record_height();
    const auto add_batches = [&](BatchCursor& cursor, Result& sum) {
      Workspace workspace;
      Matrix records(height * p, kTasksPerProduct);
      Index count = 0;
      while (cursor.load_next_batch()) {
        const BatchView view = cursor.get_view();
        const View rows = workspace.get_view(view.rows.rows, p + q + 2);
        multiply_into(rows.slice_cols(0, p), view.rows.slice_cols(0, p), basis);
        mean.transform_design(view, rows.slice_cols(p, q),
                              rows.slice_cols(p + q + 1, 1));
        for (const SharedDesignBlock& block : view.blocks) {
          const View task = rows.slice_rows(block.first_row, block.row_count);
          for (int i = 0; i < block.task_count; ++i) {
            as_eigen_map(task).col(p + q) =
                as_eigen_map(view.get_responses(block)).col(i) -
                as_eigen_map(task).col(p + q + 1);
            record_task(task.slice_cols(0, p + q + 1),
                        {records.col(count).data(), height, p}, sum.gradient);
            if (++count < kTasksPerProduct) continue;
            add_records(records, sum);
            count = 0;
          }
        }
      }
      if (count > 0) add_records(ConstView(records).slice_cols(0, count), sum);
    };
    return SelectedTasks(store, handle)
        .sum_over_batches(height * height + m * height * height / p,
                          Result{Matrix::Zero(p, p), Matrix::Zero(m, m),
                                 Matrix::Zero((q + 1) * (q + 1), m)},
                          add_batches);
  }

 private:
  // So many tasks are added in one product.
  static constexpr Index kTasksPerProduct = 64;

  Index get_record_height() const {
    return 2 * basis.rows() + mean.basis.cols() + 1;
  }

  // Writes [S; B'; u'; K] into `record`, from one task's rows [Z X r].
  void record_task(const ConstView& rows, const View& record,
                   Matrix& gradient) const {
    const Index p = basis.rows();
    multiply_into(record.slice_rows(0, rows.cols), rows, rows.slice_cols(0, p),
                  Transpose::left);
    const Index first = is_restricted ? p : rows.cols - 1;
    const ConstView factor = record.slice_rows(first, rows.cols - first);
    const View weights = record.slice_rows(rows.cols, p);
    multiply_into(weights, factor, factor, Transpose::left);
    for (Index j = 0; j < p; ++j) {
      for (Index i = 0; i < p; ++i) {
        gradient(i, j) += record(i, j) - weights(i, j);
        weights(i, j) = 2 * weights(i, j) - record(i, j);
      }
    }
  }

  // `records` has a column per task.
  void add_records(const ConstView& records, Result& sum) const {
    const Index p = basis.rows();
    const Index size = mean.basis.cols() + 1;
    const auto stack_column = [&](Index column, Index first, Index count) {
      return records.slice_rows(column * get_record_height() + first, count);
    };
    Matrix product(p, p);
    for (Index a = 0; a < sum.traces.cols(); ++a) {
      const auto [i, j] = entries[a];
      const View trailing = View(product).get_block(j, j, p - j, p - j);
      multiply_into(trailing, stack_column(i, j, p - j),
                    stack_column(j, p + size + j, p - j), Transpose::right);
      multiply_into(trailing, stack_column(j, j, p - j),
                    stack_column(i, p + size + j, p - j), Transpose::right,
                    kAdd);
      for (Index b = a; b < sum.traces.rows(); ++b) {
        const auto [k, l] = entries[b];
        sum.traces(b, a) += product(k, l) + product(l, k);
      }
      multiply_into({sum.outer_products.col(a).data(), size, size},
                    stack_column(i, p, size), stack_column(j, p, size),
                    Transpose::right, kAdd);
    }
  }
};

}  // namespace metaridge

#endif
