// The marginal deviance as a function of one column: the variances, the
// coefficients and the dispersion.
#ifndef METARIDGE_FAMILIES_JOINT_OBJECTIVE_H
#define METARIDGE_FAMILIES_JOINT_OBJECTIVE_H

#include "families/marginal_model.h"

namespace metaridge {

// A subclass supplies the local model.
class JointObjective : public Objective {
 public:
  JointObjective(MarginalModel& model, const FamilyParameters& start,
                 Variances variances)
      : model_(model),
        start_(start),
        variance_count_(variances == Variances::free ? start.variances.size()
                                                     : 0),
        q_(start.coefficients.size()) {}

  // The local optimum from the start.
  MarginalFit minimise_from_start(const SolverOptions& options);
  Iterate evaluate_at(const Matrix& x) override;
  bool accept_point() final;

 protected:
  // The point last evaluated was accepted. True if the model has changed.
  virtual bool update_local_model(const Iterate& iterate) = 0;
  Matrix pack_point(const FamilyParameters& parts) const;
  FamilyParameters unpack_point(const Matrix& x) const;
  bool has_dispersion() const { return start_.dispersion > 0; }
  // Both at the point last evaluated. The first includes the ridge, and the
  // second is 1 without a dispersion.
  Matrix get_coefficient_information() const;
  double get_dispersion_information() const;

  MarginalModel& model_;
  const FamilyParameters& start_;
  const Index variance_count_;
  const Index q_;
  FamilyParameters last_point_;
  MarginalDeviance last_;

 private:
  Iterate last_iterate_;
  MarginalDeviance accepted_;
};

}  // namespace metaridge

#endif
