/// What residua::openmp adds: OpenMP, compiled and linked, with Eigen's own threading off.
#include <omp.h>

int main() {
#if __has_include(<residua/residua.hpp>) && defined(_OPENMP) && defined(EIGEN_DONT_PARALLELIZE)
  return omp_get_max_threads() >= 1 ? 0 : 1;
#else
  return 1;
#endif
}
