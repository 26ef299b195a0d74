#include "helpers.h"
#include "linalg/vech.h"
#include "optim/anderson.h"
#include "optim/conjugate_gradient.h"
#include "optim/lbfgs.h"
#include "optim/nonnegative_qp.h"
#include "optim/quadratic_solver.h"
#include "optim/riemannian/newton.h"
#include "optim/riemannian/smooth_terms.h"
#include "optim/woodbury_preconditioner.h"

using namespace metaridge;

namespace {

constexpr Index kSize = 5;

// x -> the sum of S x S over a few matrices S.
class SumOfSandwiches : public Operator {
 public:
  explicit SumOfSandwiches(bool is_dense) : is_dense_(is_dense) {
    Matrix gram = Matrix::Zero(kSize, kSize);
    for (unsigned seed = 1; seed <= 12; ++seed)
      gram += grams_.emplace_back(draw_positive_definite(kSize, seed));
    const PreconditioningBasis preconditioner(gram);
    Matrix vectors(count_vech_entries(kSize), grams_.size());
    double trace_of_square = 0;
    double square_of_trace = 0;
    for (Index i = 0; i < vectors.cols(); ++i) {
      const Matrix transformed = preconditioner.transform_gradient(grams_[i]);
      pack_vech(transformed, 1, vectors.col(i).data());
      trace_of_square += transformed.squaredNorm();
      square_of_trace += std::pow(transformed.trace(), 2);
    }
    if (is_dense) {
      hessian_ = std::make_shared<DenseHessian>(
          preconditioner, vectors * vectors.transpose(), 1);
    } else {
      hessian_ = std::make_shared<KroneckerHessian>(
          preconditioner, trace_of_square, square_of_trace);
    }
  }

  Matrix apply_to(const Matrix& x) override {
    Matrix out = Matrix::Zero(kSize, kSize);
    for (const Matrix& gram : grams_) out += gram * x * gram;
    return symmetrise_matrix(out);
  }
  std::shared_ptr<const HessianApproximation> get_hessian() override {
    return hessian_;
  }
  bool is_exact() const override { return is_dense_; }

 private:
  bool is_dense_;
  Matrices grams_;
  std::shared_ptr<const HessianApproximation> hessian_;
};

// <x, H x> / 2 - <linear, x>, whose model is only approximate.
class InexactQuadratic : public Objective {
 public:
  explicit InexactQuadratic(const Quadratic& quadratic)
      : quadratic_(quadratic) {
    solver_.set_hessian(quadratic.hessian.get_hessian());
  }
  Iterate evaluate_at(const Matrix& x) override {
    return metaridge::evaluate_at(quadratic_, x);
  }
  bool accept_point() override { return false; }
  PsdSubproblemSolver& get_local_model() override { return solver_; }

 private:
  const Quadratic& quadratic_;
  PsdSubproblemSolver solver_{ErrorNorm::hessian};
};

// A problem whose optimum is known: singular and sparse, with multipliers that
// satisfy the Karush-Kuhn-Tucker conditions.
struct KnownOptimum {
  Matrix point = Matrix::Zero(kSize, kSize);
  Matrix linear;

  KnownOptimum(Operator& hessian, double lambda) {
    point.topLeftCorner(3, 3) << 2, 1, 0, 1, 2, 0, 0, 0, 1;
    Matrix cone_multiplier = Matrix::Zero(kSize, kSize);
    cone_multiplier.bottomRightCorner(2, 2) = 5 * Matrix::Identity(2, 2);
    Matrix subgradient = Matrix::Constant(kSize, kSize, lambda / 3);
    subgradient(0, 1) = subgradient(1, 0) = lambda;
    subgradient.diagonal().setZero();
    linear = hessian.apply_to(point) + subgradient - cone_multiplier;
  }
};

}  // namespace

TEST_CASE("the dense Hessian is the operator, and each model inverts itself") {
  const Matrix x = draw_symmetric(kSize, 20);
  SumOfSandwiches dense(true);
  CHECK(compute_relative_error(dense.get_hessian()->multiply_untransformed(x),
                               dense.apply_to(x)) < 1e-12);
  const Matrix shift = Matrix::Constant(kSize, kSize, 0.3);
  for (const auto& hessian :
       {dense.get_hessian(), SumOfSandwiches(false).get_hessian()}) {
    CHECK(compute_relative_error(hessian->solve_system(hessian->apply_to(x)),
                                 x) < 1e-10);
    CHECK(compute_relative_error(
              hessian->factorise_shifted(shift)(hessian->apply_to(x) + 0.3 * x),
              x) < 1e-10);
    const BorderedHessian bordered(hessian, Matrix::Identity(kSize, kSize), 50);
    CHECK(compute_relative_error(
              bordered.solve_system(bordered.apply_to(append_corner(x, 2))),
              append_corner(x, 2)) < 1e-10);
  }
}

TEST_CASE("each solver reaches an optimum that is singular and sparse") {
  for (const bool is_dense : {true, false}) {
    for (const double lambda : {0.0, 3.0}) {
      CAPTURE(is_dense);
      CAPTURE(lambda);
      SumOfSandwiches hessian(is_dense);
      const KnownOptimum optimum(hessian, lambda);
      const Quadratic quadratic = {hessian, optimum.linear};
      const Penalty penalty =
          Penalty::penalise_off_diagonal(kSize, lambda, false);
      const Solution newton =
          QuadraticSolver(quadratic, 0)
              .minimise_objective(
                  penalty, evaluate_at(quadratic, Matrix::Zero(kSize, kSize)),
                  {});
      CHECK(newton.converged);
      CHECK(compute_relative_error(newton.iterate.point, optimum.point) < 1e-5);
      const Solution riemannian =
          minimise_on_manifold(quadratic, penalty, {}, {});
      CHECK(riemannian.converged);
      CHECK(compute_relative_error(riemannian.iterate.point, optimum.point) <
            1e-3);
    }
  }
}

TEST_CASE("the Woodbury preconditioner inverts half the Hessian in a factor") {
  const Matrix gradient = draw_positive_definite(kSize, 1);
  const Eigendecomposition axes = compute_eigendecomposition(gradient);
  const Matrix factor = draw_matrix(kSize, 2, 2);
  const Matrix step = draw_matrix(kSize, 2, 3);
  // Large enough that no entry is omitted.
  Matrix curvatures = 1e3 * Matrix::Identity(kSize, kSize);
  curvatures(0, 3) = curvatures(3, 0) = 2e3;
  curvatures(1, 3) = curvatures(3, 1) = 3e3;
  const Matrix change = factor * step.transpose() + step * factor.transpose();
  const Matrix image =
      gradient * step + curvatures.cwiseProduct(change) * factor;
  WoodburyPreconditioner preconditioner(axes.vectors, axes.values);
  REQUIRE(preconditioner.factorise_at(factor, curvatures));
  CHECK(compute_relative_error(
            axes.vectors * preconditioner(axes.vectors.transpose() * image),
            step) < 1e-7);
  CHECK_FALSE(preconditioner.factorise_at(factor, Matrix::Zero(kSize, kSize)));
}

TEST_CASE("feasibility is restored in the rows that violate it") {
  Matrix entries = Matrix::Identity(kSize, kSize);
  entries(0, 1) = entries(1, 0) = 1.1;
  Matrix expected = entries;
  expected(0, 0) = expected(1, 1) = 1.1;
  CHECK(compute_relative_error(restore_feasibility(entries, false), expected) <
        1e-12);
}

TEST_CASE("the penalised projection finds a known optimum of any rank") {
  constexpr Index kColumns = 12;
  constexpr double kThreshold = 0.05;
  for (const Index rank : {2, 10}) {
    for (const bool is_diagonal_fixed : {false, true}) {
      CAPTURE(rank);
      CAPTURE(is_diagonal_fixed);
      Matrix factor = draw_matrix(kColumns, rank, 30);
      factor.row(0).tail(rank / 2).setZero();
      factor.row(1).head(rank / 2).setZero();
      const Matrix expected = factor * factor.transpose();
      const Matrix null_space =
          compute_eigendecomposition(expected).vectors.leftCols(kColumns -
                                                                rank);
      SparseProjectionProblem problem = {
          kThreshold * expected.cwiseSign(),
          Matrix::Constant(kColumns, kColumns, kThreshold)};
      if (is_diagonal_fixed) {
        problem.fixed_diagonal = expected.diagonal();
      } else {
        problem.trace_weight = 0.1;
        problem.target.diagonal().setConstant(0.1 * expected.trace());
      }
      problem.target += expected - null_space * null_space.transpose();
      DualIterate dual = {Matrix(kColumns, 0), {}};
      const SparseProjection projection =
          project_with_penalty(problem, Matrix::Zero(kColumns, kColumns), 1e-9,
                               {0, 1e-8, true, 200}, dual);
      CHECK(projection.converged);
      CHECK(compute_relative_error(projection.point, expected) < 1e-7);
      CHECK(projection.point(0, 1) == 0);
      CHECK(compute_eigenvalues(projection.point)[0] > -1e-12);
    }
  }
}

TEST_CASE(
    "L-BFGS takes over where a tight tolerance outlasts the Newton steps") {
  SumOfSandwiches hessian(false);
  const KnownOptimum optimum(hessian, 0);
  const Quadratic quadratic = {hessian, optimum.linear};
  InexactQuadratic objective(quadratic);
  const Solution solution = minimise_with_lbfgs_fallback(
      objective, objective.get_local_model(),
      objective.evaluate_at(Matrix::Identity(kSize, kSize)), {1e-13});
  CHECK(solution.trace.size() > 12);
  CHECK(compute_relative_error(solution.iterate.point, optimum.point) < 1e-9);
}

TEST_CASE(
    "the gradients of the quadratic and the smooth terms match finite "
    "differences") {
  SumOfSandwiches hessian(true);
  const Quadratic quadratic = {hessian, draw_symmetric(kSize, 21)};
  const Matrix x = draw_positive_definite(kSize, 22);
  const Matrix direction = draw_symmetric(kSize, 23);
  CHECK(compute_inner_product(evaluate_at(quadratic, x).gradient, direction) ==
        doctest::Approx(differentiate_numerically([&](double t) {
          return evaluate_at(quadratic, x + t * direction).value;
        })).epsilon(1e-7));
  const SmoothTerms terms(Penalty::penalise_off_diagonal(kSize, 0.4, false),
                          Matrix::Identity(kSize, kSize),
                          Matrix::Ones(kSize, kSize), 0.1);
  const Matrix gradient = terms.compute_gradient(Point(x));
  CHECK(compute_inner_product(gradient, direction) ==
        doctest::Approx(differentiate_numerically([&](double t) {
          return terms.compute_value(Point(x + t * direction));
        })).epsilon(1e-7));
}

TEST_CASE(
    "the non-negative quadratic program meets its optimality conditions") {
  for (unsigned seed = 1; seed <= 20; ++seed) {
    const Matrix m = draw_positive_definite(8, seed);
    const Vector c = draw_matrix(8, 1, 100 + seed);
    const Vector x = solve_nonnegative_qp(m, c);
    const Vector gradient = m * x - c;
    CHECK(x.minCoeff() >= 0);
    CHECK(gradient.minCoeff() > -1e-10);
    CHECK(std::abs(gradient.dot(x)) < 1e-10);
  }
}

TEST_CASE(
    "conjugate gradients and Anderson acceleration solve a linear system") {
  const Matrix a = draw_positive_definite(4, 24);
  const Matrix b = draw_matrix(4, 1, 25);
  const Matrix expected = a.llt().solve(b);
  CHECK(compute_relative_error(
            solve_conjugate_gradient(
                [&](const Matrix& x) -> Matrix { return a * x; },
                [](const Matrix& g) { return g; }, b, 1e-12, 6),
            expected) < 1e-10);
  Anderson history(5);
  Matrix x = Matrix::Zero(4, 1);
  for (int step = 0; step < 8; ++step) {
    const Matrix residual = 0.2 * (b - a * x);
    history.add_entry(x + residual, residual, residual);
    history.combine_iterates(x);
  }
  CHECK(compute_relative_error(x, expected) < 1e-4);
}
