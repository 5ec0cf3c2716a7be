#pragma once

// All of Residua that is dense.

#include "residua/fit/check_jacobian.hpp"
#include "residua/fit/curve_fit.hpp"
#include "residua/fit/evaluate.hpp"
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
