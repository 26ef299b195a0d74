// The passes for binary and count responses, which families/ defines. They read
// the caller's rows, and keep each row's site in the store as a warm start.
#ifndef METARIDGE_PASSES_FAMILY_PASSES_H
#define METARIDGE_PASSES_FAMILY_PASSES_H

#include <vector>

#include "data/task_store.h"

namespace metaridge {

// How a task's random effects are integrated out. `fixed_sites` is the Gaussian
// model of the stored sites, and `propagation` is expectation propagation.
enum class Approximation { fixed_sites, laplace, quadrature, propagation };

// Tasks whose covariance is factor * factor'.
struct FactorPart {
  TaskSelection selection;
  Matrix factor;
  METARIDGE_FIELDS(selection, factor)
};

struct FamilyModel {
  FamilyKind kind = FamilyKind::logit;
  double dispersion = 0;  // 1 / theta of the negative binomial
  // D x d, from the caller's columns to the design, whose first columns are Z.
  // Rows with D + 2 columns end with an offset and a weight.
  Matrix map;
  Vector mean;                    // d
  std::vector<FactorPart> parts;  // tasks in none of them are skipped
  METARIDGE_FIELDS(kind, dispersion, map, mean, parts)
};

struct ResponseTotals {
  double task_count = 0;
  double row_count = 0;
  double weight_sum = 0;
  double response_sum = 0;  // weighted
  double invalid_count = 0;
  double log_constant = 0;  // the log likelihood's terms without parameters
  METARIDGE_FIELDS(task_count, row_count, weight_sum, response_sum,
                   invalid_count, log_constant)

  void add_row(FamilyKind kind, double response, double weight);
};

// Validates the responses, and resets the sites.
struct PrepareResponsesPass {
  static constexpr const char* kName = "prepare_responses";
  FamilyKind kind = FamilyKind::logit;
  Index design_column_count = 0;  // D
  METARIDGE_FIELDS(kind, design_column_count)

  using Result = ResponseTotals;

  Result compute_result(TaskStore& store, const RowsHandle& handle) const;
};

// With V = Z Sigma Z' + W^-1 for the sites' curvatures W.
struct FamilyPartSums {
  Matrix gram;  // d x d: the design's D' V^-1 D
  // p x p. The gradient in Sigma is its symmetric part plus Z' V^-1 Z. Under
  // quadrature it is the whole gradient in the factor instead.
  Matrix score_products;
  Vector mean_gradient;  // d
  double task_count = 0;
  METARIDGE_FIELDS(gram, score_products, mean_gradient, task_count)
};

// The approximate deviance, without `log_constant`, and its derivatives.
struct FamilyDeviancePass {
  static constexpr const char* kName = "family_deviance";
  FamilyModel model;
  Approximation approximation = Approximation::laplace;
  int node_count = 1;  // per dimension, for quadrature
  // Leaves each part's `gram` empty, and sums the gradient in its factor as
  // `score_products`, at a cost linear in the rank. Not for quadrature.
  bool differentiates_factor = false;
  METARIDGE_FIELDS(model, approximation, node_count, differentiates_factor)

  struct Result {
    std::vector<FamilyPartSums> parts;
    double deviance = 0;
    double dispersion_gradient = 0;
    double dispersion_information = 0;
    double pearson_statistic = 0;  // for the Poisson family
    double leverage_sum = 0;
    METARIDGE_FIELDS(parts, deviance, dispersion_gradient,
                     dispersion_information, pearson_statistic, leverage_sum)
  };

  Result compute_result(TaskStore& store, const RowsHandle& handle) const;
};

// Moments of K = B' Z' V^-1 Z B over tasks, at the stored sites.
struct FamilyInformationPass {
  static constexpr const char* kName = "family_information";
  FamilyModel model;
  Matrix basis;  // B
  bool is_dense = false;
  METARIDGE_FIELDS(model, basis, is_dense)

  struct Result {
    Matrix vech_gram;  // its lower triangle; empty unless `is_dense`
    double trace_of_square = 0;
    double square_of_trace = 0;
    METARIDGE_FIELDS(vech_gram, trace_of_square, square_of_trace)
  };

  Result compute_result(TaskStore& store, const RowsHandle& handle) const;
};

}  // namespace metaridge

#endif
