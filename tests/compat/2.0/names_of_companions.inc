/* What nntrain_mpi.h nntrain_gpu.h declared in this release. Written by `make freeze`. */
/* clang-format off */
FUNCTION(nnt_mpi_group, nnt_group *, (MPI_Comm communicator, nnt_error *err));
FUNCTION(nnt_mpi_agree, nnt_status, (nnt_group *group, nnt_error *err));
FUNCTION(nnt_group_free, void, (nnt_group *group));
TYPE(nnt_gpu_info);
MEMBER(nnt_gpu_info, id, id, char, [16]);
MEMBER(nnt_gpu_info, name, id, char, [128]);
MEMBER(nnt_gpu_info, platform, name, char, [128]);
MEMBER(nnt_gpu_info, is_gpu, platform, int, );
MEMBER(nnt_gpu_info, doubles, is_gpu, int, );
MEMBER(nnt_gpu_info, units, doubles, int, );
MEMBER(nnt_gpu_info, memory, units, double, );
FUNCTION(nnt_gpu_list, size_t, (nnt_gpu_info *infos, size_t capacity));
FUNCTION(nnt_gpu_open, nnt_device *, (const char *name, nnt_error *err));
FUNCTION(nnt_gpu_from_opencl, nnt_device *, (void *queue, nnt_error *err));
FUNCTION(nnt_gpu_from_cuda, nnt_device *, (void *stream, nnt_error *err));
FUNCTION(nnt_device_free, void, (nnt_device *device));
