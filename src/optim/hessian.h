// Approximations M of the operator H that can be inverted without the data.
#ifndef METARIDGE_OPTIM_HESSIAN_H
#define METARIDGE_OPTIM_HESSIAN_H

#include <functional>
#include <memory>

#include "linalg/eigensolver.h"

namespace metaridge {

// Keeps a bordered matrix positive definite where its block is approximate.
constexpr double kSchurComplementMargin = 1.0001;

using LinearMap = std::function<Matrix(const Matrix&)>;

// A triangular basis takes a tenth of the time, but has no eigenvalues: its
// `values` are 1. It serves where no single entry has a penalty or a tolerance.
enum class BasisKind { eigenvectors, triangular };

// Coordinates in which the tasks' mean Gram matrix S is a multiple of I, so
// that H is near the identity. A transformed point x stands for basis * x *
// basis', and a transformed gradient g for cobasis * g * cobasis'.
struct PreconditioningBasis {
  Vector scale;       // gives S a unit diagonal...
  Vector values;      // ...and then these eigenvalues; 1 in place of a zero
  Vector range_mask;  // 1 where the eigenvalue is not zero, else 0
  Matrix inverse_sqrt_correlation;  // basis = diag(scale) * this
  Matrix basis;
  Matrix cobasis;

  // An ill-conditioned `gram` always gets eigenvectors.
  explicit PreconditioningBasis(const Matrix& gram,
                                BasisKind kind = BasisKind::eigenvectors);
  Index get_size() const { return values.size(); }
  // Changes the unit, so that a curvature of `level` becomes 1.
  void normalise_curvature(double level);
  void append_axis(double curvature);

  Matrix transform_point(const Matrix& x) const {
    return compute_transposed_sandwich(cobasis, x);
  }
  Matrix inverse_transform_point(const Matrix& x) const {
    return compute_sandwich(basis, x);
  }
  Matrix transform_gradient(const Matrix& g) const {
    return compute_transposed_sandwich(basis, g);
  }
  Matrix inverse_transform_gradient(const Matrix& g) const {
    return compute_sandwich(cobasis, g);
  }
};

// Matrices are in the preconditioning basis, unless said to be untransformed.
class HessianApproximation {
 public:
  explicit HessianApproximation(PreconditioningBasis preconditioner)
      : preconditioner_(std::move(preconditioner)) {}
  HessianApproximation(const HessianApproximation&) = delete;
  HessianApproximation& operator=(const HessianApproximation&) = delete;
  virtual ~HessianApproximation() = default;

  const PreconditioningBasis& get_preconditioner() const {
    return preconditioner_;
  }
  virtual Matrix apply_to(const Matrix& x) const = 0;
  Matrix multiply_untransformed(const Matrix& x) const {
    return preconditioner_.inverse_transform_gradient(
        apply_to(preconditioner_.transform_point(x)));
  }
  // M^-1 g, with a ridge where M is singular.
  virtual Matrix solve_system(const Matrix& g) const = 0;
  // The inverse of x -> M x + shift o x, for a positive shift.
  virtual LinearMap factorise_shifted(const Matrix& shift) const = 0;
  virtual bool is_singular() const = 0;
  // Minimises <x, M x> / 2 - <c, x> over x >= 0, if that has a closed form.
  virtual bool minimise_on_cone(const Matrix& /*c*/, Matrix& /*x*/,
                                Matrix& /*multiplier*/) const {
    return false;
  }
  // Untransformed: entry (i, j) is <E, M^-1 E> for <E, x> = x_ij.
  virtual Matrix compute_entry_variances() const;
  // Untransformed: M as a p x p matrix on the diagonal of x alone.
  virtual Matrix restrict_to_diagonal() const;
  // Untransformed: entry (i, j) is <bases[i], M bases[j]>.
  virtual Matrix restrict_to_span(const Matrices& bases) const;

 protected:
  PreconditioningBasis preconditioner_;
};

// a S x S + b tr(S x) S, which is the mean of H for Gaussian designs.
class KroneckerHessian : public HessianApproximation {
 public:
  // From two sums over tasks, in the preconditioning basis: of |S|^2 and of
  // tr(S)^2.
  KroneckerHessian(PreconditioningBasis preconditioner, double squares,
                   double squared_traces);

  Matrix apply_to(const Matrix& x) const override;
  Matrix solve_system(const Matrix& g) const override;
  LinearMap factorise_shifted(const Matrix& shift) const override;
  bool is_singular() const override {
    return preconditioner_.range_mask.minCoeff() == 0;
  }
  bool minimise_on_cone(const Matrix& c, Matrix& x,
                        Matrix& multiplier) const override;
  Matrix restrict_to_diagonal() const override;
  Matrix restrict_to_span(const Matrices& bases) const override;

 private:
  Matrix compute_gram() const;  // S, untransformed

  double trace_weight_ = 0;  // b; a is 1
};

// H itself, as a matrix on the p (p + 1) / 2 free entries.
// The first solve caches a factorisation, and must not run in parallel.
class DenseHessian : public HessianApproximation {
 public:
  // From the lower triangle of the Gram matrix of the vech(S), in the
  // preconditioning basis.
  DenseHessian(PreconditioningBasis preconditioner, const Matrix& moments,
               double weight);

  Matrix apply_to(const Matrix& x) const override;
  Matrix solve_system(const Matrix& g) const override;
  LinearMap factorise_shifted(const Matrix& shift) const override;
  bool is_singular() const override;
  Matrix compute_entry_variances() const override;

 private:
  void factorise_once() const;

  Matrix hessian_;
  mutable Matrix factor_;
  mutable double ridge_ = 0;
  mutable bool singular_ = false;
};

// Adds a scalar parameter, as the last diagonal entry of a matrix one larger.
// That matrix is positive semidefinite when both of its blocks are, and the
// entries between them stay zero because their gradient is zero.
class BorderedHessian : public HessianApproximation {
 public:
  // `cross` and `corner` are untransformed.
  BorderedHessian(std::shared_ptr<const HessianApproximation> block,
                  const Matrix& cross, double corner);

  Matrix apply_to(const Matrix& x) const override;
  Matrix solve_system(const Matrix& g) const override { return solve_(g); }
  LinearMap factorise_shifted(const Matrix& shift) const override;
  bool is_singular() const override { return block_->is_singular(); }
  bool minimise_on_cone(const Matrix& c, Matrix& x,
                        Matrix& multiplier) const override;

 private:
  LinearMap eliminate_corner(LinearMap solve_block, double corner) const;

  std::shared_ptr<const HessianApproximation> block_;
  Matrix cross_;
  double corner_ = 1;
  LinearMap solve_;
};

// blockdiag(block, corner)
Matrix append_corner(const Matrix& block, double corner);

}  // namespace metaridge

#endif
