// The mean squared error of predicting a new task's next row by generalized
// ridge, when coefficients have covariance omega / p and ridge uses `weight`.
#ifndef METARIDGE_MODEL_RISK_H
#define METARIDGE_MODEL_RISK_H

#include "linalg/eigensolver.h"

namespace metaridge {

struct RiskProblem {
  Matrix omega;
  Matrix weight;
  Matrix second_moments;  // of the predictors
  double sigma2;
};

// The limit as p and n grow together, for each n with its penalty.
Vector compute_limiting_risk(const RiskProblem& problem, const Vector& rows,
                             const Vector& penalties);

// Given the task's design x. `ridge` is n times the penalty.
double compute_exact_risk(const RiskProblem& problem, const ConstView& x,
                          double ridge);

// With the right weight and penalty: the exact risk, averaged over designs that
// are drawn from the rows of `sample`. The draws are the same in every call,
// and nested in n. Uses the limit where that is as good, or without a sample.
Vector compute_learning_curve(const RiskProblem& problem,
                              const ConstView& sample, const Vector& rows);

}  // namespace metaridge

#endif
