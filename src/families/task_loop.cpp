#include "families/task_loop.h"

#include <cmath>
#include <stdexcept>
#include <utility>

#include "families/task_gradient.h"
#include "linalg/vech.h"
#include "runtime/error.h"

namespace metaridge {
namespace {

// The cost of a row's link function and a task's overhead, calibrated with
// bench/families.R.
constexpr Index kLinkFlops = 1500;

// What the cursors of a pass multiply the rows by.
struct RowMultipliers {
  explicit RowMultipliers(const FamilyModel& model)
      : transposed_map(model.map.transpose()),
        coefficients(compute_product(model.map, model.mean)) {
    for (const FactorPart& part : model.parts)
      transposed_factors.emplace_back(part.factor.transpose());
  }

  StripMatrix transposed_map;
  Vector coefficients;
  std::vector<StripMatrix> transposed_factors;
};

// Loads the selected tasks of a range of runs into a `TaskSites`:
// while (cursor.load_next_task()) use(cursor.posterior);
class TaskCursor {
 public:
  TaskCursor(TaskStore& store, const FamilyModel& model,
             const RowMultipliers& multipliers, Index first_task,
             const Index* run_ends, const Index* last_run_end,
             double site_tolerance)
      : posterior(model.kind, model.dispersion, site_tolerance),
        task(first_task - 1),
        store_(store),
        model_(model),
        multipliers_(multipliers),
        next_run_end_(run_ends),
        last_run_end_(last_run_end),
        run_end_(first_task) {}

  bool load_next_task() {
    while (true) {
      if (++task == run_end_ && !load_next_run()) return false;
      const Index first_row = next_row_;
      next_row_ += store_.data.get_task_size(task);
      for (part = 0; part < model_.parts.size() && next_row_ > first_row;
           ++part) {
        if (!model_.parts[part].selection.contains_fold(store_.folds[task]))
          continue;
        load_rows(first_row, next_row_ - first_row);
        return true;
      }
    }
  }

  // Unless `is_valid`, the next pass resets the sites.
  void store_sites(bool is_valid) {
    posterior.apply_pending_sites();
    for (Index i = 0; i < posterior.design.cols; ++i) {
      double* site = get_site(i);
      site[0] = is_valid ? posterior.get_array(kCurvature)[i] : -1;
      site[1] = posterior.get_site_slope(i);
    }
  }

  TaskSites posterior;
  Index task;
  std::size_t part = 0;

 private:
  double* get_site(Index row) {
    return &store_.sites(0, store_.data.get_row_index(task, row));
  }

  bool load_next_run() {
    if (next_run_end_ == last_run_end_) return false;
    check_interrupt();
    run_end_ = *next_run_end_++;
    raw_ = store_.data.stack_tasks(task, run_end_, raw_storage_);
    const ConstView columns = raw_.slice_cols(0, model_.map.rows());
    design_ = design_storage_.get_view(model_.map.cols(), raw_.rows);
    predictor_ = predictor_storage_.get_view(raw_.rows, 1);
    multipliers_.transposed_map.multiply_into(design_, columns,
                                              Transpose::right);
    multiply_into(predictor_, columns, multipliers_.coefficients);
    next_row_ = 0;
    return true;
  }

  void load_rows(Index first_row, Index row_count) {
    const Index width = model_.map.rows();
    const bool has_extras = raw_.cols > width + 1;
    posterior.load_task(design_.slice_cols(first_row, row_count),
                        multipliers_.transposed_factors[part]);
    for (Index i = 0, row = first_row; i < row_count; ++i, ++row) {
      posterior.get_array(kResponse)[i] = raw_(row, raw_.cols - 1);
      posterior.get_array(kWeight)[i] = has_extras ? raw_(row, width + 1) : 1;
      posterior.get_array(kFixedPredictor)[i] =
          predictor_(row, 0) + (has_extras ? raw_(row, width) : 0);
      const double* site = get_site(i);
      posterior.set_site(i, site[0], site[1]);
    }
    if (get_site(0)[0] < 0) posterior.reset_sites();
  }

  TaskStore& store_;
  const FamilyModel& model_;
  const RowMultipliers& multipliers_;
  const Index* next_run_end_;
  const Index* last_run_end_;
  Index run_end_;
  Index next_row_ = 0;
  View raw_;
  View design_;
  View predictor_;
  Workspace raw_storage_;
  Workspace design_storage_;
  Workspace predictor_storage_;
};

// add_tasks(cursor, sum) adds the tasks of a cursor to a copy of `zero`.
template <typename Sum, typename AddTasks>
Sum sum_over_tasks(TaskStore& store, const FamilyModel& model,
                   double site_tolerance, const Sum& zero,
                   const AddTasks& add_tasks) {
  if (store.sites.cols() != store.data.get_row_count())
    throw std::logic_error("The responses have not been prepared.");
  const std::vector<Index> runs = store.data.split_tasks(kBatchRows);
  const Index flops_per_row = kLinkFlops + 3 * model.map.size();
  const RowMultipliers multipliers(model);
  return sum_in_parallel(
      static_cast<Index>(runs.size()) - 1,
      static_cast<double>(store.data.get_row_count() * flops_per_row), zero,
      [&](Index first, Index last, Sum& sum) {
        TaskCursor cursor(store, model, multipliers, runs[first],
                          runs.data() + first + 1, runs.data() + last + 1,
                          site_tolerance);
        add_tasks(cursor, sum);
      });
}

}  // namespace

PrepareResponsesPass::Result PrepareResponsesPass::compute_result(
    TaskStore& store, const RowsHandle& /*handle*/) const {
  store.sites.setConstant(2, store.data.get_row_count(), -1);
  return sum_over_raw_rows(
      store.data, kLinkFlops / 10, Result(),
      [&](Index first, Index last, const View& rows, Workspace&, Result& sum) {
        sum.task_count += static_cast<double>(last - first);
        for (Index i = 0; i < rows.rows; ++i) {
          const double response = rows(i, rows.cols - 1);
          const double weight =
              rows.cols > design_column_count + 1 ? rows(i, rows.cols - 2) : 1;
          sum.add_row(kind, response, weight);
        }
      });
}

FamilyDeviancePass::Result FamilyDeviancePass::compute_result(
    TaskStore& store, const RowsHandle& /*handle*/) const {
  const Index d = model.map.cols();
  const Index p = model.parts.at(0).factor.rows();
  const Index gram_size = differentiates_factor ? 0 : d;
  Result zero;
  for (const FactorPart& part : model.parts) {
    zero.parts.push_back(
        {Matrix::Zero(gram_size, gram_size),
         Matrix::Zero(p, differentiates_factor ? part.factor.cols() : p),
         Vector::Zero(d)});
  }
  Result out = sum_over_tasks(
      store, model, kFitSiteTolerance, zero,
      [&](TaskCursor& cursor, Result& sum) {
        TaskGradient gradient(*this, sum);
        while (cursor.load_next_task()) {
          const double deviance =
              cursor.posterior.approximate_posterior(approximation);
          if (std::isfinite(deviance)) {
            gradient.add_task(cursor.posterior, deviance, cursor.part);
          } else {
            sum.deviance = kInfinity;
          }
          cursor.store_sites(std::isfinite(deviance));
        }
        gradient.complete_sums();
      });
  for (FamilyPartSums& part : out.parts) mirror_lower(part.gram);
  return out;
}

FamilyInformationPass::Result FamilyInformationPass::compute_result(
    TaskStore& store, const RowsHandle& /*handle*/) const {
  const Index p = basis.rows();
  const Index m = is_dense ? count_vech_entries(p) : 0;
  const StripMatrix transposed_basis(basis.transpose());
  return sum_over_tasks(
      store, model, 0, Result{Matrix::Zero(m, m)},
      [&](TaskCursor& cursor, Result& sum) {
        TaskSites& task = cursor.posterior;
        Workspace workspace;
        Matrix gram;
        Vector packed(m);
        OuterProductSum vech_gram(sum.vech_gram, kAddLower);
        while (cursor.load_next_task()) {
          if (!task.factorise_precision()) continue;
          task.compute_variances();
          const View rows = workspace.get_view(basis.cols(), task.design.cols);
          transposed_basis.multiply_into(rows, task.design.slice_rows(0, p));
          if (!is_dense && task.is_compressed()) {
            // V^-1 R'R has the same traces as R V^-1 R'.
            gram = compute_product(
                task.compute_row_precision(),
                compute_symmetric_product(rows, rows, Transpose::left));
          } else {
            gram.setZero(rows.rows, rows.rows);
            task.add_whitened_gram(rows, gram);
            mirror_lower(gram);
          }
          if (is_dense) {
            pack_vech(gram, 1, packed.data());
            vech_gram.add_term(packed.data(), packed.data());
          } else {
            sum.trace_of_square += gram.cwiseProduct(gram.transpose()).sum();
            sum.square_of_trace += gram.trace() * gram.trace();
          }
        }
        vech_gram.flush_terms();
      });
}

void approximate_tasks(TaskData data, const FamilyModel& model,
                       Approximation approximation, const View& effects,
                       const View& curvatures) {
  TaskStore store(std::move(data));
  const double invalid_count =
      PrepareResponsesPass{model.kind, model.map.rows()}
          .compute_result(store, {})
          .invalid_count;
  if (invalid_count > 0)
    throw EstimationError("invalid_response", {invalid_count});
  as_eigen_map(effects).setZero();
  const Matrix& factor = model.parts.at(0).factor;
  sum_over_tasks(
      store, model, kPredictionSiteTolerance, NoResult(),
      [&](TaskCursor& cursor, NoResult&) {
        TaskSites& task = cursor.posterior;
        while (cursor.load_next_task()) {
          if (!std::isfinite(task.approximate_posterior(approximation)))
            throw std::overflow_error("the posterior of a task");
          if (effects.cols > 0) {
            as_eigen_map(effects).row(cursor.task) =
                compute_product(factor, task.compute_full_effects())
                    .transpose();
          }
          for (Index i = 0; curvatures.cols > 0 && i < task.design.cols; ++i) {
            curvatures(store.data.get_row_index(cursor.task, i), 0) =
                task.get_array(kCurvature)[i];
          }
        }
      });
}

}  // namespace metaridge
