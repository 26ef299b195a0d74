#include "linalg/simd/table.h"

#include <algorithm>

namespace metaridge {

std::vector<std::string> list_instruction_sets() {
  std::vector<std::string> sets;
#ifdef METARIDGE_DISPATCH
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) {
    if (__builtin_cpu_supports("avx512f") &&
        __builtin_cpu_supports("avx512dq") &&
        __builtin_cpu_supports("avx512vl")) {
      sets.emplace_back("avx512");
    }
    sets.emplace_back("avx2");
  }
#endif
  sets.emplace_back("plain");
  return sets;
}

const KernelTable& select_kernels([[maybe_unused]] const std::string& name) {
#ifdef METARIDGE_DISPATCH
  const std::vector<std::string> sets = list_instruction_sets();
  const bool known = std::find(sets.begin(), sets.end(), name) != sets.end();
  const std::string& chosen = known ? name : sets[0];
  if (chosen == "avx512") return get_avx512_kernels();
  if (chosen == "avx2") return get_avx2_kernels();
#endif
  return get_plain_kernels();
}

}  // namespace metaridge
