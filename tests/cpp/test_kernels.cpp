// The kernels on helper threads, and at every alignment of the stack.
#include <cmath>
#include <vector>

#include "helpers.h"
#include "runtime/execution.h"

using namespace metaridge;

namespace {

// Calls `function` with the stack pointer lowered by `offset` bytes.
[[gnu::noinline]] double call_with_stack_offset(
    Index offset, const std::function<double()>& function) {
  *static_cast<volatile char*>(__builtin_alloca(offset + 1)) = 0;
  return function();
}

// Checks `compute_error()` < `tolerance` on two threads. An ABI aligns the
// stack to 16 bytes, so four offsets give every remainder modulo 64.
void check_at_stack_offsets(const std::function<double()>& compute_error,
                            double tolerance) {
  constexpr Index kOffsetCount = 4;
  std::vector<double> errors(kOffsetCount);
  run_parallel_for(kOffsetCount, [&](Index i) {
    errors[i] = call_with_stack_offset(16 * i, compute_error);
  });
  for (const double error : errors) CHECK(error < tolerance);
}

double compute_log_likelihood(FamilyKind kind, double dispersion, double eta,
                              double y) {
  const double mean = std::exp(eta);
  if (kind == FamilyKind::poisson) return y * eta - mean;
  if (kind == FamilyKind::negative_binomial)
    return y * eta - (y + 1 / dispersion) * std::log1p(dispersion * mean);
  const double probability = kind == FamilyKind::logit ? mean / (1 + mean)
                             : kind == FamilyKind::probit
                                 ? std::erfc(-eta / std::sqrt(2.0)) / 2
                                 : -std::expm1(-mean);
  return y * std::log(probability) + (1 - y) * std::log1p(-probability);
}

}  // namespace

TEST_CASE("small and blocked products are right at every stack alignment") {
  for (const Index inner_size : {5, 70}) {
    const Matrix a = draw_matrix(67, inner_size, 1);
    const Matrix b = draw_matrix(inner_size, 13, 2);
    const Matrix expected = a * b;
    check_at_stack_offsets(
        [&] { return compute_relative_error(compute_product(a, b), expected); },
        1e-13);
  }
}

TEST_CASE("each link matches its scalar formula at every stack alignment") {
  constexpr Index kRowCount = 2 * kBand;
  constexpr double kDispersion = 0.4;
  const Vector predictor = Vector::LinSpaced(kRowCount, -6, 2);
  const Vector response = Vector::LinSpaced(kRowCount, 1, 0);
  const Vector weight = Vector::LinSpaced(kRowCount, 1, 3);
  for (const FamilyKind kind :
       {FamilyKind::logit, FamilyKind::probit, FamilyKind::cloglog,
        FamilyKind::poisson, FamilyKind::negative_binomial}) {
    CAPTURE(static_cast<int>(kind));
    Matrix expected(kRowCount, 2);
    for (Index i = 0; i < kRowCount; ++i) {
      const auto evaluate_row = [&](double shift) {
        return weight[i] * compute_log_likelihood(kind, kDispersion,
                                                  predictor[i] + shift,
                                                  response[i]);
      };
      expected.row(i) << evaluate_row(0),
          differentiate_numerically(evaluate_row);
    }
    check_at_stack_offsets(
        [&] {
          Matrix terms(kRowCount, 4);
          get_kernels().evaluate_link(
              {kind, kDispersion, kRowCount, predictor.data(), response.data(),
               weight.data(), &terms(0, 0), &terms(0, 1), &terms(0, 2),
               &terms(0, 3)});
          return compute_relative_error(terms.leftCols(2), expected);
        },
        1e-9);
  }
}
