#pragma once

#include "residua/core/parallel.hpp"
