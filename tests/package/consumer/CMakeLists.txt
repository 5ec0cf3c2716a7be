# A user's project. It sets no language standard and finds no dependency of Residua's.
cmake_minimum_required(VERSION 4.4)
project(consumer LANGUAGES CXX)

set(flags_before "${CMAKE_BUILD_TYPE} ${CMAKE_CXX_FLAGS}")

if(FROM_REPOSITORY)
  include(FetchContent)
  FetchContent_Declare(residua GIT_REPOSITORY "${FROM_REPOSITORY}" GIT_TAG ${FROM_COMMIT})
  FetchContent_MakeAvailable(residua)
elseif(FROM_FOLDER)
  add_subdirectory("${FROM_FOLDER}" residua)
else()
  find_package(residua 0.1 REQUIRED)
  find_package(residua REQUIRED)  # as a second dependency of the project would
endif()

if(NOT flags_before STREQUAL "${CMAKE_BUILD_TYPE} ${CMAKE_CXX_FLAGS}")
  message(FATAL_ERROR "Residua changed the consumer's build type or flags.")
endif()

add_executable(fit fit.cpp)
target_link_libraries(fit PRIVATE residua::residua)

if(EXPECT_OPENMP)
  add_executable(threads threads.cpp)
  target_link_libraries(threads PRIVATE residua::openmp)
endif()

if(WITH_CHOLMOD AND TARGET residua::cholmod)
  find_package(Threads REQUIRED)
  add_executable(cholmod cholmod.cpp)
  target_link_libraries(cholmod PRIVATE residua::cholmod Threads::Threads)
endif()
