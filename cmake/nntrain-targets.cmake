# The targets for the headers in nntrain_INCLUDE_DIR, whether installed or in the source tree.
#
# Nothing is searched for on a companion's behalf: the target names MPI's, OpenCL's or CUDA's, and the user's project,
# or nntrain's package for a component, finds those.
if(TARGET nntrain::nntrain)
  return()
endif()

foreach(nntrain_target nntrain mpi opencl cuda)
  add_library(nntrain::${nntrain_target} INTERFACE IMPORTED GLOBAL)
endforeach()

target_include_directories(nntrain::nntrain INTERFACE "${nntrain_INCLUDE_DIR}")
if(UNIX)
  target_link_libraries(nntrain::nntrain INTERFACE m -pthread)
endif()

target_link_libraries(nntrain::mpi INTERFACE nntrain::nntrain MPI::MPI_C)

target_compile_definitions(nntrain::opencl INTERFACE NNTRAIN_OPENCL)
target_link_libraries(nntrain::opencl INTERFACE nntrain::nntrain OpenCL::OpenCL)

# CMake's CUDA::nvrtc may bring the driver's library, without which the program would not start, so only its file is named.
target_compile_definitions(nntrain::cuda INTERFACE NNTRAIN_CUDA)
target_link_libraries(nntrain::cuda INTERFACE nntrain::nntrain CUDA::cudart CUDA::cublas CUDA::cusolver
                      "$<TARGET_LINKER_FILE:CUDA::nvrtc>")
