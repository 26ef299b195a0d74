#include "estimators/stacking/shrinkage.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace metaridge {
namespace {

// Functions of a z-score's size are tabulated in bins, and the prior of its
// mean has atoms in pairs of opposite sign.
constexpr Index kBins = 64;
constexpr Index kAtoms = 32;
constexpr double kBinWidth = 0.15;
constexpr double kAtomWidth = 0.33;
constexpr double kFirstScore =
    1e-4;  // stands for zero, by which no ratio is taken
// Calibrated with bench/default.R.
constexpr int kEmIterations = 200;
constexpr double kZeroPseudoCount = 1;
constexpr double kUniformPseudoCount = 0.3;
constexpr double kMinSignedColumns = 32;
constexpr double kMinAsymmetryGain = 16;
constexpr double kMaxAsymmetry = 0.95;
constexpr int kBisections = 40;

class LinearInterpolator {
 public:
  explicit LinearInterpolator(double score)
      : fraction_(std::min(score / kBinWidth, kBins - 1.0)),
        bin_(std::min(static_cast<Index>(fraction_), kBins - 2)) {
    fraction_ -= static_cast<double>(bin_);
  }

  double interpolate_table(const Vector& table) const {
    return (1 - fraction_) * table[bin_] + fraction_ * table[bin_ + 1];
  }
  void add_count(Vector& table) const {
    table[bin_] += 1 - fraction_;
    table[bin_ + 1] += fraction_;
  }

 private:
  double fraction_;
  Index bin_;
};

// A score's density under the atom of its own sign, plus and minus that under
// the other atom.
struct Densities {
  Vector scores = Vector::LinSpaced(kBins, 0, (kBins - 1) * kBinWidth);
  Vector means = Vector::LinSpaced(kAtoms, 0, (kAtoms - 1) * kAtomWidth);
  Matrix sum = Matrix(kBins, kAtoms);
  Matrix difference = Matrix(kBins, kAtoms);

  Densities() {
    scores[0] = kFirstScore;
    for (Index atom = 0; atom < kAtoms; ++atom) {
      const Vector near = (-(scores.array() - means[atom]).square() / 2).exp();
      const Vector far = (-(scores.array() + means[atom]).square() / 2).exp();
      sum.col(atom) = near + far;
      difference.col(atom) = near - far;
    }
  }
};

// By the size of a score, under the symmetric prior. The last bin stands for
// all larger scores, which are left as they are.
struct Posterior {
  Vector factor;         // the mean, over the score
  Vector size;           // the mean of the size
  Vector expected_sign;  // the chance of the score's own sign, less that of the
                         // other
};

// Kiefer and Wolfowitz's estimate of the prior, by the EM algorithm.
Posterior estimate_posterior(const Vector& counts) {
  static const Densities densities;
  Vector prior = Vector::Constant(kAtoms, 0.5 / kAtoms);
  prior[0] += 0.5;
  Vector density(kBins);
  Vector cross_product(kAtoms);
  for (int round = 0; round < kEmIterations; ++round) {
    multiply_into(density, densities.sum, prior);
    density = counts.cwiseQuotient(density);
    multiply_into(cross_product, densities.sum, density, Transpose::left);
    // Dirichlet pseudo-counts regularise the estimate for a small p.
    prior = prior.cwiseProduct(cross_product).array() +
            kUniformPseudoCount / kAtoms;
    prior[0] += kZeroPseudoCount;
    prior /= prior.sum();
  }
  multiply_into(density, densities.sum, prior);
  const auto compute_mean = [&](const Matrix& table,
                                const Vector& weights) -> Vector {
    return compute_product(table, weights).cwiseQuotient(density);
  };
  const Vector moment = prior.cwiseProduct(densities.means);
  Posterior out = {compute_mean(densities.difference, moment)
                       .cwiseQuotient(densities.scores)
                       .cwiseMin(1),
                   compute_mean(densities.sum, moment),
                   compute_mean(densities.difference, prior)};
  out.factor[kBins - 1] = 1;
  return out;
}

// The prior's chance of a positive sign less that of a negative one, by maximum
// likelihood. It is zero unless the evidence is four standard errors.
double estimate_sign_asymmetry(const Vector& positive, const Vector& negative,
                               const Eigen::ArrayXd& expected_sign) {
  double low = -kMaxAsymmetry;
  double high = kMaxAsymmetry;
  for (int round = 0; round < kBisections; ++round) {
    const double t = (low + high) / 2;
    const double slope =
        (expected_sign * (positive.array() / (1 + t * expected_sign) -
                          negative.array() / (1 - t * expected_sign)))
            .sum();
    (slope > 0 ? low : high) = t;
  }
  const double gain = 2 * (positive.array() * (1 + low * expected_sign).log() +
                           negative.array() * (1 - low * expected_sign).log())
                              .sum();
  return gain > kMinAsymmetryGain
             ? low * (1 - std::pow(kMinAsymmetryGain / gain, 2))
             : 0;
}

}  // namespace

Matrix shrink_covariance_entries(const Matrix& estimate,
                                 const Matrix& error_variance,
                                 const ColumnPartition& partition,
                                 const Vector& signed_mask) {
  const Matrix scores = partition.sum_blocks(estimate.cwiseAbs2())
                            .cwiseQuotient(partition.sum_blocks(error_variance))
                            .cwiseSqrt();
  const Index p = estimate.rows();
  const auto has_sign = [&, enough = signed_mask.sum() >= kMinSignedColumns](
                            Index i, Index j) {
    return enough && i != j && signed_mask[i] * signed_mask[j] > 0;
  };
  Vector counts = Vector::Zero(kBins);
  Vector positive = counts;
  Vector negative = counts;
  for (Index j = 0; j < scores.cols(); ++j) {
    for (Index i = j + 1; i < scores.rows(); ++i) {
      LinearInterpolator(scores(i, j)).add_count(counts);
    }
  }
  for (Index j = 0; j < p; ++j) {
    for (Index i = j + 1; i < p; ++i) {
      if (!has_sign(i, j)) continue;
      LinearInterpolator(scores(partition[i], partition[j]))
          .add_count(estimate(i, j) > 0 ? positive : negative);
    }
  }
  const Posterior posterior = estimate_posterior(counts);
  const double asymmetry =
      positive.isZero(0) && negative.isZero(0)
          ? 0
          : estimate_sign_asymmetry(positive, negative,
                                    posterior.expected_sign);
  return Matrix::NullaryExpr(p, p, [&](Index i, Index j) {
    const double score = scores(partition[i], partition[j]);
    const LinearInterpolator interpolator(score);
    const double mean =
        estimate(i, j) * interpolator.interpolate_table(posterior.factor);
    if (asymmetry == 0 || !has_sign(i, j) || score > kBins * kBinWidth)
      return mean;
    return (mean + asymmetry * std::sqrt(error_variance(i, j)) *
                       interpolator.interpolate_table(posterior.size)) /
           (1 + asymmetry * std::copysign(interpolator.interpolate_table(
                                              posterior.expected_sign),
                                          estimate(i, j)));
  });
}

}  // namespace metaridge
