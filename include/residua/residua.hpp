#pragma once

// The whole library, except for sparse problems (residua/sparse.hpp) and MPI (residua/mpi/curve_fit.hpp).

// <windows.h> defines min and max as macros, so they are undefined here and restored at the end.
#pragma push_macro("min")
#pragma push_macro("max")
#undef min
#undef max

#include "residua/batch/curve_fit_batch.hpp"
#include "residua/core/compiler.hpp"
#include "residua/fit/bands.hpp"
#include "residua/fit/check_jacobian.hpp"
#include "residua/fit/curve_fit.hpp"
#include "residua/fit/evaluate.hpp"
#include "residua/geometry/vector_fit.hpp"
#include "residua/joint/complex_fit.hpp"
#include "residua/joint/data_sets.hpp"
#include "residua/linear/basis_fit.hpp"
#include "residua/linear/damped_least_squares.hpp"
#include "residua/linear/linear_fit.hpp"
#include "residua/linear/linear_fits.hpp"
#include "residua/linear/linear_least_squares.hpp"
#include "residua/linear/polynomial_fit.hpp"
#include "residua/linear/total_least_squares.hpp"
#include "residua/linear/weighted_least_squares.hpp"
#include "residua/models/stock_fit.hpp"
#include "residua/models/wrong_calls.hpp"
#include "residua/prediction/linear_prediction.hpp"
#include "residua/procedures/multi_start.hpp"
#include "residua/procedures/orthogonal_fit.hpp"
#include "residua/procedures/profile.hpp"
#include "residua/solvers/damped_newton.hpp"
#include "residua/solvers/dogleg.hpp"
#include "residua/solvers/gauss_newton.hpp"
#include "residua/solvers/gradient_descent.hpp"
#include "residua/solvers/lbfgs.hpp"
#include "residua/solvers/levenberg_marquardt.hpp"
#include "residua/solvers/newton.hpp"
#include "residua/statistics/propagate.hpp"
#include "residua/streams/accumulator.hpp"
#include "residua/streams/recursive_least_squares.hpp"

#pragma pop_macro("min")
#pragma pop_macro("max")
