#define METARIDGE_KERNELS get_plain_kernels
#include "linalg/simd/kernel_source.h"
