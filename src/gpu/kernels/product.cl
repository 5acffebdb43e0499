/* The matrix product for OpenCL, with its activation or derivative fused.
 *
 * A group makes a tile of TILE_M by TILE_N, and takes A and B into local memory TILE_K terms at a time. The tile is cut
 * into cells of CELL_M rows by CELL_N vectors of LANES, which lie in registers. The group has exactly TILE_ITEMS
 * work-items: on a GPU one for each cell, and on a CPU one for all. */

#define JOIN(a, b) JOIN_NOW(a, b)
#define JOIN_NOW(a, b) a##b
#define LOAD JOIN(vload, LANES)
#define STORE JOIN(vstore, LANES)
typedef JOIN(NNTI_WIDE, LANES) vector;

enum {
    ACROSS = TILE_N / (CELL_N * LANES),
    CELLS = TILE_M / CELL_M * ACROSS / TILE_ITEMS,
    LD_A = TILE_M + 4,
    LD_B = TILE_N + LANES
};

/* out[k * ld_out + i] = x(i, k), and zero past the edges. `along` says that x's rows run along k. */
#define TAKE(name, SIDE, LD)                                                                                           \
    FUNCTION void name(GLOBAL const wide *RESTRICT x, int ld, int along, int count, int terms,                         \
                       LOCAL wide *RESTRICT out) {                                                                     \
        if (TILE_ITEMS == 1) {                                                                                         \
            for (int i = 0; along && i < count; i++)                                                                   \
                for (int k = 0; k < terms; k++) out[k * LD + i] = x[i * ld + k];                                       \
            for (int k = 0; !along && k < terms; k++)                                                                  \
                for (int i = 0; i < count; i++) out[k * LD + i] = x[k * ld + i];                                       \
            for (int k = 0; count < SIDE && k < terms; k++)                                                            \
                for (int i = count; i < SIDE; i++) out[k * LD + i] = 0;                                                \
            return;                                                                                                    \
        }                                                                                                              \
        _Pragma("unroll") for (int turn = 0; turn < SIDE * TILE_K / TILE_ITEMS; turn++) {                              \
            const int e = turn * TILE_ITEMS + ITEM;                                                                    \
            const int i = along ? e / TILE_K : e % SIDE, k = along ? e % TILE_K : e / SIDE;                            \
            out[k * LD + i] = i < count && k < terms ? x[along ? i * ld + k : k * ld + i] : 0;                         \
        }                                                                                                              \
    }
TAKE(take_a, TILE_M, LD_A)
TAKE(take_b, TILE_N, LD_B)

/* A cell's vectors lie ACROSS apart, so that neighbouring work-items read neighbouring ones. */
FUNCTION int column_of(int cell, int v) { return (v * ACROSS + cell % ACROSS) * LANES; }

FUNCTION void multiply(LOCAL const wide *a, LOCAL const wide *b, int cell, int terms, vector *kept) {
    vector sums[CELL_M * CELL_N];
#pragma unroll
    for (int e = 0; e < CELL_M * CELL_N; e++) sums[e] = kept[e];
#pragma unroll 4
    for (int k = 0; k < terms; k++) {
#pragma unroll
        for (int e = 0; e < CELL_M * CELL_N; e++)
            sums[e] += a[k * LD_A + cell / ACROSS * CELL_M + e / CELL_N] *
                       *(LOCAL const vector *)(b + k * LD_B + column_of(cell, e % CELL_N));
    }
#pragma unroll
    for (int e = 0; e < CELL_M * CELL_N; e++) kept[e] = sums[e];
}

FUNCTION void put(GLOBAL wide *c, vector sum, int count, int accumulate) {
    wide spill[LANES];
    if (count >= LANES) {
        STORE(accumulate ? sum + LOAD(0, c) : sum, 0, c);
        return;
    }
    STORE(sum, 0, spill);
#pragma unroll 1
    for (int i = 0; i < count; i++) c[i] = accumulate ? spill[i] + c[i] : spill[i];
}

__attribute__((reqd_work_group_size(TILE_ITEMS, 1, 1))) KERNEL
product(GLOBAL const wide *a, GLOBAL const wide *b, GLOBAL wide *c, GLOBAL const real *y, WITH(nnti_gpu_product p)) {
    LOCAL vector b_vectors[TILE_K * LD_B / LANES];
    LOCAL wide as[TILE_K * LD_A] __attribute__((aligned(16)));
    LOCAL wide *bs = (LOCAL wide *)b_vectors;
    const int across = (p.n + TILE_N - 1) / TILE_N, down = (p.m + TILE_M - 1) / TILE_M, part = GROUP / (across * down);
    const int row = GROUP % down * TILE_M, column = GROUP / down % across * TILE_N;
    const int wanted = !p.upper || column + TILE_N > row;
    const int rows = wanted ? min(p.m - row, (int)TILE_M) : 0, columns = min(p.n - column, (int)TILE_N);
    vector sums[CELLS][CELL_M * CELL_N];
    a += p.a + part * p.a_step + (p.a_transposed ? row : row * p.lda);
    b += p.b + part * p.b_step + (p.b_transposed ? column * p.ldb : column);
    for (int turn = 0; turn < CELLS; turn++) {
#pragma unroll
        for (int e = 0; e < CELL_M * CELL_N; e++) sums[turn][e] = 0;
    }
    /* Every group takes a first turn, if only of no terms: PoCL 5 miscompiles barriers that some groups pass by. */
    for (int k = 0, all = wanted ? p.k : 0; k == 0 || k < all; k += TILE_K) {
        const int terms = min(all - k, (int)TILE_K);
        take_a(a + (p.a_transposed ? k * p.lda : k), p.lda, !p.a_transposed, rows, terms, as);
        take_b(b + (p.b_transposed ? k : k * p.ldb), p.ldb, p.b_transposed, columns, terms, bs);
        BARRIER;
        for (int turn = 0; turn < CELLS; turn++) {
            const int cell = turn * TILE_ITEMS + ITEM;
            if (cell / ACROSS * CELL_M < rows) multiply(as, bs, cell, TILE_ITEMS == 1 ? terms : TILE_K, sums[turn]);
        }
        BARRIER;
    }
    REJOIN;
    c += p.c + part * p.c_step + row * p.ldc + column;
    y += p.y + row * p.ldc + column;
    for (int turn = 0; turn < CELLS; turn++) {
#pragma unroll
        for (int e = 0; e < CELL_M * CELL_N; e++) {
            const int cell = turn * TILE_ITEMS + ITEM, i = cell / ACROSS * CELL_M + e / CELL_N;
            const int j = column_of(cell, e % CELL_N);
            if (i < rows && j < columns)
                put(c + i * p.ldc + j, sums[turn][e] * (wide)p.sign, columns - j, p.accumulate);
        }
    }

    /* While the tile is in the cache. Unrolled into the cells, this would take minutes to compile. */
    BARRIER;
    for (int i = ITEM / TILE_N; i < (p.finish ? rows : 0); i += (TILE_ITEMS + TILE_N - 1) / TILE_N)
        for (int j = i * p.ldc + ITEM % TILE_N; j < i * p.ldc + columns; j += TILE_ITEMS)
            c[j] = p.finish == NNTI_ACTIVATE ? activate(p.activation, (real)c[j]) : c[j] * slope(p.activation, y[j]);
}
