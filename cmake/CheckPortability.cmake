# Script: passes if, among the headers of ROOT (include/residua),
#   only core/compiler.hpp names a compiler or one of its extensions,
#   no name is one that a macro of Qt or Windows would replace,
#   only core/parallel.hpp uses OpenMP, whose constructs no exception may leave, and
#   all code that may depend on the build is in the namespace that is named after it (see core/target.hpp).
cmake_minimum_required(VERSION 4.4)

set(extension "gnu::|clang::|msvc::|__attribute|__declspec|__builtin|__restrict|__int128|__typeof|__asm|[^a-z_]asm[ (]"
              "_Pragma|__pragma|# *pragma +(GCC|clang|unroll)|__GNUC__|__clang__|_MSC_VER")
list(JOIN extension "|" extension)

# The macros of Qt, and those of <windows.h> that are ordinary words. min and max are dealt with in core/compiler.hpp.
set(foreign_macros emit slots signals foreach forever
                   near far small hyper interface pascal cdecl
                   IN OUT OPTIONAL CONST VOID NEAR FAR ERROR DELETE IGNORE INFINITE ABSOLUTE RELATIVE DIFFERENCE Yield)
list(JOIN foreign_macros "|" foreign_macros)

# A header whose public part is only concepts, options and results may open `namespace residua` itself, and says so.
set(shared_remark "  // outside RESIDUA_TARGET: see core/target.hpp")

file(GLOB_RECURSE headers RELATIVE "${ROOT}" "${ROOT}/*")
if(NOT headers)
  message(FATAL_ERROR "No headers in ${ROOT}")
endif()

foreach(header IN LISTS headers)
  file(READ "${ROOT}/${header}" text)
  string(REGEX REPLACE "//[^\n]*" "" code "${text}")
  string(REGEX REPLACE "\"[^\"\n]*\"" "" names "${code}")
  if(names MATCHES "[^A-Za-z0-9_](${foreign_macros})[^A-Za-z0-9_]")
    message(SEND_ERROR "${header} has the name `${CMAKE_MATCH_1}`, which is a macro of Qt or Windows: choose another")
  endif()
  if(header MATCHES "^core/(compiler|target)\\.hpp$")
    continue()
  endif()

  if(code MATCHES "${extension}")
    message(SEND_ERROR "${header} has `${CMAKE_MATCH_0}`: use a macro of core/compiler.hpp, or add one")
  endif()
  if(code MATCHES "pragma +omp|_OPENMP" AND NOT header STREQUAL "core/parallel.hpp")
    message(SEND_ERROR "${header} has `${CMAKE_MATCH_0}`: use a function of core/parallel.hpp, or add one")
  endif()

  # Includes have no cycles, so a header that starts with another of the library's has reached core/target.hpp.
  string(FIND "${code}" "\nnamespace " opening)
  string(SUBSTRING "${code}" 0 ${opening} preamble)
  string(REPLACE "residua/core/compiler.hpp" "" preamble "${preamble}")
  if(NOT preamble MATCHES "#include \"residua/")
    message(SEND_ERROR "${header} must include residua/core/target.hpp before it opens a namespace")
  endif()
  if(code MATCHES "\nnamespace residua {" AND NOT text MATCHES "\nnamespace residua {${shared_remark}\n")
    message(SEND_ERROR "${header} must open `namespace residua::RESIDUA_TARGET`, unless it has only options and "
                       "results and opens `namespace residua {${shared_remark}`")
  endif()
endforeach()
