# A user's project. It fetches nntrain where REPOSITORY is given, and else finds it installed.
cmake_minimum_required(VERSION 3.18)
project(consumer C)

if(REPOSITORY)
  include(FetchContent)
  FetchContent_Declare(nntrain GIT_REPOSITORY "${REPOSITORY}" GIT_TAG release)
  FetchContent_MakeAvailable(nntrain)
else()
  find_package(nntrain ${WANTED} REQUIRED COMPONENTS ${COMPONENTS})
endif()

add_executable(app switches.c)
target_compile_definitions(app PRIVATE NNTRAIN_IMPLEMENTATION)
target_link_libraries(app PRIVATE nntrain::nntrain)

if(COMPONENTS)
  add_executable(companions companions.c)
  target_link_libraries(companions PRIVATE nntrain::mpi nntrain::opencl)
endif()
