#include "bindings/r_values.h"

#ifdef __linux__
#include <sys/mman.h>
#endif

#include <algorithm>
#include <cstring>
#include <stdexcept>

namespace metaridge {
namespace {

template <typename Element>
SEXP copy_to_r(SEXP out, Element* (*get_data)(SEXP), const Element* data) {
  std::copy_n(data, Rf_xlength(out), get_data(out));
  return out;
}

// Allocates through R, so it runs inside `call_r_safely`.
struct RConverter {
  SEXP operator()(bool x) const { return Rf_ScalarLogical(x ? 1 : 0); }
  SEXP operator()(int x) const { return Rf_ScalarInteger(x); }
  SEXP operator()(double x) const { return Rf_ScalarReal(x); }
  SEXP operator()(const std::string& x) const { return Rf_mkString(x.c_str()); }
  SEXP operator()(const std::vector<int>& x) const {
    return copy_to_r(Rf_allocVector(INTSXP, static_cast<R_xlen_t>(x.size())),
                     INTEGER, x.data());
  }
  SEXP operator()(const std::vector<double>& x) const {
    return copy_to_r(Rf_allocVector(REALSXP, static_cast<R_xlen_t>(x.size())),
                     REAL, x.data());
  }
  SEXP operator()(const Matrix& x) const {
    return copy_to_r(Rf_allocMatrix(REALSXP, static_cast<int>(x.rows()),
                                    static_cast<int>(x.cols())),
                     REAL, x.data());
  }
  SEXP operator()(const Record& record) const {
    const auto count = static_cast<R_xlen_t>(record.size());
    SEXP list = PROTECT(Rf_allocVector(VECSXP, count));
    SEXP names = PROTECT(Rf_allocVector(STRSXP, count));
    for (R_xlen_t i = 0; i < count; ++i) {
      SET_STRING_ELT(names, i, Rf_mkChar(record[i].name));
      SET_VECTOR_ELT(list, i, std::visit(*this, record[i].value));
    }
    Rf_setAttrib(list, R_NamesSymbol, names);
    UNPROTECT(2);
    return list;
  }
};

// A compact vector, such as 1:n, allocates when it is first read.
template <typename Element>
const Element* get_array(SEXP x, const Element* (*get_data)(SEXP)) {
  if (ALTREP(x) != 0) {
    call_r_safely([&] {
      get_data(x);
      return x;
    });
  }
  return get_data(x);
}

// Faults of small pages take most of the time that filling a large array does.
void request_huge_pages([[maybe_unused]] double* data,
                        [[maybe_unused]] std::size_t count) {
#ifdef __linux__
  constexpr std::size_t kPageSize = std::size_t{1} << 21;
  void* start = data;
  std::size_t size = count * sizeof(double);
  if (std::align(kPageSize, 2 * kPageSize, start, size) != nullptr)
    madvise(start, size - size % kPageSize, MADV_HUGEPAGE);
#endif
}

}  // namespace

SEXP call_r_safely(const std::function<SEXP()>& call) {
  return Rcpp::unwindProtect(call);
}

RValue create_r_value(const std::function<SEXP()>& create) {
  return {call_r_safely([&] {
            SEXP value = PROTECT(create());
            R_PreserveObject(value);
            UNPROTECT(1);
            return value;
          }),
          R_ReleaseObject};
}

SEXP release_to_r(RValue value) {
  SEXP out = value.release();
  R_ReleaseObject(out);
  return out;
}

RValue allocate_doubles(Index rows, Index cols) {
  RValue out = create_r_value([&] {
    return cols == kAnySize ? Rf_allocVector(REALSXP, rows)
                            : Rf_allocMatrix(REALSXP, static_cast<int>(rows),
                                             static_cast<int>(cols));
  });
  request_huge_pages(REAL(out.get()), Rf_xlength(out.get()));
  return out;
}

RValue convert_to_r(const RecordEntry::Value& value) {
  return create_r_value([&] { return std::visit(RConverter(), value); });
}

RValue call_r_function(SEXP function, const RecordEntry::Value& argument) {
  const RValue converted = convert_to_r(argument);
  const RValue call =
      create_r_value([&] { return Rf_lang2(function, converted.get()); });
  return create_r_value([&] { return Rf_eval(call.get(), R_BaseEnv); });
}

void require_shape(bool is_valid, const char* name) {
  if (!is_valid)
    throw std::invalid_argument(
        std::string("The value `") + name +
        "` has the wrong type or shape for the C++ core.");
}

SEXP get_element(SEXP list, const char* name) {
  require_shape(TYPEOF(list) == VECSXP, name);
  SEXP names = Rf_getAttrib(list, R_NamesSymbol);
  for (R_xlen_t i = 0; i < Rf_xlength(names); ++i) {
    if (std::strcmp(CHAR(STRING_ELT(names, i)), name) == 0)
      return VECTOR_ELT(list, i);
  }
  return R_NilValue;
}

ConstView read_view(SEXP x, const char* name, Index rows, Index cols) {
  require_shape(TYPEOF(x) == REALSXP, name);
  SEXP dimensions = Rf_getAttrib(x, R_DimSymbol);
  const int* sizes =
      Rf_length(dimensions) == 2 ? get_array(dimensions, INTEGER_RO) : nullptr;
  const ConstView view = {get_array(x, REAL_RO),
                          sizes != nullptr ? sizes[0] : Rf_xlength(x),
                          sizes != nullptr ? sizes[1] : 1};
  require_shape((rows == kAnySize || rows == view.rows) &&
                    (cols == kAnySize || cols == view.cols),
                name);
  return view;
}

Matrix read_matrix(SEXP x, const char* name, Index rows, Index cols) {
  return as_eigen_map(read_view(x, name, rows, cols));
}

const int* read_integer_array(SEXP x, const char* name) {
  require_shape(TYPEOF(x) == INTSXP, name);
  return get_array(x, INTEGER_RO);
}

const SEXP* read_string_array(SEXP x, const char* name) {
  require_shape(TYPEOF(x) == STRSXP, name);
  return get_array(x, STRING_PTR_RO);
}

std::vector<double> get_doubles(SEXP list, const char* name) {
  SEXP x = get_element(list, name);
  if (Rf_xlength(x) == 0) return {};
  const double* data = read_view(x, name).data;
  return {data, data + Rf_xlength(x)};
}

std::vector<int> get_integers(SEXP list, const char* name) {
  SEXP x = get_element(list, name);
  if (Rf_xlength(x) == 0) return {};
  const int* data = read_integer_array(x, name);
  return {data, data + Rf_xlength(x)};
}

double get_number(SEXP list, const char* name) {
  SEXP x = get_element(list, name);
  require_shape(Rf_isNumeric(x) == TRUE && Rf_xlength(x) == 1, name);
  return Rf_asReal(x);
}

std::string get_string(SEXP list, const char* name) {
  SEXP x = get_element(list, name);
  require_shape(TYPEOF(x) == STRSXP && Rf_xlength(x) == 1, name);
  return CHAR(STRING_ELT(x, 0));
}

}  // namespace metaridge
