# A new test needs no change here:
#   FOLDER/*.cpp          one program for the folder, compiled as one unit so that its files share instantiations
#   standalone/*.cpp      a program each; one with a line `// Flags: ...` gets those, and has its own main
#   compile_errors/*.cpp  each must fail to compile, with a first error that holds the text of its `// error: TEXT`
#   toolchains/           belongs to scripts/toolchains

add_test(NAME layers COMMAND "${CMAKE_COMMAND}" "-DROOT=${PROJECT_SOURCE_DIR}/include/residua"
                             -P "${PROJECT_SOURCE_DIR}/cmake/CheckLayers.cmake")

add_test(NAME portability COMMAND "${CMAKE_COMMAND}" "-DROOT=${PROJECT_SOURCE_DIR}/include/residua"
                                  -P "${PROJECT_SOURCE_DIR}/cmake/CheckPortability.cmake")

set(include_folders "$<TARGET_PROPERTY:residua,INTERFACE_INCLUDE_DIRECTORIES>")
if(CMAKE_CXX_COMPILER_ID MATCHES "GNU|Clang" AND NOT MSVC)
  add_test(NAME compile_errors
           COMMAND "${CMAKE_COMMAND}" "-DCOMPILER=${CMAKE_CXX_COMPILER}" "-DWORK=${CMAKE_CURRENT_BINARY_DIR}"
                   "-DFOLDER=${CMAKE_CURRENT_SOURCE_DIR}/compile_errors"
                   "-DINCLUDE_FOLDERS=${include_folders};${CMAKE_CURRENT_SOURCE_DIR}"
                   -P "${PROJECT_SOURCE_DIR}/cmake/ExpectCompileError.cmake")
  set_tests_properties(compile_errors PROPERTIES COST 60)  # so that it starts first
endif()

if(UNIX AND NOT CMAKE_CROSSCOMPILING)
  add_subdirectory(package)
endif()

add_subdirectory(mpi)

# residua_catch is Catch2, of either version, with its main function.
if(NOT TARGET Catch2::Catch2)
  find_package(Catch2 CONFIG QUIET)
endif()
# Catch2 2 needs no library, so a cross build does without the one that was built for this machine.
if(TARGET Catch2::Catch2WithMain AND NOT (CMAKE_CROSSCOMPILING AND Catch2_VERSION_MAJOR EQUAL 2))
  add_library(residua_catch INTERFACE)
  target_link_libraries(residua_catch INTERFACE Catch2::Catch2WithMain)
elseif(TARGET Catch2::Catch2)
  add_library(residua_catch STATIC support/main.cpp)
  target_link_libraries(residua_catch PUBLIC Catch2::Catch2)
elseif(RESIDUA_FETCH_DEPENDENCIES)
  residua_fetch(catch2)
  if(NOT residua_fetched_catch2)
    message(FATAL_ERROR "The tests need Catch2 (on Debian, catch2), which could be neither found nor downloaded.")
  endif()
  add_subdirectory("${residua_fetched_catch2}" catch2 EXCLUDE_FROM_ALL SYSTEM)
  add_library(residua_catch INTERFACE)
  target_link_libraries(residua_catch INTERFACE Catch2::Catch2WithMain)
  set(Catch2_VERSION_MAJOR 3)
else()
  message(STATUS "Residua: Catch2 not found (on Debian, catch2); the unit tests are left out")
  residua_skip_test(unit_tests "Catch2 was not found")
  return()
endif()
if(Catch2_VERSION_MAJOR)
  target_compile_definitions(residua_catch INTERFACE RESIDUA_CATCH_MAJOR=${Catch2_VERSION_MAJOR})
endif()

# residua_add_test(name [BASELINE] [OPTIMISED] [DEFINE macro] SOURCES file...)
# The program test_<name> and the test <name>. Assertions are on in every build type, unless it is OPTIMISED: that is
# built as users build a release.
function(residua_add_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg OPTIMISED DEFINE "")
  set(program test_${name})
  residua_add_program(${program} ${arg_UNPARSED_ARGUMENTS})
  set_target_properties(${program} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
  target_link_libraries(${program} PRIVATE residua_catch)
  target_include_directories(${program} PRIVATE "${CMAKE_CURRENT_SOURCE_DIR}")
  target_compile_definitions(${program} PRIVATE ${arg_DEFINE})
  if(arg_OPTIMISED)
    target_compile_options(${program} PRIVATE -DNDEBUG "$<${residua_gnu_like}:-O3>")
  else()
    target_compile_options(${program} PRIVATE -UNDEBUG "$<$<AND:${residua_gnu_like},$<NOT:$<CONFIG:Debug>>>:-O1>")
  endif()
  add_test(NAME ${name} COMMAND ${program})
endfunction()

file(GLOB folders CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" */*.cpp)
list(TRANSFORM folders REPLACE "/.*" "")
list(REMOVE_DUPLICATES folders)
list(REMOVE_ITEM folders compile_errors mpi package standalone support toolchains)
foreach(folder IN LISTS folders)
  file(GLOB sources ${folder}/*.cpp)
  residua_add_test(${folder} SOURCES ${sources})
  # These programs parse Catch2 and the dense library once between them.
  if(folder STREQUAL "algebra")
    target_precompile_headers(test_algebra PRIVATE <random> <residua/residua.hpp> support/catch.hpp)
  else()
    target_precompile_headers(test_${folder} REUSE_FROM test_algebra)
  endif()
  if(folder MATCHES "^(core|diff)$")
    residua_add_test(${folder}_one_lane DEFINE RESIDUA_NO_XSIMD SOURCES ${sources})
  endif()
  if(folder STREQUAL "fit")
    # Whether a model runs on dual numbers or as a trace, and how its reads of p are checked, depends on what the
    # optimiser makes of it. These files are about that.
    list(FILTER sources INCLUDE REGEX "/(models|short_start|side_effects|small_fit)\\.cpp$")
    residua_add_test(${folder}_optimised OPTIMISED SOURCES ${sources})
  endif()
  if(folder STREQUAL "diff")
    # The narrowest registers (SSE2 on x86-64), with xsimd's own maths functions.
    residua_add_test(${folder}_baseline BASELINE DEFINE RESIDUA_NO_LIBMVEC SOURCES ${sources})
  endif()
endforeach()

set_tests_properties(reference PROPERTIES COST 60)  # so that it starts first

file(GLOB sources CONFIGURE_DEPENDS standalone/*.cpp)
foreach(source IN LISTS sources)
  cmake_path(GET source STEM name)
  file(STRINGS "${source}" flags REGEX "^// Flags: " LIMIT_COUNT 1)
  if(flags)
    string(REGEX MATCHALL "-[^ ]+" flags "${flags}")
    residua_add_program(test_standalone_${name} SOURCES "${source}")
    target_include_directories(test_standalone_${name} PRIVATE "${CMAKE_CURRENT_SOURCE_DIR}")
    target_compile_options(test_standalone_${name} PRIVATE -UNDEBUG "$<${residua_gnu_like}:-O1;${flags}>")
    add_test(NAME standalone_${name} COMMAND test_standalone_${name})
  else()
    residua_add_test(standalone_${name} SOURCES "${source}")
  endif()
endforeach()

# The code in the README and the manual is compiled and run.
file(GLOB pages CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/README.md" "${PROJECT_SOURCE_DIR}/CONTRIBUTING.md"
                                  "${PROJECT_SOURCE_DIR}/docs/*.md")
set(snippets "${CMAKE_CURRENT_BINARY_DIR}/manual.cpp")
add_custom_command(OUTPUT "${snippets}" DEPENDS ${pages} "${PROJECT_SOURCE_DIR}/cmake/Snippets.cmake" VERBATIM
                   COMMAND "${CMAKE_COMMAND}" "-DPAGES=${pages}" "-DOUTPUT=${snippets}"
                           -P "${PROJECT_SOURCE_DIR}/cmake/Snippets.cmake")
residua_add_test(manual SOURCES "${snippets}")
if(CMAKE_CXX_COMPILER_ID MATCHES "GNU|Clang" AND NOT MSVC)
  target_compile_options(test_manual PRIVATE -Wno-unused -Wno-shadow -O0)
endif()
