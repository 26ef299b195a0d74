// Scans that R's validation would be too slow without.
#include <algorithm>
#include <cstring>

#include "bindings/arguments.h"
#include "exports.h"
#include "runtime/limits.h"

using namespace metaridge;

namespace {

bool is_plain_double(SEXP x) {
  return TYPEOF(x) == REALSXP && Rf_isObject(x) == FALSE;
}

bool has_name(SEXP names, R_xlen_t index, const char* name) {
  return std::strcmp(CHAR(STRING_ELT(names, index)), name) == 0;
}

bool is_valid_task(SEXP task, int column_count, SEXP column_names) {
  if (TYPEOF(task) != VECSXP || Rf_xlength(task) < 2) return false;
  SEXP names = Rf_getAttrib(task, R_NamesSymbol);
  if (names == R_NilValue || !has_name(names, 0, "X") ||
      !has_name(names, 1, "y"))
    return false;
  SEXP x = VECTOR_ELT(task, 0);
  SEXP y = VECTOR_ELT(task, 1);
  if (!is_plain_double(x) || !is_plain_double(y) || Rf_isMatrix(x) == FALSE)
    return false;
  SEXP actual_names = Rf_GetColNames(Rf_getAttrib(x, R_DimNamesSymbol));
  return Rf_ncols(x) == column_count && Rf_nrows(x) > 0 &&
         Rf_nrows(x) == Rf_xlength(y) && Rf_nrows(y) == Rf_nrows(x) &&
         (actual_names == R_NilValue ||
          R_compute_identical(actual_names, column_names, 0) == TRUE) &&
         cpp_is_in_range(x) && cpp_is_in_range(y);
}

}  // namespace

SEXP cpp_count_valid_rows(SEXP tasks, int column_count, SEXP column_names) {
  require_shape(TYPEOF(tasks) == VECSXP, "tasks");
  std::vector<int> sizes(Rf_xlength(tasks));
  for (R_xlen_t i = 0; i < Rf_xlength(tasks); ++i) {
    SEXP task = VECTOR_ELT(tasks, i);
    sizes[i] = is_valid_task(task, column_count, column_names)
                   ? Rf_nrows(VECTOR_ELT(task, 0))
                   : NA_INTEGER;
  }
  return release_to_r(convert_to_r(std::move(sizes)));
}

SEXP cpp_isolate_tasks(SEXP tasks) {
  require_shape(TYPEOF(tasks) == VECSXP, "tasks");
  const RValue prototype = convert_to_r(Record{{"X", false}, {"y", false}});
  for (R_xlen_t i = 0; i < Rf_xlength(tasks); ++i) {
    SEXP task = VECTOR_ELT(tasks, i);
    require_shape(TYPEOF(task) == VECSXP && Rf_xlength(task) >= 2, "task");
    read_view(VECTOR_ELT(task, 1), "y",
              read_view(VECTOR_ELT(task, 0), "X").rows, 1);
  }
  return call_r_safely([&] {
    SEXP out = PROTECT(Rf_allocVector(VECSXP, Rf_xlength(tasks)));
    for (R_xlen_t i = 0; i < Rf_xlength(tasks); ++i) {
      SEXP task = SET_VECTOR_ELT(out, i, Rf_shallow_duplicate(prototype.get()));
      SEXP y = VECTOR_ELT(VECTOR_ELT(tasks, i), 1);
      SET_VECTOR_ELT(task, 0, VECTOR_ELT(VECTOR_ELT(tasks, i), 0));
      std::copy_n(REAL_RO(y), Rf_xlength(y),
                  REAL(SET_VECTOR_ELT(task, 1,
                                      Rf_allocVector(REALSXP, Rf_xlength(y)))));
    }
    UNPROTECT(1);
    return out;
  });
}

bool cpp_has_extra_attributes(SEXP tasks) {
  require_shape(TYPEOF(tasks) == VECSXP, "tasks");
  const RValue plain = convert_to_r(0.5);
  const RValue target = convert_to_r(0.5);
  std::vector<SEXP> designs(Rf_xlength(tasks));
  for (R_xlen_t i = 0; i < Rf_xlength(tasks); ++i)
    designs[i] = get_element(VECTOR_ELT(tasks, i), "X");
  call_r_safely([&] {
    for (SEXP design : designs) Rf_copyMostAttrib(design, target.get());
    return R_NilValue;
  });
  return R_compute_identical(plain.get(), target.get(), 0) == FALSE;
}

bool cpp_is_in_range(SEXP x) {
  const Eigen::Map<const Eigen::ArrayXd> values(read_view(x, "x").data,
                                                Rf_xlength(x));
  return values.square().sum() <= kMaxMagnitude * kMaxMagnitude ||
         (values.abs() <= kMaxMagnitude).all();
}

SEXP cpp_find_constants(SEXP tasks) {
  require_shape(TYPEOF(tasks) == VECSXP && Rf_xlength(tasks) > 0, "tasks");
  const ConstView first =
      read_view(get_element(VECTOR_ELT(tasks, 0), "X"), "X");
  require_shape(first.rows > 0, "X");
  std::vector<double> constants = to_std_vector(as_eigen_map(first).row(0));
  for (Index j = 0; j < first.cols; ++j) {
    for (R_xlen_t i = 0; i < Rf_xlength(tasks) && !std::isnan(constants[j]);
         ++i) {
      const ConstView design = read_view(get_element(VECTOR_ELT(tasks, i), "X"),
                                         "X", kAnySize, first.cols);
      if ((as_eigen_map(design).col(j).array() != first(0, j)).any())
        constants[j] = NA_REAL;
    }
  }
  return release_to_r(convert_to_r(std::move(constants)));
}

SEXP cpp_get_limits() {
  return release_to_r(convert_to_r(Record{
      {"max_magnitude", kMaxMagnitude},
      {"max_dense_hessian_columns", static_cast<int>(kMaxDenseHessianColumns)},
      {"limiting_risk_columns", static_cast<int>(kLimitingRiskColumns)}}));
}
