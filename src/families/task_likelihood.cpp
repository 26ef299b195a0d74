#include "families/task_likelihood.h"

#include <utility>

#include "estimators/task_operator.h"
#include "families/distribution.h"
#include "runtime/error.h"

namespace metaridge {
namespace {

// Quadrature is differentiated through the symmetric root of Sigma, which this
// floor on the eigenvalues keeps invertible.
constexpr double kQuadratureVarianceFloor = 1e-9;

Matrix compute_covariance_factor(const Matrix& covariance,
                                 Approximation approximation) {
  if (approximation == Approximation::quadrature) {
    const Eigendecomposition parts = compute_eigendecomposition(covariance);
    return parts.compose_matrix(
        (parts.values.array().max(0) + kQuadratureVarianceFloor)
            .sqrt()
            .matrix());
  }
  Matrix factor = compute_psd_factor(covariance);
  if (factor.cols() == 0) factor.setZero(covariance.rows(), 1);
  return factor;
}

// From the gradient in the symmetric `root` to that in its square.
Matrix convert_root_gradient(const Matrix& root, const Matrix& gradient) {
  const Eigendecomposition parts = compute_eigendecomposition(root);
  Matrix rotated = compute_transposed_sandwich(parts.vectors, gradient);
  for (Index j = 0; j < root.cols(); ++j)
    rotated.col(j).array() /= parts.values.array() + parts.values[j];
  return compute_sandwich(parts.vectors, rotated);
}

}  // namespace

ResponseTotals check_totals(const ResponseTotals& totals, FamilyKind kind) {
  if (totals.invalid_count > 0)
    throw EstimationError("invalid_response", {totals.invalid_count});
  if (totals.response_sum == 0 ||
      (is_binomial(kind) && totals.response_sum == totals.weight_sum))
    throw EstimationError("constant_response", {totals.response_sum});
  return totals;
}

double get_initial_dispersion(FamilyKind kind) {
  return kind == FamilyKind::negative_binomial ? 0.25 : 0;
}

TaskLikelihood::TaskLikelihood(TaskAggregator& aggregator,
                               const Standardisation& columns,
                               const FamilyOptions& options)
    : columns(columns),
      options(options),
      totals(check_totals(aggregator.run_pass(PrepareResponsesPass{
                              options.kind, options.design_column_count}),
                          options.kind)),
      aggregator_(aggregator),
      p_(columns.transform.random_count) {
  pass_.model.kind = options.kind;
  pass_.model.map = columns.transform.map.topLeftCorner(
      options.design_column_count, columns.transform.map.cols() - 1);
  pass_.approximation = options.approximation;
  pass_.node_count = options.node_count;
}

FamilyParameters TaskLikelihood::compute_start() {
  FamilyParameters start = {Matrix::Identity(p_, p_) / static_cast<double>(p_),
                            Vector::Zero(columns.fixed_basis.cols()),
                            get_initial_dispersion(options.kind)};
  pass_.approximation = Approximation::fixed_sites;
  start.coefficients =
      solve_coefficients(compute_deviance({{{}, start.variances}}, start));
  pass_.approximation = options.approximation;
  return start;
}

// The map to the design multiplies the parameters, which are fewer than the
// rows.
MarginalDeviance TaskLikelihood::compute_factor_deviance(
    const FamilyParameters& parameters) {
  const Matrix& map = pass_.model.map;
  const Matrix& basis = columns.fixed_basis;
  const FamilyModel model = {
      options.kind,
      parameters.dispersion,
      Matrix::Identity(map.rows(), map.rows()),
      compute_product(map, compute_product(basis, parameters.coefficients)),
      {{{}, compute_product(map.leftCols(p_), parameters.variances)}}};
  const FamilyDeviancePass::Result sums = aggregator_.run_pass(
      FamilyDeviancePass{model, options.approximation, 1, true});
  return {sums.deviance - 2 * totals.log_constant,
          {compute_product(map.leftCols(p_), sums.parts[0].score_products,
                           Transpose::left),
           compute_product(basis,
                           compute_product(map, sums.parts[0].mean_gradient,
                                           Transpose::left),
                           Transpose::left)},
          {}};
}

bool TaskLikelihood::separates_rows(const Matrix& covariance) const {
  // Of Z b. Calibrated with bench/families.R.
  constexpr double kMinSeparatingVariance = 100;
  return is_binomial(options.kind) &&
         compute_inner_product(covariance, columns.second_moments) >=
             kMinSeparatingVariance;
}

MarginalDeviance TaskLikelihood::compute_deviance(
    const std::vector<FoldCovariance>& parts,
    const FamilyParameters& parameters) {
  const Matrix& basis = columns.fixed_basis;
  FamilyModel& model = pass_.model;
  model.dispersion = parameters.dispersion;
  model.mean = compute_product(basis, parameters.coefficients);
  model.parts.clear();
  for (const FoldCovariance& part : parts) {
    model.parts.push_back(
        {part.selection,
         compute_covariance_factor(part.covariance, pass_.approximation)});
  }
  sums_ = aggregator_.run_pass(pass_);
  Matrix gram = Matrix::Zero(basis.rows(), basis.rows());
  Vector gradient = Vector::Zero(basis.rows());
  for (const FamilyPartSums& part : sums_.parts) {
    gram += part.gram;
    gradient += part.mean_gradient;
  }
  return {sums_.deviance - 2 * totals.log_constant,
          {{},
           compute_product(basis, gradient, Transpose::left),
           sums_.dispersion_gradient},
          2 * compute_transposed_sandwich(basis, gram),
          sums_.dispersion_information};
}

// One Newton step moves the mean to that of the summed tasks. It takes `shift`
// from the sum of their scores, and an equal share from each.
TrainingGradient TaskLikelihood::sum_training_gradient(int omitted_part) const {
  const Matrix& basis = columns.fixed_basis;
  const Index d = basis.rows();
  FamilyPartSums sum = {Matrix::Zero(d, d), Matrix::Zero(p_, p_),
                        Vector::Zero(d)};
  for (std::size_t part = 0; part < sums_.parts.size(); ++part) {
    if (static_cast<int>(part) != omitted_part)
      add_value(sum, sums_.parts[part]);
  }
  TrainingGradient out = {sum.gram.topLeftCorner(p_, p_), {}};
  out.gradient = out.gram + symmetrise_matrix(sum.score_products);
  if (basis.cols() == 0 || sum.task_count == 0) return out;
  const Vector scores = -sum.mean_gradient / 2;
  const Matrix root = compute_inverse_factor(
      compute_transposed_sandwich(basis, sum.gram), kRankTolerance);
  const Vector step = compute_product(
      root,
      compute_product(root, compute_product(basis, scores, Transpose::left)),
      Transpose::left);
  const Vector shift =
      compute_product(sum.gram, compute_product(basis, step)).topRows(p_);
  out.gradient +=
      symmetrise_matrix(compute_product(Vector(2 * scores.head(p_) - shift),
                                        shift, Transpose::right)) /
      sum.task_count;
  return out;
}

Matrix TaskLikelihood::get_random_gram(std::size_t part) const {
  return sums_.parts[part].gram.topLeftCorner(p_, p_);
}

Matrix TaskLikelihood::get_gradient(std::size_t part) const {
  const Matrix products = symmetrise_matrix(sums_.parts[part].score_products);
  if (options.approximation == Approximation::quadrature)
    return convert_root_gradient(pass_.model.parts[part].factor, products);
  return get_random_gram(part) + products;
}

std::shared_ptr<const HessianApproximation> TaskLikelihood::build_information(
    double weight, BasisKind kind) {
  Matrix gram = Matrix::Zero(p_, p_);
  for (std::size_t part = 0; part < sums_.parts.size(); ++part)
    gram += get_random_gram(part);
  const bool is_dense = should_form_hessian({}, p_, options.estimator.hessian);
  PreconditioningBasis preconditioner(
      gram, is_dense ? BasisKind::eigenvectors : kind);
  Matrix basis = preconditioner.basis * preconditioner.range_mask.asDiagonal();
  // The traces are the same for a triangular basis, which halves the work.
  if (!is_dense && !basis.isUpperTriangular(0))
    basis = compute_psd_factor(
        compute_symmetric_product(basis, basis, Transpose::right));
  const FamilyInformationPass::Result moments = aggregator_.run_pass(
      FamilyInformationPass{pass_.model, std::move(basis), is_dense});
  if (is_dense)
    return std::make_shared<DenseHessian>(std::move(preconditioner),
                                          moments.vech_gram, weight);
  return std::make_shared<KroneckerHessian>(std::move(preconditioner),
                                            weight * moments.trace_of_square,
                                            weight * moments.square_of_trace);
}

CovarianceModel::CovarianceModel(TaskLikelihood& likelihood)
    : likelihood_(likelihood), subproblem_(ErrorNorm::hessian) {
  const Matrix& mask = likelihood.columns.term_mask;
  if (mask.minCoeff() > 0) return;
  subproblem_.set_penalty(
      {(mask.array() > 0)
           .select(0, Matrix::Constant(mask.rows(), mask.cols(), kInfinity))});
}

MarginalDeviance CovarianceModel::compute_deviance(
    const FamilyParameters& parameters) {
  MarginalDeviance out =
      likelihood_.compute_deviance({{{}, parameters.variances}}, parameters);
  out.gradient.variances = likelihood_.get_gradient(0);
  if (likelihood_.options.is_default()) {
    const Matrix penalty =
        kVariancePenalty * likelihood_.columns.second_moments;
    out.value += compute_inner_product(penalty, parameters.variances);
    out.gradient.variances += penalty;
  }
  return out;
}

}  // namespace metaridge
