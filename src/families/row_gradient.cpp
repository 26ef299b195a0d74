#include "families/row_gradient.h"

#include <cmath>

namespace metaridge {

// log det A changes with the predictor by t = W' h, for the variances h. The
// mode absorbs the part of a change that the random effects can fit.
void SiteArrays::start_laplace_gradient() {
  map_array(kPredictorGradient) =
      map_array(kCurvatureSlope) * map_array(kVariance);
}

double SiteArrays::finish_laplace_gradient() {
  map_array(kPredictorGradient) -=
      map_array(kCurvature) * map_array(kPredictorStep) + 2 * map_array(kScore);
  return differentiate_at_mode(*this, 1);
}

// The deviance is stationary in the sites, so they count as constants.
double SiteArrays::differentiate_propagation(double max_variance) {
  map_array(kPredictorGradient) = -2 * map_array(kScore);
  const GaussHermiteRule& rule = choose_site_rule(kind, max_variance);
  double sum = 0;
  for (Index i = 0; has_dispersion() && i < row_count; ++i) {
    const double response = get_array(kResponse)[i];
    const double weight = get_array(kWeight)[i];
    for (Index k = 0; k < rule.nodes.size(); ++k) {
      const double shift = rule.nodes[k] * std::sqrt(get_array(kVariance)[i]);
      const double predictor = get_array(kPredictor)[i] + shift;
      const double log_likelihood =
          response * predictor -
          (response + 1 / dispersion) *
              std::log1p(dispersion * std::exp(predictor));
      const double log_ratio =
          weight * log_likelihood - get_array(kLogLikelihood)[i] -
          shift * (get_array(kScore)[i] - get_array(kCurvature)[i] * shift / 2);
      sum -= 2 * weight * rule.weights[k] * std::exp(log_ratio) *
             compute_row_terms(*this, i, predictor).log_likelihood;
    }
  }
  return sum;
}

DispersionTerms compute_row_terms(SiteArrays& rows, Index row,
                                  double predictor) {
  return compute_dispersion_terms(predictor, rows.get_array(kResponse)[row],
                                  rows.dispersion);
}

double differentiate_at_mode(SiteArrays& rows, double direct_weight) {
  double sum = 0;
  for (Index i = 0; rows.has_dispersion() && i < rows.row_count; ++i) {
    const DispersionTerms terms =
        compute_row_terms(rows, i, rows.get_array(kPredictor)[i]);
    sum += rows.get_array(kWeight)[i] *
           (terms.curvature * rows.get_array(kVariance)[i] +
            terms.score * rows.get_array(kPredictorStep)[i] -
            2 * direct_weight * terms.log_likelihood);
  }
  return sum;
}

double differentiate_rows(SitePosterior& posterior,
                          Approximation approximation) {
  if (approximation != Approximation::laplace) {
    // Only the derivative in the dispersion needs a quadrature rule.
    return posterior.differentiate_propagation(
        posterior.has_dispersion() ? posterior.find_max_variance() : 0);
  }
  posterior.start_laplace_gradient();
  posterior.multiply_by_covariance();
  return posterior.finish_laplace_gradient();
}

void add_count_terms(SiteArrays& rows, FamilyDeviancePass::Result& sums) {
  for (Index i = 0; !is_binomial(rows.kind) && i < rows.row_count; ++i) {
    const double curvature = rows.get_array(kCurvature)[i];
    const double leverage = curvature * rows.get_array(kVariance)[i];
    const double score = rows.get_array(kScore)[i];
    sums.leverage_sum += leverage;
    if (curvature > 0) sums.pearson_statistic += score * score / curvature;
    if (!rows.has_dispersion()) continue;
    const double weight = rows.get_array(kWeight)[i];
    const GammaRatio ratio =
        compute_gamma_ratio(rows.get_array(kResponse)[i], rows.dispersion);
    sums.deviance -= 2 * weight * ratio.value;
    sums.dispersion_gradient -= 2 * weight * ratio.derivative;
    sums.dispersion_information +=
        weight * (1 - leverage) *
        compute_row_terms(rows, i, rows.get_array(kPredictor)[i]).information;
  }
}

}  // namespace metaridge
