#include <pthread.h>

#include <stdexcept>

#include "helpers.h"
#include "linalg/cholesky.h"
#include "linalg/eigensolver.h"
#include "linalg/gram_schmidt.h"
#include "linalg/vech.h"
#include "runtime/parallel_sum.h"

using namespace metaridge;

TEST_CASE("products and factorisations match Eigen") {
  for (const Index size : {1, 2, 7, 9, 17, 33, 70}) {
    CAPTURE(size);
    const Matrix a = draw_matrix(size + 3, size, 1);
    const Matrix b = draw_matrix(size, size + 1, 2);
    CHECK(compute_relative_error(compute_product(a, b), a * b) < 1e-13);
    CHECK(compute_relative_error(
              compute_symmetric_product(a, a, Transpose::right),
              a * a.transpose()) < 1e-13);
    CHECK(
        compute_relative_error(compute_symmetric_product(a, a, Transpose::left),
                               a.transpose() * a) < 1e-13);
    const Matrix definite = draw_positive_definite(size, 3);
    Matrix inverse_factor = definite;
    REQUIRE(get_kernels().invert_cholesky(inverse_factor));
    CHECK(compute_relative_error(inverse_factor.transpose() * inverse_factor,
                                 definite.inverse()) < 1e-11);
    CHECK(compute_log_determinant(inverse_factor) ==
          doctest::Approx(std::log(definite.determinant())).epsilon(1e-11));
    CHECK_FALSE(is_positive_definite(-definite));
  }
}

TEST_CASE("the eigensolver matches Eigen's, also with repeated eigenvalues") {
  for (const Index size : {1, 2, 12, 13, 40, 75}) {
    const Matrix low_rank = draw_matrix(size, 2, 4);
    for (const Matrix& a :
         {draw_symmetric(size, 5), Matrix(low_rank * low_rank.transpose() +
                                          Matrix::Identity(size, size))}) {
      CAPTURE(size);
      const Eigen::SelfAdjointEigenSolver<Matrix> expected(a);
      const auto [values, vectors] = compute_eigendecomposition(a);
      CHECK(compute_relative_error(values, expected.eigenvalues()) < 1e-13);
      CHECK(compute_relative_error(
                vectors * values.asDiagonal() * vectors.transpose(), a) <
            1e-13);
      CHECK(compute_relative_error(vectors.transpose() * vectors,
                                   Matrix::Identity(size, size)) < 1e-13);
      const Matrix projection =
          expected.eigenvectors() *
          expected.eigenvalues().cwiseMax(0).asDiagonal() *
          expected.eigenvectors().transpose();
      CHECK((project_onto_psd_cone(a) - projection).norm() < 1e-13 * a.norm());
    }
  }
}

TEST_CASE("the factors of a singular matrix have its rank") {
  const Matrix columns = draw_matrix(6, 3, 6);
  const Matrix a = columns * columns.transpose();
  const Matrix factor = compute_psd_factor(a);
  CHECK(compute_relative_error(factor * factor.transpose(), a) < 1e-13);
  const Matrix inverse = compute_inverse_factor(a, kRankTolerance);
  REQUIRE(inverse.rows() == 3);
  CHECK(compute_relative_error(inverse * a * inverse.transpose(),
                               Matrix::Identity(3, 3)) < 1e-12);
}

TEST_CASE("half-vectorisation is by columns, and reversible") {
  const Matrix a = draw_symmetric(3, 7);
  Vector packed(count_vech_entries(3));
  pack_vech(a, 2, packed.data());
  CHECK(packed == (Vector(6) << a(0, 0), 2 * a(1, 0), 2 * a(2, 0), a(1, 1),
                   2 * a(2, 1), a(2, 2))
                      .finished());
  CHECK(unpack_vech(packed.data(), 3, 0.5) == a);
}

TEST_CASE("Gram-Schmidt orthogonalises a column that is nearly in the span") {
  const Matrix basis = draw_matrix(20, 4, 8).householderQr().householderQ() *
                       Matrix::Identity(20, 4);
  const Vector original =
      basis * draw_matrix(4, 1, 9) + 1e-10 * draw_matrix(20, 1, 10);
  Vector column = original;
  Vector coordinates = Vector::Zero(4);
  Workspace workspace;
  orthogonalise_column(basis, 20, column, coordinates, workspace);
  CHECK((basis.transpose() * column).norm() < 1e-14 * column.norm());
  CHECK(compute_relative_error(basis * coordinates + column, original) < 1e-15);
}

TEST_CASE("a parallel sum does not depend on the threads, and rethrows") {
  const Vector terms = draw_matrix(1000, 1, 11);
  const auto sum_on_threads = [&](int threads) {
    const ExecutionScope scope({threads});
    return sum_in_parallel(terms.size(), 1e9, 0.0,
                           [&](Index first, Index last, double& sum) {
                             for (Index i = first; i < last; ++i)
                               sum += terms[i];
                           });
  };
  CHECK(sum_on_threads(1) == doctest::Approx(terms.sum()).epsilon(1e-12));
  CHECK(sum_on_threads(1) == sum_on_threads(3));
  CHECK_THROWS_AS(run_parallel_for(8,
                                   [](Index i) {
                                     if (i == 5) throw std::range_error("item");
                                   }),
                  std::range_error);
}

#ifdef __GLIBC__
TEST_CASE("products fit the 128 KB stack that musl gives a thread") {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, std::size_t{128} * 1024);
  std::function<void()> check_products = [] {
    const ExecutionScope scope({1, &select_kernels("auto")});
    for (const Index size : {30, 50, 64, 100}) {
      const Matrix a = draw_matrix(480, size, 12);
      CHECK(compute_symmetric_product(a, a, Transpose::left).trace() ==
            doctest::Approx(a.squaredNorm()));
    }
  };
  pthread_t thread;
  REQUIRE(pthread_create(
              &thread, &attributes,
              [](void* work) -> void* {
                (*static_cast<std::function<void()>*>(work))();
                return nullptr;
              },
              &check_products) == 0);
  pthread_join(thread, nullptr);
  pthread_attr_destroy(&attributes);
}
#endif
