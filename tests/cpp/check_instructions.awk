# Reads the disassembly of the AVX2 and AVX-512 kernels. Fails if
# - a function that the linker may share with other objects, or that runs when
#   the library is loaded, has an AVX instruction; or
# - GCC's code for Windows has an aligned move of a 256-bit or 512-bit register.
function report_failure(reason) {
  if (!(symbol in reported)) print symbol " " reason ": " $0
  reported[symbol]
  status = 1
}

/file format/ {
  is_windows = $NF ~ /^pe-/
  has_header = 1
}

/^[0-9a-f]+ <.*>:$/ {
  symbol = $2
  # Mangled names: an anonymous namespace, or one instruction set's Eigen.
  is_private = symbol ~ /_GLOBAL__N_|Eigen_avx/ && symbol !~ /_GLOBAL__sub_I/
}

$2 ~ /^(v[a-z]|kmov)/ && !is_private {
  report_failure("is not private to its instruction set")
}

is_windows && $2 ~ /^vmov(ap[sd]|dqa)/ && /%[yz]mm/ {
  report_failure("needs an aligned address")
}

END {
  if (!has_header) print "The disassembly is empty."
  exit status || !has_header
}
