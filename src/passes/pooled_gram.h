// The Gram matrix of all the caller's rows [design y], before any reduction.
#ifndef METARIDGE_PASSES_POOLED_GRAM_H
#define METARIDGE_PASSES_POOLED_GRAM_H

#include <algorithm>

#include "data/task_store.h"

namespace metaridge {

struct PooledGramPass {
  static constexpr const char* kName = "pooled_gram";
  Matrix map;  // multiplies the rows, unless it is empty
  METARIDGE_FIELDS(map)

  struct Result {
    Matrix gram;
    double row_count = 0;
    METARIDGE_FIELDS(gram, row_count)
  };

  Result compute_result(const TaskStore& store,
                        const RowsHandle& /*handle*/) const {
    const Index size = store.data.get_column_count() + 1;
    Matrix gram = sum_over_raw_rows<Matrix>(
        store.data, 50 + size * size, Matrix::Zero(size, size),
        [&](Index, Index, const View& all, Workspace& workspace, Matrix& sum) {
          for (Index row = 0; row < all.rows; row += 2 * kBatchRows) {
            check_interrupt();
            View rows =
                all.slice_rows(row, std::min(2 * kBatchRows, all.rows - row));
            if (map.size() > 0) {
              const View out = workspace.get_view(rows.rows, size);
              multiply_into(out, rows, map);
              rows = out;
            }
            multiply_into(sum, rows, rows, Transpose::left, kAddLower);
          }
        });
    complete_symmetric_sum(gram);
    return {std::move(gram), static_cast<double>(store.data.get_row_count())};
  }
};

}  // namespace metaridge

#endif
