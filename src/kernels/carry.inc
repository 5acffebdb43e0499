/* A step of the sensitivities of stretches that lie across the lanes. Every factor is a vector, so a square tile has
 * the fewest loads for its multiply-adds, and three by three fits sixteen registers. */

NNTI_KERNEL void NNTI_K(carry)(const nnti_carry *c) {
    const size_t tile = NNTI_CARRY_TILE, ld = c->ld, length = c->units * NNTI_LANES;
    const size_t each = nnti_round_up(c->units, tile) * NNTI_LANES;
    for (size_t w = 0; w < c->weights; w += tile) {
        const size_t *taps = c->taps + 2 * w;
        const nnti_real *deltas = c->deltas, *links = c->links;
        nnti_real *s = c->s + w * each, *after = c->scratch;
        NNTI_V sources[NNTI_CARRY_TILE];
        NNTI_UNROLL
        for (size_t j = 0; j < tile; j++) sources[j] = NNTI_LOAD(c->sources + taps[2 * j + 1]);
        for (size_t row = 0; row < each; row += tile * NNTI_LANES, deltas += tile * ld, links += (tile - 1) * length) {
            NNTI_V sum[NNTI_CARRY_TILE * NNTI_CARRY_TILE], left[NNTI_CARRY_TILE], right[NNTI_CARRY_TILE];
            NNTI_UNROLL
            for (size_t e = 0; e < tile * tile; e++)
                sum[e] = NNTI_MUL(NNTI_LOAD(deltas + e / tile * ld + taps[e % tile * 2]), sources[e % tile]);
            for (const nnti_real *before = s; before != s + length; before += NNTI_LANES, links += NNTI_LANES) {
                NNTI_UNROLL
                for (size_t j = 0; j < tile; j++) {
                    left[j] = NNTI_LOAD(links + j * length);
                    right[j] = NNTI_LOAD(before + j * each);
                }
                NNTI_OPAQUE(links); /* else gcc loads each vector again for each use */
                NNTI_OPAQUE(before);
                NNTI_UNROLL
                for (size_t e = 0; e < tile * tile; e++) sum[e] = NNTI_FMA(left[e / tile], right[e % tile], sum[e]);
            }
            NNTI_UNROLL
            for (size_t e = 0; e < tile * tile; e++)
                NNTI_STORE(after + e % tile * each + row + e / tile * NNTI_LANES, sum[e]);
        }
        memcpy(s, after, tile * each * sizeof *after);
    }
}
