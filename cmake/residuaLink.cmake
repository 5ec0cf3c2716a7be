# How a target gets Residua's dependencies. The source tree and the installed package share these functions, so the
# choice is always made on the machine that compiles.

# Gives `target` a folder of someone else's headers.
function(residua_link_headers target folder)
  # BUILD_INTERFACE keeps this machine's paths out of an export, and does nothing on an imported target.
  target_include_directories(${target} SYSTEM INTERFACE "$<BUILD_INTERFACE:${folder}>")
endfunction()

# Links `target` to `library`, the target of `package`, if there is one. Test for it with if(TARGET library).
function(residua_link_package target package library)
  if(NOT TARGET ${library})
    # No version: no one request accepts both Eigen 3.4.0 and Eigen 5. The headers check it.
    find_package(${package} CONFIG QUIET)
  endif()
  if(NOT TARGET ${library})
    return()
  endif()

  get_target_property(needs ${library} INTERFACE_LINK_LIBRARIES)
  if(needs STREQUAL "xtl" AND NOT TARGET xtl)
    # Debian's xsimd target links xtl without defining it, which would reach the linker as -lxtl.
    get_target_property(folders ${library} INTERFACE_INCLUDE_DIRECTORIES)
    residua_link_headers(${target} "${folders}")
  else()
    target_link_libraries(${target} INTERFACE $<BUILD_INTERFACE:${library}>)
  endif()
endfunction()

# Links `target` to the machine's xsimd, and sets `result` to whether there is one that Residua can use.
function(residua_link_xsimd target result)
  set(oldest 8)  # as in core/target.hpp
  if(NOT TARGET xsimd)
    find_package(xsimd CONFIG QUIET)
  endif()
  set(${result} FALSE PARENT_SCOPE)
  if(xsimd_VERSION AND xsimd_VERSION VERSION_LESS oldest)
    message(STATUS "Residua: xsimd ${xsimd_VERSION} is not used, since it is older than version ${oldest}")
  elseif(TARGET xsimd)
    residua_link_package(${target} xsimd xsimd)
    set(${result} TRUE PARENT_SCOPE)
  endif()
endfunction()

# Defines the interface target `name`, Residua with threads, if the compiler has OpenMP. The other arguments go to
# add_library.
function(residua_add_openmp name)
  if(NOT TARGET OpenMP::OpenMP_CXX AND CMAKE_CXX_COMPILER_LOADED)
    find_package(OpenMP QUIET COMPONENTS CXX)
  endif()
  if(TARGET OpenMP::OpenMP_CXX)
    add_library(${name} INTERFACE ${ARGN})
    target_link_libraries(${name} INTERFACE residua::residua OpenMP::OpenMP_CXX)
    # Otherwise OpenMP makes Eigen's own products start threads.
    target_compile_definitions(${name} INTERFACE EIGEN_DONT_PARALLELIZE)
  endif()
endfunction()

# Defines the interface target `name`, Residua with CHOLMOD's orderings for sparse problems, if CHOLMOD is installed.
function(residua_add_cholmod name)
  find_path(RESIDUA_CHOLMOD_INCLUDE_DIR cholmod.h PATH_SUFFIXES suitesparse)
  find_library(RESIDUA_CHOLMOD_LIBRARY cholmod)
  mark_as_advanced(RESIDUA_CHOLMOD_INCLUDE_DIR RESIDUA_CHOLMOD_LIBRARY)
  # A static CHOLMOD would need the rest of SuiteSparse and a BLAS.
  if(RESIDUA_CHOLMOD_INCLUDE_DIR AND RESIDUA_CHOLMOD_LIBRARY AND NOT RESIDUA_CHOLMOD_LIBRARY MATCHES "\\.a$")
    add_library(${name} INTERFACE ${ARGN})
    residua_link_headers(${name} "${RESIDUA_CHOLMOD_INCLUDE_DIR}")
    target_link_libraries(${name} INTERFACE residua::residua "${RESIDUA_CHOLMOD_LIBRARY}")
    target_compile_definitions(${name} INTERFACE RESIDUA_HAS_CHOLMOD)
  endif()
endfunction()

# Defines the interface target `name`, Residua with MPI, if MPI has been found. It is not looked for here: that would
# cache a choice of MPI before a project has made its own.
function(residua_add_mpi name)
  if(TARGET MPI::MPI_CXX AND NOT TARGET ${name})
    add_library(${name} INTERFACE ${ARGN})
    target_link_libraries(${name} INTERFACE residua::residua MPI::MPI_CXX)
  endif()
endfunction()
