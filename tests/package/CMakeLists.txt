# Builds and runs a user's program outside the source tree, in each of the ways that Residua can be taken.

# The consumers get this build's compiler and dependencies.
set(fetched OFF)
set(expect_simd 0)
set(expect_openmp OFF)
if(residua_fetched_eigen OR residua_fetched_xsimd)
  set(fetched ON)
endif()
if(residua_found_xsimd OR residua_fetched_xsimd)
  set(expect_simd 1)
endif()
if(TARGET residua::openmp)
  set(expect_openmp ON)
endif()
configure_file(settings.cmake.in settings.cmake @ONLY)

foreach(way find_package fetch_content add_subdirectory pkg_config include_path old_xsimd)
  add_test(NAME package.${way} COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/run" ${way})
  set_property(TEST package.${way} PROPERTY SKIP_RETURN_CODE 77)
  set_property(TEST package.${way} PROPERTY ENVIRONMENT
               "CMAKE=${CMAKE_COMMAND}"
               "CMAKE_GENERATOR=${CMAKE_GENERATOR}"
               "CXX=${CMAKE_CXX_COMPILER}"
               "SETTINGS=${CMAKE_CURRENT_BINARY_DIR}/settings.cmake"
               "EXPECT_SIMD=${expect_simd}"
               "EIGEN_PACKAGE_DIR=${Eigen3_DIR}"
               "INCLUDE_FOLDERS=$<JOIN:${include_folders},:>")
endforeach()
