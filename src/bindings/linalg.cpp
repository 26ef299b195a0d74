// Linear algebra on the kernels, for R.
#include "bindings/arguments.h"
#include "exports.h"
#include "linalg/eigensolver.h"
#include "optim/riemannian/manifold.h"

using namespace metaridge;

namespace {

Matrix read_square_matrix(SEXP a) {
  return read_matrix(a, "a", kAnySize, read_view(a, "a").rows);
}

}  // namespace

SEXP cpp_compute_tcrossprod(SEXP a, SEXP b, SEXP control) {
  return run_with_control(control, [&] {
    const ConstView left = read_view(a, "a");
    return convert_to_r(compute_product(
        left, read_view(b, "b", kAnySize, left.cols), Transpose::right));
  });
}

SEXP cpp_compute_eigenvalues(SEXP a, SEXP control) {
  return run_with_control(control, [&] {
    return convert_to_r(
        to_std_vector(compute_eigenvalues(read_square_matrix(a))));
  });
}

SEXP cpp_compute_psd_factor(SEXP a, SEXP control) {
  return run_with_control(control, [&] {
    return convert_to_r(compute_psd_factor(read_square_matrix(a)));
  });
}

SEXP cpp_evaluate_manifold(bool has_unit_diagonal, SEXP x, SEXP direction,
                           SEXP gradient, SEXP control) {
  return run_with_control(control, [&] {
    const PositiveDefinite positive_definite;
    const Correlations correlations;
    const PositiveDefinite& manifold =
        has_unit_diagonal ? correlations : positive_definite;
    const Point point(read_square_matrix(x));
    require_shape(point.is_valid(), "x");
    const Index p = point.x.rows();
    const Matrix tangent = manifold.project_tangent(
        point, read_matrix(direction, "direction", p, p));
    return convert_to_r(Record{
        {"tangent", tangent},
        {"retraction", manifold.retract_step(point, tangent).x},
        {"gradient", manifold.compute_gradient(
                         point, read_matrix(gradient, "gradient", p, p))}});
  });
}

std::vector<std::string> cpp_list_instruction_sets() {
  return list_instruction_sets();
}

double cpp_get_product_flops() { return get_product_flops(); }
