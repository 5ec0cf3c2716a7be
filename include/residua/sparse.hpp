#pragma once

// Large problems in which each residual depends on few parameters, such as bundle adjustments and pose graphs, and
// linear least squares with an Eigen::SparseMatrix. This header is opt-in: residua.hpp does not include it.

// <windows.h> defines min and max as macros, so they are undefined here and restored at the end.
#pragma push_macro("min")
#pragma push_macro("max")
#undef min
#undef max

#include "residua/sparse/linear.hpp"
#include "residua/sparse/problem.hpp"

#pragma pop_macro("min")
#pragma pop_macro("max")
