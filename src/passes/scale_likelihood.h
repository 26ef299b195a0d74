// The log-likelihood of the cached profiles under a distribution of scales,
// with its scores in the parameters of that distribution.
#ifndef METARIDGE_PASSES_SCALE_LIKELIHOOD_H
#define METARIDGE_PASSES_SCALE_LIKELIHOOD_H

#include "data/task_store.h"
#include "linalg/gamma.h"
#include "passes/scale_profile.h"

namespace metaridge {

struct ScaleLikelihoodPass {
  static constexpr const char* kName = "scale_likelihood";
  TaskScales scales;
  // Parameters x ratios: the derivatives of the log-probabilities and of the
  // log noise scales. The last parameter is the degrees of freedom.
  Matrix probability_jacobian;
  Matrix scale_jacobian;
  METARIDGE_FIELDS(scales, probability_jacobian, scale_jacobian)

  struct Result {
    Vector score;
    Matrix score_products;
    double log_likelihood = 0;    // less N log(pi) / 2
    double noise_scale = 0;       // the posterior mean of s
    double covariance_scale = 0;  // and of ratio s
    METARIDGE_FIELDS(score, score_products, log_likelihood, noise_scale,
                     covariance_scale)
  };

  Result compute_result(const TaskStore& store,
                        const RowsHandle& handle) const {
    const Index count = probability_jacobian.rows();
    const double df = scales.degrees_of_freedom;
    const Eigen::ArrayXd prior_squares = df * scales.noise_scales.array();
    const Eigen::ArrayXd log_prior_squares = prior_squares.log();
    return SelectedTasks(store, handle)
        .sum_over_batches(
            kScaleProfileFlops,
            Result{Vector::Zero(count), Matrix::Zero(count, count)},
            [&](BatchCursor& cursor, Result& sum) {
              RatioPosterior posterior(scales);
              const Eigen::ArrayXd& probabilities = posterior.probabilities;
              Eigen::ArrayXd scale_scores;
              Vector score(count);
              double last_n = -1;
              double log_gamma = 0;
              double digamma = 0;
              visit_scale_profiles(
                  cursor, store.data, posterior,
                  [&](int /*task*/, double n, double log_likelihood) {
                    if (n != last_n) {
                      log_gamma = compute_log_gamma((df + n) / 2) -
                                  compute_log_gamma(df / 2);
                      digamma = compute_digamma((df + n) / 2) -
                                compute_digamma(df / 2);
                      last_n = n;
                    }
                    scale_scores =
                        probabilities *
                        (df - (df + n) * prior_squares / posterior.squares) / 2;
                    multiply_into(score, probability_jacobian, probabilities);
                    multiply_into(score, scale_jacobian, scale_scores,
                                  Transpose::none, kAdd);
                    score[count - 1] =
                        scale_scores.sum() / df +
                        (digamma + (probabilities *
                                    (log_prior_squares - posterior.log_squares))
                                       .sum()) /
                            2;
                    sum.score += score;
                    multiply_into(sum.score_products, score, score,
                                  Transpose::right, kAdd);
                    sum.log_likelihood += log_likelihood + log_gamma;
                    sum.noise_scale +=
                        (probabilities * posterior.squares).sum() /
                        (df + n - 2);
                    sum.covariance_scale += (probabilities * posterior.squares *
                                             scales.ratios.array())
                                                .sum() /
                                            (df + n - 2);
                  });
            });
  }
};

}  // namespace metaridge

#endif
