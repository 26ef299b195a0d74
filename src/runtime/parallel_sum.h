// A parallel sum whose result does not depend on the number of threads.
#ifndef METARIDGE_RUNTIME_PARALLEL_SUM_H
#define METARIDGE_RUNTIME_PARALLEL_SUM_H

#include <functional>
#include <mutex>
#include <optional>
#include <utility>
#include <vector>

#include "runtime/fields.h"

namespace metaridge {

// Sums over `count` items that take about `flops` in all.
// add_items(first, last, sum) adds the items `first` to `last - 1` to a copy of
// `zero`. The chunks, and the order in which they are added, depend on the
// arguments alone.
template <typename Sum, typename AddItems>
Sum sum_in_parallel(Index count, double flops, const Sum& zero,
                    const AddItems& add_items) {
  // A chunk must repay the start of a thread, and the addition of its entries.
  // Calibrated with bench/width.R.
  constexpr double kFlopsPerChunk = 3e6;
  constexpr double kFlopsPerEntry = 100;
  constexpr Index kMaxChunks = 64;
  const double min_flops =
      kFlopsPerChunk +
      kFlopsPerEntry * static_cast<double>(count_entries(zero));
  Index chunk_count = 1;
  // A second chunk gains the most, so each doubling needs four times the work.
  while (chunk_count < kMaxChunks && 2 * chunk_count <= count &&
         2 * static_cast<double>(chunk_count * chunk_count) * min_flops <=
             flops) {
    chunk_count *= 2;
  }
  std::vector<std::optional<Sum>> parts(chunk_count);
  Index added_count = 0;
  std::mutex mutex;
  run_parallel_for(chunk_count, [&](Index chunk) {
    Sum sum = zero;
    add_items(count * chunk / chunk_count, count * (chunk + 1) / chunk_count,
              sum);
    const std::lock_guard<std::mutex> lock(mutex);
    parts[chunk] = std::move(sum);
    for (; added_count < chunk_count && parts[added_count]; ++added_count) {
      if (added_count == 0) continue;
      add_value(*parts[0], *parts[added_count]);
      parts[added_count].reset();
    }
  });
  return std::move(*parts[0]);
}

}  // namespace metaridge

#endif
