// The bindings, as one unit, so that Rcpp's headers are compiled once.
#include "bindings/arguments.cpp"
#include "bindings/factors.cpp"
#include "bindings/fit.cpp"
#include "bindings/linalg.cpp"
#include "bindings/predict.cpp"
#include "bindings/r_values.cpp"
#include "bindings/risk.cpp"
#include "bindings/validate.cpp"
