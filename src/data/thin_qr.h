// The thin QR factorisation of one task's Z, with its rank.
#ifndef METARIDGE_DATA_THIN_QR_H
#define METARIDGE_DATA_THIN_QR_H

#include "linalg/dense.h"

namespace metaridge {

class ThinQr {
 public:
  // Writes R in the first rows of `triangle`, and returns the rank.
  Index factorise_design(const ConstView& design, const View& triangle);
  // Writes Q' columns in `coordinates`, and leaves the residuals in `columns`.
  void project_columns(const View& columns, const View& coordinates);

 private:
  bool try_cholesky_qr(const View& triangle);
  void run_gram_schmidt(const View& triangle);

  ConstView design_;
  Index rank_ = 0;
  View inverse_factor_;  // after Cholesky QR
  View basis_;           // after Gram-Schmidt
  Workspace factor_workspace_;
  Workspace workspace_;
};

}  // namespace metaridge

#endif
