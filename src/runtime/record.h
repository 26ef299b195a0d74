// A tree of named results, which the bindings convert to an R list.
#ifndef METARIDGE_RUNTIME_RECORD_H
#define METARIDGE_RUNTIME_RECORD_H

#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "linalg/dense.h"

namespace metaridge {

struct RecordEntry;
using Record = std::vector<RecordEntry>;

struct RecordEntry {
  using Value = std::variant<bool, int, double, std::string, std::vector<int>,
                             std::vector<double>, Matrix, Record>;
  const char* name;
  Value value;
};

inline std::vector<double> to_std_vector(const Vector& x) {
  return {x.data(), x.data() + x.size()};
}

}  // namespace metaridge

#endif
