# The pinned dependencies, used when RESIDUA_FETCH_DEPENDENCIES is on and the system has none.

set(residua_eigen_url https://gitlab.com/libeigen/eigen/-/archive/3.4.0/eigen-3.4.0.tar.gz)
set(residua_eigen_sha256 8586084f71f9bde545ee7fa6d00288b264a2b7ac3607b974e54d13e7162c1c72)
set(residua_xsimd_url https://github.com/xtensor-stack/xsimd/archive/refs/tags/14.0.0.tar.gz)
set(residua_xsimd_sha256 17de0236954955c10c09d6938d4c5f3a3b92d31be5dadd1d5d09fc1b15490dce)
set(residua_catch2_url https://github.com/catchorg/Catch2/archive/refs/tags/v2.13.10.tar.gz)
set(residua_catch2_sha256 d54a712b7b1d7708bc7a819a8e6e47b2fde9536f487b89ccbca295072a7d9943)

# Sets residua_fetched_<name> to the unpacked sources of `name`, or to nothing if fetching is off or the download
# fails. FETCHCONTENT_SOURCE_DIR_<NAME> names a copy to use instead.
function(residua_fetch name)
  set(residua_fetched_${name} "" PARENT_SCOPE)
  if(NOT RESIDUA_FETCH_DEPENDENCIES)
    return()
  endif()
  include(FetchContent)

  # FetchContent ends the configuration when a download fails, and Residua can do without xsimd. So download first.
  set(archive "${FETCHCONTENT_BASE_DIR}/${name}-${residua_${name}_sha256}.tar.gz")
  string(TOUPPER ${name} upper_name)
  if(NOT FETCHCONTENT_SOURCE_DIR_${upper_name} AND NOT EXISTS "${archive}")
    if(FETCHCONTENT_FULLY_DISCONNECTED)
      return()
    endif()
    message(STATUS "Residua: downloading ${residua_${name}_url}")
    file(DOWNLOAD "${residua_${name}_url}" "${archive}.part" TLS_VERIFY ON INACTIVITY_TIMEOUT 30 STATUS status)
    list(POP_FRONT status code reason)
    if(NOT code EQUAL 0)
      message(STATUS "Residua: the download failed: ${reason}")
      return()
    endif()
    file(SHA256 "${archive}.part" sha256)
    if(NOT sha256 STREQUAL residua_${name}_sha256)
      message(STATUS "Residua: the download is not used: its SHA-256 is ${sha256}, not ${residua_${name}_sha256}")
      return()
    endif()
    file(RENAME "${archive}.part" "${archive}")
  endif()

  # Only headers are wanted. A SOURCE_SUBDIR that does not exist keeps out the project's own options and targets.
  FetchContent_Declare(${name} URL "${archive}" SOURCE_SUBDIR headers-only)
  FetchContent_MakeAvailable(${name})
  FetchContent_GetProperties(${name} SOURCE_DIR sources)
  set(residua_fetched_${name} "${sources}" PARENT_SCOPE)
endfunction()
