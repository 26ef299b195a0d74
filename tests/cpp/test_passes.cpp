#include "estimators/likelihood/likelihood.h"
#include "passes/gram.h"
#include "passes/leave_one_out.h"
#include "passes/pooled_gram.h"
#include "passes/sandwich.h"
#include "passes/scale_likelihood.h"
#include "passes/score_outer_products.h"
#include "passes/stage_one_variances.h"
#include "passes/trace_moments.h"
#include "passes/vech_gram.h"
#include "task_fixture.h"

using namespace metaridge;

namespace {

void check_reduced_passes(const TaskFixture& data, TaskAggregator& aggregator) {
  const auto compute_gram = [&](std::size_t task) -> Matrix {
    return data.get_z(task).transpose() * data.get_z(task);
  };
  const auto check_sum =
      [&](const Matrix& actual,
          const std::function<Matrix(std::size_t)>& compute_term) {
        CHECK(compute_relative_error(
                  actual, data.sum_over_tasks(compute_term)) < 1e-10);
      };
  const auto join_response = [&](std::size_t task) {
    return (Matrix(data.designs[task].rows(), 5) << data.designs[task],
            data.responses[task])
        .finished();
  };
  check_sum(aggregator.run_pass(PooledGramPass()).gram,
            [&](std::size_t task) -> Matrix {
              return join_response(task).transpose() * join_response(task);
            });

  ReducedTasks tasks(aggregator, data.transform);
  CHECK(tasks.get_statistics().reduced_row_count == 20);
  CHECK(tasks.get_statistics().full_rank_count == 5);
  check_sum(tasks.run_pass(GramPass()).gram, compute_gram);
  CHECK(compute_relative_error(
            tasks.select_tasks({0, true}).run_pass(GramPass()).gram,
            data.sum_over_tasks(compute_gram, 4)) < 1e-10);
  const Matrix a = draw_symmetric(3, 2);
  check_sum(tasks.run_pass(SandwichPass{a}), [&](std::size_t task) -> Matrix {
    return compute_gram(task) * a * compute_gram(task);
  });
  const auto moments = tasks.run_pass(TraceMomentsPass{a});
  check_sum(Eigen::Vector2d(moments.trace_of_square, moments.square_of_trace),
            [&](std::size_t task) -> Matrix {
              const Matrix product = a * compute_gram(task);
              return Eigen::Vector2d((product * product).trace(),
                                     product.trace() * product.trace());
            });
  check_sum(tasks.run_pass(VechGramPass{a}).selfadjointView<Eigen::Lower>(),
            [&](std::size_t task) -> Matrix {
              const Matrix s = a * compute_gram(task) * a;
              const Vector packed =
                  (Vector(6) << s.col(0), s.col(1).tail(2), s(2, 2)).finished();
              return packed * packed.transpose();
            });
  const Vector mean = draw_matrix(4, 1, 3);
  check_sum(tasks.run_pass(ScoreOuterProductsPass{mean}),
            [&](std::size_t task) -> Matrix {
              const Vector score =
                  data.get_z(task).transpose() *
                  (data.responses[task] - data.designs[task] * mean);
              return score * score.transpose();
            });

  // The first three tasks of full rank are 2, 3 and 4.
  tasks.prepare_stage_one(3);
  check_sum(tasks.select_tasks({-1, false, 3})
                .run_pass(StageOneVariancesPass{Vector::Zero(3), 0})
                .weighted_sum,
            [&](std::size_t task) -> Matrix {
              if (task < 2 || task > 4) return Vector::Zero(3);
              return data.get_z(task)
                  .householderQr()
                  .solve(data.responses[task])
                  .cwiseAbs2();
            });

  const WhitenedSums sums =
      tasks
          .whiten_rows({{{}, data.covariance}}, data.residual_variance,
                       Derivatives::information)
          .get_sums();
  check_sum(sums.gram, [&](std::size_t task) -> Matrix {
    return join_response(task).transpose() * data.compute_v(task).inverse() *
           join_response(task);
  });
  check_sum(sums.cross_information, [&](std::size_t task) -> Matrix {
    const Matrix solved = data.compute_v(task).inverse() * data.get_z(task);
    return solved.transpose() * solved;
  });
  check_sum(Eigen::Vector2d(sums.log_determinant, sums.residual_information),
            [&](std::size_t task) -> Matrix {
              return Eigen::Vector2d(
                  std::log(data.compute_v(task).determinant()),
                  data.compute_v(task).inverse().squaredNorm());
            });
  const TaskPrior prior = {data.covariance.llt().matrixL(),
                           data.residual_variance, mean};
  check_sum(tasks.run_pass(LeaveOneOutPass{{prior}}).squared_errors.head(1),
            [&](std::size_t task) -> Matrix {
              const Matrix precision = data.compute_v(task).inverse();
              const Vector errors = (precision * (data.responses[task] -
                                                  data.designs[task] * mean))
                                        .cwiseQuotient(precision.diagonal());
              return errors.transpose() * errors;
            });
}

}  // namespace

TEST_CASE_FIXTURE(TaskFixture,
                  "each pass is its sum over the unreduced tasks") {
  TaskStore store = create_store();
  TaskAggregator aggregator(store);
  check_reduced_passes(*this, aggregator);
}

TEST_CASE_FIXTURE(TaskFixture,
                  "each pass gives the same on serialised shards") {
  TaskStore first = create_store(0, 4, 0);
  TaskStore second = create_store(4, 8, 1);
  TaskAggregator aggregator(
      [&](const PassRequest& request) -> std::vector<Payload> {
        return {handle_request(first, request),
                handle_request(second, request)};
      },
      kColumns);
  check_reduced_passes(*this, aggregator);
  CHECK_THROWS_AS(handle_request(first, {"sandwich", {0, 1}}),
                  std::length_error);
  CHECK_THROWS_AS(handle_request(first, {"absent", {}}), std::logic_error);
}

TEST_CASE_FIXTURE(TaskFixture, "a handle to rows that were replaced throws") {
  TaskStore store = create_store();
  TaskAggregator aggregator(store);
  ReducedTasks tasks(aggregator, transform);
  const WhitenedTasks whitened = tasks.whiten_rows({{{}, covariance}}, 1);
  tasks.whiten_rows({{{1}, covariance}}, 2);
  CHECK(whitened.select_tasks({0}).run_pass(GramPass()).task_count == 4);
  CHECK_THROWS_AS(whitened.run_pass(GramPass()), std::logic_error);
  CHECK_THROWS_AS(tasks.select_tasks({-1, false, 1}).run_pass(GramPass()),
                  std::logic_error);
  const ReducedTasks replacement(aggregator, transform);
  CHECK_THROWS_AS(tasks.run_pass(GramPass()), std::logic_error);
}

TEST_CASE_FIXTURE(TaskFixture,
                  "the gradients of both criteria match finite differences") {
  TaskStore store = create_store();
  TaskAggregator aggregator(store);
  ReducedTasks tasks(aggregator, transform);
  const Matrix direction = draw_symmetric(kRandom, 4);
  for (const Criterion criterion : {Criterion::ml, Criterion::reml}) {
    Likelihood likelihood(tasks, draw_matrix(kColumns, 3, 5), criterion);
    // Only the second fold's covariance moves.
    const auto evaluate_at = [&](double step, double residual_step) {
      return likelihood.compute_deviance(
          {{{0}, 2 * covariance}, {{1}, covariance + step * direction}},
          residual_variance + residual_step, Derivatives::gradient);
    };
    const Deviance deviance = evaluate_at(0, 0);
    CHECK(compute_inner_product(deviance.gradients[1], direction) ==
          doctest::Approx(differentiate_numerically([&](double t) {
            return evaluate_at(t, 0).value;
          })).epsilon(1e-6));
    CHECK(deviance.residual_gradient ==
          doctest::Approx(differentiate_numerically([&](double t) {
            return evaluate_at(0, t).value;
          })).epsilon(1e-6));
  }
}

TEST_CASE_FIXTURE(TaskFixture,
                  "the scale likelihood is a mixture of t densities, and its "
                  "score matches finite differences") {
  TaskStore store = create_store();
  TaskAggregator aggregator(store);
  ReducedTasks tasks(aggregator, transform);
  const TaskScales scales = {Eigen::Vector2d(0.5, 3),
                             Eigen::Array2d(0.3, 0.7).log(),
                             Eigen::Vector2d(1.5, 0.8), 5};
  const Vector mean = draw_matrix(kColumns, 1, 6);
  tasks.run_caching_pass(ScaleProfilePass{
      {covariance.llt().matrixL(), residual_variance, mean, scales}});
  // The parameters move a log-probability, a log noise scale and the degrees of
  // freedom.
  const auto evaluate_at = [&](const Vector& step) {
    ScaleLikelihoodPass pass = {scales, Matrix::Zero(3, 2), Matrix::Zero(3, 2)};
    pass.probability_jacobian(0, 0) = pass.scale_jacobian(1, 1) = 1;
    pass.scales.log_probabilities[0] += step[0];
    pass.scales.noise_scales[1] *= std::exp(step[1]);
    pass.scales.degrees_of_freedom += step[2];
    return tasks.run_pass(pass);
  };
  const ScaleLikelihoodPass::Result result = evaluate_at(Vector::Zero(3));
  for (Index j = 0; j < 3; ++j) {
    CHECK(result.score[j] ==
          doctest::Approx(differentiate_numerically([&](double t) {
            return evaluate_at(t * Vector::Unit(3, j)).log_likelihood;
          })).epsilon(1e-6));
  }
  double expected = 0;
  for (std::size_t task = 0; task < designs.size(); ++task) {
    const Vector residuals =
        (responses[task] - designs[task] * mean) / std::sqrt(residual_variance);
    const auto n = static_cast<double>(residuals.size());
    const Matrix identity =
        Matrix::Identity(residuals.size(), residuals.size());
    double density = 0;
    for (Index k = 0; k < 2; ++k) {
      const Matrix v =
          scales.noise_scales[k] *
          (identity +
           scales.ratios[k] * (compute_v(task) / residual_variance - identity));
      density += std::exp(scales.log_probabilities[k]) *
                 std::pow(1 + residuals.dot(v.inverse() * residuals) / 5,
                          -(5 + n) / 2) /
                 std::sqrt((5 * v).determinant());
    }
    expected += std::log(density) + std::lgamma((5 + n) / 2) - std::lgamma(2.5);
  }
  CHECK(result.log_likelihood == doctest::Approx(expected).epsilon(1e-10));
}
