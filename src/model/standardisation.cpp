#include "model/standardisation.h"

#include <algorithm>
#include <cmath>
#include <stdexcept>

#include "linalg/eigensolver.h"
#include "linalg/gram_schmidt.h"
#include "passes/pooled_gram.h"
#include "passes/trimmed_moments.h"
#include "runtime/error.h"

namespace metaridge {
namespace {

// A column is aliased if earlier columns explain it to the tolerance of lm().
constexpr double kAliasTolerance = 1e-7;
// Its residual must also be small beside its standard deviation, so that a
// distant origin alone, as of a timestamp, does not alias it.
constexpr double kCentredAliasTolerance = 1e-5;
// A new row may break an alias by this many of the column's standard
// deviations, which allows for values that were rounded when typed.
constexpr double kEstimabilityTolerance = 1e-2;
// The scale of a zero response, whose square does not underflow.
constexpr double kMinResponseScale = 1e-100;

// A square matrix whose columns have the same mean products as the columns of
// all rows [design y]. A Gram matrix loses half the digits, so when the columns
// are nearly dependent it is taken again, of the rows in the basis found so
// far.
Matrix compute_pooled_factor(TaskAggregator& aggregator) {
  const Index size = aggregator.get_raw_column_count() + 1;
  Matrix map;
  Matrix factor;
  Vector raw_norms;
  for (int round = 0;; ++round) {
    const auto sums = aggregator.run_pass(PooledGramPass{map});
    const Vector scale = compute_unit_scale(sums.gram / sums.row_count);
    if (round == 0)
      raw_norms = (sums.gram.diagonal() / sums.row_count).cwiseSqrt();
    Matrix unit = scale_symmetric(sums.gram / sums.row_count, scale);
    const Vector used = unit.diagonal().array().round();
    unit.diagonal().setOnes();
    Matrix inverse = unit;
    const bool is_well_conditioned =
        get_kernels().invert_cholesky(inverse) &&
        inverse.colwise().squaredNorm().maxCoeff() < kMaxVarianceInflation;
    if (!is_well_conditioned) {
      unit.diagonal().array() += kGramRounding * static_cast<double>(size);
      if (round == 1) {
        // What is left of a dependent column is rounding. Projecting later
        // columns on it would amplify theirs, so it gets a ridge far above that
        // rounding.
        constexpr double kRoundingMargin = 1e4;
        const Vector rounding =
            kEpsilon *
            compute_product(Matrix(map.cwiseAbs()), raw_norms, Transpose::left)
                .cwiseProduct(scale);
        unit.diagonal() += (kRoundingMargin * rounding).cwiseAbs2().cwiseMin(1);
      }
      inverse = unit;
      if (!get_kernels().invert_cholesky(inverse)) {
        throw std::overflow_error("the Gram matrix of the columns");
      }
    }
    const Matrix step = scale.asDiagonal() * inverse.transpose();
    const Matrix upper = invert_upper_triangular(step) * used.asDiagonal();
    factor = round == 0 ? upper : compute_product(upper, factor);
    if (is_well_conditioned || round == 2) return factor;
    map = round == 0 ? step : compute_product(map, step);
  }
}

// A column of data, and the combination of the user's columns that gives it.
// Both are held in one vector, so that one operation serves both.
class ColumnCombinations {
 public:
  // `intercept` is the index of a constant column, or -1.
  ColumnCombinations(const Matrix& factor, int intercept)
      : factor_(factor), norms_(factor.colwise().norm()), deviations_(norms_) {
    if (intercept < 0) return;
    const Vector unit = factor.col(intercept).normalized();
    for (Index j = 0; j < factor.cols(); ++j) {
      deviations_[j] = (factor.col(j) - unit.dot(factor.col(j)) * unit).norm();
    }
  }

  double get_alias_threshold(Index j) const {
    return std::min(kAliasTolerance * norms_[j],
                    kCentredAliasTolerance * deviations_[j]);
  }
  // `residual` is what earlier columns leave of the aliased column j.
  NullDirection make_null_direction(int j, const Vector& residual) const {
    constexpr double kRoundingMargin = 1e3;
    return {j, residual.segment(get_data_size(), get_data_size() - 1),
            kEstimabilityTolerance * deviations_[j] +
                kRoundingMargin * estimate_rounding(residual)};
  }

  Index get_data_size() const { return factor_.rows(); }
  Vector get_column(Index j) const {
    Vector out(2 * get_data_size());
    out << factor_.col(j), Vector::Unit(get_data_size(), j);
    return out;
  }
  double compute_norm(const Vector& column) const {
    return column.head(get_data_size()).norm();
  }
  // What rounding could leave of this combination if it were exactly zero.
  double estimate_rounding(const Vector& column) const {
    return kRankTolerance * column.tail(get_data_size()).cwiseAbs().dot(norms_);
  }

 private:
  const Matrix& factor_;
  Vector norms_;
  Vector deviations_;
};

// Gram-Schmidt, which skips a column that adds nothing.
class OrthonormalBasis {
 public:
  OrthonormalBasis(const ColumnCombinations& space, std::size_t capacity)
      : space_(space), columns_(2 * space.get_data_size(), capacity) {}

  Index get_size() const { return size_; }
  auto get_columns() const { return columns_.leftCols(size_); }

  // Leaves in `get_column` what the basis does not explain; returns the
  // coordinates.
  Vector remove_projection(Vector& column) const {
    check_interrupt();
    Vector total = Vector::Zero(size_);
    Workspace workspace;
    orthogonalise_column(get_columns(), space_.get_data_size(), column, total,
                         workspace);
    return total;
  }

  // The length of what is new in `get_column`: 0 if it was skipped.
  double add_column(Vector column, double threshold = 0) {
    const double min_norm =
        std::max(space_.estimate_rounding(column), threshold);
    remove_projection(column);
    const double norm = space_.compute_norm(column);
    if (norm <= min_norm || norm <= space_.estimate_rounding(column)) return 0;
    columns_.col(size_++) = column / norm;
    return norm;
  }

  // `add` for the user's column j, which joins `null_directions` if aliased.
  double add_user_column(int j, std::vector<NullDirection>& null_directions) {
    Vector column = space_.get_column(j);
    const double length = add_column(column, space_.get_alias_threshold(j));
    const auto is_listed = [&](const NullDirection& direction) {
      return direction.column == j;
    };
    if (length == 0 && std::none_of(null_directions.begin(),
                                    null_directions.end(), is_listed)) {
      remove_projection(column);
      null_directions.push_back(space_.make_null_direction(j, column));
    }
    return length;
  }

 private:
  const ColumnCombinations& space_;
  Matrix columns_;
  Index size_ = 0;
};

Matrix standardise_random_columns(const ColumnCombinations& space,
                                  const ModelSpec& spec, Standardisation& out) {
  Matrices columns;
  std::vector<int> terms;
  std::vector<double> intercept_mask;
  std::vector<double> signed_mask;
  int group_index = 0;
  for (std::size_t term = 0; term < spec.random_terms.size(); ++term) {
    for (const ColumnGroup& group : spec.random_terms[term].groups) {
      OrthonormalBasis basis(
          space, group.lower_order_columns.size() + group.columns.size());
      for (const int j : group.lower_order_columns)
        basis.add_user_column(j, out.null_directions);
      for (const int j : group.columns) {
        if (basis.add_user_column(j, out.null_directions) == 0) continue;
        columns.emplace_back(basis.get_columns().rightCols(1));
        terms.push_back(static_cast<int>(term));
        out.groups.push_back(group_index);
        intercept_mask.push_back(
            j == spec.intercept && basis.get_size() == 1 ? 1 : 0);
        signed_mask.push_back(group.is_factor ? 0 : 1);
      }
      ++group_index;
    }
  }
  const auto p = static_cast<Index>(columns.size());
  if (p == 0) throw EstimationError("no_varying_column");
  out.intercept_mask = Eigen::Map<Vector>(intercept_mask.data(), p);
  out.signed_mask = Eigen::Map<Vector>(signed_mask.data(), p);
  out.term_mask = Matrix::NullaryExpr(
      p, p, [&](Index i, Index j) { return terms[i] == terms[j] ? 1.0 : 0.0; });
  return Matrix::NullaryExpr(2 * space.get_data_size(), p,
                             [&](Index i, Index j) { return columns[j](i); });
}

// A column is contaminated if most of its variance comes from a few extreme
// rows, and the others still vary, as those of a rare indicator do not. `map`
// has the caller's coefficients of the standardised `columns`.
void rescale_contaminated_columns(TaskAggregator& aggregator, const Matrix& map,
                                  const Standardisation& standard,
                                  Matrix& columns) {
  // A normal column loses 0.1% of its variance beyond 4 standard deviations.
  constexpr double kTrimmingThreshold = 4;
  constexpr double kMaxTrimmedVariance = 0.25;
  // Less is the rounding of a constant.
  constexpr double kMinTrimmedSpread = 1e-11;
  const Index p = map.cols();
  const Vector is_numeric = standard.signed_mask - standard.intercept_mask;
  if (is_numeric.maxCoeff() <= 0) return;
  TrimmedMomentsPass pass = {Matrix(map.rows(), p + 1), kTrimmingThreshold};
  pass.map << map, compute_product(map, standard.intercept_mask);
  const TrimmedMomentsPass::Result sums = aggregator.run_pass(std::move(pass));
  const Vector intercept = compute_product(columns, standard.intercept_mask);
  for (Index j = 0; j < p; ++j) {
    const bool is_centred =
        standard.term_mask.col(j).dot(standard.intercept_mask) > 0;
    const double centre = sums.intercept_squares[j] > 0
                              ? sums.products[j] / sums.intercept_squares[j]
                              : 0;
    const double deviations = sums.squares[j] - centre * sums.products[j];
    const double variance =
        (is_centred ? deviations : sums.squares[j]) / sums.row_counts[j];
    if (is_numeric[j] > 0 && variance < kMaxTrimmedVariance &&
        deviations > kMinTrimmedSpread * sums.squares[j]) {
      columns.col(j) =
          (columns.col(j) - (is_centred ? centre : 0) * intercept) /
          std::sqrt(variance);
    }
  }
}

}  // namespace

Standardisation standardise_columns(TaskAggregator& aggregator,
                                    const ModelSpec& spec,
                                    ColumnScaling scaling) {
  const Matrix factor = compute_pooled_factor(aggregator);
  const ColumnCombinations space(factor, spec.intercept);
  const Index data_size = space.get_data_size();
  const Index raw_count = data_size - 1;
  Standardisation out;
  OrthonormalBasis mean(space, spec.fixed_columns.size());
  for (const int j : spec.fixed_columns) {
    const double length = mean.add_user_column(j, out.null_directions);
    if (length == 0) {
      out.aliased_columns.push_back(j);
    } else {
      out.fixed_log_determinant += 2 * std::log(length);
    }
  }
  Matrix random = standardise_random_columns(space, spec, out);
  if (scaling == ColumnScaling::robust)
    rescale_contaminated_columns(
        aggregator, random.middleRows(data_size, raw_count), out, random);
  const Index p = random.cols();

  Vector response = space.get_column(raw_count);
  mean.remove_projection(response);
  // If the mean fits exactly, what is left stays as small as rounding made it.
  const double scale =
      std::max({space.compute_norm(response), space.estimate_rounding(response),
                kMinResponseScale});
  out.has_constant_response = space.compute_norm(response) < scale;

  // The mean's columns outside the span of Z are appended to Z.
  OrthonormalBasis span(space, p + mean.get_size());
  for (Index j = 0; j < p; ++j) span.add_column(random.col(j));
  const Index rank = span.get_size();
  for (Index j = 0; j < mean.get_size(); ++j)
    span.add_column(mean.get_columns().col(j));
  const Index d = p + span.get_size() - rank;
  Matrix columns(2 * data_size, d);
  columns << random, span.get_columns().rightCols(d - p);

  const ConstView data = ConstView(columns).slice_rows(0, data_size);
  const Matrix moments = compute_symmetric_product(data, data, Transpose::left);
  const Matrix root = compute_inverse_factor(moments, kGramRounding);
  out.fixed_basis = compute_product(
      root,
      compute_product(
          root, compute_product(data, mean.get_columns().topRows(data_size),
                                Transpose::left)),
      Transpose::left);
  out.raw_fixed_basis = mean.get_columns().middleRows(data_size, raw_count);
  out.second_moments = moments.topLeftCorner(p, p);
  out.cross_moments = compute_product(
      data.slice_cols(0, p), factor.leftCols(raw_count), Transpose::left);
  out.transform = {Matrix(raw_count, d + 1), scale, p};
  out.transform.map << columns.middleRows(data_size, raw_count),
      -response.segment(data_size, raw_count);
  return out;
}

}  // namespace metaridge
