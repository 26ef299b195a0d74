// The steps from a formula and a data frame to tasks that are slow in R.
#include <Rversion.h>

#include <algorithm>
#include <cstdint>
#include <cstring>

#include "bindings/arguments.h"
#include "bindings/hash.h"
#include "exports.h"

using namespace metaridge;

namespace {

bool has_attributes(SEXP x) {
#if R_VERSION >= R_Version(4, 5, 0)
  return ANY_ATTRIB(x) != 0;
#else
  return ATTRIB(x) != R_NilValue;
#endif
}

// Numbers distinct keys from 1, in the order of their first occurrence.
class KeyIndex {
 public:
  int insert_key(std::uint64_t key) {
    if (2 * keys_.size() >= slots_.size()) grow_table();
    int& index = find_slot(key);
    if (index == 0) index = append_key(key);
    return index;
  }
  // For a key that is known to be new, before any `insert_key`.
  int append_key(std::uint64_t key) {
    keys_.push_back(key);
    return static_cast<int>(keys_.size());
  }

 private:
  int& find_slot(std::uint64_t key) {
    std::size_t slot = map_to_slot(key ^ key >> 32, slots_.size());
    while (slots_[slot] != 0 && keys_[slots_[slot] - 1] != key)
      slot = slot + 1 == slots_.size() ? 0 : slot + 1;
    return slots_[slot];
  }

  void grow_table() {
    constexpr std::size_t kMinSlots = 4096;
    slots_.assign(8 * keys_.size() + kMinSlots, 0);
    for (std::size_t i = 0; i < keys_.size(); ++i)
      find_slot(keys_[i]) = static_cast<int>(i + 1);
  }

  std::vector<std::uint64_t> keys_;
  std::vector<int> slots_;
};

// Writes each value's index, and returns the first row of each, from 1. Runs of
// one value, and values that only increase, need no lookup.
template <typename Value>
std::vector<int> index_values(const Value* values, Index count, int* indices) {
  KeyIndex table;
  std::vector<int> first_rows;
  bool is_increasing = std::is_arithmetic_v<Value>;
  for (Index i = 0; i < count; ++i) {
    if (i > 0 && values[i] == values[i - 1]) {
      indices[i] = indices[i - 1];
      continue;
    }
    // 0 and -0 differ in their bits.
    const Value value = values[i] == Value() ? Value() : values[i];
    std::uint64_t key = 0;
    // A string is identified by its pointer.
    // NOLINTNEXTLINE(bugprone-sizeof-expression)
    std::memcpy(&key, &value, sizeof(Value));
    is_increasing = is_increasing && (i == 0 || values[i - 1] < value);
    indices[i] = is_increasing ? table.append_key(key) : table.insert_key(key);
    if (indices[i] > static_cast<int>(first_rows.size()))
      first_rows.push_back(static_cast<int>(i + 1));
  }
  return first_rows;
}

}  // namespace

SEXP cpp_index_values(SEXP x) {
  const Index count = Rf_xlength(x);
  RValue out = create_r_value([&] {
    SEXP list = PROTECT(Rf_allocVector(VECSXP, 2));
    SET_VECTOR_ELT(list, 0, Rf_allocVector(INTSXP, count));
    UNPROTECT(1);
    return list;
  });
  int* indices = INTEGER(VECTOR_ELT(out.get(), 0));
  const RValue first_rows = convert_to_r(
      TYPEOF(x) == INTSXP
          ? index_values(read_integer_array(x, "x"), count, indices)
      : TYPEOF(x) == REALSXP
          ? index_values(read_view(x, "x").data, count, indices)
          : index_values(read_string_array(x, "x"), count, indices));
  SET_VECTOR_ELT(out.get(), 1, first_rows.get());
  return release_to_r(std::move(out));
}

SEXP cpp_find_blanks(SEXP text) {
  const SEXP* strings = read_string_array(text, "text");
  std::vector<int> indices;
  bool is_blank = false;
  for (R_xlen_t i = 0, count = Rf_xlength(text); i < count; ++i) {
    if (i == 0 || strings[i] != strings[i - 1]) {
      const char* byte = CHAR(strings[i]);
      while (*byte == ' ' || (*byte >= '\t' && *byte <= '\r')) ++byte;
      is_blank = *byte == '\0';
    }
    if (is_blank) indices.push_back(static_cast<int>(i + 1));
  }
  return release_to_r(convert_to_r(indices));
}

SEXP cpp_bind_columns(SEXP columns, int row_count, bool has_intercept) {
  require_shape(TYPEOF(columns) == VECSXP, "columns");
  const Index first = has_intercept ? 1 : 0;
  RValue out = allocate_doubles(row_count, first + Rf_xlength(columns));
  double* target = std::fill_n(REAL(out.get()), first * row_count, 1.0);
  for (R_xlen_t j = 0; j < Rf_xlength(columns); ++j) {
    SEXP column = VECTOR_ELT(columns, j);
    require_shape(Rf_xlength(column) == row_count, "columns");
    target =
        TYPEOF(column) == INTSXP
            ? std::transform(read_integer_array(column, "columns"),
                             read_integer_array(column, "columns") + row_count,
                             target,
                             [](int value) {
                               return value == NA_INTEGER ? NA_REAL : value;
                             })
            : std::copy_n(read_view(column, "columns").data, row_count, target);
  }
  return release_to_r(std::move(out));
}

SEXP cpp_copy_doubles(SEXP x) {
  const ConstView values = read_view(x, "x", kAnySize, 1);
  RValue out = allocate_doubles(values.rows);
  std::copy_n(values.data, values.rows, REAL(out.get()));
  return release_to_r(std::move(out));
}

bool cpp_is_plain_code(SEXP code) {
  static SEXP function_symbol = Rf_install("function");
  std::vector<SEXP> pending = {code};
  while (!pending.empty()) {
    SEXP x = pending.back();
    pending.pop_back();
    if (TYPEOF(x) == SYMSXP || x == R_NilValue) continue;
    if (TYPEOF(x) != LANGSXP) {
      if (Rf_isVectorAtomic(x) == FALSE || Rf_xlength(x) != 1 ||
          has_attributes(x))
        return false;
      continue;
    }
    if (CAR(x) == function_symbol || (x != code && has_attributes(x)))
      return false;
    for (; x != R_NilValue; x = CDR(x)) pending.push_back(CAR(x));
  }
  return true;
}
