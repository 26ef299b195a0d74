#include "model/uncertainty.h"

#include <algorithm>
#include <cmath>

#include "data/spectral_posterior.h"

namespace metaridge {
namespace {

// out += the diagonal of rows matrix rows'
void add_quadratic_forms(const ConstView& rows, const Matrix& matrix,
                         Workspace& workspace, Vector& out) {
  const View product = workspace.get_view(rows.rows, rows.cols);
  multiply_into(product, rows, matrix);
  for (Index j = 0; j < rows.cols; ++j)
    out += as_eigen_map(rows).col(j).cwiseProduct(as_eigen_map(product).col(j));
}

// The part of a prediction's error that passes through the prior, for one task.
class PriorErrors {
 public:
  PriorErrors(const UncertaintyModel& model, PredictionTarget target)
      : model_(model),
        target_(target),
        covariance_(compute_symmetric_product(model.prior.covariance_factor,
                                              model.prior.covariance_factor,
                                              Transpose::right)) {}

  // The prediction of the query `rows` is `gain` times the labelled residuals,
  // in coordinates in which their design is `design`. Sigma is
  // `covariance_scale` times the prior's.
  void load_rows(const ConstView& rows, const ConstView& gain,
                 const ConstView& design, double covariance_scale) {
    const View unexplained = workspaces_[0].get_view(rows.rows, rows.cols);
    copy_into(unexplained, rows);
    multiply_into(unexplained, gain, design, Transpose::none, kSubtract);
    mean_variances.setZero(rows.rows);
    between_variances.setZero(rows.rows);
    const bool is_split = model_.between_mean_covariance.size() > 0;
    if (is_split)
      add_quadratic_forms(unexplained.slice_cols(0, covariance_.rows()),
                          covariance_, workspaces_[1], between_variances);
    between_variances *= covariance_scale;
    if (target_ == PredictionTarget::random_effects)
      as_eigen_map(unexplained) -= as_eigen_map(rows);
    add_quadratic_forms(unexplained, model_.mean_covariance, workspaces_[1],
                        mean_variances);
    if (is_split)
      add_quadratic_forms(unexplained, model_.between_mean_covariance,
                          workspaces_[1], between_variances);
  }

  // For a row whose error has the variance `total`, of which `noise` is noise.
  double compute_between_fraction(Index row, double total, double noise) const {
    const double between = model_.between_mean_covariance.size() > 0
                               ? between_variances[row]
                               : total - noise;
    return total > 0 ? std::clamp(between / total, 0.0, 1.0) : 0;
  }

  Vector mean_variances;
  Vector between_variances;

 private:
  const UncertaintyModel& model_;
  PredictionTarget target_;
  Matrix covariance_;
  Workspace workspaces_[2];
};

struct StudentT {
  double squared_scale;
  double degrees_of_freedom;
};

// The t whose variance, as a scale mixture of normals, has the mean and
// variance of its logarithm that a mixture of t's of `df` degrees of freedom
// has. With k degrees of freedom those are about log scale^2 + 1 / k and 2 / (k
// - 1).
StudentT match_student_t(const Eigen::ArrayXd& log_squared_scales,
                         const Eigen::ArrayXd& probabilities, double df) {
  const double mean = (probabilities * log_squared_scales).sum();
  const double variance =
      (probabilities * (log_squared_scales - mean).square()).sum();
  const double matched_df = 1 + 2 / (2 / (df - 1) + variance);
  return {std::exp(mean + 1 / df - 1 / matched_df), matched_df};
}

class ErrorWriter {
 public:
  ErrorWriter(const LabelledTasks& labelled, const TaskData& queries,
              const UncertaintyModel& model, PredictionTarget target,
              const ConstView& noise_multiples, const PredictionErrors& out)
      : tasks_(labelled.get_tasks()),
        omitted_row_counts_(labelled.get_omitted_row_counts()),
        scale_(model.transform.scale),
        queries_(queries),
        prior_(model.prior),
        noise_multiples_(noise_multiples),
        out_(out),
        loader_(queries, model.transform),
        errors_(model, target) {}

  void write_normal_errors(BatchCursor& cursor) {
    const Index d = prior_.mean.size();
    TaskPosterior posterior(prior_);
    Workspace workspaces[2];
    while (cursor.load_next_batch()) {
      const BatchView view = cursor.get_view();
      posterior.load_batch(view);
      for (const SharedDesignBlock& block : view.blocks) {
        posterior.condition_on_block(view, block, prior_.residual_variance);
        const View whitened = workspaces[0].get_view(block.row_count, d);
        multiply_into(whitened, posterior.get_inverse_factor(),
                      view.get_design(block, d));
        for (int i = 0; i < block.task_count; ++i) {
          const Index task = cursor.get_batch().tasks[block.first_task + i];
          const View rows = loader_.load_task(task).slice_cols(0, d);
          const View variances = workspaces[1].get_view(rows.rows, 1);
          errors_.load_rows(rows, posterior.compute_gain(rows, variances),
                            whitened, 1);
          for (Index row = 0; row < rows.rows; ++row) {
            const double noise =
                get_noise_multiple(task, row) * prior_.residual_variance;
            write_row(task, row,
                      {std::max(variances(row, 0) + errors_.mean_variances[row],
                                0.0) +
                           noise,
                       kInfinity},
                      noise);
          }
        }
      }
    }
  }

  void write_mixture_errors(BatchCursor& cursor) {
    SpectralPosterior posterior(tasks_, prior_);
    RatioPosterior ratio(prior_.scales);
    Eigen::ArrayXd log_squared_scales;
    visit_spectral_posteriors(cursor, posterior, [&](int /*index*/) {
      const Index task = posterior.get_task();
      const double row_count = posterior.get_row_count() +
                               get_omitted_row_count(omitted_row_counts_, task);
      ratio.condition_on_task(posterior.get_log_determinants(),
                              posterior.get_quadratic_forms(), row_count);
      const double df = prior_.scales.degrees_of_freedom + row_count;
      const Eigen::ArrayXd noise_scales = ratio.squares / df;
      const View rows =
          loader_.load_task(task).slice_cols(0, prior_.mean.size());
      const SpectralPosterior::Query query = posterior.project_rows(rows);
      const Vector shrinkage = posterior.blend_shrinkage(ratio.probabilities);
      const Vector means = posterior.compute_means(query, shrinkage);
      errors_.load_rows(
          rows, Matrix(query.loadings * shrinkage.asDiagonal()),
          posterior.rotate_design(),
          (ratio.probabilities * noise_scales * prior_.scales.ratios.array())
              .sum());
      const double noise_variance =
          (ratio.probabilities * noise_scales).sum() * prior_.residual_variance;
      for (Index row = 0; row < rows.rows; ++row) {
        const double multiple = get_noise_multiple(task, row);
        if (std::isinf(multiple)) {
          write_row(task, row, {kInfinity, df}, kInfinity);
          continue;
        }
        log_squared_scales =
            (prior_.residual_variance *
                 (noise_scales * (query.variances.row(row).transpose().array() +
                                  multiple) +
                  (query.means.row(row).transpose().array() - means[row])
                      .square()) +
             errors_.mean_variances[row])
                .max(std::numeric_limits<double>::min())
                .log();
        write_row(task, row,
                  match_student_t(log_squared_scales, ratio.probabilities, df),
                  multiple * noise_variance);
      }
    });
  }

 private:
  double get_noise_multiple(Index task, Index row) const {
    return noise_multiples_(
        noise_multiples_.rows == 1 ? 0 : queries_.get_row_index(task, row), 0);
  }

  void write_row(Index task, Index row, const StudentT& error,
                 double noise) const {
    const Index index = queries_.get_row_index(task, row);
    out_.squared_scales(index, 0) = scale_ * scale_ * error.squared_scale;
    out_.degrees_of_freedom(index, 0) = error.degrees_of_freedom;
    out_.between_task_fractions(index, 0) =
        std::isinf(noise)
            ? 0
            : errors_.compute_between_fraction(row, error.squared_scale, noise);
  }

  SelectedTasks tasks_;
  const OmittedRowCounts& omitted_row_counts_;
  double scale_;
  const TaskData& queries_;
  const TaskPrior& prior_;
  ConstView noise_multiples_;
  const PredictionErrors& out_;
  TaskLoader loader_;
  PriorErrors errors_;
};

}  // namespace

void compute_prediction_errors(const LabelledTasks& labelled,
                               const TaskData& queries,
                               const UncertaintyModel& model,
                               PredictionTarget target,
                               const ConstView& noise_multiples,
                               const PredictionErrors& out) {
  const SelectedTasks tasks = labelled.get_tasks();
  const Index d = tasks.reduction.column_count;
  const bool is_mixture = model.prior.scales.is_active();
  tasks.sum_over_batches(
      is_mixture ? estimate_spectral_flops(d) : 3 * estimate_posterior_flops(d),
      NoResult(), [&](BatchCursor& cursor, NoResult&) {
        ErrorWriter writer(labelled, queries, model, target, noise_multiples,
                           out);
        is_mixture ? writer.write_mixture_errors(cursor)
                   : writer.write_normal_errors(cursor);
      });
}

Matrix compute_prediction_covariance(const LabelledTasks& labelled,
                                     const TaskData& queries,
                                     UncertaintyModel model) {
  // With so many degrees of freedom, s is 1 to rounding.
  constexpr double kLargeDf = 1e17;
  TaskScales& scales = model.prior.scales;
  if (!scales.is_active())
    scales = {Vector::Ones(1), Vector::Zero(1), Vector::Ones(1), kLargeDf};
  const Index count = queries.get_row_count();
  const SelectedTasks tasks = labelled.get_tasks();
  const double row_count =
      static_cast<double>(tasks.data.get_task_size(0)) +
      get_omitted_row_count(labelled.get_omitted_row_counts(), 0);
  const ColumnTransform& transform = model.transform;
  return transform.scale * transform.scale *
         tasks.sum_over_batches<Matrix>(
             1, Matrix::Zero(count, count),
             [&](BatchCursor& cursor, Matrix& sum) {
               SpectralPosterior posterior(tasks, model.prior);
               RatioPosterior ratio(scales);
               TaskLoader loader(queries, transform);
               visit_spectral_posteriors(cursor, posterior, [&](int /*index*/) {
                 ratio.condition_on_task(posterior.get_log_determinants(),
                                         posterior.get_quadratic_forms(),
                                         row_count);
                 const Eigen::ArrayXd weights =
                     ratio.probabilities * scales.ratios.array() *
                     ratio.squares / (scales.degrees_of_freedom + row_count);
                 const View rows =
                     loader.load_task(0).slice_cols(0, model.prior.mean.size());
                 const SpectralPosterior::Query query =
                     posterior.project_rows(rows);
                 const Vector shrinkage =
                     posterior.blend_shrinkage(ratio.probabilities);
                 const Matrix deviations =
                     query.means.colwise() -
                     posterior.compute_means(query, shrinkage);
                 multiply_into(
                     rows, Matrix(query.loadings * shrinkage.asDiagonal()),
                     posterior.rotate_design(), Transpose::none, kSubtract);
                 sum +=
                     model.prior.residual_variance *
                         (weights.sum() * compute_symmetric_product(
                                              query.z_lambda, query.z_lambda,
                                              Transpose::right) -
                          compute_sandwich(query.loadings,
                                           posterior.average_shrinkage(weights)
                                               .asDiagonal()) +
                          compute_sandwich(
                              deviations,
                              ratio.probabilities.matrix().asDiagonal())) +
                     compute_sandwich(as_eigen_map(rows),
                                      model.mean_covariance);
               });
             });
}

}  // namespace metaridge
