# Script: passes if COMPILER, given INCLUDE_FOLDERS, refuses SOURCE with an error that holds the text of the file's
# first line, `// error: TEXT`.
cmake_minimum_required(VERSION 3.21)

file(READ "${SOURCE}" code)
if(NOT code MATCHES "^// error: ([^\r\n]+)")
  message(FATAL_ERROR "${SOURCE} must start with `// error: TEXT`.")
endif()
set(expected "${CMAKE_MATCH_1}")

list(REMOVE_ITEM INCLUDE_FOLDERS "")
list(TRANSFORM INCLUDE_FOLDERS PREPEND -I OUTPUT_VARIABLE include_flags)
set(ENV{LC_ALL} C)
execute_process(COMMAND "${COMPILER}" -std=c++20 -fsyntax-only ${include_flags} "${SOURCE}"
                RESULT_VARIABLE status OUTPUT_VARIABLE output ERROR_VARIABLE output)
if(status EQUAL 0)
  message(FATAL_ERROR "${SOURCE} compiled, and should not.")
endif()

# Compilers also quote source lines, where the text would prove nothing.
string(REGEX MATCHALL "error: [^\n]*" errors "${output}")
string(FIND "${errors}" "${expected}" position)
if(position EQUAL -1)
  message(NOTICE "${output}")
  message(FATAL_ERROR "No error says: ${expected}")
endif()
