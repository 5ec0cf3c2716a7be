# One program, run on 2 and on 3 ranks of this machine.

if(NOT TARGET residua::mpi OR NOT MPIEXEC_EXECUTABLE OR CMAKE_CROSSCOMPILING)
  residua_skip_test(mpi "MPI was not found (on Debian, libopenmpi-dev and openmpi-bin)")
  return()
endif()

residua_add_program(test_mpi SOURCES curve_fit.cpp)
target_link_libraries(test_mpi PRIVATE residua::mpi)
target_compile_options(test_mpi PRIVATE -UNDEBUG "$<$<AND:${residua_gnu_like},$<NOT:$<CONFIG:Debug>>>:-O1>")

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
