// The interface of the estimators of Sigma, and their factory.
#ifndef METARIDGE_ESTIMATORS_ESTIMATOR_H
#define METARIDGE_ESTIMATORS_ESTIMATOR_H

#include <functional>
#include <memory>
#include <string>

#include "data/task_scales.h"
#include "estimators/options.h"
#include "model/standardisation.h"
#include "passes/task_handles.h"
#include "runtime/record.h"

namespace metaridge {

struct EstimationProblem {
  TaskAggregator& aggregator;
  ReducedTasks& tasks;  // in the standardised columns
  const ModelSpec& spec;
  const Standardisation& columns;
  EstimatorOptions options;  // in the standardised units
};

struct Convergence {
  double gap = 0;
  bool is_converged = true;
  std::vector<TraceRow> trace;
};

struct Estimate {
  VarianceParameters parameters;  // in the standardised columns
  Convergence convergence;
  TaskScales scales = {};
  bool is_restricted = false;    // is the fit's criterion REML's, and not ML's?
  bool traces_deviance = false;  // is the trace's objective that criterion?
  bool is_at_variance_floor = false;
  // Sigma for the caller's columns, where transforming would lose exact zeros.
  Matrix raw_covariance;
  Record details;  // passed on to R
};

class Estimator {
 public:
  virtual ~Estimator() = default;
  virtual ColumnScaling get_column_scaling() const {
    return ColumnScaling::moments;
  }
  virtual Estimate estimate_variances(EstimationProblem& problem) const = 0;
};

// An estimator's source file defines one of these for each method that it
// serves.
struct EstimatorRegistration {
  EstimatorRegistration(const std::string& method,
                        std::unique_ptr<const Estimator> estimator);
};

const Estimator& get_estimator(const std::string& method);

// A row of objective and gap for each iteration.
Matrix tabulate_trace(const std::vector<TraceRow>& trace);

}  // namespace metaridge

#endif
