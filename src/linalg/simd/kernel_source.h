// The one source of the dense kernels. Each instruction set's file includes it
// with METARIDGE_KERNELS naming the function that returns its table.
#ifndef METARIDGE_LINALG_SIMD_KERNEL_SOURCE_H
#define METARIDGE_LINALG_SIMD_KERNEL_SOURCE_H

#define METARIDGE_FACTORISATIONS
#include "linalg/eigen.h"
#include "linalg/simd/lane_source.h"
#include "linalg/simd/link_source.h"
#include "linalg/simd/product_source.h"
#include "linalg/simd/table.h"

namespace metaridge {
namespace {

bool factorise_cholesky(const View& a) {
  Out matrix = map_view(a);
  const Eigen::LLT<Eigen::Ref<Eigen::MatrixXd>> factor(matrix);
  return factor.info() == Eigen::Success;
}

// Row i of L^-1 follows from the rows above it and row i of the matrix.
template <int Size>
bool invert_fixed_size_cholesky(const View& a) {
  double inverse[Size][Size];
#pragma GCC unroll 8
  for (int i = 0; i < Size; ++i) {
    double pivot = a.data[i + i * a.stride];
    double row[Size] = {};
#pragma GCC unroll 8
    for (int j = 0; j < i; ++j) {
      double entry = 0;
#pragma GCC unroll 8
      for (int k = 0; k <= j; ++k) {
        entry += inverse[j][k] * a.data[i + k * a.stride];
      }
      pivot -= entry * entry;
#pragma GCC unroll 8
      for (int k = 0; k <= j; ++k) row[k] -= entry * inverse[j][k];
    }
    if (!(pivot > 0)) return false;
    row[i] = 1;
    const double scale = 1 / std::sqrt(pivot);
#pragma GCC unroll 8
    for (int k = 0; k < Size; ++k) {
      a.data[i + k * a.stride] = inverse[i][k] = row[k] * scale;
    }
  }
  return true;
}

// Recursive block factorisation, so that nearly all the work is in products.
// `workspace` holds a quarter of the matrix.
bool invert_cholesky_recursively(const View& a, double* workspace) {
  switch (a.rows) {
    case 0:
      return true;
    case 1:
      return invert_fixed_size_cholesky<1>(a);
    case 2:
      return invert_fixed_size_cholesky<2>(a);
    case 3:
      return invert_fixed_size_cholesky<3>(a);
    case 4:
      return invert_fixed_size_cholesky<4>(a);
    case 5:
      return invert_fixed_size_cholesky<5>(a);
    case 6:
      return invert_fixed_size_cholesky<6>(a);
    case 7:
      return invert_fixed_size_cholesky<7>(a);
    case 8:
      return invert_fixed_size_cholesky<8>(a);
    default:
      break;
  }
  const Index bottom = a.rows < 16 ? 4 : a.rows / 16 * 8;
  const Index top = a.rows - bottom;
  const View first = a.get_block(0, 0, top, top);
  const View last = a.get_block(top, top, bottom, bottom);
  const View below = a.get_block(top, 0, bottom, top);
  if (!invert_cholesky_recursively(first, workspace)) return false;
  const View temporary(workspace, bottom, top);
  compute_product(temporary, below, first, Transpose::right, {});
  compute_product(last, temporary, temporary, Transpose::right,
                  {-1, true, true});
  compute_product(below, temporary, first, Transpose::none, {});
  if (!invert_cholesky_recursively(last, workspace)) return false;
  compute_product(temporary, last, below, Transpose::none, {-1});
  map_view(below) = map_view(temporary);
  map_view(a.get_block(0, top, top, bottom)).setZero();
  return true;
}

bool invert_cholesky(const View& a) {
  constexpr Index kSmall = 64;
  if (a.rows <= kSmall) {
    alignas(64) double workspace[kSmall * kSmall / 4];
    return invert_cholesky_recursively(a, workspace);
  }
  Eigen::VectorXd workspace(a.rows * a.rows / 4);
  return invert_cholesky_recursively(a, workspace.data());
}

void solve_cholesky(const ConstView& factor, const View& b) {
  const In lower = map_view(factor);
  for (Index j = 0; j < b.cols; ++j) {
    Eigen::Map<Eigen::VectorXd> column(b.data + j * b.stride, b.rows);
    lower.triangularView<Eigen::Lower>().solveInPlace(column);
    lower.transpose().triangularView<Eigen::Upper>().solveInPlace(column);
  }
}

void apply_reflection(const View& a, const double* v, const double* w,
                      const double* x, double* y) {
  constexpr int kColumns = 4;
  const Index size = a.rows;
  const Index stride = a.stride;
  for (Index j = 0; j < size; j += kColumns) {
    Widest broadcast[kColumns][3];
    Widest dots[kColumns];
#pragma GCC unroll 4
    for (int c = 0; c < kColumns; ++c) {
      broadcast[c][0] = simd::pset1<Widest>(-w[j + c]);
      broadcast[c][1] = simd::pset1<Widest>(-v[j + c]);
      broadcast[c][2] = simd::pset1<Widest>(x[j + c]);
      dots[c] = simd::pset1<Widest>(0);
    }
    double* columns = a.data + j * stride;
    const Index band = j / kBand * kBand;
    for (Index i = band; i < size; i += kLanes) {
      const Widest vi = simd::ploadu<Widest>(v + i);
      const Widest wi = simd::ploadu<Widest>(w + i);
      // The band on the diagonal holds both triangles, so it has no mirror.
      const Widest xi = i < band + kBand ? simd::pset1<Widest>(0)
                                         : simd::ploadu<Widest>(x + i);
      Widest yi = simd::ploadu<Widest>(y + i);
#pragma GCC unroll 4
      for (int c = 0; c < kColumns; ++c) {
        double* address = columns + i + c * stride;
        const Widest entry = simd::pmadd(
            wi, broadcast[c][1],
            simd::pmadd(vi, broadcast[c][0], simd::ploadu<Widest>(address)));
        simd::pstoreu(address, entry);
        yi = simd::pmadd(entry, broadcast[c][2], yi);
        dots[c] = simd::pmadd(entry, xi, dots[c]);
      }
      simd::pstoreu(y + i, yi);
    }
#pragma GCC unroll 4
    for (int c = 0; c < kColumns; ++c) y[j + c] += simd::predux(dots[c]);
  }
}

PoleSums sum_poles(const double* poles, const double* weights, Index count,
                   double x) {
  Widest values = simd::pset1<Widest>(0);
  Widest slopes = values;
  Index i = 0;
  for (; i + kLanes <= count; i += kLanes) {
    const Widest inverse = simd::pdiv(
        simd::pset1<Widest>(1),
        simd::psub(simd::ploadu<Widest>(poles + i), simd::pset1<Widest>(x)));
    const Widest term = simd::pmul(simd::ploadu<Widest>(weights + i), inverse);
    values = simd::padd(values, term);
    slopes = simd::pmadd(term, inverse, slopes);
  }
  PoleSums sums = {simd::predux(values), simd::predux(slopes)};
  for (; i < count; ++i) {
    const double inverse = 1 / (poles[i] - x);
    sums.value += weights[i] * inverse;
    sums.slope += weights[i] * inverse * inverse;
  }
  return sums;
}

}  // namespace

const KernelTable& METARIDGE_KERNELS() {
  static constexpr KernelTable kTable = {
      compute_product,      factorise_cholesky,   invert_cholesky,
      solve_cholesky,       apply_reflection,     sum_poles,
      links::evaluate_link, links::match_moments, lanes::reduce_rows,
      lanes::whiten_rows};
  return kTable;
}

}  // namespace metaridge

#endif
