// Seeded inputs, and references that use Eigen's own algorithms.
#ifndef METARIDGE_TESTS_HELPERS_H
#define METARIDGE_TESTS_HELPERS_H

#include <doctest/doctest.h>

#include <Eigen/Dense>
#include <functional>
#include <random>

#include "linalg/dense.h"

namespace metaridge {

inline Matrix draw_matrix(Index rows, Index cols, unsigned seed) {
  std::mt19937 generator(seed);
  std::normal_distribution<double> normal;
  return Matrix::NullaryExpr(rows, cols, [&] { return normal(generator); });
}

inline Matrix draw_symmetric(Index size, unsigned seed) {
  return symmetrise_matrix(draw_matrix(size, size, seed));
}

inline Matrix draw_positive_definite(Index size, unsigned seed) {
  const Matrix factor = draw_matrix(size, 2 * size, seed);
  return factor * factor.transpose() / static_cast<double>(size);
}

inline double compute_relative_error(const Matrix& actual,
                                     const Matrix& expected) {
  return (actual - expected).norm() / expected.norm();
}

// The derivative at 0, by a central difference.
inline double differentiate_numerically(
    const std::function<double(double)>& f) {
  constexpr double kStep = 1e-5;
  return (f(kStep) - f(-kStep)) / (2 * kStep);
}

}  // namespace metaridge

#endif
