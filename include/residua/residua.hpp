#pragma once

// All of Residua that is dense.

// The macros of <windows.h> are set aside for the length of this header.
#pragma push_macro("min")
#pragma push_macro("max")
#undef min
#undef max

#include "residua/core/compiler.hpp"
#include "residua/fit/bands.hpp"
#include "residua/fit/batch.hpp"
#include "residua/fit/check_jacobian.hpp"
#include "residua/fit/complex_fit.hpp"
#include "residua/fit/curve_fit.hpp"
#include "residua/fit/data_sets.hpp"
#include "residua/fit/evaluate.hpp"
#include "residua/fit/models.hpp"
#include "residua/fit/multi_start.hpp"
#include "residua/fit/orthogonal_fit.hpp"
#include "residua/fit/profile.hpp"
#include "residua/fit/wrong_calls.hpp"
#include "residua/geometry/vector_fit.hpp"
#include "residua/linear/accumulator.hpp"
#include "residua/linear/basis_fit.hpp"
#include "residua/linear/damped.hpp"
#include "residua/linear/least_squares.hpp"
#include "residua/linear/linear_fit.hpp"
#include "residua/linear/linear_fits.hpp"
#include "residua/linear/polynomial.hpp"
#include "residua/linear/prediction.hpp"
#include "residua/linear/recursive.hpp"
#include "residua/linear/total.hpp"
#include "residua/solvers/dogleg.hpp"
#include "residua/solvers/gradient_descent.hpp"
#include "residua/solvers/lbfgs.hpp"
#include "residua/solvers/levenberg_marquardt.hpp"
#include "residua/solvers/newton.hpp"
#include "residua/statistics/propagate.hpp"

#pragma pop_macro("min")
#pragma pop_macro("max")
