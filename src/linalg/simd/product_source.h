// The matrix product, which `kernel_source.h` includes.
#ifndef METARIDGE_LINALG_SIMD_PRODUCT_SOURCE_H
#define METARIDGE_LINALG_SIMD_PRODUCT_SOURCE_H

#include "linalg/eigen.h"
#include "linalg/simd/table.h"

namespace metaridge {
namespace {

namespace simd = Eigen::internal;
using Widest = simd::packet_traits<double>::type;
constexpr Index kLanes = simd::packet_traits<double>::size;
using Stride = Eigen::OuterStride<>;
using Out = Eigen::Map<Eigen::MatrixXd, Eigen::Unaligned, Stride>;
using In = Eigen::Map<const Eigen::MatrixXd, Eigen::Unaligned, Stride>;

Out map_view(const View& a) {
  return {a.data, a.rows, a.cols, Stride(a.stride)};
}
In map_view(const ConstView& a) {
  return {a.data, a.rows, a.cols, Stride(a.stride)};
}

// A product small enough for the cache, with B read through two strides.
// Eigen's general product would spend longer packing it than multiplying.
struct SmallProduct {
  const View& out;
  const ConstView& a;
  const double* b;
  Index b_row_stride;
  Index b_column_stride;
  const Update& update;

  template <int Rows, int Cols>
  EIGEN_ALWAYS_INLINE void multiply_tile(Index row, Index col) const {
    using Packet =
        std::conditional_t<Rows == 1, double,
                           typename simd::find_best_packet<double, Rows>::type>;
    constexpr Index kWidth = simd::unpacket_traits<Packet>::size;
    constexpr int kPackets = Rows / kWidth;
    constexpr int kSums = kPackets * Cols;
    Packet sums[kSums];
#pragma GCC unroll 16
    for (int s = 0; s < kSums; ++s) sums[s] = simd::pset1<Packet>(0);
    const double* left = a.data + row;
    const double* right = b + col * b_column_stride;
    for (Index k = 0; k < a.cols;
         ++k, left += a.stride, right += b_row_stride) {
#pragma GCC unroll 16
      for (int s = 0; s < kSums; ++s) {
        sums[s] = simd::pmadd(
            simd::ploadu<Packet>(left + s % kPackets * kWidth),
            simd::pset1<Packet>(right[s / kPackets * b_column_stride]),
            sums[s]);
      }
    }
    const Packet scale = simd::pset1<Packet>(update.scale);
    const bool add = update.add;
    const Index stride = out.stride;
    double* corner = out.data + row + col * stride;
#pragma GCC unroll 16
    for (int s = 0; s < kSums; ++s) {
      double* target = corner + s % kPackets * kWidth + s / kPackets * stride;
      const Packet base =
          add ? simd::ploadu<Packet>(target) : simd::pset1<Packet>(0);
      simd::pstoreu(target, simd::pmadd(scale, sums[s], base));
    }
  }

  // Does all whole strips of `Rows` rows from `row` on; returns the next row.
  template <int Rows>
  Index multiply_strips(Index row) const {
    for (; row + Rows <= out.rows; row += Rows) {
      const Index cols =
          update.lower && row + Rows < out.cols ? row + Rows : out.cols;
      Index col = 0;
      for (; col + 4 <= cols; col += 4) multiply_tile<Rows, 4>(row, col);
      for (; col < cols; ++col) multiply_tile<Rows, 1>(row, col);
    }
    return row;
  }

  void multiply_all() const {
    Index row = 0;
    if (out.rows >= 4)
      row = multiply_strips<2 * kLanes>(multiply_strips<3 * kLanes>(row));
    if constexpr (kLanes == 8) row = multiply_strips<8>(row);
    multiply_strips<1>(multiply_strips<2>(multiply_strips<4>(row)));
  }
};

// The Size x Size tile of A' B at (row, col), as inner products of columns.
// Beyond an edge it repeats the last column, and writes nothing.
template <int Size>
void multiply_columns(const View& out, const ConstView& a, const ConstView& b,
                      Index row, Index col, const Update& update) {
  const double* left[Size];
  const double* right[Size];
  Widest sums[Size * Size];
#pragma GCC unroll 16
  for (int s = 0; s < Size * Size; ++s) sums[s] = simd::pset1<Widest>(0);
#pragma GCC unroll 4
  for (int s = 0; s < Size; ++s) {
    left[s] = a.data + (row + s < a.cols ? row + s : row) * a.stride;
    right[s] = b.data + (col + s < b.cols ? col + s : col) * b.stride;
  }
  const Index whole = a.rows / kLanes * kLanes;
  for (Index k = 0; k < whole; k += kLanes) {
#pragma GCC unroll 16
    for (int s = 0; s < Size * Size; ++s) {
      sums[s] = simd::pmadd(simd::ploadu<Widest>(left[s % Size] + k),
                            simd::ploadu<Widest>(right[s / Size] + k), sums[s]);
    }
  }
#pragma GCC unroll 16
  for (int s = 0; s < Size * Size; ++s) {
    const Index i = row + s % Size;
    const Index j = col + s / Size;
    if (i >= out.rows || j >= out.cols) continue;
    double dot = simd::predux(sums[s]);
    for (Index k = whole; k < a.rows; ++k)
      dot += left[s % Size][k] * right[s / Size][k];
    double& target = out.data[i + j * out.stride];
    target = update.scale * dot + (update.add ? target : 0);
  }
}

template <typename Left, typename Right>
void multiply_large(Out out, const Left& a, const Right& b,
                    const Update& update) {
  if (!update.add) out.setZero();
  if (update.lower && out.rows() > 48) {
    out.triangularView<Eigen::Lower>() += update.scale * a * b;
  } else {
    out.noalias() += update.scale * a * b;
  }
}

void compute_product(const View& out, const ConstView& a, const ConstView& b,
                     Transpose transpose, const Update& update) {
  constexpr Index kCached = 24576;
  const Index size = a.rows * a.cols;
  if (transpose == Transpose::left) {
    // Long columns that fit the cache need no packing.
    constexpr int kTile = 3;
    if (a.rows >= 24 && out.rows > 1 && out.cols > 1 &&
        out.rows * out.cols <= 9216 && a.rows * a.cols <= 2 * kCached) {
      for (Index j = 0; j < out.cols; j += kTile) {
        for (Index i = update.lower ? j : 0; i < out.rows; i += kTile)
          multiply_columns<kTile>(out, a, b, i, j, update);
      }
      return;
    }
    if (out.rows * out.cols > (update.lower ? 576 : 64) && out.cols > 1) {
      return multiply_large(map_view(out), map_view(a).transpose(), map_view(b),
                            update);
    }
    for (Index j = 0; j < out.cols; ++j) {
      for (Index i = update.lower ? j : 0; i < out.rows; ++i) {
        const double dot = map_view(a).col(i).dot(map_view(b).col(j));
        double& target = out.data[i + j * out.stride];
        target = update.scale * dot + (update.add ? target : 0);
      }
    }
  } else if (transpose == Transpose::none) {
    if (size <= kCached && a.cols <= 64) {
      return SmallProduct{out, a, b.data, 1, b.stride, update}.multiply_all();
    }
    multiply_large(map_view(out), map_view(a), map_view(b), update);
  } else {
    if (size <= kCached && (a.cols <= 64 || a.rows <= 64)) {
      return SmallProduct{out, a, b.data, b.stride, 1, update}.multiply_all();
    }
    multiply_large(map_view(out), map_view(a), map_view(b).transpose(), update);
  }
}

}  // namespace
}  // namespace metaridge

#endif
