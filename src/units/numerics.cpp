// The layers that know no statistics. Files of one unit share Eigen's template
// instantiations, which nearly halves the compile time.
#define METARIDGE_FACTORISATIONS
#define METARIDGE_SPECIAL_FUNCTIONS
#include "linalg/blocked_cholesky.cpp"
#include "linalg/dense.cpp"
#include "linalg/divide_conquer.cpp"
#include "linalg/eigensolver.cpp"
#include "linalg/gamma.cpp"
#include "linalg/simd/table.cpp"
#include "linalg/tridiagonal.cpp"
#include "optim/admm.cpp"
#include "optim/anderson.cpp"
#include "optim/block_hessian.cpp"
#include "optim/dense_hessian.cpp"
#include "optim/hessian.cpp"
#include "optim/lbfgs.cpp"
#include "optim/nonnegative_qp.cpp"
#include "optim/proximal_newton.cpp"
#include "optim/psd_subproblem.cpp"
#include "optim/riemannian/manifold.cpp"
#include "optim/riemannian/newton.cpp"
#include "runtime/execution.cpp"
#include "runtime/thread_pool.cpp"
