# What the tests, examples and benchmarks share. None of it reaches a consumer.

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release)
endif()
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 16 AND NOT CMAKE_CROSSCOMPILING)
  message(FATAL_ERROR "Residua's tests, examples and benchmarks need GCC 16, not ${CMAKE_CXX_COMPILER_VERSION}.")
endif()
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)

if(RESIDUA_REQUIRE_DATA AND NOT IS_DIRECTORY "${RESIDUA_DATA_DIR}/nist")
  message(FATAL_ERROR "RESIDUA_REQUIRE_DATA is on, but RESIDUA_DATA_DIR ('${RESIDUA_DATA_DIR}') has no folder 'nist'.")
endif()
add_compile_definitions("RESIDUA_DATA_DIR=\"${RESIDUA_DATA_DIR}\"")

set(residua_gnu_like "$<CXX_COMPILER_ID:GNU,Clang,AppleClang>")

if(RESIDUA_NATIVE AND NOT CMAKE_CROSSCOMPILING)
  include(CheckCXXCompilerFlag)
  check_cxx_compiler_flag(-march=native RESIDUA_HAS_MARCH_NATIVE)
endif()

# residua_add_program(name [BASELINE] SOURCES file...)
# An executable that uses Residua, with warnings on. It is built for this processor unless BASELINE is given.
function(residua_add_program name)
  cmake_parse_arguments(PARSE_ARGV 1 arg BASELINE "" SOURCES)
  add_executable(${name} ${arg_SOURCES})
  target_link_libraries(${name} PRIVATE residua::residua $<TARGET_NAME_IF_EXISTS:residua::openmp>)
  target_include_directories(${name} PRIVATE "${PROJECT_SOURCE_DIR}/examples")
  target_compile_options(${name} PRIVATE "$<${residua_gnu_like}:-Wall;-Wextra;-Wpedantic;-Wconversion>")
  # GCC spends a tenth of its time collecting garbage, unless its heap may first grow to this many kilobytes.
  target_compile_options(${name} PRIVATE "$<$<CXX_COMPILER_ID:GNU>:--param=ggc-min-heapsize=1500000>")
  if(RESIDUA_NATIVE AND RESIDUA_HAS_MARCH_NATIVE AND NOT arg_BASELINE)
    target_compile_options(${name} PRIVATE -march=native)
  endif()
endfunction()

# A test that only says why it cannot run.
function(residua_skip_test name reason)
  add_test(NAME ${name} COMMAND "${CMAKE_COMMAND}" -E echo "skipped: ${name}: ${reason}")
  set_tests_properties(${name} PROPERTIES SKIP_REGULAR_EXPRESSION "skipped:")
endfunction()
