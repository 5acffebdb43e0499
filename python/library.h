/* What the Python package needs beside nntrain.h. It reads the declarations of both. */

/* Training runs on a thread of its own, and leaves its progress here without calling Python. */
typedef struct binding_watch {
    nnt_progress progress;
    int stop;
} binding_watch;

int binding_callback(const nnt_progress *progress, void *watch);

/* Each fails in a build without that option. The communicator is given as Fortran's handle, which all MPIs share. */
nnt_device *binding_open_device(const char *name, nnt_error *err);
nnt_group *binding_open_group(int communicator, nnt_error *err);
void binding_close(nnt_device *device, nnt_group *group);
