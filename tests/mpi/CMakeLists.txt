# The tests run on 2 and on 3 ranks of this machine, and the program in the manual on 2.

if(NOT TARGET residua::mpi OR NOT MPIEXEC_EXECUTABLE OR CMAKE_CROSSCOMPILING)
  residua_skip_test(mpi "MPI was not found (on Debian, libopenmpi-dev and openmpi-bin)")
  return()
endif()

find_package(Threads REQUIRED)
residua_add_program(test_mpi SOURCES curve_fit.cpp)
target_link_libraries(test_mpi PRIVATE residua::mpi Threads::Threads)
target_compile_options(test_mpi PRIVATE -UNDEBUG "$<$<AND:${residua_gnu_like},$<NOT:$<CONFIG:Debug>>>:-O1>")

set(page "${PROJECT_SOURCE_DIR}/docs/parallel.md")
set(snippet "${CMAKE_CURRENT_BINARY_DIR}/manual.cpp")
add_custom_command(OUTPUT "${snippet}" DEPENDS "${page}" "${PROJECT_SOURCE_DIR}/cmake/Snippets.cmake" VERBATIM
                   COMMAND "${CMAKE_COMMAND}" -DMPI=ON "-DPAGES=${page}" "-DOUTPUT=${snippet}"
                           -P "${PROJECT_SOURCE_DIR}/cmake/Snippets.cmake")
residua_add_program(test_mpi_manual SOURCES "${snippet}")
target_link_libraries(test_mpi_manual PRIVATE residua::mpi)
target_compile_options(test_mpi_manual PRIVATE "$<${residua_gnu_like}:-O0>")

execute_process(COMMAND "${MPIEXEC_EXECUTABLE}" --version OUTPUT_VARIABLE launcher ERROR_QUIET)
execute_process(COMMAND id -u OUTPUT_VARIABLE user OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
set(flags "")
if(launcher MATCHES "Open MPI|OpenRTE")
  # Shared memory and loopback alone.
  set(flags --oversubscribe --host localhost --mca pml ob1 --mca btl self,vader --mca oob_tcp_if_include lo)
  if(user STREQUAL "0")
    list(APPEND flags --allow-run-as-root)
  endif()
endif()

foreach(ranks 2 3)
  add_test(NAME mpi.${ranks}_ranks
           COMMAND "${MPIEXEC_EXECUTABLE}" ${flags} ${MPIEXEC_NUMPROC_FLAG} ${ranks} $<TARGET_FILE:test_mpi>)
  set_tests_properties(mpi.${ranks}_ranks PROPERTIES TIMEOUT 120 PROCESSORS ${ranks})
endforeach()

add_test(NAME mpi.no_threads
         COMMAND "${MPIEXEC_EXECUTABLE}" ${flags} ${MPIEXEC_NUMPROC_FLAG} 2 $<TARGET_FILE:test_mpi> single)

add_test(NAME mpi.manual
         COMMAND "${MPIEXEC_EXECUTABLE}" ${flags} ${MPIEXEC_NUMPROC_FLAG} 2 $<TARGET_FILE:test_mpi_manual>)
set_tests_properties(mpi.no_threads mpi.manual PROPERTIES TIMEOUT 120 PROCESSORS 2)
