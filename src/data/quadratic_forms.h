// The matrices D A D' of the tasks of a batch, for a symmetric A and as many
// leading columns D of the design.
#ifndef METARIDGE_DATA_QUADRATIC_FORMS_H
#define METARIDGE_DATA_QUADRATIC_FORMS_H

#include "data/task_batch.h"

namespace metaridge {

// With A = T + T' for a triangular T, the product with the whole batch takes
// about half the work.
class TaskQuadraticForms {
 public:
  static Matrix compute_triangle(const Matrix& a) {
    Matrix triangle = a.triangularView<Eigen::Lower>();
    triangle.diagonal() /= 2;
    return triangle;
  }

  explicit TaskQuadraticForms(const Matrix& triangle) : triangle_(triangle) {
    // Below this fraction of nonzero entries, sums of columns are faster than
    // the product. Calibrated with bench/tuning.R.
    constexpr double kMaxSparseDensity = 0.06;
    constexpr Index kMinSparseSize = 32;
    is_sparse_ = triangle.rows() >= kMinSparseSize &&
                 static_cast<double>((triangle.array() != 0).count()) <
                     kMaxSparseDensity * static_cast<double>(triangle.size());
  }

  // Returns D T. The caller may overwrite a block's rows of it once
  // `compute_form` has been called for that block.
  View load_batch(const BatchView& batch) {
    design_ = batch.rows.slice_cols(0, triangle_.rows);
    product_ = product_workspace_.get_view(design_.rows, design_.cols);
    if (is_sparse_) {
      multiply_sparse_triangle();
    } else {
      right_multiply_triangular(product_, design_, triangle_);
    }
    return product_;
  }

  ConstView compute_form(const SharedDesignBlock& block) {
    const Index n = block.row_count;
    const View form = form_workspace_.get_view(n, n);
    multiply_into(form, product_.slice_rows(block.first_row, n),
                  design_.slice_rows(block.first_row, n), Transpose::right);
    for (Index j = 0; j < n; ++j) {
      for (Index i = j; i < n; ++i) form(j, i) = form(i, j) += form(j, i);
    }
    return form;
  }

 private:
  void multiply_sparse_triangle() {
    const auto design = as_eigen_map(design_);
    for (Index j = 0; j < triangle_.cols; ++j) {
      auto column = as_eigen_map(product_).col(j);
      column = triangle_(j, j) * design.col(j);
      for (Index i = j + 1; i < triangle_.rows; ++i) {
        if (triangle_(i, j) != 0) column += triangle_(i, j) * design.col(i);
      }
    }
  }

  ConstView triangle_;
  bool is_sparse_ = false;
  ConstView design_;
  View product_;
  Workspace product_workspace_;
  Workspace form_workspace_;
};

}  // namespace metaridge

#endif
