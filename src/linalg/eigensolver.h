// Eigendecompositions of symmetric matrices, and what is built from them.
#ifndef METARIDGE_LINALG_EIGENSOLVER_H
#define METARIDGE_LINALG_EIGENSOLVER_H

#include "linalg/dense.h"

namespace metaridge {

struct Eigendecomposition {
  Vector values;  // ascending
  Matrix vectors;

  // V diag(weights) V', over the positive weights alone.
  Matrix compose_matrix(const Vector& weights) const;
  // V diag(weights)^(1/2), over the positive weights alone.
  Matrix compose_factor(const Vector& weights) const;
};

Eigendecomposition compute_eigendecomposition(const Matrix& a);
Vector compute_eigenvalues(const Matrix& a);

// The nearest positive semidefinite matrix.
Matrix project_onto_psd_cone(const Matrix& a);

// F with F F' = a, for a positive semidefinite. F has as few columns as a's
// rank allows, except that a diagonal of full rank gives a diagonal.
Matrix compute_psd_factor(const Matrix& a);

// W with W a W' = I on the range of a, which is positive semidefinite.
// Eigenvalues below `tolerance`, after scaling to a unit diagonal, count as
// zero.
Matrix compute_inverse_factor(const Matrix& a, double tolerance);

// 1 / sqrt(diagonal), and 1 where the diagonal is not positive.
Vector compute_unit_scale(const Matrix& a);

}  // namespace metaridge

#endif
