// [[Rcpp::depends(RcppEigen)]]
#include <Rcpp.h>

#include <Eigen/Eigenvalues>

// One product of two 1024 x 1024 matrices, `times` over.
// [[Rcpp::export]]
double repeat_product(int times) {
  static const Eigen::MatrixXd factor = Eigen::MatrixXd::Random(1024, 1024);
  static Eigen::MatrixXd result(1024, 1024);
  for (int i = 0; i < times; ++i) result.noalias() = factor * factor;
  return result.trace();
}

// [[Rcpp::export]]
double decompose_with_eigen(const Rcpp::NumericMatrix& x) {
  const Eigen::Map<const Eigen::MatrixXd> a(x.begin(), x.nrow(), x.ncol());
  return Eigen::SelfAdjointEigenSolver<Eigen::MatrixXd>(a)
      .eigenvectors()
      .trace();
}
