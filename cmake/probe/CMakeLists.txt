# Prints "missing: PACKAGE" for each of PACKAGES that CMake cannot find, so the scripts install only what is lacking.
cmake_minimum_required(VERSION 4.4)
project(residua_probe LANGUAGES CXX)

foreach(package IN LISTS PACKAGES)
  find_package(${package} CONFIG QUIET)
  if(NOT ${package}_FOUND)
    message(STATUS "missing: ${package}")
  endif()
endforeach()
