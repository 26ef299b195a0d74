// Cuppen's method: the spectra of two halves are joined by a change of rank
// one, with Gu and Eisenstat's correction, which keeps the vectors orthogonal.
#define METARIDGE_FACTORISATIONS
#include <algorithm>
#include <cmath>
#include <numeric>

#include "linalg/tridiagonal.h"

namespace metaridge {
namespace {

// Up to this size the QR algorithm is faster; from that one, threads pay.
constexpr Index kMaxQrSize = 12;
constexpr Index kMinParallelSize = 256;
using Indices = std::vector<Index>;
using SmallSolver = Eigen::SelfAdjointEigenSolver<Matrix>;

Indices sort_indices(const Vector& values) {
  Indices order(values.size());
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(),
                   [&](Index a, Index b) { return values[a] < values[b]; });
  return order;
}

Vector gather_entries(const Vector& values, const Indices& indices) {
  Vector out(indices.size());
  for (Index j = 0; j < out.size(); ++j) out[j] = values[indices[j]];
  return out;
}

Matrix gather_columns(const Matrix& a, const Indices& indices) {
  Matrix out(a.rows(), indices.size());
  for (Index j = 0; j < out.cols(); ++j) out.col(j) = a.col(indices[j]);
  return out;
}

// Root j of 1 + sum(weights / (poles - x)). `gaps` gets poles - root, each to
// full relative accuracy, since the root is sought from its nearer pole.
double solve_secular_equation(const Vector& poles, const Vector& weights,
                              Index j, Eigen::Ref<Vector> gaps) {
  const Index count = poles.size();
  const bool last = j + 1 == count;
  double origin = poles[j];
  double low = 0;
  double high = last ? 2 * weights.sum() : poles[j + 1] - origin;
  double x = high / 2;
  gaps = poles.array() - origin;
  for (int round = 0; round < 200; ++round) {
    const PoleSums left =
        get_kernels().sum_poles(gaps.data(), weights.data(), j + 1, x);
    const PoleSums right = get_kernels().sum_poles(
        gaps.data() + j + 1, weights.data() + j + 1, count - j - 1, x);
    const double value = 1 + left.value + right.value;
    if (std::abs(value) <= 4 * kEpsilon * (1 - left.value + right.value)) break;
    if (round == 0 && value < 0 && !last) {
      origin = poles[j + 1];
      gaps = poles.array() - origin;
      x = -x;
      high = 0;
    }
    (value < 0 ? low : high) = x;
    // Each sum is modelled by a constant and its nearest pole.
    const double below = gaps[j];
    const double above = last ? 2 * high : gaps[j + 1];
    const double b = left.slope * (below - x) * (below - x);
    const double e = right.slope * (above - x) * (above - x);
    const double c =
        value - left.slope * (below - x) - right.slope * (above - x);
    const double linear = c * (below + above) + b + e;
    const double constant = b * above + e * below;
    const double root = std::sqrt(std::abs(linear * linear - 4 * constant * c));
    double next = last         ? b / c
                  : linear > 0 ? 2 * constant / (linear + root)
                               : (linear - root) / (2 * c);
    if (std::abs(next - x) <= 2 * kEpsilon * std::abs(x)) break;
    if (!(next > low && next < high)) next = (low + high) / 2;
    x = next;
  }
  gaps.array() -= x;
  return origin + x;
}

// The eigenvectors of diag(poles) + z z'. `poles` becomes the eigenvalues.
Matrix decompose_rank_one_update(Vector& poles, const Vector& z) {
  const Index count = poles.size();
  const Vector weights = z.cwiseAbs2();
  Matrix gaps(count, count);
  Vector roots(count);
  for (Index j = 0; j < count; ++j) {
    roots[j] = solve_secular_equation(poles, weights, j, gaps.col(j));
  }
  // The z for which the computed roots are exact.
  Eigen::ArrayXd exact = gaps.diagonal();
  for (Index j = 0; j < count; ++j) {
    const double own = exact[j];
    exact *= gaps.col(j).array() / (poles.array() - poles[j]);
    exact[j] = own;
  }
  exact = exact.abs().sqrt() * z.array().sign();
  for (Index j = 0; j < count; ++j) {
    gaps.col(j) = exact / gaps.col(j).array();
    gaps.col(j) *= 1 / gaps.col(j).norm();
  }
  poles = roots;
  return gaps;
}

// The pairs that z still couples, in ascending order. Where two values all but
// agree, a Givens rotation of their vectors zeroes one entry of z.
Indices deflate_update(Vector& values, Matrix& vectors, Vector& z) {
  const double norm = z.norm();
  const double tolerance =
      8 * kEpsilon *
      std::max({values.cwiseAbs().maxCoeff(), norm * norm, 1e-30});
  Indices coupled;
  for (const Index i : sort_indices(values)) {
    if (norm * std::abs(z[i]) <= tolerance) continue;
    if (!coupled.empty()) {
      const Index k = coupled.back();
      const double length = std::sqrt(z[i] * z[i] + z[k] * z[k]);
      const double c = z[i] / length;
      const double s = z[k] / length;
      const double gap = values[i] - values[k];
      if (std::abs(gap * c * s) <= tolerance) {
        vectors.applyOnTheRight(k, i, Eigen::JacobiRotation<double>(c, s));
        values[k] += s * s * gap;
        values[i] -= s * s * gap;
        z[i] = length;
        coupled.pop_back();
      }
    }
    coupled.push_back(i);
  }
  return coupled;
}

}  // namespace

Matrix decompose_by_divide_and_conquer(Vector& values,
                                       const Vector& off_diagonal) {
  const Index n = values.size();
  if (n <= kMaxQrSize) {
    SmallSolver solver;
    solver.computeFromTridiagonal(values, off_diagonal);
    values = solver.eigenvalues();
    return solver.eigenvectors();
  }
  check_interrupt();
  const Index top = n / 2;
  const double link = off_diagonal[top - 1];
  values.segment(top - 1, 2).array() -= std::abs(link);
  Matrix vectors = Matrix::Zero(n, n);
  const auto solve_half = [&](Index half) {
    const Index first = half * top;
    const Index size = half == 0 ? top : n - top;
    Vector own = values.segment(first, size);
    vectors.block(first, first, size, size) = decompose_by_divide_and_conquer(
        own, off_diagonal.segment(first, size - 1));
    values.segment(first, size) = own;
  };
  run_parallel_for(2, solve_half, n >= kMinParallelSize);
  Vector z = std::sqrt(std::abs(link)) *
             (vectors.row(top - 1) + std::copysign(1, link) * vectors.row(top));
  const Indices coupled = deflate_update(values, vectors, z);
  if (!coupled.empty()) {
    Vector poles = gather_entries(values, coupled);
    const Matrix rotation =
        decompose_rank_one_update(poles, gather_entries(z, coupled));
    const Matrix rotated =
        compute_product(gather_columns(vectors, coupled), rotation);
    for (Index j = 0; j < poles.size(); ++j) {
      values[coupled[j]] = poles[j];
      vectors.col(coupled[j]) = rotated.col(j);
    }
  }
  const Indices order = sort_indices(values);
  values = gather_entries(values, order);
  return gather_columns(vectors, order);
}

Vector compute_tridiagonal_eigenvalues(const Vector& diagonal,
                                       const Vector& off_diagonal) {
  return SmallSolver()
      .computeFromTridiagonal(diagonal, off_diagonal, Eigen::EigenvaluesOnly)
      .eigenvalues();
}

}  // namespace metaridge
