// Every standard header that Eigen uses. Read before a target pragma, they keep
// their inline functions, which the linker shares between files, free of AVX.
#ifndef METARIDGE_LINALG_SIMD_STANDARD_HEADERS_H
#define METARIDGE_LINALG_SIMD_STANDARD_HEADERS_H

#include <immintrin.h>

#include <algorithm>
#include <array>
#include <cassert>
#include <cerrno>
#include <climits>
#include <cmath>
#include <complex>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <iosfwd>
#include <limits>
#include <new>
#include <sstream>
#include <string>
#include <type_traits>
#include <vector>

#endif
