#define METARIDGE_TARGET "avx2,fma"
#define METARIDGE_VECTOR_BITS 256
#define METARIDGE_KERNELS get_avx2_kernels
#define Eigen Eigen_avx2
#include "linalg/simd/vector_target.h"
