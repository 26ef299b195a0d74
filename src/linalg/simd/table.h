// The dense kernels of one instruction set.
#ifndef METARIDGE_LINALG_SIMD_TABLE_H
#define METARIDGE_LINALG_SIMD_TABLE_H

#include <string>
#include <vector>

#include "linalg/simd/lane_table.h"
#include "linalg/simd/link_table.h"
#include "linalg/view.h"

// GCC and clang, which both define __GNUC__, can set a target per function.
#if defined(__x86_64__) && defined(__GNUC__) && !defined(__INTEL_COMPILER)
#define METARIDGE_DISPATCH
#endif

namespace metaridge {

// Which factor of a product is transposed: A B, A B' or A' B.
enum class Transpose { none, right, left };

// What a product does to its destination. With `lower`, the entries above the
// diagonal are left unspecified.
struct Update {
  double scale = 1;
  bool add = false;
  bool lower = false;
};

constexpr Index kBand = 8;

// The sum of weights / (poles - x), and its derivative in x.
struct PoleSums {
  double value;
  double slope;
};

struct KernelTable {
  void (*compute_product)(const View& out, const ConstView& a,
                          const ConstView& b, Transpose transpose,
                          const Update& update);
  // The next two read the lower triangle, work in place, and return false
  // unless the matrix is positive definite.
  bool (*factorise_cholesky)(const View& a);
  bool (*invert_cholesky)(const View& a);  // L^-1, zero above the diagonal
  // b <- (L L')^-1 b
  void (*solve_cholesky)(const ConstView& factor, const View& b);
  // a <- a - v w' - w v', then y += a x. Of the symmetric a, whose size is a
  // multiple of kBand, only the square bands on and below the diagonal count.
  void (*apply_reflection)(const View& a, const double* v, const double* w,
                           const double* x, double* y);
  PoleSums (*sum_poles)(const double* poles, const double* weights, Index count,
                        double x);
  void (*evaluate_link)(const LinkRows& rows);
  // One update of expectation propagation. Writes the new sites, and the log of
  // the posterior mean of the likelihood over the old site.
  void (*match_moments)(const LinkRows& rows, const SiteRows& sites);
  // For the lane matrix `rows` = [Z others] with Z = Q R, writes the p rows
  // [R Q'others] to `triangle`, and leaves the residuals in place of `others`.
  // A column of Z that the earlier ones explain has a zero row.
  void (*reduce_lanes)(const View& rows, const View& triangle);
  void (*whiten_lanes)(const LaneWhitening& tasks);
};

const KernelTable& get_plain_kernels();
const KernelTable& get_avx2_kernels();
const KernelTable& get_avx512_kernels();

// The instruction sets that this build and this processor share, best first.
std::vector<std::string> list_instruction_sets();
// The best of them, unless `name` is another of them.
const KernelTable& select_kernels(const std::string& name);

}  // namespace metaridge

#endif
