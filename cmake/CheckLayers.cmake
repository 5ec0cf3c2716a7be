# Script: passes if each folder of ROOT (include/residua) includes only from itself and the folders before it here.
cmake_minimum_required(VERSION 4.4)

set(layers core simd diff algebra model problem statistics iteration solvers linear streams prediction fit models batch
           joint procedures geometry sparse mpi cuda)

# The place of a header's folder in `layers`, or -1.
function(layer_of header result)
  string(REGEX REPLACE "/.*" "" folder "${header}")
  list(FIND layers "${folder}" place)
  set(${result} ${place} PARENT_SCOPE)
endfunction()

file(GLOB_RECURSE headers RELATIVE "${ROOT}" "${ROOT}/*")
list(FILTER headers INCLUDE REGEX "/")  # the headers at the top gather the folders, and may include any
if(NOT headers)
  message(FATAL_ERROR "No headers in the folders of ${ROOT}")
endif()

foreach(header IN LISTS headers)
  layer_of("${header}" own)
  if(own EQUAL -1)
    message(SEND_ERROR "The folder of ${header} is not listed in ${CMAKE_CURRENT_LIST_FILE}")
    continue()
  endif()
  cmake_path(GET header PARENT_PATH folder)
  file(STRINGS "${ROOT}/${header}" lines REGEX "^ *# *include")
  foreach(line IN LISTS lines)
    if(line MATCHES "[<\"]residua/([^>\"]+)")
      cmake_path(SET included NORMALIZE "${CMAKE_MATCH_1}")
    elseif(line MATCHES "include *\"([^\"]+)\"")
      cmake_path(SET included NORMALIZE "${folder}/${CMAKE_MATCH_1}")
    else()
      continue()
    endif()
    layer_of("${included}" other)
    if(other EQUAL -1 OR other GREATER own)
      message(SEND_ERROR "${header} includes ${included}, which is not in its own or an earlier folder")
    endif()
  endforeach()
endforeach()
