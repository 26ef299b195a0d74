#include "model/row_selection.h"

#include <algorithm>
#include <cmath>

#include "runtime/parallel_sum.h"

namespace metaridge {
namespace {

// `factor` times N(0, I) is a Gaussian vector. Conditions it on one noisy
// observation of `loading`' N(0, I), by Potter's square-root update.
void condition_factor(Matrix& factor, const Vector& loading,
                      double residual_variance) {
  const double variance = residual_variance + loading.squaredNorm();
  if (variance == 0 || variance == kInfinity) return;
  multiply_into(
      factor, compute_product(factor, loading), loading, Transpose::right,
      {-1 / (variance + std::sqrt(variance * residual_variance)), true});
}

// `factor` has a row per candidate. Writes the indices of `count` of them.
void select_greedily(Matrix factor, const Vector& residual_variances,
                     Index count, int* out) {
  // Gains that differ by less are tied, and the first row is selected.
  constexpr double kTieTolerance = 1e-10;
  Vector offsets = Vector::Zero(factor.rows());
  for (Index step = 0; step < count; ++step) {
    check_interrupt();
    const Matrix gram =
        compute_symmetric_product(factor, factor, Transpose::left);
    const Vector variances =
        factor.rowwise().squaredNorm() + residual_variances;
    const Vector squared_covariances =
        compute_product(factor, gram).cwiseProduct(factor).rowwise().sum();
    const Vector gains =
        offsets + (variances.array() > 0)
                      .select(squared_covariances.cwiseQuotient(variances), 0)
                      .cwiseMax(0);
    const double threshold = (1 - kTieTolerance) * gains.maxCoeff();
    Index best = 0;
    while (gains[best] < threshold) ++best;
    out[step] = static_cast<int>(best);
    offsets[best] = -kInfinity;
    condition_factor(factor, factor.row(best).transpose(),
                     residual_variances[best]);
  }
}

}  // namespace

std::vector<int> select_rows(const TaskData& candidates, const double* weights,
                             const SelectedTasks& labelled,
                             const ColumnTransform& transform,
                             const TaskPrior& prior, Index size) {
  const Index p = transform.random_count;
  std::vector<Index> starts(1, 0);
  for (Index task = 0; task < candidates.get_task_count(); ++task)
    starts.push_back(starts.back() +
                     std::min(size, candidates.get_task_size(task)));
  std::vector<int> out(starts.back());
  // Without variance between tasks, all rows are tied.
  const Matrix prior_factor = prior.covariance_factor.cols() > 0
                                  ? prior.covariance_factor
                                  : Matrix::Zero(p, 1);
  const auto select_in_tasks = [&](Index first, Index last, NoResult&) {
    TaskLoader labelled_loader(labelled.data, labelled.reduction.transform);
    TaskLoader candidate_loader(candidates, transform);
    for (Index task = first; task < last; ++task) {
      Matrix factor = prior_factor;
      const View known = labelled_loader.load_task(task);
      for (Index i = 0; i < known.rows; ++i) {
        const Vector row = as_eigen_map(known).row(i).head(p);
        condition_factor(factor, compute_product(factor, row, Transpose::left),
                         prior.residual_variance);
      }
      int* selected = out.data() + starts[task];
      const Index count = starts[task + 1] - starts[task];
      Vector residual_variances(candidates.get_task_size(task));
      for (Index i = 0; i < residual_variances.size(); ++i) {
        const double weight = weights[candidates.get_row_index(task, i)];
        residual_variances[i] =
            weight > 0 ? prior.residual_variance / weight : kInfinity;
      }
      select_greedily(
          compute_product(candidate_loader.load_task(task).slice_cols(0, p),
                          factor),
          residual_variances, count, selected);
      for (Index i = 0; i < count; ++i)
        selected[i] =
            static_cast<int>(candidates.get_row_index(task, selected[i]));
    }
  };
  const double row_visits = static_cast<double>(candidates.get_row_count()) *
                                static_cast<double>(size) +
                            static_cast<double>(labelled.data.get_row_count());
  sum_in_parallel(candidates.get_task_count(),
                  row_visits * static_cast<double>(estimate_posterior_flops(p)),
                  NoResult(), select_in_tasks);
  return out;
}

}  // namespace metaridge
