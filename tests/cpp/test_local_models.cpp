#include "helpers.h"
#include "linalg/outer_product_sum.h"
#include "optim/hessian.h"
#include "optim/nonnegative_qp.h"

using namespace metaridge;

TEST_CASE("the Kronecker model is the same in both kinds of basis") {
  constexpr Index kSize = 7;
  const Matrix gram = draw_positive_definite(kSize, 1);
  const Matrices bases = {Matrix::Identity(kSize, kSize),
                          draw_symmetric(kSize, 2), draw_symmetric(kSize, 3)};
  const KroneckerHessian expected(PreconditioningBasis(gram), 2, 5);
  const KroneckerHessian actual(
      PreconditioningBasis(gram, BasisKind::triangular), 2, 5);
  CHECK(actual.get_preconditioner().basis.isUpperTriangular(0));
  const Matrix span = actual.restrict_to_span(bases);
  for (Index j = 0; j < span.cols(); ++j) {
    const Matrix image = expected.multiply_untransformed(bases[j]);
    CHECK(compute_relative_error(actual.multiply_untransformed(bases[j]),
                                 image) < 1e-10);
    for (Index i = 0; i < span.rows(); ++i)
      CHECK(span(i, j) == doctest::Approx(bases[i].cwiseProduct(image).sum()));
  }
}

TEST_CASE("a singular Gram matrix gets a basis that marks its null space") {
  const Matrix factor = draw_matrix(6, 4, 4);
  const PreconditioningBasis basis(factor * factor.transpose(),
                                   BasisKind::triangular);
  CHECK(basis.range_mask.sum() == 4);
}

TEST_CASE("the unbounded entries of a quadratic program have no gradient") {
  Vector unbounded_mask = Vector::Zero(8);
  unbounded_mask.tail(3).setOnes();
  double least_entry = 0;
  for (unsigned seed = 1; seed <= 20; ++seed) {
    const Matrix m = draw_positive_definite(8, seed);
    const Vector c = draw_matrix(8, 1, 100 + seed);
    const Vector x = solve_nonnegative_qp(m, c, unbounded_mask);
    const Vector gradient = m * x - c;
    CHECK(x.head(5).minCoeff() >= 0);
    CHECK(gradient.head(5).minCoeff() > -1e-10);
    CHECK(gradient.tail(3).norm() < 1e-10);
    CHECK(std::abs(gradient.dot(x)) < 1e-10);
    least_entry = std::min(least_entry, x.minCoeff());
  }
  CHECK(least_entry < 0);
}

TEST_CASE("a sum of outer products is the matrix product") {
  const Matrix left = draw_matrix(5, 150, 5);
  const Matrix right = draw_matrix(3, 150, 6);
  Matrix actual = Matrix::Zero(5, 3);
  OuterProductSum sum(actual, kAdd);
  for (Index j = 0; j < left.cols(); ++j)
    sum.add_term(left.col(j).data(), right.col(j).data());
  sum.flush_terms();
  CHECK(compute_relative_error(actual, left * right.transpose()) < 1e-12);
}
