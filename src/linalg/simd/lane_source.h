// The kernels on lane matrices, which `kernel_source.h` includes.
#ifndef METARIDGE_LINALG_SIMD_LANE_SOURCE_H
#define METARIDGE_LINALG_SIMD_LANE_SOURCE_H

#include "linalg/eigen.h"
#include "linalg/simd/table.h"

namespace metaridge {
namespace {
namespace lanes {

namespace simd = Eigen::internal;
using Packet = simd::packet_traits<double>::type;
constexpr Index kWidth = simd::packet_traits<double>::size;
constexpr Index kPacketCount = kLaneCount / kWidth;

// One number per task. Its several packets hide the latency of a sum.
struct Lanes {
  Packet packets[kPacketCount];
};

// The lanes whose packet s has the value of `expression`.
#define METARIDGE_RETURN_LANES(expression)                          \
  Lanes out;                                                        \
  _Pragma("GCC unroll 16") for (Index s = 0; s < kPacketCount; ++s) \
      out.packets[s] = (expression);                                \
  return out

EIGEN_ALWAYS_INLINE Lanes broadcast_value(double x) {
  METARIDGE_RETURN_LANES(simd::pset1<Packet>(x));
}
EIGEN_ALWAYS_INLINE Lanes load_lanes(const double* x) {
  METARIDGE_RETURN_LANES(simd::ploadu<Packet>(x + s * kWidth));
}
EIGEN_ALWAYS_INLINE Lanes operator*(const Lanes& a, const Lanes& b) {
  METARIDGE_RETURN_LANES(simd::pmul(a.packets[s], b.packets[s]));
}
EIGEN_ALWAYS_INLINE Lanes operator-(const Lanes& a) {
  METARIDGE_RETURN_LANES(simd::pnegate(a.packets[s]));
}
// sum + a b
EIGEN_ALWAYS_INLINE Lanes add_product(const Lanes& sum, const Lanes& a,
                                      const Lanes& b) {
  METARIDGE_RETURN_LANES(
      simd::pmadd(a.packets[s], b.packets[s], sum.packets[s]));
}
// a < b ? first : second
EIGEN_ALWAYS_INLINE Lanes select_if_less(const Lanes& a, const Lanes& b,
                                         const Lanes& first,
                                         const Lanes& second) {
  METARIDGE_RETURN_LANES(
      simd::pselect(simd::pcmp_lt(a.packets[s], b.packets[s]), first.packets[s],
                    second.packets[s]));
}
EIGEN_ALWAYS_INLINE Lanes compute_inverse_root(const Lanes& a) {
  METARIDGE_RETURN_LANES(
      simd::pdiv(simd::pset1<Packet>(1), simd::psqrt(a.packets[s])));
}

#undef METARIDGE_RETURN_LANES

EIGEN_ALWAYS_INLINE void store_lanes(double* out, const Lanes& a) {
#pragma GCC unroll 16
  for (Index s = 0; s < kPacketCount; ++s)
    simd::pstoreu(out + s * kWidth, a.packets[s]);
}

EIGEN_ALWAYS_INLINE double* locate_entry(const View& a, Index i, Index j) {
  return a.data + i * kLaneCount + j * a.stride;
}

// The sum of a_i b_i over `count` entries, which are `a_step` and `b_step`
// doubles apart.
EIGEN_ALWAYS_INLINE Lanes sum_products(const double* a, const double* b,
                                       Index count, Index a_step = kLaneCount,
                                       Index b_step = kLaneCount) {
  Lanes sum = broadcast_value(0);
  for (Index i = 0; i < count; ++i, a += a_step, b += b_step)
    sum = add_product(sum, load_lanes(a), load_lanes(b));
  return sum;
}

// Modified Gram-Schmidt, which is backward stable for the triangle and for the
// residuals.
void reduce_rows(const View& rows, const View& triangle) {
  // Keeps the reciprocal of a root finite.
  constexpr double kMinSquares = 1e-290;
  const Index n = rows.rows / kLaneCount;
  const Lanes zero = broadcast_value(0);
  for (Index j = 0; j < triangle.rows / kLaneCount; ++j) {
    const double* column = locate_entry(rows, 0, j);
    const double* coordinates = locate_entry(triangle, 0, j);
    const Lanes squares = sum_products(column, column, n);
    const Lanes scale =
        select_if_less(add_product(broadcast_value(kMinSquares),
                                   broadcast_value(kMinResidualFraction),
                                   sum_products(coordinates, coordinates, j)),
                       squares, compute_inverse_root(squares), zero);
    for (Index k = 0; k < j; ++k)
      store_lanes(locate_entry(triangle, j, k), zero);
    store_lanes(locate_entry(triangle, j, j), squares * scale);
    for (Index k = j + 1; k < rows.cols; ++k) {
      double* other = locate_entry(rows, 0, k);
      const Lanes coordinate = sum_products(column, other, n) * scale;
      store_lanes(locate_entry(triangle, j, k), coordinate);
      const Lanes step = -(coordinate * scale);
      for (Index i = 0; i < rows.rows; i += kLaneCount) {
        store_lanes(other + i, add_product(load_lanes(other + i), step,
                                           load_lanes(column + i)));
      }
    }
  }
}

// Writes (Z Lambda)'.
void multiply_by_factor(const LaneWhitening& task, const View& out) {
  const ConstView& factor = task.covariance_factor;
  for (Index k = 0; k < factor.cols; ++k) {
    const double* weights = factor.data + k * factor.stride;
    Index first = 0;
    Index last = factor.rows;
    while (first < last && weights[first] == 0) ++first;
    while (first < last && weights[last - 1] == 0) --last;
    for (Index i = 0; i < out.cols; ++i) {
      Lanes sum = broadcast_value(0);
      for (Index j = first; j < last; ++j) {
        sum = add_product(sum, broadcast_value(weights[j]),
                          load_lanes(locate_entry(task.rows, i, j)));
      }
      store_lanes(locate_entry(out, k, i), sum);
    }
  }
}

// Writes the upper triangle of W'. Row i of W follows from the rows above it
// and row i of V. A pivot that is not positive leaves a diagonal that is not
// finite.
void invert_factor(const LaneWhitening& task, const View& loadings,
                   const View& inverse) {
  const Index rank = loadings.rows / kLaneCount;
  const Lanes row_counts = load_lanes(task.row_counts);
  const Lanes one = broadcast_value(1);
  double entries[kMaxLaneColumns * kLaneCount];
  for (Index i = 0; i < inverse.cols; ++i) {
    const double* loading = locate_entry(loadings, 0, i);
    // Row i of V, which then becomes minus row i of the Cholesky factor.
    for (Index j = 0; j < i; ++j) {
      store_lanes(entries + j * kLaneCount,
                  sum_products(loading, locate_entry(loadings, 0, j), rank));
    }
    Lanes pivot = add_product(sum_products(loading, loading, rank), one,
                              broadcast_value(task.residual_variance));
    for (Index j = i - 1; j >= 0; --j) {
      const Lanes entry =
          sum_products(locate_entry(inverse, 0, j), entries, j + 1);
      const Lanes negated = -entry;
      pivot = add_product(pivot, negated, entry);
      store_lanes(entries + j * kLaneCount, negated);
    }
    const Lanes index = broadcast_value(static_cast<double>(i));
    const Lanes root = compute_inverse_root(pivot);
    store_lanes(task.diagonals + i * kLaneCount,
                select_if_less(index, row_counts, root, one));
    const Lanes scale =
        select_if_less(index, row_counts, root, broadcast_value(0));
    for (Index k = 0; k < i; ++k) {
      store_lanes(locate_entry(inverse, k, i),
                  scale * sum_products(entries + k * kLaneCount,
                                       locate_entry(inverse, k, k), i - k,
                                       kLaneCount, inverse.stride));
    }
    store_lanes(locate_entry(inverse, i, i), scale);
  }
}

// From W' in `inverse`, and the whitened rows.
void solve_whitened_rows(const LaneWhitening& task, const View& inverse) {
  const Index n = inverse.cols;
  Lanes squares = load_lanes(task.inverse_squares);
  for (Index i = 0; i < n; ++i) {
    const double* weights = locate_entry(inverse, i, i);
    for (Index j = 0; j < task.solved.cols; ++j) {
      store_lanes(locate_entry(task.solved, i, j),
                  sum_products(weights, locate_entry(task.rows, i, j), n - i,
                               inverse.stride));
    }
    for (Index j = 0; j <= i; ++j) {
      const Lanes entry = sum_products(weights, locate_entry(inverse, j, i),
                                       n - i, inverse.stride, inverse.stride);
      squares =
          add_product(squares, entry, entry * broadcast_value(j < i ? 2 : 1));
    }
  }
  store_lanes(task.inverse_squares, squares);
}

void whiten_rows(const LaneWhitening& task) {
  constexpr Index kMatrixSize = kMaxLaneColumns * kMaxLaneColumns * kLaneCount;
  alignas(64) double workspace[2 * kMatrixSize];
  const Index n = task.rows.rows / kLaneCount;
  const Index p = task.covariance_factor.rows;
  const View loadings(workspace, task.covariance_factor.cols * kLaneCount, n);
  const View inverse(workspace + loadings.rows * n, n * kLaneCount, n);
  multiply_by_factor(task, loadings);
  invert_factor(task, loadings, inverse);
  for (Index j = 0; j < task.rows.cols; ++j) {
    double* column = locate_entry(task.rows, 0, j);
    for (Index i = n - 1; i >= 0; --i) {
      store_lanes(column + i * kLaneCount,
                  sum_products(locate_entry(inverse, 0, i), column, i + 1));
    }
  }
  for (Index j = task.first_column, index = 0; j < task.rows.cols; ++j) {
    for (Index i = j < p ? j : 0; i < p; ++i) {
      store_lanes(locate_entry(task.products, 0, index++),
                  sum_products(locate_entry(task.rows, 0, i),
                               locate_entry(task.rows, 0, j), n));
    }
  }
  if (task.solved.cols > 0) solve_whitened_rows(task, inverse);
}

}  // namespace lanes
}  // namespace
}  // namespace metaridge

#endif
