# Interface targets for the headers; as the top project, also the command line and a package to install.
cmake_minimum_required(VERSION 3.18)

file(STRINGS nntrain.h nntrain_version REGEX "^#define NNT_VERSION \"")
string(REGEX MATCH "[0-9]+\\.[0-9]+\\.[0-9]+" nntrain_version "${nntrain_version}")
project(nntrain VERSION ${nntrain_version} LANGUAGES C)

string(COMPARE EQUAL "${CMAKE_SOURCE_DIR}" "${PROJECT_SOURCE_DIR}" nntrain_is_top)
option(NNTRAIN_CLI "Build the command line" ${nntrain_is_top})
option(NNTRAIN_INSTALL "Install the headers and the package" ${nntrain_is_top})

set(nntrain_INCLUDE_DIR "${PROJECT_SOURCE_DIR}")
include(cmake/nntrain-targets.cmake)

if(NNTRAIN_CLI)
  if(nntrain_is_top AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
    set(CMAKE_BUILD_TYPE Release)
  endif()
  file(GLOB nntrain_cli_sources CONFIGURE_DEPENDS cli/*.c)
  add_executable(nntrain_cli ${nntrain_cli_sources})
  set_target_properties(nntrain_cli PROPERTIES OUTPUT_NAME nntrain)
  target_link_libraries(nntrain_cli PRIVATE nntrain::nntrain)
endif()

if(NNTRAIN_INSTALL)
  include(CMakePackageConfigHelpers)
  include(GNUInstallDirs)
  set(nntrain_package "${CMAKE_INSTALL_DATADIR}/cmake/nntrain")
  configure_package_config_file(cmake/nntrain-config.cmake.in nntrain-config.cmake
                                INSTALL_DESTINATION "${nntrain_package}" PATH_VARS CMAKE_INSTALL_INCLUDEDIR)
  # Programs that ask for an earlier release keep working.
  write_basic_package_version_file(nntrain-config-version.cmake COMPATIBILITY AnyNewerVersion ARCH_INDEPENDENT)

  # Relative, since the prefix may yet change at `cmake --install`.
  file(RELATIVE_PATH PC_INCLUDE "${CMAKE_INSTALL_FULL_DATADIR}/pkgconfig" "${CMAKE_INSTALL_FULL_INCLUDEDIR}")
  string(REPLACE " " "\\ " PC_INCLUDE "${PC_INCLUDE}")
  set(PC_INCLUDE "\${pcfiledir}/${PC_INCLUDE}")
  configure_file(cmake/nntrain.pc.in nntrain.pc @ONLY)

  install(FILES nntrain.h nntrain_mpi.h nntrain_gpu.h TYPE INCLUDE)
  install(FILES cmake/nntrain-targets.cmake "${PROJECT_BINARY_DIR}/nntrain-config.cmake"
                "${PROJECT_BINARY_DIR}/nntrain-config-version.cmake" DESTINATION "${nntrain_package}")
  install(FILES "${PROJECT_BINARY_DIR}/nntrain.pc" DESTINATION "${CMAKE_INSTALL_DATADIR}/pkgconfig")
  if(NNTRAIN_CLI)
    install(TARGETS nntrain_cli)
  endif()
endif()
