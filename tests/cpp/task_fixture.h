// Short, tall and rank-deficient tasks, two of which share a design.
#ifndef METARIDGE_TESTS_TASK_FIXTURE_H
#define METARIDGE_TESTS_TASK_FIXTURE_H

#include <numeric>

#include "helpers.h"
#include "passes/task_handles.h"

namespace metaridge {

struct TaskFixture {
  static constexpr Index kRandom = 3;
  static constexpr Index kColumns = 4;
  Matrices designs;
  Matrices responses;
  Matrix covariance = draw_positive_definite(kRandom, 1);
  double residual_variance = 0.7;
  ColumnTransform transform = {{}, 1, kRandom};

  TaskFixture() {
    unsigned seed = 10;
    for (const Index row_count : {1, 2, 6, 6, 3, 9, 5, 4}) {
      designs.push_back(draw_matrix(row_count, kColumns, ++seed));
      responses.push_back(draw_matrix(row_count, 1, ++seed));
    }
    designs[3] = designs[2];
    designs[6].col(2) = designs[6].col(0) - designs[6].col(1);
  }

  // The first four tasks are in fold 0.
  TaskStore create_store(int first = 0, int last = 8,
                         int shard_index = 0) const {
    std::vector<TaskData::Source> sources;
    std::vector<int> folds;
    for (int i = first; i < last; ++i) {
      sources.push_back({designs[i], responses[i].data()});
      folds.push_back(i / 4);
    }
    std::vector<int> ranks(last - first);
    std::iota(ranks.begin(), ranks.end(), first);
    return TaskStore({sources, kColumns}, folds, shard_index, ranks);
  }

  Matrix get_z(std::size_t task) const {
    return designs[task].leftCols(kRandom);
  }
  Matrix compute_v(std::size_t task) const {
    const Matrix z = get_z(task);
    return z * covariance * z.transpose() +
           residual_variance * Matrix::Identity(z.rows(), z.rows());
  }

  Matrix sum_over_tasks(const std::function<Matrix(std::size_t)>& compute_term,
                        std::size_t first = 0) const {
    Matrix total = compute_term(first);
    for (std::size_t task = first + 1; task < designs.size(); ++task)
      total += compute_term(task);
    return total;
  }
};

}  // namespace metaridge

#endif
