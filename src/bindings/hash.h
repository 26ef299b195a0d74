// What the hash tables of the bindings share.
#ifndef METARIDGE_BINDINGS_HASH_H
#define METARIDGE_BINDINGS_HASH_H

#include <cstddef>
#include <cstdint>

namespace metaridge {

// A product with this moves the low bits of a hash into the high ones.
constexpr std::uint64_t kGoldenRatio = 0x9e3779b97f4a7c15;

// Scatters a hash over `size` slots.
inline std::size_t map_to_slot(std::uint64_t hash, std::size_t size) {
  return static_cast<std::size_t>((hash * kGoldenRatio >> 32) * size >> 32);
}

}  // namespace metaridge

#endif
