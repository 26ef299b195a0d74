// The lane kernels and the moments, beside dense formulas, on random designs.
#include <cmath>

#include "estimators/likelihood/likelihood.h"
#include "helpers.h"
#include "linalg/vech.h"
#include "model/prediction.h"
#include "passes/factor_deviance.h"
#include "passes/vech_gram.h"

using namespace metaridge;

namespace {

// More tasks than lanes: short, tall, rank-deficient, and with a shared design.
struct RandomTasks {
  static constexpr unsigned kCount = 21;
  Index p;
  Matrices designs;
  Matrices responses;

  RandomTasks(Index p, Index d) : p(p) {
    for (unsigned task = 0; task < kCount; ++task) {
      const Index row_count = 1 + task * 7 % (p + 5);
      designs.push_back(task == 9 ? designs.back()
                                  : draw_matrix(row_count, d, 100 + task));
      if (task % 5 == 1)
        designs.back().col(p / 2) = designs.back().col(0) * (p > 1);
      responses.push_back(draw_matrix(designs.back().rows(), 1, 200 + task));
    }
  }

  TaskStore create_store() const {
    std::vector<TaskData::Source> sources;
    for (unsigned task = 0; task < kCount; ++task)
      sources.push_back({designs[task], responses[task].data()});
    return TaskStore({sources, designs[0].cols()});
  }
};

struct DenseSums {
  double value = 0;  // log det V + r' V^-1 r
  double residual_gradient = 0;
  double residual_information = 0;
  Matrix gradient;
  Matrix cross_information;
  Matrix vech_gram;
  Vector mean_gradient;
  Matrix effects;
};

DenseSums compute_dense_sums(const RandomTasks& tasks, const TaskPrior& prior) {
  const Index p = tasks.p;
  const Index m = count_vech_entries(p);
  const Matrix covariance =
      prior.covariance_factor * prior.covariance_factor.transpose();
  DenseSums out = {0,
                   0,
                   0,
                   Matrix::Zero(p, p),
                   Matrix::Zero(p, p),
                   Matrix::Zero(m, m),
                   Vector::Zero(prior.mean.size()),
                   Matrix(RandomTasks::kCount, p)};
  for (unsigned task = 0; task < RandomTasks::kCount; ++task) {
    const Matrix z = tasks.designs[task].leftCols(p);
    const Matrix v =
        z * covariance * z.transpose() +
        prior.residual_variance * Matrix::Identity(z.rows(), z.rows());
    const Matrix inverse = v.inverse();
    const Vector residuals =
        tasks.responses[task] - tasks.designs[task] * prior.mean;
    const Vector solved = inverse * residuals;
    const Matrix slope = inverse - solved * solved.transpose();
    out.value += std::log(v.determinant()) + residuals.dot(solved);
    out.residual_gradient += slope.trace();
    out.residual_information += inverse.squaredNorm();
    out.gradient += z.transpose() * slope * z;
    out.cross_information += z.transpose() * inverse * inverse * z;
    Vector packed(m);
    pack_vech(Matrix(z.transpose() * inverse * z), 1, packed.data());
    out.vech_gram += packed * packed.transpose();
    out.mean_gradient -= 2 * tasks.designs[task].transpose() * solved;
    out.effects.row(task) = covariance * z.transpose() * solved;
  }
  return out;
}

}  // namespace

TEST_CASE("small tasks give the dense deviance, derivatives and effects") {
  const auto is_close = [](const Matrix& actual, const Matrix& expected) {
    return compute_relative_error(actual, expected) < 1e-9;
  };
  for (const Index p :
       {Index{1}, Index{2}, Index{5}, kMaxLaneColumns, kMaxLaneColumns + 1}) {
    CAPTURE(p);
    const Index d = p < kMaxLaneColumns ? p + 2 : p;
    const RandomTasks data(p, d);
    TaskStore store = data.create_store();
    TaskAggregator aggregator(store);
    ReducedTasks tasks(aggregator, {{}, 1, p});
    const Matrix factor = draw_matrix(p, (p + 1) / 2, 1);
    const Deviance deviance =
        Likelihood(tasks, Matrix::Identity(d, d), Criterion::ml)
            .compute_deviance({factor * factor.transpose(), 0.7},
                              Derivatives::information);
    const TaskPrior prior = {factor, 0.7, deviance.fixed_effects.coefficients};
    const DenseSums expected = compute_dense_sums(data, prior);
    const WhitenedSums& sums = deviance.whitened.get_sums();
    const Reduction& reduction = store.reductions[0];
    CHECK((reduction.whitenings_by_fold[0].moments.size() > 0) ==
          (p <= kMaxLaneColumns));
    CHECK(sums.log_determinant +
              deviance.fixed_effects.residual_sum_of_squares ==
          doctest::Approx(expected.value).epsilon(1e-10));
    CHECK(sums.residual_information ==
          doctest::Approx(expected.residual_information).epsilon(1e-10));
    CHECK(is_close(deviance.gradients[0], expected.gradient));
    CHECK(is_close(sums.cross_information, expected.cross_information));
    CHECK(is_close(
        deviance.whitened.run_pass(VechGramPass{Matrix::Identity(p, p)})
            .selfadjointView<Eigen::Lower>(),
        expected.vech_gram));
    Matrix effects(RandomTasks::kCount, p);
    compute_task_effects({store.data, reduction}, prior, 0, effects);
    CHECK(is_close(effects, expected.effects));
  }
}

TEST_CASE("the pass on a factor gives the dense deviance and gradient") {
  const RandomTasks data(5, 7);
  TaskStore store = data.create_store();
  TaskAggregator aggregator(store);
  const TaskPrior prior = {draw_matrix(5, 3, 1), 0.7, draw_matrix(7, 1, 2)};
  Matrix parameters = Matrix::Zero(7, 4);
  parameters.topLeftCorner(5, 3) = prior.covariance_factor;
  parameters.col(3) = prior.mean;
  const auto actual = ReducedTasks(aggregator, {{}, 1, 5})
                          .run_pass(FactorDeviancePass{parameters, 0.7});
  const DenseSums expected = compute_dense_sums(data, prior);
  CHECK(actual.value == doctest::Approx(expected.value).epsilon(1e-10));
  CHECK(actual.residual_gradient ==
        doctest::Approx(expected.residual_gradient).epsilon(1e-10));
  CHECK(compute_relative_error(
            actual.gradient.topLeftCorner(5, 3),
            2 * expected.gradient * prior.covariance_factor) < 1e-10);
  CHECK(compute_relative_error(actual.gradient.col(3), expected.mean_gradient) <
        1e-10);
}
