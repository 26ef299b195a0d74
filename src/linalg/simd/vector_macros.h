// In C++, a target pragma does not define the macros that Eigen reads.
#ifndef METARIDGE_LINALG_SIMD_VECTOR_MACROS_H
#define METARIDGE_LINALG_SIMD_VECTOR_MACROS_H

#ifndef __SSE3__
#define __SSE3__ 1
#endif
#ifndef __SSSE3__
#define __SSSE3__ 1
#endif
#ifndef __SSE4_1__
#define __SSE4_1__ 1
#endif
#ifndef __SSE4_2__
#define __SSE4_2__ 1
#endif
#ifndef __AVX__
#define __AVX__ 1
#endif
#ifndef __AVX2__
#define __AVX2__ 1
#endif
#ifndef __FMA__
#define __FMA__ 1
#endif

#if METARIDGE_VECTOR_BITS == 512
#ifndef __AVX512F__
#define __AVX512F__ 1
#endif
#ifndef __AVX512DQ__
#define __AVX512DQ__ 1
#endif
#endif

#endif
