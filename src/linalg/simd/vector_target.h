// Compiles `kernel_source.h` for the processor features in METARIDGE_TARGET,
// with no compiler flag. Every function that the kernels and Eigen define gets
// the features, including templates and lambdas.
#ifndef METARIDGE_LINALG_SIMD_VECTOR_TARGET_H
#define METARIDGE_LINALG_SIMD_VECTOR_TARGET_H

#include "linalg/simd/table.h"

#ifdef METARIDGE_DISPATCH
#include "linalg/simd/standard_headers.h"

// On Windows, GCC aligns the stack to 16 bytes, yet spills wider registers to
// it with aligned moves (GCC bug 54412). These assembler macros replace each
// aligned move by the unaligned one, which is as fast on an aligned address.
#if (defined(_WIN32) || defined(__CYGWIN__)) && !defined(__clang__)
#define METARIDGE_REPLACE_INSTRUCTION(aligned, unaligned)    \
  __asm__(".macro " #aligned " operands:vararg\n" #unaligned \
          " \\operands\n.endm")
METARIDGE_REPLACE_INSTRUCTION(vmovapd, vmovupd);
METARIDGE_REPLACE_INSTRUCTION(vmovaps, vmovups);
METARIDGE_REPLACE_INSTRUCTION(vmovdqa, vmovdqu);
METARIDGE_REPLACE_INSTRUCTION(vmovdqa32, vmovdqu32);
METARIDGE_REPLACE_INSTRUCTION(vmovdqa64, vmovdqu64);
#endif

// The second level expands the macros in `text` before it becomes a string.
#define METARIDGE_LITERAL_PRAGMA(text) _Pragma(#text)
#define METARIDGE_PRAGMA(text) METARIDGE_LITERAL_PRAGMA(text)

#ifdef __clang__
#pragma clang attribute push(__attribute__((target(METARIDGE_TARGET))), \
                             apply_to = function)
#else
METARIDGE_PRAGMA(GCC target(METARIDGE_TARGET))
#endif

#include "linalg/simd/vector_macros.h"
// The kernels must follow the macros.
#include "linalg/simd/kernel_source.h"

#ifdef __clang__
#pragma clang attribute pop
#endif
#endif

#endif
