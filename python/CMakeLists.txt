# The shared library and the command line of the Python package. pyproject.toml runs this.
cmake_minimum_required(VERSION 3.18)
project(nntrain_python LANGUAGES C)

option(NNTRAIN_CUDA "Train on CUDA devices" OFF)
option(NNTRAIN_OPENCL "Train on OpenCL devices" OFF)
option(NNTRAIN_MPI "Train over an mpi4py communicator" OFF)

get_filename_component(nntrain_INCLUDE_DIR "${PROJECT_SOURCE_DIR}" DIRECTORY)
include("${nntrain_INCLUDE_DIR}/cmake/nntrain-targets.cmake")

# As `make` does, so that both give the same models.
string(REPLACE "-O3" "-O2" CMAKE_C_FLAGS_RELEASE "${CMAKE_C_FLAGS_RELEASE}")
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_WINDOWS_EXPORT_ALL_SYMBOLS ON)
set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON)

add_library(implementation OBJECT library.c)
target_link_libraries(implementation PUBLIC nntrain::nntrain)
if(NNTRAIN_CUDA)
  find_package(CUDAToolkit REQUIRED)
  target_link_libraries(implementation PUBLIC nntrain::cuda)
endif()
if(NNTRAIN_OPENCL)
  find_package(OpenCL REQUIRED)
  target_link_libraries(implementation PUBLIC nntrain::opencl)
endif()
if(NNTRAIN_MPI)
  find_package(MPI REQUIRED COMPONENTS C)
  target_compile_definitions(implementation PRIVATE WITH_MPI)
  target_link_libraries(implementation PUBLIC nntrain::mpi)
endif()

add_library(shared MODULE)
set_target_properties(shared PROPERTIES OUTPUT_NAME libnntrain PREFIX "" SUFFIX ".so")
target_link_libraries(shared PRIVATE implementation)

file(GLOB cli_sources "${nntrain_INCLUDE_DIR}/cli/*.c")
list(FILTER cli_sources EXCLUDE REGEX "/library\\.c$")
add_executable(nntrain ${cli_sources})
target_link_libraries(nntrain PRIVATE implementation)

install(TARGETS shared DESTINATION nntrain)
install(FILES "${nntrain_INCLUDE_DIR}/nntrain.h" library.h DESTINATION nntrain)
install(TARGETS nntrain DESTINATION "${SKBUILD_SCRIPTS_DIR}")
