// Searches in the task table of a fit. Those for ids and rows return a superset
// of the matches, which R then compares exactly.
#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <string_view>
#include <utility>

#include "bindings/arguments.h"
#include "bindings/hash.h"
#include "exports.h"

using namespace metaridge;

namespace {

// The FNV-1a hash of the bytes other than ASCII whitespace, in ASCII lower case
// and without final periods. Saved fits depend on it.
std::uint64_t hash_id(std::string_view text) {
  std::uint64_t hash = 0xcbf29ce484222325;
  std::uint64_t hash_before_periods = hash;
  for (const char character : text) {
    const auto byte = static_cast<unsigned char>(character);
    if (byte <= ' ') continue;
    hash = (hash ^ (byte >= 'A' && byte <= 'Z' ? byte + ('a' - 'A') : byte)) *
           0x100000001b3;
    if (byte != '.') hash_before_periods = hash;
  }
  return hash_before_periods;
}

// A deferred string, such as as.character(1:n), allocates when it is read.
std::string_view read_id(SEXP ids, R_xlen_t index) {
  return CHAR(ALTREP(ids) != 0
                  ? call_r_safely([&] { return STRING_ELT(ids, index); })
                  : STRING_ELT(ids, index));
}

// as.character() writes the decimal mark of options(OutDec).
double parse_numeric_id(std::string_view id) {
  std::string text(id);
  char* end = nullptr;
  const double value = R_strtod(text.c_str(), &end);
  if (*end == '\0') return value;
  *end = '.';
  return R_strtod(text.c_str(), nullptr);
}

void search_numeric_ids(SEXP ids, double number, std::vector<int>& out) {
  const auto count = static_cast<int>(Rf_xlength(ids));
  int first = 0;
  for (int last = count; first < last;) {
    const int middle = first + (last - first) / 2;
    if (parse_numeric_id(read_id(ids, middle)) < number) {
      first = middle + 1;
    } else {
      last = middle;
    }
  }
  while (first < count && parse_numeric_id(read_id(ids, first)) == number)
    out.push_back(++first);
}

// A Bloom filter of numbers, in which numbers are equal if they are within a
// relative tolerance.
class ValueFilter {
 public:
  ValueFilter(const ConstView& values, double tolerance)
      : slots_(kSlotsPerValue * values.rows + kMinSlots) {
    for (Index i = 0; i < values.rows; ++i) {
      const double value = values(i, 0);
      // 0 and -0 are equal, and differ in their sign bits.
      const double other = value == 0 ? -value : value * (1 + tolerance);
      slots_[locate_value(value * (1 - tolerance))] = 1;
      slots_[locate_value(other)] = 1;
    }
  }

  bool may_contain(double value) const {
    return slots_[locate_value(value)] != 0;
  }

 private:
  static constexpr Index kSlotsPerValue = 64;
  static constexpr Index kMinSlots = 4096;
  // The bits that remain have a relative resolution of 3e-8 to 6e-8.
  static constexpr int kDroppedBits = 28;

  std::size_t locate_value(double value) const {
    std::uint64_t bits = 0;
    std::memcpy(&bits, &value, sizeof bits);
    return map_to_slot(bits >> kDroppedBits, slots_.size());
  }

  std::vector<unsigned char> slots_;
};

// The indices, from 1, of the rows of `cpp_search_rows` whose response matches.
template <typename Predicate>
std::vector<int> scan_responses(ConstView y, const int* order, int offset,
                                int size, Predicate is_match) {
  std::vector<int> indices;
  if (order == nullptr) {
    const double* last = y.data + offset + size;
    for (const double* next = y.data + offset;
         (next = std::find_if(next, last, is_match)) != last;)
      indices.push_back(static_cast<int>(++next - y.data));
    return indices;
  }
  const auto is_invalid = [=](int row) {
    return static_cast<std::size_t>(row) - 1 >=
           static_cast<std::size_t>(y.rows);
  };
  const auto is_selected = [=](int row) {
    return is_invalid(row) || is_match(y.data[row - 1]);
  };
  const int* last = order + offset + size;
  for (const int* next = order + offset;
       (next = std::find_if(next, last, is_selected)) != last; ++next) {
    require_shape(!is_invalid(*next), "order");
    indices.push_back(*next);
  }
  return indices;
}

}  // namespace

SEXP cpp_find_non_ascii(SEXP ids) {
  require_shape(TYPEOF(ids) == STRSXP, "ids");
  std::vector<int> indices;
  for (R_xlen_t i = 0; i < Rf_xlength(ids); ++i) {
    const std::string_view id = read_id(ids, i);
    if (std::any_of(id.begin(), id.end(), [](char character) {
          return static_cast<unsigned char>(character) > 127;
        }))
      indices.push_back(static_cast<int>(i + 1));
  }
  return release_to_r(convert_to_r(indices));
}

SEXP cpp_hash_ids(SEXP ids) {
  const SEXP* strings = read_string_array(ids, "ids");
  std::vector<double> hashes(Rf_xlength(ids));
  std::transform(strings, strings + hashes.size(), hashes.begin(), [](SEXP id) {
    return static_cast<double>(hash_id(CHAR(id)) * kGoldenRatio);
  });
  return release_to_r(convert_to_r(std::move(hashes)));
}

SEXP cpp_build_id_index(SEXP ids, SEXP keys, SEXP key_indices) {
  require_shape(TYPEOF(ids) == STRSXP, "ids");
  const R_xlen_t key_count = Rf_xlength(key_indices);
  require_shape(TYPEOF(keys) == STRSXP && Rf_xlength(keys) == key_count,
                "keys");
  const int* indices = read_integer_array(key_indices, "key_indices");
  std::vector<int> slots(2 * (Rf_xlength(ids) + key_count) + 1);
  const auto insert_index = [&](std::string_view text, int index) {
    std::size_t slot = map_to_slot(hash_id(text), slots.size());
    while (slots[slot] != 0) slot = slot + 1 == slots.size() ? 0 : slot + 1;
    slots[slot] = index;
  };
  for (R_xlen_t i = 0; i < Rf_xlength(ids); ++i)
    insert_index(read_id(ids, i), static_cast<int>(i + 1));
  for (R_xlen_t i = 0; i < key_count; ++i)
    insert_index(read_id(keys, i), indices[i]);
  return release_to_r(convert_to_r(std::move(slots)));
}

SEXP cpp_search_ids(SEXP keys, SEXP ids, SEXP id_index) {
  require_shape(TYPEOF(keys) == STRSXP, "keys");
  require_shape(TYPEOF(ids) == STRSXP, "ids");
  const auto size = static_cast<std::size_t>(Rf_xlength(id_index));
  const int* slots =
      size > 0 ? read_integer_array(id_index, "id_index") : nullptr;
  std::vector<int> indices;
  for (R_xlen_t i = 0; i < Rf_xlength(keys); ++i) {
    const std::string_view key = read_id(keys, i);
    if (slots == nullptr) {
      search_numeric_ids(ids, parse_numeric_id(key), indices);
      continue;
    }
    const std::size_t first = map_to_slot(hash_id(key), size);
    for (std::size_t step = 0; step < size; ++step) {
      const int index = slots[(first + step) % size];
      if (index == 0) break;
      require_shape(index >= 1 && index <= Rf_xlength(ids), "id_index");
      indices.push_back(index);
    }
  }
  std::sort(indices.begin(), indices.end());
  indices.erase(std::unique(indices.begin(), indices.end()), indices.end());
  return release_to_r(convert_to_r(indices));
}

SEXP cpp_match_sorted(SEXP values, SEXP sorted) {
  const int* queries = read_integer_array(values, "values");
  const int* first = read_integer_array(sorted, "sorted");
  const int* last = first + Rf_xlength(sorted);
  std::vector<int> indices(Rf_xlength(values));
  std::transform(queries, queries + indices.size(), indices.begin(),
                 [&](int value) {
                   const int* found = std::lower_bound(first, last, value);
                   return found != last && *found == value
                              ? static_cast<int>(found - first + 1)
                              : NA_INTEGER;
                 });
  return release_to_r(convert_to_r(indices));
}

SEXP cpp_search_rows(SEXP rows, int offset, int size, SEXP new_rows,
                     double tolerance) {
  const ConstView x = read_view(get_element(rows, "x"), "x");
  const ConstView y = read_view(get_element(rows, "y"), "y", x.rows, 1);
  const ConstView queries =
      read_view(new_rows, "new_rows", kAnySize, x.cols + 1);
  require_shape(offset >= 0 && size >= 0 && size <= x.rows - offset, "size");
  const int* order = nullptr;
  if (SEXP indices = get_element(rows, "order"); indices != R_NilValue) {
    require_shape(Rf_xlength(indices) == x.rows, "order");
    order = read_integer_array(indices, "order");
  }
  // From the response to the first column, which is often an intercept.
  std::vector<int> indices;
  if (queries.rows == 1) {
    const double value = queries(0, x.cols);
    const double margin = tolerance * std::abs(value);
    indices = scan_responses(y, order, offset, size, [=](double other) {
      return std::abs(other - value) <= margin;
    });
  } else {
    const ValueFilter filter(queries.slice_cols(x.cols, 1), tolerance);
    indices = scan_responses(y, order, offset, size, [&](double other) {
      return filter.may_contain(other);
    });
  }
  for (Index j = x.cols - 1; j >= 0 && !indices.empty(); --j) {
    const ValueFilter filter(queries.slice_cols(j, 1), tolerance);
    indices.erase(std::remove_if(indices.begin(), indices.end(),
                                 [&](int row) {
                                   return !filter.may_contain(x(row - 1, j));
                                 }),
                  indices.end());
  }
  return release_to_r(convert_to_r(indices));
}
