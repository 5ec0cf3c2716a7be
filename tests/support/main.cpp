/// Catch2 2's main function. Catch2 3 has a library for it.
#define CATCH_CONFIG_MAIN
#include <catch2/catch.hpp>
