# The pinned dependencies, used when RESIDUA_FETCH_DEPENDENCIES is on and the system has none.

set(residua_eigen_url https://gitlab.com/libeigen/eigen/-/archive/5.0.1/eigen-5.0.1.tar.gz)
set(residua_eigen_sha256 e9c326dc8c05cd1e044c71f30f1b2e34a6161a3b6ecf445d56b53ff1669e3dec)
set(residua_xsimd_url https://github.com/xtensor-stack/xsimd/archive/14.2.0.tar.gz)
set(residua_xsimd_sha256 21e841ab684b05331e81e7f782431753a029ef7b7d9d6d3ddab837e7782a40ee)
set(residua_catch2_url https://github.com/catchorg/Catch2/archive/v3.16.0.tar.gz)
set(residua_catch2_sha256 0957cae5821b17ce07f0833aaa52b5137643a8382203221f363a8303c109af34)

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

  # Only the files are wanted here. A SOURCE_SUBDIR that does not exist keeps out the project's own options and targets.
  FetchContent_Declare(${name} URL "${archive}" SOURCE_SUBDIR headers-only)
  FetchContent_MakeAvailable(${name})
  FetchContent_GetProperties(${name} SOURCE_DIR sources)
  set(residua_fetched_${name} "${sources}" PARENT_SCOPE)
endfunction()
