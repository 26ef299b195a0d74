#include "linalg/blocked_cholesky.h"

#include <algorithm>

namespace metaridge {
namespace {

// Wider tiles run nearer the peak rate, and narrower ones balance the threads.
// Calibrated with bench/factors.R.
Index choose_tile_size(Index size) { return size < 2048 ? 96 : 240; }

// Calls visit(first, count) for the tiles that cover 0 to `size` - 1.
template <typename Visitor>
void visit_tiles(Index size, Index tile, const Visitor& visit) {
  if (size == 0) return;
  if (size <= tile) return visit(0, size);
  run_parallel_for((size + tile - 1) / tile, [&](Index index) {
    visit(index * tile, std::min(tile, size - index * tile));
  });
}

// Leaves L below the diagonal tiles, and the inverses of L's tiles on them.
bool factorise_tiles(const View& a, Index tile, Workspace& workspace) {
  for (Index first = 0; first < a.rows; first += tile) {
    const Index width = std::min(tile, a.rows - first);
    const Index next = first + width;
    const Index rest = a.rows - next;
    const View pivot = a.get_block(first, first, width, width);
    if (!get_kernels().invert_cholesky(pivot)) return false;
    if (rest == 0) break;
    const View below = a.get_block(next, first, rest, width);
    right_multiply_in_place(below, pivot, Transpose::right, workspace);
    add_lower_product(a.get_block(next, next, rest, rest), below, below,
                      Transpose::right, -1);
    as_eigen_map(a.get_block(first, next, width, rest)).setZero();
  }
  return true;
}

}  // namespace

void add_lower_product(const View& out, const ConstView& a, const ConstView& b,
                       Transpose transpose, double scale) {
  const auto slice = [&](const ConstView& x, Index first, Index count) {
    return transpose == Transpose::left ? x.slice_cols(first, count)
                                        : x.slice_rows(first, count);
  };
  visit_tiles(out.rows, choose_tile_size(out.rows),
              [&](Index first, Index width) {
                const Index height = out.rows - first;
                multiply_into(out.get_block(first, first, height, width),
                              slice(a, first, height), slice(b, first, width),
                              transpose, {scale, true, false});
              });
}

void right_multiply_in_place(const View& a, const ConstView& b,
                             Transpose transpose, Workspace& workspace) {
  constexpr Index kRowsPerTile = 384;
  const View product = workspace.get_view(a.rows, a.cols);
  visit_tiles(a.rows, kRowsPerTile, [&](Index first, Index count) {
    multiply_into(product.slice_rows(first, count), a.slice_rows(first, count),
                  b, transpose);
    copy_into(a.slice_rows(first, count), product.slice_rows(first, count));
  });
}

// A row of tiles of X = L^-1 is -X_ii L_i X, over the rows above it.
bool invert_cholesky_blocked(const View& a, Workspace& workspace) {
  const Index tile = choose_tile_size(a.rows);
  if (!factorise_tiles(a, tile, workspace)) return false;
  for (Index row = tile; row < a.rows; row += tile) {
    const Index height = std::min(tile, a.rows - row);
    const View products = workspace.get_view(height, row);
    visit_tiles(row, tile, [&](Index first, Index width) {
      multiply_into(products.slice_cols(first, width),
                    a.get_block(row, first, height, row - first),
                    a.get_block(first, first, row - first, width));
    });
    visit_tiles(row, tile, [&](Index first, Index width) {
      multiply_into(a.get_block(row, first, height, width),
                    a.get_block(row, row, height, height),
                    products.slice_cols(first, width), Transpose::none, {-1});
    });
  }
  return true;
}

// A row of tiles of T' T reads only the rows of T from there down.
void square_triangular_blocked(const View& t, Workspace& workspace) {
  const Index tile = choose_tile_size(t.rows);
  for (Index row = 0; row < t.rows; row += tile) {
    const Index height = std::min(tile, t.rows - row);
    const ConstView below = t.slice_rows(row, t.rows - row);
    const View products = workspace.get_view(height, row + height);
    visit_tiles(row + height, tile, [&](Index first, Index width) {
      multiply_into(products.slice_cols(first, width),
                    below.slice_cols(row, height),
                    below.slice_cols(first, width), Transpose::left);
    });
    copy_into(t.get_block(row, 0, height, row + height), products);
  }
}

}  // namespace metaridge
