#include "families/distribution.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "linalg/eigensolver.h"
#include "linalg/gamma.h"
#include "passes/family_passes.h"
#include "runtime/parallel_sum.h"

namespace metaridge {

bool is_valid_response(FamilyKind kind, double response, double weight) {
  // The tolerance of glm() on a number of successes.
  constexpr double kTolerance = 1e-3;
  if (!is_binomial(kind))
    return response >= 0 &&
           std::abs(response - std::round(response)) < kTolerance;
  const double successes = response * weight;
  return response == 0 || response == 1 ||
         (response > 0 && response < 1 && successes > kTolerance &&
          std::abs(successes - std::round(successes)) < kTolerance);
}

double compute_log_constant(FamilyKind kind, double response, double weight) {
  if (response == 0 || response == 1) return 0;
  if (!is_binomial(kind)) return -weight * compute_log_gamma(response + 1);
  return compute_log_gamma(weight + 1) -
         compute_log_gamma(weight * response + 1) -
         compute_log_gamma(weight * (1 - response) + 1);
}

void ResponseTotals::add_row(FamilyKind kind, double response, double weight) {
  ++row_count;
  weight_sum += weight;
  response_sum += weight * response;
  if (is_valid_response(kind, response, weight)) {
    log_constant += compute_log_constant(kind, response, weight);
  } else {
    ++invalid_count;
  }
}

double guess_predictor(FamilyKind kind, double response, double weight) {
  constexpr double kCountShift = 0.1;
  constexpr double kLogitsPerProbit = 1.7;
  if (!is_binomial(kind)) return std::log(response + kCountShift);
  const double p = (weight * response + 0.5) / (weight + 1);
  if (kind == FamilyKind::cloglog) return std::log(-std::log1p(-p));
  return std::log(p / (1 - p)) /
         (kind == FamilyKind::probit ? kLogitsPerProbit : 1);
}

GammaRatio compute_gamma_ratio(double response, double dispersion) {
  // From here Stirling's series has 13 digits, and the direct difference fewer.
  constexpr double kMinStirlingTheta = 100;
  if (response <= 1) return {};
  const double theta = 1 / dispersion;
  const double sum = response + theta;
  if (theta < kMinStirlingTheta) {
    return {compute_log_gamma(sum) - compute_log_gamma(theta) -
                response * std::log(theta),
            theta * (response -
                     theta * (compute_digamma(sum) - compute_digamma(theta)))};
  }
  const double log_ratio = std::log1p(response * dispersion);
  const double ratio = theta / sum;
  return {(sum - 0.5) * log_ratio - response + (1 / sum - dispersion) / 12 -
              (std::pow(sum, -3) - std::pow(theta, -3)) / 360,
          theta * (response - theta * log_ratio) - response * ratio / 2 -
              (1 - ratio * ratio) / 12 +
              dispersion * dispersion * (1 - std::pow(ratio, 4)) / 120};
}

DispersionTerms compute_dispersion_terms(double predictor, double response,
                                         double dispersion) {
  const double mean = std::exp(std::min(predictor, kMaxLinearPredictor));
  const double inverse = 1 / (1 + dispersion * mean);
  const double ratio = mean * inverse;
  const double theta = 1 / dispersion;
  return {
      theta * (theta * std::log1p(dispersion * mean) - ratio) -
          response * ratio,
      -ratio * (response - mean) * inverse,
      ratio * inverse * (response - 2 * ratio * (1 + dispersion * response)),
      ratio * ratio};
}

// Golub and Welsch (1969).
GaussHermiteRule::GaussHermiteRule(Index node_count) {
  Matrix jacobi = Matrix::Zero(node_count, node_count);
  for (Index i = 1; i < node_count; ++i)
    jacobi(i, i - 1) = jacobi(i - 1, i) = std::sqrt(static_cast<double>(i));
  nodes = compute_eigenvalues(jacobi);
  // The recurrence keeps the relative accuracy of the smallest weights, which
  // the eigenvectors do not.
  weights.resize(node_count);
  for (Index k = 0; k < node_count; ++k) {
    double previous = 0;
    double current = 1;
    double squares = 1;
    for (Index i = 1; i < node_count; ++i) {
      const auto degree = static_cast<double>(i);
      previous = (nodes[k] * current - std::sqrt(degree - 1) * previous) /
                 std::sqrt(degree);
      std::swap(previous, current);
      squares += current * current;
    }
    weights[k] = 1 / squares;
  }
}

const GaussHermiteRule& choose_site_rule(FamilyKind kind, double variance) {
  // A rule must resolve the link's transition, whose width on the other scales
  // is about that of the logit over sqrt(3). Calibrated with bench/families.R.
  constexpr double kMaxVarianceOfSmallRule = 1;
  constexpr double kMaxVarianceOfMediumRule = 4;
  static const GaussHermiteRule kSmallRule(8);
  static const GaussHermiteRule kMediumRule(16);
  static const GaussHermiteRule kLargeRule(kMaxSiteNodeCount);
  const double scaled = (kind == FamilyKind::logit ? 1 : 3) * variance;
  return scaled < kMaxVarianceOfSmallRule    ? kSmallRule
         : scaled < kMaxVarianceOfMediumRule ? kMediumRule
                                             : kLargeRule;
}

namespace {

// The integrand is log-concave, so a grid is narrowed to where it is not
// negligible, and the trapezoid rule then converges geometrically.
class DensityIntegrator {
 public:
  DensityIntegrator(FamilyKind kind, double dispersion)
      : kind_(kind), dispersion_(dispersion) {}

  double integrate_row(double mean, double variance, double response,
                       double weight) {
    constexpr double kMinVariance = 1e-20;
    constexpr double kInitialRadius = 9;  // in standard deviations
    constexpr double kNegligibleLogRatio = 25;
    constexpr double kLogRootTwoPi = 0.91893853320467274;
    constexpr int kMaxRounds = 60;
    const double deviation = std::sqrt(std::max(variance, kMinVariance));
    columns_[1].fill(response);
    columns_[2].fill(weight);
    Column& values = columns_[3];
    double lower = -kInitialRadius;
    double upper = kInitialRadius;
    for (int round = 0;; ++round) {
      const double width = upper - lower;
      const double step = width / (kGridSize - 1);
      const auto get_node = [&](int k) { return lower + k * step; };
      for (int k = 0; k < kGridSize; ++k)
        columns_[0][k] = mean + deviation * get_node(k);
      get_kernels().evaluate_link(
          {kind_, dispersion_, kGridSize, columns_[0].data(),
           columns_[1].data(), columns_[2].data(), values.data(),
           columns_[4].data(), columns_[5].data(), columns_[6].data()});
      for (int k = 0; k < kGridSize; ++k)
        values[k] -= get_node(k) * get_node(k) / 2;
      const double largest = *std::max_element(values.begin(), values.end());
      int first = 0;
      int last = kGridSize - 1;
      while (values[first] < largest - kNegligibleLogRatio) ++first;
      while (values[last] < largest - kNegligibleLogRatio) --last;
      const bool is_covered = first > 0 && last < kGridSize - 1;
      if (round == kMaxRounds ||
          (is_covered && 2 * (last - first) > kGridSize)) {
        double sum = 0;
        for (int k = first; k <= last; ++k)
          sum += std::exp(values[k] - largest);
        return largest + std::log(sum * step) - kLogRootTwoPi;
      }
      upper = last < kGridSize - 1 ? get_node(last + 2) : upper + width;
      lower = first > 0 ? get_node(first - 2) : lower - width;
    }
  }

  static constexpr int kGridSize = 16 * kBand;

 private:
  using Column = std::array<double, kGridSize>;
  FamilyKind kind_;
  double dispersion_;
  std::array<Column, 7> columns_ = {};  // in the order of `LinkRows`
};

}  // namespace

Vector integrate_log_density(FamilyKind kind, double dispersion,
                             const ConstView& rows) {
  constexpr double kFlopsPerRow = 100.0 * DensityIntegrator::kGridSize;
  Vector out(rows.rows);
  sum_in_parallel(
      rows.rows, kFlopsPerRow * static_cast<double>(rows.rows), NoResult(),
      [&](Index first, Index last, NoResult&) {
        DensityIntegrator integrator(kind, dispersion);
        for (Index i = first; i < last; ++i) {
          if (i % kMaxProductRows == 0) check_interrupt();
          const double response = rows(i, 2);
          const double weight = rows(i, 3);
          out[i] = integrator.integrate_row(rows(i, 0), rows(i, 1), response,
                                            weight) +
                   compute_log_constant(kind, response, weight);
          if (kind == FamilyKind::negative_binomial)
            out[i] += weight * compute_gamma_ratio(response, dispersion).value;
        }
      });
  return out;
}

}  // namespace metaridge
