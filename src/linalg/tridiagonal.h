// The two halves of a symmetric eigendecomposition. Most of their work is in
// the kernels' products, so they are several times faster than Eigen's solver,
// do not depend on R's LAPACK, and can be interrupted.
#ifndef METARIDGE_LINALG_TRIDIAGONAL_H
#define METARIDGE_LINALG_TRIDIAGONAL_H

#include "linalg/dense.h"

namespace metaridge {

// a = Q T Q', by Householder's reflections.
class Tridiagonal {
 public:
  // Reads the lower triangle, whose entries are at most about 1.
  explicit Tridiagonal(const Matrix& a);

  const Vector& get_diagonal() const { return diagonal_; }
  const Vector& get_off_diagonal() const { return off_diagonal_; }
  // z <- Q z
  void apply_reflectors(const View& z) const;

 private:
  Vector diagonal_;
  Vector off_diagonal_;
  Matrix reflectors_;  // Q is the product of the I - u u'
};

// Divide and conquer, for a tridiagonal matrix with entries of at most about 1.
// `values` comes in as its diagonal and leaves as the ascending eigenvalues.
// Returns the eigenvectors.
Matrix decompose_by_divide_and_conquer(Vector& values,
                                       const Vector& off_diagonal);
Vector compute_tridiagonal_eigenvalues(const Vector& diagonal,
                                       const Vector& off_diagonal);

}  // namespace metaridge

#endif
