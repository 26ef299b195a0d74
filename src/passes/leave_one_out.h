// Predicts each row from the other rows of its task, under several priors.
#ifndef METARIDGE_PASSES_LEAVE_ONE_OUT_H
#define METARIDGE_PASSES_LEAVE_ONE_OUT_H

#include <algorithm>
#include <optional>

#include "data/spectral_posterior.h"

namespace metaridge {

struct LeaveOneOutPass {
  static constexpr const char* kName = "leave_one_out";
  std::vector<TaskPrior> priors;
  METARIDGE_FIELDS(priors)

  // With e a task's sums of squared errors, one per prior, and two more
  // entries. If
  // the first prior has scales, its entry is for their reference ratio; the
  // last two are the sum for the mixture, and the sum of the products of the
  // two errors.
  struct Result {
    Vector squared_errors;  // the sum of e
    Matrix error_products;  // the sum of e e'
    METARIDGE_FIELDS(squared_errors, error_products)
  };

  Result compute_result(const TaskStore& store,
                        const RowsHandle& handle) const {
    const SelectedTasks tasks(store, handle);
    const auto count = static_cast<Index>(priors.size());
    const auto add_batches = [&](BatchCursor& cursor, Result& sum) {
      std::vector<TaskPosterior> posteriors(priors.begin(), priors.end());
      std::vector<Workspace> workspaces(priors.size());
      TaskLoader loader(store.data, tasks.reduction.transform);
      View rows;
      Vector errors = Vector::Zero(count + 2);
      std::optional<SpectralPosterior> spectral;
      if (priors[0].scales.is_active()) spectral.emplace(tasks, priors[0]);
      const Index first = spectral ? 1 : 0;
      while (cursor.load_next_batch()) {
        const BatchView view = cursor.get_view();
        if (spectral) spectral->load_batch(cursor);
        for (Index m = first; m < count; ++m) posteriors[m].load_batch(view);
        for (const SharedDesignBlock& block : view.blocks) {
          if (spectral) spectral->load_block(block);
          for (Index m = first; m < count; ++m)
            posteriors[m].condition_on_block(view, block,
                                             priors[m].residual_variance);
          for (int i = 0; i < block.task_count; ++i) {
            const Index task = cursor.get_batch().tasks[block.first_task + i];
            const bool is_tall =
                store.data.get_task_size(task) >= tasks.get_random_count();
            if ((is_tall || spectral) && i == 0) rows = loader.load_task(task);
            if ((is_tall || spectral) && i > 0)
              loader.replace_response(task, rows);
            if (spectral) {
              spectral->load_task(i);
              sum_mixture_errors(*spectral, priors[0], rows, errors);
            }
            for (Index m = first; m < count; ++m) {
              errors[m] =
                  is_tall
                      ? sum_tall_task_errors(
                            posteriors[m], priors[m],
                            view.get_design(block, tasks.get_random_count()), i,
                            rows, workspaces[m])
                      : sum_short_task_errors(posteriors[m], i);
            }
            sum.squared_errors += errors;
            multiply_into(sum.error_products, errors, errors, Transpose::right,
                          kAdd);
          }
        }
      }
    };
    return tasks.sum_over_batches(
        2 * count * estimate_posterior_flops(tasks.reduction.column_count),
        Result{Vector::Zero(count + 2), Matrix::Zero(count + 2, count + 2)},
        add_batches);
  }

 private:
  static constexpr double kMinLeverageComplement = 1e-8;

  // Leaving a row out changes the posterior of the ratio too, by a rank-one
  // update.
  static void sum_mixture_errors(const SpectralPosterior& posterior,
                                 const TaskPrior& prior, const ConstView& rows,
                                 Vector& errors) {
    const TaskScales& scales = prior.scales;
    const Index d = prior.mean.size();
    const Vector residuals =
        (as_eigen_map(rows).col(d) -
         compute_product(rows.slice_cols(0, d), prior.mean)) /
        std::sqrt(prior.residual_variance);
    const SpectralPosterior::Query query = posterior.project_rows(rows);
    Index reference = 0;
    (scales.ratios.array() - scales.reference_ratio).abs().minCoeff(&reference);
    RatioPosterior ratio(scales);
    Eigen::ArrayXd complements;
    Eigen::ArrayXd row_errors;
    Eigen::Array3d sums = Eigen::Array3d::Zero();
    for (Index i = 0; i < rows.rows; ++i) {
      complements =
          (1 - query.variances.row(i).array()).max(kMinLeverageComplement);
      row_errors =
          (residuals[i] - query.means.row(i).transpose().array()) / complements;
      ratio.condition_on_task(
          posterior.get_log_determinants() + complements.log(),
          (posterior.get_quadratic_forms() - row_errors.square() * complements)
              .max(0),
          posterior.get_row_count() - 1);
      const double mixture_error = (ratio.probabilities * row_errors).sum();
      sums += Eigen::Array3d(row_errors[reference] * row_errors[reference],
                             mixture_error * mixture_error,
                             mixture_error * row_errors[reference]);
    }
    errors[0] = prior.residual_variance * sums[0];
    errors.tail(2) = prior.residual_variance * sums.tail(2);
  }

  // An unreduced task's errors are (V^-1 r)_i / (V^-1)_ii.
  static double sum_short_task_errors(const TaskPosterior& posterior,
                                      Index task) {
    const auto inverse_factor = as_eigen_map(posterior.get_inverse_factor());
    double total = 0;
    for (Index i = 0; i < inverse_factor.cols(); ++i) {
      const double error = posterior.get_solved_residuals()(i, task) /
                           inverse_factor.col(i).squaredNorm();
      total += error * error;
    }
    return total;
  }

  // Otherwise they are the residuals over one minus the leverage. The first
  // task of a block leaves the leverages in `workspace` for the others.
  static double sum_tall_task_errors(TaskPosterior& posterior,
                                     const TaskPrior& prior,
                                     const ConstView& reduced_z, Index task,
                                     const ConstView& rows,
                                     Workspace& workspace) {
    const Matrix& factor = prior.covariance_factor;
    const Index d = rows.cols - 1;
    const View storage =
        workspace.get_view(std::max({rows.rows, d, factor.cols()}), 4);
    const View spherical = storage.get_block(0, 0, factor.cols(), 1);
    const View score = storage.get_block(0, 1, factor.rows(), 1);
    const View fitted = storage.get_block(0, 1, rows.rows, 1);
    const View coefficients = storage.get_block(0, 2, d, 1);
    const View variances = storage.get_block(0, 3, rows.rows, 1);
    multiply_into(score, reduced_z,
                  posterior.get_solved_residuals().slice_cols(task, 1),
                  Transpose::left);
    multiply_into(spherical, factor, score, Transpose::left);
    as_eigen_map(coefficients) = prior.mean;
    multiply_into(coefficients.slice_rows(0, factor.rows()), factor, spherical,
                  Transpose::none, kAdd);
    multiply_into(fitted, rows.slice_cols(0, d), coefficients);
    if (task == 0) posterior.compute_gain(rows, variances);
    double total = 0;
    for (Index i = 0; i < rows.rows; ++i) {
      const double error =
          (rows(i, d) - fitted(i, 0)) /
          std::max(1 - variances(i, 0) / prior.residual_variance,
                   kMinLeverageComplement);
      total += error * error;
    }
    return total;
  }
};

}  // namespace metaridge

#endif
