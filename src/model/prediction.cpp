#include "model/prediction.h"

#include <algorithm>
#include <cmath>

#include "data/lane_whitener.h"
#include "data/spectral_posterior.h"

namespace metaridge {
namespace {

void compute_mixture_effects(const SelectedTasks& tasks, const TaskPrior& prior,
                             const View& out,
                             const OmittedRowCounts& omitted_row_counts) {
  tasks.sum_over_batches(
      estimate_spectral_flops(tasks.reduction.column_count), NoResult(),
      [&](BatchCursor& cursor, NoResult&) {
        SpectralPosterior posterior(tasks, prior);
        RatioPosterior ratio(prior.scales);
        visit_spectral_posteriors(cursor, posterior, [&](int /*index*/) {
          ratio.condition_on_task(
              posterior.get_log_determinants(), posterior.get_quadratic_forms(),
              posterior.get_row_count() +
                  get_omitted_row_count(omitted_row_counts,
                                        posterior.get_task()));
          as_eigen_map(out).row(posterior.get_task()) =
              compute_product(
                  prior.covariance_factor,
                  posterior.compute_spherical_effects(
                      posterior.blend_shrinkage(ratio.probabilities)))
                  .transpose();
        });
      });
}

// b = Lambda Lambda' Z' V^-1 (y - design mean). Returns false if rounding left
// some V indefinite.
bool compute_lane_effects(const SelectedTasks& tasks, const TaskPrior& prior,
                          const View& out) {
  const Matrix& factor = prior.covariance_factor;
  const Whitening whitening = {factor, prior.residual_variance};
  const auto add_batches = [&](BatchCursor& cursor, double& log_determinant) {
    LaneWhitener whitener(whitening);
    Workspace workspaces[2];
    while (cursor.load_next_batch()) {
      const TaskBatch& batch = cursor.get_batch();
      const ConstView scores = whitener.compute_scores(
          cursor.get_view(), prior.mean, log_determinant);
      const View spherical = workspaces[0].get_view(scores.rows, factor.cols());
      const View effects = workspaces[1].get_view(scores.rows, factor.rows());
      multiply_into(spherical, scores, factor);
      multiply_into(effects, spherical, factor, Transpose::right);
      for (Index j = 0; j < effects.cols; ++j) {
        for (Index i = 0; i < batch.get_task_count(); ++i)
          out(batch.tasks[i], j) = effects(i, j);
      }
    }
  };
  return std::isfinite(tasks.sum_over_batches(
      estimate_lane_flops(factor.rows(), factor.rows()), 0.0, add_batches, 0));
}

}  // namespace

void compute_task_effects(const SelectedTasks& tasks, const TaskPrior& prior,
                          double penalty, const View& out,
                          const OmittedRowCounts& omitted_row_counts) {
  if (prior.scales.is_active())
    return compute_mixture_effects(tasks, prior, out, omitted_row_counts);
  if (penalty == 0 && prior.residual_variance > 0 && tasks.should_use_lanes() &&
      compute_lane_effects(tasks, prior, out))
    return;
  tasks.sum_over_batches(
      estimate_posterior_flops(tasks.reduction.column_count), NoResult(),
      [&](BatchCursor& cursor, NoResult&) {
        TaskPosterior posterior(prior);
        Workspace workspace;
        while (cursor.load_next_batch()) {
          const BatchView view = cursor.get_view();
          const TaskBatch& batch = cursor.get_batch();
          const View spherical = workspace.get_view(
              prior.covariance_factor.cols(), batch.get_task_count());
          posterior.load_batch(view);
          for (const SharedDesignBlock& block : view.blocks) {
            const auto n = static_cast<double>(
                tasks.data.get_task_size(batch.tasks[block.first_task]));
            posterior.condition_on_block(view, block,
                                         prior.residual_variance + n * penalty);
            posterior.compute_spherical_effects(
                spherical.slice_cols(block.first_task, block.task_count));
          }
          const Matrix effects =
              compute_product(prior.covariance_factor, spherical);
          for (Index i = 0; i < effects.cols(); ++i)
            as_eigen_map(out).row(batch.tasks[i]) = effects.col(i).transpose();
        }
      });
}

void predict_rows(const TaskData& queries, const ColumnTransform& transform,
                  const Vector& mean, const ConstView& effects, double* out) {
  const Index d = mean.size();
  sum_over_raw_rows(
      queries, 100 + 2 * d * d, NoResult(),
      [&](Index first, Index last, const View& raw, Workspace& workspace,
          NoResult&) {
        // The transform turns a zero response into minus the offset.
        as_eigen_map(raw).rightCols(1).setZero();
        const View rows = transform_rows(raw, transform, workspace);
        Vector coefficients(d + 1);
        Vector fitted(rows.rows);
        for (Index task = first, row = 0; task < last;
             row += queries.get_task_size(task++)) {
          const Index n = queries.get_task_size(task);
          coefficients << mean, -1;
          coefficients.head(effects.cols) += as_eigen_map(effects).row(task);
          multiply_into(fitted.head(n), rows.slice_rows(row, n), coefficients);
          for (Index i = 0; i < n; ++i)
            out[queries.get_row_index(task, i)] = transform.scale * fitted[i];
        }
      });
}

}  // namespace metaridge
