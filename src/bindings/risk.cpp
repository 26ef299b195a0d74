// Predictive risk and learning curves.
#include "model/risk.h"

#include "bindings/arguments.h"
#include "exports.h"

using namespace metaridge;

SEXP cpp_compute_risk(SEXP problem, SEXP row_counts, SEXP penalties,
                      SEXP design, SEXP control) {
  return run_with_control(control, [&] {
    const Index p = read_view(get_element(problem, "omega"), "omega").rows;
    const RiskProblem risk = {
        get_matrix(problem, "omega", p, p), get_matrix(problem, "weight", p, p),
        get_matrix(problem, "sigma_x", p, p), get_number(problem, "sigma2")};
    const Vector n = read_matrix(row_counts, "row_counts",
                                 design == R_NilValue ? kAnySize : 1, 1);
    const Vector penalty = read_matrix(penalties, "penalties", n.size(), 1);
    if (design == R_NilValue)
      return convert_to_r(
          to_std_vector(compute_limiting_risk(risk, n, penalty)));
    return convert_to_r(compute_exact_risk(
        risk, read_view(design, "design", kAnySize, p), n[0] * penalty[0]));
  });
}

SEXP cpp_compute_learning_curve(SEXP model, SEXP sample, SEXP row_counts,
                                SEXP control) {
  return run_with_control(control, [&] {
    const auto [transform, prior] = read_standardised_model(model);
    const Index p = transform.random_count;
    const Matrix omega =
        static_cast<double>(p) *
        compute_symmetric_product(prior.covariance_factor,
                                  prior.covariance_factor, Transpose::right);
    const Vector risks = compute_learning_curve(
        {omega, omega, get_matrix(model, "second_moments", p, p),
         prior.residual_variance},
        compute_product(
            read_view(sample, "sample", kAnySize, transform.map.rows()),
            transform.map.leftCols(p)),
        read_matrix(row_counts, "row_counts", kAnySize, 1));
    return convert_to_r(
        to_std_vector(transform.scale * transform.scale * risks));
  });
}
