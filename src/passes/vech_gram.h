// The lower triangle of the Gram matrix of the vectors vech(B'S B).
#ifndef METARIDGE_PASSES_VECH_GRAM_H
#define METARIDGE_PASSES_VECH_GRAM_H

#include <cmath>

#include "data/task_store.h"
#include "linalg/vech.h"

namespace metaridge {

struct VechGramPass {
  static constexpr const char* kName = "vech_gram";
  Matrix basis;  // B
  METARIDGE_FIELDS(basis)

  using Result = Matrix;

  Result compute_result(const TaskStore& store,
                        const RowsHandle& handle) const {
    // So many vectors are added in one product.
    constexpr Index kVectorsPerProduct = 64;
    const SelectedTasks tasks(store, handle);
    if (const auto moments = tasks.sum_moments())
      return moments->compute_vech_gram(basis);
    const Index k = basis.cols();
    const Index m = count_vech_entries(k);
    const Matrix transposed_basis = basis.transpose();
    return tasks.sum_over_batches<Matrix>(
        4 * k * k + m * m / k, Matrix::Zero(m, m),
        [&](BatchCursor& cursor, Matrix& sum) {
          Workspace workspace;
          Matrix gram(k, k);
          Matrix vectors(m, kVectorsPerProduct);
          Index count = 0;
          const auto flush_vectors = [&] {
            const ConstView pending = ConstView(vectors).slice_cols(0, count);
            multiply_into(sum, pending, pending, Transpose::right, kAddLower);
            count = 0;
          };
          while (cursor.load_next_batch()) {
            const BatchView view = cursor.get_view();
            // Transposed, so that each task is contiguous.
            const View columns = workspace.get_view(k, view.rows.rows);
            multiply_into(columns, transposed_basis,
                          view.rows.slice_cols(0, basis.rows()),
                          Transpose::right);
            for (const SharedDesignBlock& block : view.blocks) {
              const ConstView task =
                  columns.slice_cols(block.first_row, block.row_count);
              multiply_into(gram, task, task, Transpose::right,
                            {std::sqrt(block.task_count), false, true});
              pack_vech(gram, 1, vectors.col(count).data());
              if (++count == kVectorsPerProduct) flush_vectors();
            }
          }
          flush_vectors();
        });
  }
};

}  // namespace metaridge

#endif
