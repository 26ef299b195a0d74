#include "families/site_arrays.h"

namespace metaridge {

void SiteArrays::resize_rows(Index count) {
  row_count = count;
  if (arrays_.rows() <= count)
    arrays_.setZero(pad_to_band(count + 1), kRowArrayCount);
}

LinkRows SiteArrays::describe_rows(RowArray predictor, RowArray score,
                                   RowArray curvature) {
  return {kind,
          dispersion,
          row_count,
          get_array(predictor),
          get_array(kResponse),
          get_array(kWeight),
          get_array(kLogLikelihood),
          get_array(score),
          get_array(curvature),
          get_array(kCurvatureSlope)};
}

void SiteArrays::guess_sites() {
  for (Index i = 0; i < row_count; ++i) {
    get_array(kPredictor)[i] =
        guess_predictor(kind, get_array(kResponse)[i], get_array(kWeight)[i]);
  }
  expand_sites();
  for (Index i = 0; i < row_count; ++i)
    set_site(i, get_array(kCurvature)[i], get_site_slope(i));
  reset_predictors();
}

void SiteArrays::reset_predictors() {
  map_array(kPredictor) = map_array(kFixedPredictor);
}

void SiteArrays::move_predictors(double length) {
  map_array(kPredictor) += length * map_array(kPredictorStep);
  map_array(kScore) -=
      length * map_array(kCurvature) * map_array(kPredictorStep);
}

void SiteArrays::expand_sites() {
  get_kernels().evaluate_link(describe_rows(kPredictor, kScore, kCurvature));
}

double SiteArrays::sum_log_likelihoods() {
  return map_array(kLogLikelihood).sum();
}

double SiteArrays::sum_determinant_change() {
  return (map_array(kCurvatureSlope) * map_array(kVariance) *
          map_array(kPredictorStep))
      .sum();
}

double SiteArrays::find_max_variance() {
  return map_array(kVariance).maxCoeff();
}

SiteChange SiteArrays::match_moments(double max_variance) {
  // Sites of less curvature are compared on this absolute scale.
  constexpr double kCurvatureScale = 1e-5;
  const GaussHermiteRule& rule = choose_site_rule(kind, max_variance);
  get_kernels().match_moments(
      describe_rows(kPredictor, kNextScore, kNextCurvature),
      {get_array(kVariance), get_array(kScore), get_array(kCurvature),
       static_cast<int>(rule.nodes.size()), rule.nodes.data(),
       rule.weights.data()});
  double sum = 0;
  for (Index i = 0; i < row_count; ++i) {
    const double curvature = get_array(kCurvature)[i];
    const double scale =
        get_array(kVariance)[i] + 1 / (curvature + kCurvatureScale);
    const double score_change = get_array(kNextScore)[i] - get_array(kScore)[i];
    const double curvature_change = get_array(kNextCurvature)[i] - curvature;
    sum += scale * (score_change * score_change +
                    scale * curvature_change * curvature_change);
  }
  return {sum, static_cast<double>(row_count)};
}

void SiteArrays::move_sites(double damping) {
  map_array(kScore) += damping * (map_array(kNextScore) - map_array(kScore));
  map_array(kCurvature) +=
      damping * (map_array(kNextCurvature) - map_array(kCurvature));
}

}  // namespace metaridge
