#define METARIDGE_TARGET "avx2,fma,avx512f,avx512dq,avx512vl"
#define METARIDGE_VECTOR_BITS 512
#define METARIDGE_KERNELS get_avx512_kernels
#define Eigen Eigen_avx512
#include "linalg/simd/vector_target.h"
