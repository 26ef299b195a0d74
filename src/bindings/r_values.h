// Conversions between R's values and those of the core. Every read checks the
// type and shape, and every call of R that can fail unwinds the C++ stack.
#ifndef METARIDGE_BINDINGS_R_VALUES_H
#define METARIDGE_BINDINGS_R_VALUES_H

#include <Rcpp/Lightest>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "runtime/record.h"

namespace metaridge {

// Calls R's API. An R error or interrupt becomes a C++ exception, which the
// exported function turns back. `call` must hold nothing with a destructor.
SEXP call_r_safely(const std::function<SEXP()>& call);

// Protects an R value from the garbage collector.
using RValue = std::unique_ptr<SEXPREC, decltype(&R_ReleaseObject)>;
RValue create_r_value(const std::function<SEXP()>& create);

// For returning to R at once: the result is no longer protected.
SEXP release_to_r(RValue value);

// Uninitialised. A vector if `cols` is kAnySize.
constexpr Index kAnySize = -1;
RValue allocate_doubles(Index rows, Index cols = kAnySize);
RValue convert_to_r(const RecordEntry::Value& value);
RValue call_r_function(SEXP function, const RecordEntry::Value& argument);

// Throws std::invalid_argument, naming the value, unless `is_valid`.
void require_shape(bool is_valid, const char* name);

// NULL if the list has no such element.
SEXP get_element(SEXP list, const char* name);

// A double matrix, or a double vector as one column, in place.
ConstView read_view(SEXP x, const char* name, Index rows = kAnySize,
                    Index cols = kAnySize);
Matrix read_matrix(SEXP x, const char* name, Index rows = kAnySize,
                   Index cols = kAnySize);
const int* read_integer_array(SEXP x, const char* name);
const SEXP* read_string_array(SEXP x, const char* name);

// Elements of a list. An absent vector is empty.
inline Matrix get_matrix(SEXP list, const char* name, Index rows = kAnySize,
                         Index cols = kAnySize) {
  return read_matrix(get_element(list, name), name, rows, cols);
}
std::vector<double> get_doubles(SEXP list, const char* name);
std::vector<int> get_integers(SEXP list, const char* name);
double get_number(SEXP list, const char* name);
std::string get_string(SEXP list, const char* name);

}  // namespace metaridge

#endif
