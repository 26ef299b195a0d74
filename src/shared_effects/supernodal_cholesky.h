// The mixed-model equations C = Lambda' W'W Lambda + diag(I, 0), factorised as
// L L'. The effects of a level are b = Lambda u, where Lambda Lambda' is their
// covariance divided by sigma2. For a fixed factor Lambda is I, and nothing is
// added to the diagonal. Vectors have a row per column of the tree.
#ifndef METARIDGE_SHARED_EFFECTS_SUPERNODAL_CHOLESKY_H
#define METARIDGE_SHARED_EFFECTS_SUPERNODAL_CHOLESKY_H

#include <algorithm>
#include <functional>
#include <utility>
#include <vector>

#include "runtime/parallel_sum.h"
#include "shared_effects/normal_equations.h"
#include "shared_effects/row_space.h"

namespace metaridge {

// Is the covariance of the effects conditional on the fixed effects?
enum class FixedEffects { known, estimated };

struct Effects {
  Matrix spherical;  // u
  Matrix scaled;     // b
};

// Calls visit(first, count) in parallel, for nearly equal batches of columns.
template <typename Visitor>
void visit_column_batches(Index size, const Visitor& visit) {
  constexpr Index kMaxBatchColumns = 32;
  const Index batch_count = (size + kMaxBatchColumns - 1) / kMaxBatchColumns;
  run_parallel_for(batch_count, [&](Index batch) {
    const Index first = size * batch / batch_count;
    visit(first, size * (batch + 1) / batch_count - first);
  });
}

class SupernodalCholesky {
 public:
  explicit SupernodalCholesky(const EliminationTree& tree)
      : tree_(tree), panels_(tree.panel_entry_count) {}

  // `lambdas` has a square matrix for each stage. Returns false if rounding has
  // left C indefinite.
  bool factorise_equations(const NormalEquations& equations, Matrices lambdas);
  // X'V^-1 X, for the last stage X, which is fixed and has one level. `lambdas`
  // are those of the other stages, and the solves cannot follow. The result is
  // empty if those stages are indefinite.
  Matrix compute_fixed_information(const NormalEquations& equations,
                                   Matrices lambdas);

  // From `other`, which has the same tree, into the memory of this object.
  void copy_factorisation(const SupernodalCholesky& other) {
    panels_ = other.panels_;
    lambdas_ = other.lambdas_;
    log_determinants_ = other.log_determinants_;
  }

  // The next five need the factorisation. The solves' arguments may have only
  // the rows of the last stages, if the earlier ones are zero or not needed. Of
  // the random effects' block of C, or of all C.
  double get_log_determinant(FixedEffects fixed_effects) const;
  // L^-1 (spherical + Lambda' scaled)
  Matrix solve_forward(Effects right_hand_side) const;
  // u = L^-T x
  Effects solve_backward(Matrix x) const;
  // The effects for the response of the factorised `equations`, and y'Py.
  std::pair<Effects, double> solve_response(
      const NormalEquations& equations) const;
  // x' (I - C^-1) x. fill_column(j, out) writes column j of x over zeros, on
  // any thread.
  Matrix compute_reduction(
      Index column_count,
      const std::function<void(Index, const View&)>& fill_column) const;

  // Replaces the factorisation by the covariance of b over sigma2, on the same
  // entries.
  void invert_equations(FixedEffects fixed_effects);
  // After that: for each stage, the sum over its levels of I - cov(u).
  Matrices sum_reductions() const;
  // The block for a level of stage `s`, in columns, and the same
  // level or one of a later stage `t` that shares a row with it. Within one
  // level, only the lower triangle is set. The level is not in row space.
  ConstView get_covariance(std::size_t s, int level, std::size_t t,
                           int other_level) const;
  // All those blocks, in the layout of `NormalEquations::grams`.
  Vector extract_covariances() const;
  // For a `node` in row space: the covariance of its own and boundary columns
  // with its own, less Lambda Lambda' in the first p rows.
  Matrix compute_covariance_change(const Supernode& node) const;
  // As `compute_row_variances`, also for the rows in row space.
  Vector compute_variances(const std::vector<EffectFactor>& factors,
                           const ConstView& rows, Index first_row) const;
  const Matrix& get_lambda(std::size_t s) const {
    return lambdas_[s].get_matrix();
  }

 private:
  // A wider supernode of several levels uses all threads by itself.
  static constexpr Index kMaxSerialColumns = 192;

  View get_panel(const Supernode& node) {
    return {panels_.data() + node.panel_offset, node.get_panel_height(),
            node.get_panel_width()};
  }
  ConstView get_panel(const Supernode& node) const {
    return {panels_.data() + node.panel_offset, node.get_panel_height(),
            node.get_panel_width()};
  }
  // Calls visit(index, workspaces, sum) for each supernode of the stage.
  template <typename Sum, typename Visitor>
  Sum sum_over_nodes(const EliminationStage& stage, const Sum& zero,
                     const Visitor& visit) const {
    constexpr Index kNodesPerInterruptCheck = 64;
    const bool has_wide_node =
        stage.max_node_size > std::max(kMaxSerialColumns, stage.width);
    return sum_in_parallel(stage.node_count, has_wide_node ? 0 : stage.flops,
                           zero, [&](Index first, Index last, Sum& sum) {
                             Workspaces workspaces;
                             for (Index k = first; k < last; ++k) {
                               if (k % kNodesPerInterruptCheck == 0)
                                 check_interrupt();
                               visit(stage.first_node + k, workspaces, sum);
                             }
                           });
  }

  void subtract_updates(Index index, Workspace& workspace);
  void subtract_update(const SupernodeLink& link, const View& panel,
                       Index first_column, Index last_column,
                       Workspace& workspace) const;
  void multiply_by_boundary_covariance(const Supernode& node, const View& out,
                                       const ConstView& x,
                                       Workspace& workspace) const;
  // If `projections` has rows, it gets H x of each supernode in row space,
  // whose part of `x` is then left unsolved.
  void solve_forward_in_place(const View& x, const View& pending,
                              const View& projections) const;
  void invert_node(const Supernode& node, Workspaces& workspaces);
  // Adds the lower triangle of I - cov(u) for a `node` in row space.
  void add_row_space_reduction(const Supernode& node, Workspaces& workspaces,
                               Matrix& sum) const;

  const EliminationTree& tree_;
  // For each supernode, the inverse of its diagonal block of L, above its other
  // rows of L. Those rows are not yet multiplied by their own Lambda'.
  Vector panels_;
  std::vector<LambdaMultiplier> lambdas_;
  std::vector<double> log_determinants_;  // by stage
  Matrices reductions_;  // as `sum_reductions`, without the levels in row space
};

// Multiplies each level's columns of `panel` by `lambda`, and likewise the rows
// of the symmetric block at its top, of which the lower triangle counts.
void transform_panel(const View& panel, const Matrix& lambda, bool is_diagonal,
                     Workspace& workspace);

// The variance of W b over sigma2, for the compressed `rows`, which are those
// from `first_row` on. `covariances` are from `extract_covariances`. The
// entries of rows in row space are unspecified.
Vector compute_row_variances(const EliminationTree& tree,
                             const std::vector<EffectFactor>& factors,
                             const Vector& covariances, const ConstView& rows,
                             Index first_row);

}  // namespace metaridge

#endif
