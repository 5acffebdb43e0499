/* Matrix products and Cholesky factors, for OpenCL, which has no library of its own. */

/* One group. */
KERNEL factor(GLOBAL int *failed, GLOBAL wide *a, WITH(nnti_gpu_triangle t)) {
    LOCAL wide *s = (LOCAL wide *)local_memory;
    factor_block(a + t.u, t.ld, s, t.n);
    SHARE(e, t.n * t.n) {
        const int row = e / t.n, column = e % t.n;
        const wide pivot = entry_of(s, t.n, row, row);
        if (!(pivot > 0 && isfinite(pivot))) *failed = 1;
        if (column >= row) a[t.u + row * t.ld + column] = entry_of(s, t.n, row, column) / sqrt(pivot);
    }
}

/* A group takes some columns into local memory, and eliminates a row in each step. */
KERNEL substitute(GLOBAL const wide *u, GLOBAL wide *b, WITH(nnti_gpu_triangle t)) {
    LOCAL wide *x = (LOCAL wide *)local_memory, *triangle = x + t.n * NNTI_COLUMNS;
    const int first = GROUP * NNTI_COLUMNS, count = min(t.columns - first, NNTI_COLUMNS), last = t.n - 1;

    /* Backward substitution is forward substitution with the rows and columns in reverse. */
    SHARE(e, t.n * t.n) {
        const int j = e / t.n, i = e % t.n;
        if (i >= j) triangle[e] = u[t.u + (t.backward ? (last - i) * t.ld + last - j : j * t.ld + i)];
    }
    SHARE(e, t.n * count) x[e] = b[t.b + (t.backward ? last - e / count : e / count) * t.ldb + first + e % count];
    BARRIER;
    const int across = min(count, ITEMS), down = ITEMS / across;
    for (int j = 0; j < last; j++) {
        const wide reciprocal = 1 / triangle[j * t.n + j];
        for (int i = ITEM / across < down ? j + 1 + ITEM / across : t.n; i < t.n; i += down)
            for (int c = ITEM % across; c < count; c += across)
                x[i * count + c] -= triangle[j * t.n + i] * reciprocal * x[j * count + c];
        BARRIER;
    }
    REJOIN;
    SHARE(e, t.n * count) {
        const int i = e / count;
        b[t.b + (t.backward ? last - i : i) * t.ldb + first + e % count] = x[e] / triangle[i * t.n + i];
    }
}
