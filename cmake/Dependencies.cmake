# Eigen (required), xsimd and OpenMP (both optional), for the source tree.

include("${CMAKE_CURRENT_LIST_DIR}/residuaLink.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/Fetch.cmake")

residua_link_package(residua Eigen3 Eigen3::Eigen)
if(NOT TARGET Eigen3::Eigen)
  residua_fetch(eigen)
  if(NOT residua_fetched_eigen)
    message(FATAL_ERROR "Residua needs Eigen 3.4 or later. Install it (on Debian, libeigen3-dev), add its prefix to "
                        "CMAKE_PREFIX_PATH, or set RESIDUA_FETCH_DEPENDENCIES=ON on a machine with a network.")
  endif()
  residua_link_headers(residua "${residua_fetched_eigen}")
endif()

residua_link_xsimd(residua residua_found_xsimd)
if(NOT residua_found_xsimd)
  residua_fetch(xsimd)
  if(residua_fetched_xsimd)
    residua_link_headers(residua "${residua_fetched_xsimd}/include")
  else()
    message(STATUS "Residua: no usable xsimd (on Debian, libxsimd-dev); without one fits run one lane wide")
  endif()
endif()

residua_add_openmp(residua_openmp)
if(TARGET residua_openmp)
  add_library(residua::openmp ALIAS residua_openmp)
endif()

residua_add_cholmod(residua_cholmod)
if(TARGET residua_cholmod)
  add_library(residua::cholmod ALIAS residua_cholmod)
endif()

if(PROJECT_IS_TOP_LEVEL AND RESIDUA_BUILD_TESTS)
  find_package(MPI QUIET COMPONENTS CXX)
endif()
residua_add_mpi(residua_mpi)
if(TARGET residua_mpi)
  add_library(residua::mpi ALIAS residua_mpi)
endif()
