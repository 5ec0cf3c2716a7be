# Each file here is a program, and a test that runs it. The test has no arguments unless the file has a line
#   // Try: name DATA/some/file
# where DATA stands for RESIDUA_DATA_DIR.

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${sources})

foreach(source IN LISTS sources)
  cmake_path(GET source STEM name)
  residua_add_program(${name} SOURCES "${source}")

  file(STRINGS "${source}" try_line REGEX "^///? Try: ${name} " LIMIT_COUNT 1)
  string(REGEX REPLACE "^///? Try: ${name} " "" command_line "${try_line}")
  separate_arguments(arguments UNIX_COMMAND "${command_line}")

  if(arguments MATCHES "(^|;)DATA/" AND NOT IS_DIRECTORY "${RESIDUA_DATA_DIR}")
    residua_skip_test(example.${name} "it reads a file from RESIDUA_DATA_DIR")
  else()
    list(TRANSFORM arguments REPLACE "^DATA/" "${RESIDUA_DATA_DIR}/")
    add_test(NAME example.${name} COMMAND ${name} ${arguments})
  endif()
endforeach()

foreach(name IN ITEMS bundle_adjustment pose_graph)
  target_link_libraries(${name} PRIVATE $<TARGET_NAME_IF_EXISTS:residua::cholmod>)
endforeach()
