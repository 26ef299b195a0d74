#include "families/count_quantile.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "families/distribution.h"
#include "runtime/parallel_sum.h"

namespace metaridge {
namespace {

// Summing so many probabilities takes about half the time of a bisection.
constexpr int kMaxSummedCount = 1000;
// Below this, exp() loses digits.
constexpr double kMinLogProbability = -700;

// Panjer's recursion: P(k) = P(k - 1) (constant + slope / k).
struct CountRecursion {
  double log_zero_probability;
  double constant;
  double slope;
};

// The odds of a success.
double compute_odds(FamilyKind kind, double predictor) {
  if (kind == FamilyKind::logit) return std::exp(predictor);
  if (kind == FamilyKind::cloglog) return std::expm1(std::exp(predictor));
  const double scaled = predictor / std::sqrt(2.0);
  return std::erfc(-scaled) / std::erfc(scaled);
}

CountRecursion describe_count(FamilyKind kind, double dispersion, double trials,
                              double predictor) {
  if (is_binomial(kind)) {
    // As in R's inverse links, no probability is exactly 1.
    const double odds = std::min(compute_odds(kind, predictor),
                                 1 / std::numeric_limits<double>::epsilon());
    return {-trials * std::log1p(odds), -odds, (trials + 1) * odds};
  }
  const double mean = std::exp(std::min(predictor, kMaxLinearPredictor));
  if (dispersion == 0) return {-mean, 0, mean};
  const double ratio = mean / (1 + dispersion * mean);
  return {-std::log1p(dispersion * mean) / dispersion, dispersion * ratio,
          (1 - dispersion) * ratio};
}

class QuantileFinder {
 public:
  QuantileFinder(FamilyKind kind, double dispersion, const ConstView& rule)
      : kind_(kind),
        dispersion_(dispersion),
        rule_(rule),
        masses_(rule.rows),
        constants_(rule.rows),
        slopes_(rule.rows) {}

  double find_quantile(double mean, double variance, double trials,
                       double probability) {
    constexpr double kUnresolved = std::numeric_limits<double>::quiet_NaN();
    if (!std::isfinite(mean + variance + trials)) return kUnresolved;
    // The weight of the nodes whose probabilities cannot be represented.
    double omitted_weight = 0;
    for (Index i = 0; i < rule_.rows; ++i) {
      const CountRecursion count = describe_count(
          kind_, dispersion_, trials, mean + rule_(i, 0) * std::sqrt(variance));
      const bool is_omitted = count.log_zero_probability < kMinLogProbability;
      omitted_weight += is_omitted ? rule_(i, 1) : 0;
      masses_[i] =
          is_omitted ? 0 : rule_(i, 1) * std::exp(count.log_zero_probability);
      constants_[i] = count.constant;
      slopes_[i] = count.slope;
    }
    double cumulative = 0;
    for (int count = 0; count <= kMaxSummedCount; ++count) {
      if (is_binomial(kind_) && count >= trials) return trials;
      if (count > 0) masses_ *= constants_ + slopes_ * (1.0 / count);
      cumulative += masses_.sum();
      if (cumulative >= probability) return count;
      // An omitted count has a mean over 700, so it is rarely half of that.
      const bool may_lack_mass =
          is_binomial(kind_) || count > -kMinLogProbability / 2;
      if (may_lack_mass && cumulative + omitted_weight >= probability) break;
    }
    return kUnresolved;
  }

 private:
  FamilyKind kind_;
  double dispersion_;
  ConstView rule_;
  Eigen::ArrayXd masses_;  // of the current count, by node
  Eigen::ArrayXd constants_;
  Eigen::ArrayXd slopes_;
};

}  // namespace

Vector find_small_quantiles(FamilyKind kind, double dispersion,
                            const ConstView& rows, const ConstView& rule,
                            double probability) {
  constexpr double kFlopsPerNode = 200;
  Vector out(rows.rows);
  sum_in_parallel(rows.rows,
                  kFlopsPerNode * static_cast<double>(rows.rows * rule.rows),
                  NoResult(), [&](Index first, Index last, NoResult&) {
                    QuantileFinder finder(kind, dispersion, rule);
                    for (Index i = first; i < last; ++i) {
                      check_interrupt();
                      out[i] = finder.find_quantile(rows(i, 0), rows(i, 1),
                                                    rows(i, 2), probability);
                    }
                  });
  return out;
}

}  // namespace metaridge
