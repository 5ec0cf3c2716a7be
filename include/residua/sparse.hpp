#pragma once

// Large problems in which each residual depends on few parameters. It is opt-in: residua.hpp does not include it.

// The macros of <windows.h> are set aside for the length of this header.
#pragma push_macro("min")
#pragma push_macro("max")
#undef min
#undef max

#include "residua/sparse/linear.hpp"
#include "residua/sparse/problem.hpp"

#pragma pop_macro("min")
#pragma pop_macro("max")
