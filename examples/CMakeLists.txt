# Each NAME.cpp or NAME/main.cpp here is the program NAME, and a test that runs it. The test has no arguments unless the
# file has a line
#   // Try: name DATA/some/file
# where DATA stands for RESIDUA_DATA_DIR, and other paths start at the top of the source tree.

file(GLOB sources CONFIGURE_DEPENDS *.cpp */main.cpp)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${sources})

add_compile_definitions("RESIDUA_PICTURE_DIR=\"${CMAKE_CURRENT_BINARY_DIR}\"")

foreach(source IN LISTS sources)
  # A program's folder is not added as a subdirectory, whose build folder would have the same path as the program.
  string(REGEX REPLACE "/main\\.cpp$" "" program "${source}")
  cmake_path(GET program STEM name)
  residua_add_program(${name} SOURCES "${source}")

  file(STRINGS "${source}" try_line REGEX "^///? Try: ${name} " LIMIT_COUNT 1)
  string(REGEX REPLACE "^///? Try: ${name} " "" command_line "${try_line}")
  separate_arguments(arguments UNIX_COMMAND "${command_line}")

  if(arguments MATCHES "(^|;)DATA/" AND NOT IS_DIRECTORY "${RESIDUA_DATA_DIR}")
    residua_skip_test(example.${name} "it reads a file from RESIDUA_DATA_DIR")
  else()
    list(TRANSFORM arguments REPLACE "^DATA/" "${RESIDUA_DATA_DIR}/")
    add_test(NAME example.${name} COMMAND ${name} ${arguments} WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}")
  endif()
endforeach()

foreach(name IN ITEMS bundle_adjustment pose_graph)
  target_link_libraries(${name} PRIVATE $<TARGET_NAME_IF_EXISTS:residua::cholmod>)
endforeach()

# Where all the examples are built, those that include the whole dense library parse it once.
if(RESIDUA_BUILD_TESTS)
  target_precompile_headers(line_fit PRIVATE <iostream> <random> <residua/residua.hpp>)
  get_directory_property(programs BUILDSYSTEM_TARGETS)
  list(REMOVE_ITEM programs bundle_adjustment fit_file line_fit pose_graph)
  foreach(name IN LISTS programs)
    target_precompile_headers(${name} REUSE_FROM line_fit)
  endforeach()
endif()

# The tests in tests/files run fit_file as its users do.
if(TARGET test_files AND NOT CMAKE_CROSSCOMPILING)
  target_compile_definitions(test_files PRIVATE "RESIDUA_FIT_FILE=\"$<TARGET_FILE:fit_file>\"")
  add_dependencies(test_files fit_file)
endif()
