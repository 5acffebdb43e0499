/* One group's Cholesky factorisation of a small matrix, A = U'U, with the inverse of L = U'. */

FUNCTION int quads_in_row(int n) { return (n + 3) / 4; }
FUNCTION wide entry_of(LOCAL const wide *s, int n, int i, int k) { return s[i * 4 * quads_in_row(n) + k]; }

/* Gaussian elimination on A beside the identity, in one square: step j turns column j of the first into that of the
 * second. Row i ends as row i of the inverse and then of U, both times U's diagonal entry. Row j does not change in
 * step j, and by symmetry holds the multipliers. */
FUNCTION void eliminate(LOCAL wide *s, int n) {
    const int quads = quads_in_row(n), across = min(quads, ITEMS), down = ITEMS / across, below = ITEM / across;
    const int first = below < down ? ITEM % across : quads;
    LOCAL wide_quad *rows = (LOCAL wide_quad *)s;
    for (int j = 0; j + 1 < n; j++) {
        LOCAL const wide *pivots = s + 4 * j * quads;
        const wide reciprocal = 1 / pivots[j];
        for (int q = first; q < quads; q += across) {
            const wide_quad x = rows[j * quads + q];
            const int own = j - 4 * q;
            for (int i = j + 1 + below; i < n; i += down) {
                const wide factor = -pivots[i] * reciprocal;
                wide_quad y = rows[i * quads + q];
                y.x = own == 0 ? factor : y.x + factor * x.x;
                y.y = own == 1 ? factor : y.y + factor * x.y;
                y.z = own == 2 ? factor : y.z + factor * x.z;
                y.w = own == 3 ? factor : y.w + factor * x.w;
                rows[i * quads + q] = y;
            }
        }
        BARRIER;
    }
    REJOIN;
}

/* Takes the upper triangle of a. */
FUNCTION void factor_block(GLOBAL const wide *a, int ld, LOCAL wide *s, int n) {
    const int length = 4 * quads_in_row(n);
#pragma unroll 8
    SHARE(e, n * length) { s[e] = e % length >= e / length && e % length < n ? a[e / length * ld + e % length] : 0; }
    BARRIER;
    eliminate(s, n);
}

FUNCTION wide inverse_of(LOCAL const wide *s, int n, int i, int k) {
    return k > i ? 0 : (k == i ? 1 : entry_of(s, n, i, k)) * rsqrt(entry_of(s, n, i, i));
}
