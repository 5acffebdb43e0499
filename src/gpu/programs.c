/* The kernels' text, and how it is put together. */
#include "gpu/programs.h"

/* The packer puts a file's lines in the place of this. */
#define NNTI_LINES_OF(path) path,

/* clang-format off */
static const char *const nnti_shared_text[] = {
    NNTI_LINES_OF("gpu/kernels/shared.h")
    NULL};
static const char *const nnti_dialect_text[] = {
    NNTI_LINES_OF("gpu/kernels/dialect.cl")
    NULL};
static const char *const nnti_net_text[] = {
    NNTI_LINES_OF("gpu/kernels/net.cl")
    NULL};
static const char *const nnti_elementwise_text[] = {
    NNTI_LINES_OF("gpu/kernels/elementwise.cl")
    NULL};
static const char *const nnti_passes_text[] = {
    NNTI_LINES_OF("gpu/kernels/passes.cl")
    NULL};
static const char *const nnti_online_text[] = {
    NNTI_LINES_OF("gpu/kernels/online.cl")
    NULL};
static const char *const nnti_small_text[] = {
    NNTI_LINES_OF("gpu/kernels/small.cl")
    NULL};
static const char *const nnti_tile_text[] = {
    NNTI_LINES_OF("gpu/kernels/tile.cl")
    NULL};
static const char *const nnti_member_text[] = {
    NNTI_LINES_OF("gpu/kernels/member.cl")
    NULL};
static const char *const nnti_population_text[] = {
    NNTI_LINES_OF("gpu/kernels/population.cl")
    NULL};
static const char *const nnti_system_text[] = {
    NNTI_LINES_OF("gpu/kernels/system.cl")
    NULL};
static const char *const nnti_vectors_text[] = {
    NNTI_LINES_OF("gpu/kernels/vectors.cl")
    NULL};
static const char *const nnti_frames_text[] = {
    NNTI_LINES_OF("gpu/kernels/frames.cl")
    NULL};
static const char *const nnti_streams_text[] = {
    NNTI_LINES_OF("gpu/kernels/streams.cl")
    NULL};
static const char *const nnti_tangents_text[] = {
    NNTI_LINES_OF("gpu/kernels/tangents.cl")
    NULL};
static const char *const nnti_factor_text[] = {
    NNTI_LINES_OF("gpu/kernels/factor.cl")
    NULL};
static const char *const nnti_kalman_text[] = {
    NNTI_LINES_OF("gpu/kernels/kalman.cl")
    NULL};
static const char *const nnti_covariance_text[] = {
    NNTI_LINES_OF("gpu/kernels/covariance.cl")
    NULL};
static const char *const nnti_algebra_text[] = {
    NNTI_LINES_OF("gpu/kernels/algebra.cl")
    NULL};
static const char *const nnti_product_text[] = {
    NNTI_LINES_OF("gpu/kernels/product.cl")
    NULL};
/* clang-format on */

#define NNTI_KERNEL_ROW(name, program, buffers, arguments)                                                             \
    {#name, NNTI_##program, buffers, sizeof(nnti_gpu_##arguments)},

NNTI_FN nnti_kernel_row nnti_kernel_at(size_t kernel) {
    static const nnti_kernel_row rows[] = {NNTI_KERNEL_LIST(NNTI_KERNEL_ROW)};
    const size_t index = nnti_min(kernel, nnti_k_product);
    nnti_kernel_row row = rows[index];
    row.program += kernel - index;
    return row;
}

/* For GPUs, from the largest; for CPUs, from the widest vectors; and one that fits anywhere. */
NNTI_FN nnti_tiling nnti_tiling_at(size_t index) {
    static const nnti_tiling tilings[NNTI_TILINGS] = {
        {128, 128, 16, 8, 2, 4, 256}, {64, 64, 16, 4, 1, 4, 256}, {64, 64, 16, 8, 2, 4, 64},  {32, 32, 32, 4, 1, 4, 64},
        {96, 128, 128, 6, 4, 16, 1},  {96, 128, 128, 6, 2, 8, 1}, {96, 128, 128, 6, 2, 4, 1}, {24, 32, 32, 6, 2, 4, 1}};
    return tilings[index];
}

NNTI_FN int nnti_tiling_fits(const nnti_driver *driver, size_t index, int precise) {
    const nnti_tiling t = nnti_tiling_at(index);
    const size_t local_bytes = (size_t)t.k * (size_t)(t.m + t.n + 4 + t.lanes) * nnti_wide_size(precise);
    const int suits = t.items > 1 ? (size_t)t.items <= driver->usual
                                  : !driver->info.is_gpu && (size_t)t.lanes <= nnti_max(driver->lanes, 4);
    return index + 1 == NNTI_TILINGS || (suits && local_bytes + 2048 <= driver->local_bytes);
}

static void nnti_add_text(nnti_buffer *source, const char *const *lines, nnt_error *err) {
    for (; *lines; lines++) nnti_buffer_add(source, *lines, strlen(*lines), err);
}

static void nnti_define_tiling(nnti_buffer *source, nnti_tiling t, int precise, nnt_error *err) {
    nnti_buffer_print(source, err, "#define TILE_M %d\n#define TILE_N %d\n#define TILE_K %d\n", t.m, t.n, t.k);
    nnti_buffer_print(source, err, "#define CELL_M %d\n#define CELL_N %d\n#define LANES %d\n#define TILE_ITEMS %d\n",
                      t.cell_m, t.cell_n,
                      t.items == 1 && nnti_wide_size(precise) == sizeof(double) ? t.lanes / 2 : t.lanes, t.items);
}

NNTI_FN char *nnti_program_source(size_t program, int variant, int doubles, nnt_error *err) {
    static const char *const *const parts[NNTI_PRODUCT + 1][7] = {
        {nnti_net_text, nnti_elementwise_text, nnti_passes_text, nnti_online_text},
        {nnti_net_text, nnti_elementwise_text, nnti_tile_text, nnti_small_text},
        {nnti_net_text, nnti_elementwise_text, nnti_tile_text, nnti_member_text, nnti_population_text},
        {nnti_net_text, nnti_elementwise_text, nnti_system_text, nnti_vectors_text},
        {nnti_net_text, nnti_elementwise_text, nnti_frames_text, nnti_streams_text},
        {nnti_net_text, nnti_elementwise_text, nnti_frames_text, nnti_tangents_text},
        {nnti_net_text, nnti_elementwise_text, nnti_frames_text, nnti_factor_text, nnti_covariance_text,
         nnti_kalman_text},
        {nnti_factor_text, nnti_algebra_text},
        {nnti_product_text}};
    const char *real = sizeof(nnti_real) == sizeof(float) ? "float" : "double";
    const int precise = variant && !nnti_has_local_variant(program);
    nnti_buffer source = {NULL, 0, 0};
    nnti_buffer_print(&source, err, "#define NNTI_REAL %s\n#define NNTI_WIDE %s\n#define NNTI_TOTAL %s\n", real,
                      precise || program == NNTI_POPULATION ? "double" : real, doubles ? "double" : real);
    nnti_buffer_print(&source, err, "#define NNTI_DOUBLES %d\n#define NNTI_EPSILON %.9g\n#define NET_IN_LOCAL %d\n",
                      doubles, (double)NNTI_EPSILON,
                      program == NNTI_SMALL || program == NNTI_POPULATION || (variant && !precise));
    if (program >= NNTI_PRODUCT) nnti_define_tiling(&source, nnti_tiling_at(program - NNTI_PRODUCT), precise, err);
    nnti_add_text(&source, nnti_dialect_text, err);
    nnti_add_text(&source, nnti_shared_text, err);
    for (const char *const *const *part = parts[nnti_min(program, NNTI_PRODUCT)]; *part; part++)
        nnti_add_text(&source, *part, err);
    if (!err->status) return source.bytes;
    nnti_free(source.bytes);
    return NULL;
}
