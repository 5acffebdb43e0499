/* One group's Cholesky factorisation of a small matrix, A = U'U, with the inverse of L = U'. */

FUNCTION int odd(int n) { return n | 1; }

/* Gaussian elimination on the lower triangle of s. The same steps turn the identity into the inverse of the unit
 * triangle, which grows transposed above the diagonal, from zeros. Column j does not change in step j. */
FUNCTION void eliminate(LOCAL wide *s, int n) {
    const int ld = odd(n), across = min(n, ITEMS), down = ITEMS / across, first = ITEM / across;
    for (int j = 0; j + 1 < n; j++) {
        const wide reciprocal = 1 / s[j * ld + j];
        for (int k = first < down ? ITEM % across : n; k < n; k += across) {
            const wide own = reciprocal * (k == j ? 1 : s[k * ld + j]);
            for (int i = j + 1 + first; i < n; i += down)
                if (k <= i) s[k > j ? i * ld + k : k * ld + i] -= own * s[i * ld + j];
        }
        BARRIER;
    }
    REJOIN;
}

/* Takes the upper triangle of a. */
FUNCTION void factor_block(GLOBAL const wide *a, int ld, LOCAL wide *s, int n) {
    SHARE(e, n * n) s[e % n * odd(n) + e / n] = e % n >= e / n ? a[e / n * ld + e % n] : 0;
    BARRIER;
    eliminate(s, n);
}

FUNCTION wide pivot_of(LOCAL const wide *s, int n, int i) { return s[i * odd(n) + i]; } /* squared */

FUNCTION wide inverse_of(LOCAL const wide *s, int n, int i, int k) {
    return k > i ? 0 : (k == i ? 1 : s[k * odd(n) + i]) / sqrt(pivot_of(s, n, i));
}
