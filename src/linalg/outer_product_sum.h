// A sum of outer products, added several at a time. One at a time, each would
// read and write the whole sum.
#ifndef METARIDGE_LINALG_OUTER_PRODUCT_SUM_H
#define METARIDGE_LINALG_OUTER_PRODUCT_SUM_H

#include <algorithm>

#include "linalg/dense.h"

namespace metaridge {

class OuterProductSum {
 public:
  // `update` is `kAdd` or `kAddLower`.
  OuterProductSum(const View& sum, const Update& update)
      : sum_(sum), update_(update) {}

  // Adds left right', for two columns. The sum is complete after `flush_terms`.
  void add_term(const double* left, const double* right) {
    constexpr Index kTermsPerProduct = 64;
    if (left_.size() == 0) {
      left_.resize(sum_.rows, kTermsPerProduct);
      right_.resize(sum_.cols, kTermsPerProduct);
    }
    std::copy_n(left, sum_.rows, left_.col(count_).data());
    std::copy_n(right, sum_.cols, right_.col(count_).data());
    if (++count_ == kTermsPerProduct) flush_terms();
  }

  void flush_terms() {
    if (count_ == 0) return;
    multiply_into(sum_, ConstView(left_).slice_cols(0, count_),
                  ConstView(right_).slice_cols(0, count_), Transpose::right,
                  update_);
    count_ = 0;
  }

 private:
  View sum_;
  Update update_;
  Matrix left_;
  Matrix right_;
  Index count_ = 0;
};

}  // namespace metaridge

#endif
