// log det V + r' V^-1 r, for V = Z F F' Z' + sigma2 I and r = y - design mean,
// with its gradient. The work is linear in the columns of F, where a whitening
// and its gradient are quadratic in p.
#ifndef METARIDGE_PASSES_FACTOR_DEVIANCE_H
#define METARIDGE_PASSES_FACTOR_DEVIANCE_H

#include <cmath>

#include "data/task_store.h"
#include "linalg/cholesky.h"

namespace metaridge {

struct FactorDeviancePass {
  static constexpr const char* kName = "factor_deviance";
  // [F mean], d x (k + 1). The rows of F after the first p are zero.
  Matrix parameters;
  double residual_variance = 0;
  METARIDGE_FIELDS(parameters, residual_variance)

  struct Result {
    double value = 0;
    Matrix gradient;               // in `parameters`
    double residual_gradient = 0;  // in sigma2
    METARIDGE_FIELDS(value, gradient, residual_gradient)
  };

  Result compute_result(const TaskStore& store,
                        const RowsHandle& handle) const {
    const SelectedTasks tasks(store, handle);
    const Index d = parameters.rows();
    const Index size = parameters.cols();
    const auto add_batches = [&](BatchCursor& cursor, Result& sum) {
      // Its factor is not read, since the product is taken here.
      Whitener whitener(parameters);
      Workspace workspaces[4];
      while (cursor.load_next_batch()) {
        const BatchView view = cursor.get_view();
        const ConstView design = view.rows.slice_cols(0, d);
        const View products = workspaces[0].get_view(design.rows, size);
        multiply_into(products, design, parameters);
        for (const SharedDesignBlock& block : view.blocks) {
          const View rows =
              products.slice_rows(block.first_row, block.row_count);
          const ConstView responses = view.get_responses(block);
          if (block.row_count < size) {
            differentiate_short_block(rows, responses, whitener, workspaces + 1,
                                      sum);
          } else {
            differentiate_tall_block(rows, responses, whitener, workspaces + 1,
                                     sum);
          }
        }
        multiply_into(sum.gradient, design, products, Transpose::left,
                      {2, true});
      }
    };
    Result out = tasks.sum_over_batches(
        6 * parameters.size(), Result{0, Matrix::Zero(d, size)}, add_batches);
    add_within_task_rows(tasks.sum_within_task_residuals(), out);
    return out;
  }

 private:
  // These two replace `products`, which is [Z F, design mean], by half the
  // gradient in it. The first factorises V, which is n x n.
  void differentiate_short_block(const View& products,
                                 const ConstView& responses, Whitener& whitener,
                                 Workspace* workspaces, Result& sum) const {
    const Index n = products.rows;
    const Index k = products.cols - 1;
    const auto task_count = static_cast<double>(responses.cols);
    const View loadings = products.slice_cols(0, k);
    const ConstView w =
        whitener.compute_inverse_factor(loadings, residual_variance);
    const View residuals = workspaces[0].get_view(n, 2 * responses.cols);
    const View solved = residuals.slice_cols(0, responses.cols);
    const View whitened = residuals.slice_cols(responses.cols, responses.cols);
    as_eigen_map(solved) =
        as_eigen_map(responses).colwise() - as_eigen_map(products).col(k);
    multiply_into(whitened, w, solved);
    const View pair = workspaces[1].get_view(n, 2 * n);
    const View transposed = pair.slice_cols(0, n);
    as_eigen_map(transposed) = as_eigen_map(w).transpose();
    multiply_into(solved, transposed, whitened);
    // The gradient in V.
    const View weights = pair.slice_cols(n, n);
    multiply_into(weights, transposed, w, Transpose::none, {task_count});
    multiply_into(weights, solved, solved, Transpose::right, kSubtract);
    const View copy = workspaces[2].get_view(n, k);
    copy_into(copy, loadings);
    multiply_into(loadings, weights, copy);
    as_eigen_map(products).col(k) = -as_eigen_map(solved).rowwise().sum();
    sum.value +=
        task_count * compute_log_determinant(w) + sum_squares(whitened);
    sum.residual_gradient += as_eigen_map(weights).trace();
  }

  // Factorises the k x k matrix G = Y'Y + sigma2 I, for Y = Z F. With
  // u = G^-1 Y'r, V^-1 r is (r - Y u) / sigma2, and V^-1 Y is Y G^-1.
  void differentiate_tall_block(const View& products,
                                const ConstView& responses, Whitener& whitener,
                                Workspace* workspaces, Result& sum) const {
    const Index n = products.rows;
    const Index k = products.cols - 1;
    const auto task_count = static_cast<double>(responses.cols);
    // They become [Y, -V^-1 r] and [task_count G^-1, u].
    const View left = workspaces[0].get_view(n, k + responses.cols);
    const View right = workspaces[1].get_view(k, k + responses.cols);
    const View loadings = left.slice_cols(0, k);
    const View residuals = left.slice_cols(k, responses.cols);
    const View inverse = right.slice_cols(0, k);
    const View effects = right.slice_cols(k, responses.cols);
    copy_into(loadings, products.slice_cols(0, k));
    as_eigen_map(residuals) =
        as_eigen_map(responses).colwise() - as_eigen_map(products).col(k);
    const View transposed = workspaces[2].get_view(k, n);
    as_eigen_map(transposed) = as_eigen_map(loadings).transpose();
    const ConstView w =
        whitener.compute_inverse_factor(transposed, residual_variance);
    multiply_into(effects, transposed, residuals);
    const View scratch = workspaces[2].get_view(k, k + responses.cols);
    const View transposed_factor = scratch.slice_cols(0, k);
    const View whitened = scratch.slice_cols(k, responses.cols);
    as_eigen_map(transposed_factor) = as_eigen_map(w).transpose();
    multiply_into(whitened, w, effects);
    multiply_into(effects, transposed_factor, whitened);
    multiply_into(inverse, transposed_factor, w, Transpose::none, {task_count});
    multiply_into(residuals, loadings, effects, Transpose::none, kSubtract);
    const double squares = sum_squares(residuals) / residual_variance;
    const double contrast_count = task_count * static_cast<double>(n - k);
    sum.value += task_count * compute_log_determinant(w) +
                 contrast_count * std::log(residual_variance) + squares +
                 sum_squares(effects);
    sum.residual_gradient += (contrast_count - squares) / residual_variance +
                             as_eigen_map(inverse).trace();
    as_eigen_map(residuals) /= -residual_variance;
    multiply_into(products.slice_cols(0, k), left, right, Transpose::right);
    as_eigen_map(products).col(k) = as_eigen_map(residuals).rowwise().sum();
  }

  void add_within_task_rows(WithinTaskResidual residual, Result& sum) const {
    mirror_lower(residual.gram);
    const Index count = residual.gram.rows() - 1;
    Vector weights(count + 1);
    weights << parameters.bottomRightCorner(count, 1), -1;
    const Vector image =
        compute_product(residual.gram, weights) / residual_variance;
    const double squares = image.dot(weights);
    sum.value += squares + residual.row_count * std::log(residual_variance);
    sum.gradient.bottomRightCorner(count, 1) += 2 * image.head(count);
    sum.residual_gradient += (residual.row_count - squares) / residual_variance;
  }
};

}  // namespace metaridge

#endif
