#include "linalg/tridiagonal.h"

#include <algorithm>
#include <cmath>

namespace metaridge {

// Each reflection's update of the matrix waits for the next one's product, so
// that a step reads the matrix once.
Tridiagonal::Tridiagonal(const Matrix& a)
    : diagonal_(a.rows()), off_diagonal_(a.rows() - 1) {
  const Index n = a.rows();
  const Index size = (n + kBand - 1) / kBand * kBand;
  // A stride that is a multiple of 32 would crowd few sets of the cache.
  Matrix work = Matrix::Zero(size % 32 == 0 ? size + kBand : size, size);
  work.topLeftCorner(n, n) = a;
  mirror_lower(View(work).get_block(0, 0, n, n));
  reflectors_.setZero(size, n);
  Vector w = Vector::Zero(size);
  Vector next = w;
  for (Index k = 0; k < n; ++k) {
    if (k % 16 == 15) check_interrupt();
    const auto last = reflectors_.col(k == 0 ? n - 1 : k - 1);
    diagonal_[k] = work(k, k) - 2 * last[k] * w[k];
    const Index rest = n - k - 1;
    if (rest == 0) break;
    auto u = reflectors_.col(k).segment(k + 1, rest);
    u = work.col(k).segment(k + 1, rest) - w[k] * last.segment(k + 1, rest) -
        last[k] * w.segment(k + 1, rest);
    off_diagonal_[k] = u[0];
    const double tail = u.tail(rest - 1).squaredNorm();
    if (tail > 1e-200) {
      const double norm = std::copysign(std::sqrt(tail + u[0] * u[0]), u[0]);
      off_diagonal_[k] = -norm;
      u[0] += norm;
      u *= 1 / std::sqrt(norm * u[0]);
    } else {
      u.setZero();
    }
    const Index from = (k + 1) / kBand * kBand;
    next.setZero();
    get_kernels().apply_reflection(
        View(work).get_block(from, from, size - from, size - from),
        last.data() + from, w.data() + from, &reflectors_(from, k),
        next.data() + from);
    const auto image = next.segment(k + 1, rest);
    w[k] = 0;
    w.segment(k + 1, rest) = image - image.dot(u) / 2 * u;
  }
}

// A block of reflections is I - Y U', where Y (I + upper(U'U)) = U.
void Tridiagonal::apply_reflectors(const View& z) const {
  constexpr Index kPanel = 256;
  const Index n = diagonal_.size();
  const Index block = n < 256 ? 24 : 48;
  const Index panels = (z.cols + kPanel - 1) / kPanel;
  run_parallel_for(panels, [&](Index panel) {
    const Index col = z.cols * panel / panels;
    const Index width = z.cols * (panel + 1) / panels - col;
    for (Index first = (n - 1) / block * block; first >= 0; first -= block) {
      check_interrupt();
      const Index count = std::min(block, n - first);
      const auto u = reflectors_.block(first, first, n - first, count);
      const Matrix transposed = u.transpose();
      const Matrix gram = compute_product(transposed, u);
      Matrix y = u;
      for (Index j = 1; j < count; ++j) {
        multiply_into(y.col(j), y.leftCols(j), gram.col(j).head(j),
                      Transpose::none, kSubtract);
      }
      const View part = z.get_block(first, col, n - first, width);
      multiply_into(part, y, compute_product(transposed, part), Transpose::none,
                    kSubtract);
    }
  });
}

}  // namespace metaridge
