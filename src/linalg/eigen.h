// Eigen, as a system header. R passes it with -I, under which GCC prints
// thousands of lines of warnings about Eigen's vector types.
#ifndef METARIDGE_LINALG_EIGEN_H
#define METARIDGE_LINALG_EIGEN_H

#pragma GCC system_header

#include <Eigen/Core>
#ifdef METARIDGE_SPECIAL_FUNCTIONS
#include <unsupported/Eigen/SpecialFunctions>
#endif
#ifdef METARIDGE_FACTORISATIONS
#include <Eigen/Cholesky>
#include <Eigen/Eigenvalues>
#endif

#endif
