// The kernels for binary and count responses, which `kernel_source.h` includes.
#ifndef METARIDGE_LINALG_SIMD_LINK_SOURCE_H
#define METARIDGE_LINALG_SIMD_LINK_SOURCE_H

#include <cmath>

#include "linalg/eigen.h"
#include "linalg/simd/table.h"

namespace metaridge {
namespace {
namespace links {

namespace simd = Eigen::internal;
using Packet = simd::packet_traits<double>::type;
constexpr Index kWidth = simd::packet_traits<double>::size;

EIGEN_ALWAYS_INLINE Packet broadcast_value(double x) {
  return simd::pset1<Packet>(x);
}
EIGEN_ALWAYS_INLINE Packet load_packet(const double* x) {
  return simd::ploadu<Packet>(x);
}
// For x >= 0. The second term restores the digits that 1 + x loses.
EIGEN_ALWAYS_INLINE Packet compute_log1p(const Packet& x) {
  const Packet sum = 1.0 + x;
  return simd::plog(sum) + (x - (sum - 1.0)) / sum;
}
EIGEN_ALWAYS_INLINE Packet compute_capped_exp(const Packet& x) {
  constexpr double kMinExponent = -700;
  return simd::pexp(
      simd::pmax(simd::pmin(x, broadcast_value(kMaxLinearPredictor)),
                 broadcast_value(kMinExponent)));
}

// The outputs of `LinkRows`, for a weight of 1.
struct Terms {
  Packet log_likelihood;
  Packet score;
  Packet curvature;
  Packet curvature_slope;
};

EIGEN_ALWAYS_INLINE Terms compute_logit_terms(const Packet& eta,
                                              const Packet& y) {
  const Packet zero = broadcast_value(0);
  const Packet odds = compute_capped_exp(-simd::pabs(eta));
  const Packet larger = 1.0 / (1.0 + odds);
  const Packet is_positive = simd::pcmp_lt(zero, eta);
  const Packet p = simd::pselect(is_positive, larger, Packet(odds * larger));
  const Packet q = simd::pselect(is_positive, Packet(odds * larger), larger);
  return {y * eta - simd::pmax(eta, zero) - compute_log1p(odds),
          y * q - (1.0 - y) * p, p * q, p * q * (q - p)};
}

EIGEN_ALWAYS_INLINE Terms compute_cloglog_terms(const Packet& eta,
                                                const Packet& y) {
  // Below this, five terms of the series of 1 - exp(-rate) have 13 digits.
  constexpr double kMaxSeriesRate = 0.01;
  const Packet rate = compute_capped_exp(eta);
  const Packet q = compute_capped_exp(-rate);
  const Packet series =
      rate *
      (1.0 -
       rate * (1.0 / 2 - rate * (1.0 / 6 - rate * (1.0 / 24 - rate / 120.0))));
  const Packet p =
      simd::pselect(simd::pcmp_lt(rate, broadcast_value(kMaxSeriesRate)),
                    series, Packet(1.0 - q));
  const Packet score = rate * q / p;
  const Packet excess =
      simd::pmax(Packet(rate + score - 1.0), broadcast_value(0));
  const Packet curvature = score * excess;
  const Packet failure = (1.0 - y) * rate;
  return {y * simd::plog(p) - failure, y * score - failure,
          y * curvature + failure,
          y * (score * (rate - curvature) - curvature * excess) + failure};
}

// Adds `weight` times the terms of log Phi(sign * eta) to one lane of `terms`.
inline void add_probit_terms(double eta, double sign, double weight,
                             double (&terms)[4][kWidth], Index lane) {
  // Below this, erfc() nears underflow and the asymptotic series has 12 digits.
  constexpr double kMinDirectArgument = -30;
  constexpr double kLogRootTwoPi = 0.91893853320467274;
  constexpr double kRootHalf = 0.70710678118654752;
  if (weight == 0) return;
  const double x = sign * eta;
  const double log_density = -x * x / 2 - kLogRootTwoPi;
  const double s = 1 / (x * x);
  const double log_probability =
      x > kMinDirectArgument
          ? std::log(std::erfc(-x * kRootHalf) / 2)
          : log_density +
                std::log((1 - s * (1 - s * (3 - s * (15 - 105 * s)))) / -x);
  const double hazard = std::exp(log_density - log_probability);
  const double curvature = hazard * (x + hazard);
  terms[0][lane] += weight * log_probability;
  terms[1][lane] += weight * sign * hazard;
  terms[2][lane] += weight * curvature;
  terms[3][lane] +=
      weight * sign * (hazard * (1 - curvature) - curvature * (x + hazard));
}

// Eigen has no packet version of erfc(), so this runs lane by lane.
inline Terms compute_probit_terms(const Packet& eta, const Packet& y) {
  double inputs[2][kWidth];
  double terms[4][kWidth] = {};
  simd::pstoreu(inputs[0], eta);
  simd::pstoreu(inputs[1], y);
  for (Index lane = 0; lane < kWidth; ++lane) {
    add_probit_terms(inputs[0][lane], 1, inputs[1][lane], terms, lane);
    add_probit_terms(inputs[0][lane], -1, 1 - inputs[1][lane], terms, lane);
  }
  return {load_packet(terms[0]), load_packet(terms[1]), load_packet(terms[2]),
          load_packet(terms[3])};
}

EIGEN_ALWAYS_INLINE Terms compute_terms(const LinkRows& rows, const Packet& eta,
                                        const Packet& y) {
  if (rows.kind == FamilyKind::logit) return compute_logit_terms(eta, y);
  if (rows.kind == FamilyKind::probit) return compute_probit_terms(eta, y);
  if (rows.kind == FamilyKind::cloglog) return compute_cloglog_terms(eta, y);
  const Packet mean = compute_capped_exp(eta);
  if (rows.kind == FamilyKind::poisson)
    return {y * eta - mean, y - mean, mean, mean};
  const Packet excess = rows.dispersion * mean;
  const Packet inverse = 1.0 / (1.0 + excess);
  const Packet curvature =
      mean * inverse * inverse * (1.0 + rows.dispersion * y);
  return {y * eta - (y + 1 / rows.dispersion) * compute_log1p(excess),
          (y - mean) * inverse, curvature,
          curvature * (1.0 - excess) * inverse};
}

void evaluate_link(const LinkRows& rows) {
  for (Index i = 0; i < rows.count; i += kWidth) {
    const Terms terms = compute_terms(rows, load_packet(rows.predictor + i),
                                      load_packet(rows.response + i));
    const Packet weight = load_packet(rows.weight + i);
    simd::pstoreu(rows.log_likelihood + i,
                  Packet(weight * terms.log_likelihood));
    simd::pstoreu(rows.score + i, Packet(weight * terms.score));
    simd::pstoreu(rows.curvature + i, Packet(weight * terms.curvature));
    simd::pstoreu(rows.curvature_slope + i,
                  Packet(weight * terms.curvature_slope));
  }
}

void match_moments(const LinkRows& rows, const SiteRows& sites) {
  // A smaller variance, relative to the site's, gives the same site to six
  // digits, and a larger rounding error.
  constexpr double kMinRelativeVariance = 1e-6;
  // The rule cannot resolve a distribution much narrower than its nodes.
  constexpr double kMinVarianceRatio = 0.05;
  for (Index i = 0; i < rows.count; i += kWidth) {
    const Packet centre = load_packet(rows.predictor + i);
    const Packet y = load_packet(rows.response + i);
    const Packet weight = load_packet(rows.weight + i);
    const Packet score = load_packet(sites.score + i);
    const Packet curvature = load_packet(sites.curvature + i);
    const Packet variance =
        simd::pmax(load_packet(sites.variance + i),
                   Packet(kMinRelativeVariance / (1.0 + curvature)));
    const Packet deviation = simd::psqrt(variance);
    Packet log_ratios[kMaxSiteNodeCount];
    Packet largest = broadcast_value(-HUGE_VAL);
    for (int k = 0; k < sites.node_count; ++k) {
      const Packet shift = sites.nodes[k] * deviation;
      log_ratios[k] =
          weight * compute_terms(rows, centre + shift, y).log_likelihood -
          shift * (score - 0.5 * curvature * shift);
      largest = simd::pmax(largest, log_ratios[k]);
    }
    Packet mass = broadcast_value(0);
    Packet mean = mass;
    Packet square = mass;
    for (int k = 0; k < sites.node_count; ++k) {
      const Packet term =
          sites.node_weights[k] * compute_capped_exp(log_ratios[k] - largest);
      mass += term;
      mean += sites.nodes[k] * term;
      square += sites.nodes[k] * sites.nodes[k] * term;
    }
    mean /= mass;
    const Packet ratio = simd::pmax(Packet(square / mass - mean * mean),
                                    broadcast_value(kMinVarianceRatio));
    const Packet change =
        simd::pmax(Packet((1.0 / ratio - 1.0) / variance), Packet(-curvature));
    simd::pstoreu(rows.log_likelihood + i, Packet(largest + simd::plog(mass)));
    simd::pstoreu(rows.score + i,
                  Packet(score + mean * (1.0 + variance * change) / deviation));
    simd::pstoreu(rows.curvature + i, Packet(curvature + change));
  }
}

}  // namespace links
}  // namespace
}  // namespace metaridge

#endif
