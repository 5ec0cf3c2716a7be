# Installs the headers, the CMake package and the pkg-config file. None needs a build, and the prefix may be moved.

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(package_dir "${CMAKE_INSTALL_DATADIR}/cmake/residua")
set(pkgconfig_dir "${CMAKE_INSTALL_DATADIR}/pkgconfig")

install(DIRECTORY include/residua TYPE INCLUDE)
install(FILES LICENSE DESTINATION "${CMAKE_INSTALL_DATADIR}/doc/residua")
install(TARGETS residua EXPORT residuaTargets INCLUDES DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}")
install(EXPORT residuaTargets NAMESPACE residua:: DESTINATION "${package_dir}")

# A dependency that had to be fetched is installed too, or the package would be unusable on this very machine. Each
# has a folder of its own, where it shadows no other copy.
set(bundle residua-dependencies)
set(bundle_dir "${CMAKE_INSTALL_INCLUDEDIR}/${bundle}")
set(pkgconfig_requires eigen3)
set(pkgconfig_flags "")
if(residua_fetched_eigen)
  file(GLOB licences "${residua_fetched_eigen}/COPYING*")
  install(DIRECTORY "${residua_fetched_eigen}/Eigen" DESTINATION "${bundle_dir}/eigen")
  install(FILES ${licences} DESTINATION "${bundle_dir}/eigen")
  set(pkgconfig_requires "")
  string(APPEND pkgconfig_flags " -isystem \${includedir}/${bundle}/eigen")
endif()
if(residua_fetched_xsimd)
  install(DIRECTORY "${residua_fetched_xsimd}/include/xsimd" DESTINATION "${bundle_dir}/xsimd")
  install(FILES "${residua_fetched_xsimd}/LICENSE" DESTINATION "${bundle_dir}/xsimd" OPTIONAL)
  string(APPEND pkgconfig_flags " -isystem \${includedir}/${bundle}/xsimd")
elseif(residua_found_xsimd)
  # pkg-config has no optional requirement, but a compiler ignores a folder that is not there.
  get_target_property(folders xsimd INTERFACE_INCLUDE_DIRECTORIES)
  foreach(folder IN LISTS folders)
    if(IS_ABSOLUTE "${folder}" AND NOT folder IN_LIST CMAKE_CXX_IMPLICIT_INCLUDE_DIRECTORIES)
      string(APPEND pkgconfig_flags " -isystem \"${folder}\"")
    endif()
  endforeach()
endif()

configure_package_config_file(cmake/residuaConfig.cmake.in residuaConfig.cmake
                              INSTALL_DESTINATION "${package_dir}" PATH_VARS bundle_dir NO_SET_AND_CHECK_MACRO)
write_basic_package_version_file(residuaConfigVersion.cmake COMPATIBILITY SameMinorVersion ARCH_INDEPENDENT)
install(FILES "${PROJECT_BINARY_DIR}/residuaConfig.cmake" "${PROJECT_BINARY_DIR}/residuaConfigVersion.cmake"
              cmake/residuaLink.cmake
        DESTINATION "${package_dir}")

cmake_path(RELATIVE_PATH CMAKE_INSTALL_FULL_INCLUDEDIR BASE_DIRECTORY "${CMAKE_INSTALL_FULL_DATADIR}/pkgconfig"
           OUTPUT_VARIABLE pkgconfig_to_include)
configure_file(cmake/residua.pc.in residua.pc @ONLY)
install(FILES "${PROJECT_BINARY_DIR}/residua.pc" DESTINATION "${pkgconfig_dir}")
