#pragma once

// Large problems in which each residual depends on few parameters. It is opt-in: residua.hpp does not include it.

#include "residua/sparse/linear.hpp"
#include "residua/sparse/problem.hpp"
