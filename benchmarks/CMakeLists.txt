# Each *.cpp here becomes the program benchmark_<stem>. A peer that is not installed is left out.

set(RESIDUA_BENCHMARK_FLAGS "-O3 -march=native -DNDEBUG" CACHE STRING "Compiler flags for the benchmarks and peers")
separate_arguments(benchmark_flags NATIVE_COMMAND "${RESIDUA_BENCHMARK_FLAGS}")

# Debian's Ceres is built for another instruction set, and must not bind to this build's copies of Eigen's functions.
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)

if(NOT TARGET Eigen3::Eigen)
  find_package(Eigen3 REQUIRED NO_MODULE)
endif()

# Nothing in this library includes Residua, so a change to Residua does not rebuild it.
add_library(residua_peers STATIC
  curves/catalogue.cpp curves/comparison.cpp curves/task.cpp peers/eigen.cpp peers/peers.cpp)
target_include_directories(residua_peers PUBLIC "${CMAKE_CURRENT_SOURCE_DIR}" "${PROJECT_SOURCE_DIR}/examples")
target_compile_features(residua_peers PUBLIC cxx_std_23)
target_compile_options(residua_peers PUBLIC ${benchmark_flags})
target_compile_definitions(residua_peers PUBLIC
  "RESIDUA_BENCHMARK_BUILD=\"${CMAKE_CXX_COMPILER_ID} ${CMAKE_CXX_COMPILER_VERSION} ${RESIDUA_BENCHMARK_FLAGS}\"")
target_link_libraries(residua_peers PUBLIC Eigen3::Eigen)

function(residua_add_peer name library package)
  if(TARGET ${library})
    string(TOUPPER "${name}" macro)
    target_sources(residua_peers PRIVATE ${ARGN})
    target_compile_definitions(residua_peers PUBLIC RESIDUA_BENCHMARK_${macro})
    target_link_libraries(residua_peers PUBLIC ${library})
  else()
    message(STATUS "Residua: the benchmarks leave out ${name}, which was not found (Debian: ${package})")
  endif()
endfunction()

find_package(Ceres QUIET)
find_package(PkgConfig QUIET)
if(PKG_CONFIG_FOUND)
  pkg_check_modules(cminpack QUIET IMPORTED_TARGET cminpack)
  pkg_check_modules(gsl QUIET IMPORTED_TARGET gsl)
  pkg_check_modules(openblas QUIET IMPORTED_TARGET openblas)
endif()

residua_add_peer(Ceres Ceres::ceres libceres-dev peers/ceres.cpp peers/tiny_solver.cpp)
residua_add_peer(cminpack PkgConfig::cminpack libcminpack-dev peers/cminpack.cpp)
# Linked ahead of GSL, OpenBLAS takes the place of GSL's much slower BLAS.
residua_add_peer(OpenBLAS PkgConfig::openblas libopenblas-dev)
residua_add_peer(GSL PkgConfig::gsl libgsl-dev peers/gsl.cpp)

file(GLOB programs CONFIGURE_DEPENDS "*.cpp")
foreach(program IN LISTS programs)
  cmake_path(GET program STEM stem)
  add_executable(benchmark_${stem} "${program}")
  target_include_directories(benchmark_${stem} PRIVATE "${CMAKE_CURRENT_SOURCE_DIR}/../tests")
  target_link_libraries(benchmark_${stem} PRIVATE residua::residua residua_peers)
endforeach()
target_link_libraries(benchmark_scaling PRIVATE $<TARGET_NAME_IF_EXISTS:residua::openmp>)
target_link_libraries(benchmark_sparse PRIVATE $<TARGET_NAME_IF_EXISTS:residua::cholmod>)

# Peers that only one program needs.
target_sources(benchmark_linear PRIVATE peers/linear.cpp)
if(TARGET Ceres::ceres)
  target_sources(benchmark_sparse PRIVATE peers/ceres_sparse.cpp)
endif()

# benchmark_curves against peers whose models have -ffast-math, with which GCC calls glibc's vector exp, log and so on.
add_executable(benchmark_vectorised curves/catalogue.cpp $<TARGET_OBJECTS:benchmark_curves>)
add_dependencies(benchmark_vectorised benchmark_curves)
target_compile_options(benchmark_vectorised PRIVATE -ffast-math)
target_link_libraries(benchmark_vectorised PRIVATE residua_peers)
set_target_properties(benchmark_vectorised PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
