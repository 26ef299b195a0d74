// The moments of standardised columns, each without the rows in which it is
// extreme.
#ifndef METARIDGE_PASSES_TRIMMED_MOMENTS_H
#define METARIDGE_PASSES_TRIMMED_MOMENTS_H

#include "data/task_store.h"

namespace metaridge {

struct TrimmedMomentsPass {
  static constexpr const char* kName = "trimmed_moments";
  // From the caller's columns to k standardised ones and, last, the intercept
  // c.
  Matrix map;
  double threshold = 0;
  METARIDGE_FIELDS(map, threshold)

  // One entry per column z.
  struct Result {
    Vector squares;   // of z
    Vector products;  // of z and c
    Vector intercept_squares;
    Vector row_counts;
    METARIDGE_FIELDS(squares, products, intercept_squares, row_counts)
  };

  Result compute_result(const TaskStore& store,
                        const RowsHandle& /*handle*/) const {
    const Index count = map.cols() - 1;
    const Vector zero = Vector::Zero(count);
    return sum_over_raw_rows(
        store.data, 50 + 2 * map.size(), Result{zero, zero, zero, zero},
        [&](Index, Index, const View& raw, Workspace& workspace, Result& sum) {
          const View rows = workspace.get_view(raw.rows, count + 1);
          multiply_into(rows, raw.slice_cols(0, map.rows()), map);
          const auto columns = as_eigen_map(rows);
          const auto intercept = columns.col(count).array();
          Eigen::ArrayXd mask = Eigen::ArrayXd::Ones(raw.rows);
          for (Index j = 0; j < count; ++j) {
            const auto z = columns.col(j).array();
            mask = (z.abs() <= threshold).cast<double>();
            sum.squares[j] += (mask * z.square()).sum();
            sum.products[j] += (mask * z * intercept).sum();
            sum.intercept_squares[j] += (mask * intercept.square()).sum();
            sum.row_counts[j] += mask.sum();
          }
        });
  }
};

}  // namespace metaridge

#endif
