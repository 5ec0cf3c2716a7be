#pragma once

// Large problems in which each residual depends on few parameters, such as bundle adjustments and pose graphs, and
// linear least squares with an Eigen::SparseMatrix. This header is opt-in: residua.hpp does not include it.

// The min and max macros of <windows.h> are suspended until the end of this header.
#pragma push_macro("min")
#pragma push_macro("max")
#undef min
#undef max

#include "residua/sparse/linear.hpp"
#include "residua/sparse/problem.hpp"

#pragma pop_macro("min")
#pragma pop_macro("max")
