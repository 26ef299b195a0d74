#include "helpers.h"
#include "linalg/blocked_cholesky.h"
#include "shared_effects/average_information.h"

using namespace metaridge;

namespace {

// Three random factors and two fixed columns. Some rows have no level in the
// second factor.
struct FactorFixture {
  FactorFixture(Index row_count, const std::vector<int>& level_counts,
                bool is_nested, Index first_width = 1)
      : design(draw_matrix(row_count, first_width + 2, 1)),
        response(draw_matrix(row_count, 1, 2)),
        levels(level_counts.size()) {
    std::mt19937 generator(3);
    for (std::size_t f = 0; f < levels.size(); ++f) {
      for (Index row = 0; row < row_count; ++row) {
        const int key = is_nested && f > 0
                            ? levels[0][row]
                            : static_cast<int>(generator() % 9973);
        levels[f].push_back(f == 1 && row % 7 == 0 ? 0
                                                   : 1 + key % level_counts[f]);
      }
      factors.push_back(
          {levels[f].data(), level_counts[f],
           Matrix::Identity(design.cols(),
                            f == 0 ? first_width : 3 - static_cast<Index>(f))});
    }
    factors.push_back({nullptr, 1, Matrix::Identity(design.cols(), 2), true});
  }

  // Z Sigma Z' over the random factors.
  Matrix compute_kernel(const EliminationTree& tree,
                        const Matrices& covariances) const {
    Matrix out = Matrix::Zero(design.rows(), design.rows());
    for (std::size_t s = 0; s + 1 < tree.stages.size(); ++s) {
      const EffectFactor& factor = factors[tree.stages[s].factor];
      const Matrix z = design * factor.map;
      const Matrix products = z * covariances[s] * z.transpose();
      out += Matrix::NullaryExpr(out.rows(), out.cols(), [&](Index i, Index j) {
        const int level = factor.get_level(i);
        return level >= 0 && level == factor.get_level(j) ? products(i, j) : 0;
      });
    }
    return out;
  }

  Matrix design;
  Vector response;
  std::vector<std::vector<int>> levels;
  std::vector<EffectFactor> factors;
};

void check_against_dense_model(const FactorFixture& data) {
  const Index n = data.design.rows();
  const EliminationTree tree(data.factors, n, 1000, n);
  CHECK(tree.has_row_space_nodes == (tree.stages[0].width >= 16));
  const Matrix rows = compress_rows(tree, data.factors, data.design);
  const NormalEquations equations(tree, data.factors, rows, data.response);
  std::vector<VarianceBlock> blocks;
  for (std::size_t s = 0; s < 3; ++s)
    blocks.push_back({s, 0, tree.stages[s].width, {}});
  const CovarianceStructure structure(tree, blocks);
  const BlockCoordinates& coordinates = structure.get_coordinates();
  const Matrix point = draw_positive_definite(coordinates.get_matrix_size(), 4);
  const Matrices covariances = structure.expand_point(point);

  const Matrix x = data.design.leftCols(2);
  const Matrix v =
      Matrix::Identity(n, n) + data.compute_kernel(tree, covariances);
  const Matrix inverse = v.inverse();
  const Matrix information = x.transpose() * inverse * x;
  const Matrix projection =
      inverse - inverse * x * information.inverse() * x.transpose() * inverse;
  const Vector solved = projection * data.response;

  ProfiledDeviance deviance(tree, equations, FixedEffects::estimated, 1.0);
  CHECK(deviance.compute_value(covariances, VarianceFloor::negligible) ==
        doctest::Approx(
            2 * v.llt().matrixLLT().diagonal().array().log().sum() +
            std::log(information.determinant()) + solved.dot(data.response) +
            static_cast<double>(n - 2) * std::log(2 * std::acos(-1.0)))
            .epsilon(1e-10));
  Matrix directions(n, coordinates.get_count());
  Vector gradient(coordinates.get_count());
  for (Index k = 0; k < gradient.size(); ++k) {
    const Matrix change = data.compute_kernel(
        tree, structure.expand_point(coordinates.make_basis_matrix(k)));
    directions.col(k) = change * solved;
    gradient[k] =
        projection.cwiseProduct(change).sum() - solved.dot(directions.col(k));
  }
  CHECK(compute_relative_error(
            deviance.compute_average_information(structure, point),
            directions.transpose() * projection * directions) < 1e-9);
  CHECK(compute_relative_error(
            compute_variance_gradient(deviance, structure, point), gradient) <
        1e-5);
  CHECK(compute_relative_error(
            deviance.get_cholesky().compute_variances(data.factors, rows, 0),
            Vector::Ones(n) - projection.diagonal()) < 1e-5);
}

}  // namespace

TEST_CASE("the blocked Cholesky inverse matches Eigen across tile boundaries") {
  for (const Index size : {1, 95, 96, 97, 200}) {
    CAPTURE(size);
    const Matrix definite = draw_positive_definite(size, 1);
    Matrix inverse = definite;
    Workspace workspace;
    REQUIRE(invert_cholesky_blocked(inverse, workspace));
    CHECK(inverse.isLowerTriangular(0));
    square_triangular_blocked(inverse, workspace);
    mirror_lower(inverse);
    CHECK(compute_relative_error(inverse, definite.inverse()) < 1e-11);
    Matrix indefinite = definite;
    indefinite(size - 1, size - 1) = -1;
    CHECK_FALSE(invert_cholesky_blocked(indefinite, workspace));
  }
}

TEST_CASE("the supernodal deviance and its derivatives match dense formulas") {
  SUBCASE("nested") { check_against_dense_model({60, {24, 6, 3}, true}); }
  SUBCASE("crossed") { check_against_dense_model({60, {9, 7, 4}, false}); }
  SUBCASE("levels in row space and in column space") {
    check_against_dense_model({90, {9, 7, 4}, false, 16});
  }
  SUBCASE("row space, nested, with empty levels") {
    check_against_dense_model({40, {30, 6, 3}, true, 16});
  }
  SUBCASE("partly crossed, with empty levels") {
    check_against_dense_model({40, {50, 20, 15}, false});
  }
}
