// The rows of a binary or count response. A quadratic in the linear predictor
// (the site) stands for each row's log likelihood.
#ifndef METARIDGE_FAMILIES_SITE_ARRAYS_H
#define METARIDGE_FAMILIES_SITE_ARRAYS_H

#include "families/distribution.h"
#include "passes/family_passes.h"

namespace metaridge {

// The arrays of `SiteArrays`, with an entry per row.
enum RowArray : int {
  kResponse,
  kWeight,
  kFixedPredictor,  // the offset and the mean's part
  kPredictor,
  kPredictorStep,
  kVariance,  // of the predictor
  kLogLikelihood,
  kCurvatureSlope,
  kNextScore,
  kNextCurvature,
  kCurvature,
  kScore,              // the site's derivative at `kPredictor`
  kPredictorGradient,  // of the deviance, in `kFixedPredictor`
  kRowArrayCount
};

struct SiteChange {
  double sum_of_squares = 0;
  double row_count = 0;
  METARIDGE_FIELDS(sum_of_squares, row_count)
};

// The virtual functions act on each row separately, and return nothing, a sum
// or a maximum. A subclass may therefore run them on shards.
class SiteArrays {
 public:
  SiteArrays(FamilyKind kind, double dispersion)
      : kind(kind), dispersion(dispersion) {}
  virtual ~SiteArrays() = default;

  // Expands each row's log likelihood near its own response.
  virtual void guess_sites();
  // Sets `kPredictor` to `kFixedPredictor`.
  virtual void reset_predictors();
  // Moves along `kPredictorStep`, and keeps the sites the same functions.
  virtual void move_predictors(double length);
  // Expands each row's log likelihood at `kPredictor`.
  virtual void expand_sites();
  virtual double sum_log_likelihoods();
  // The first-order change of log det A along `kPredictorStep`.
  virtual double sum_determinant_change();
  virtual double find_max_variance();
  // Sets `kNextScore` and `kNextCurvature` by expectation propagation.
  // `max_variance` selects the quadrature rule.
  virtual SiteChange match_moments(double max_variance);
  virtual void move_sites(double damping);  // towards those

  // The steps of `differentiate_rows`, in row_gradient.cpp.
  virtual void start_laplace_gradient();
  virtual double finish_laplace_gradient();
  virtual double differentiate_propagation(double max_variance);

  // A site is stored as its curvature, and its derivative at a predictor of 0.
  void set_site(Index row, double curvature, double slope) {
    get_array(kCurvature)[row] = curvature;
    get_array(kScore)[row] =
        slope - curvature * get_array(kFixedPredictor)[row];
  }
  double get_site_slope(Index row) {
    return get_array(kScore)[row] +
           get_array(kCurvature)[row] * get_array(kPredictor)[row];
  }
  // Of the rows at `predictor`, into `kLogLikelihood` and the given arrays.
  LinkRows describe_rows(RowArray predictor, RowArray score,
                         RowArray curvature);

  bool has_dispersion() const { return kind == FamilyKind::negative_binomial; }
  double* get_array(RowArray array) { return arrays_.col(array).data(); }
  View view_arrays(RowArray first, Index count = 1) {
    return {get_array(first), row_count, count, arrays_.rows()};
  }
  Eigen::Map<Eigen::ArrayXd> map_array(RowArray array) {
    return {get_array(array), row_count};
  }

  const FamilyKind kind;
  double dispersion;
  Index row_count = 0;

 protected:
  void resize_rows(Index count);

 private:
  Matrix arrays_;
};

// out = rows * diag(weights)
inline void scale_columns(const View& out, const ConstView& rows,
                          const double* weights) {
  for (Index j = 0; j < rows.cols; ++j) {
    for (Index i = 0; i < rows.rows; ++i) out(i, j) = rows(i, j) * weights[j];
  }
}

}  // namespace metaridge

#endif
