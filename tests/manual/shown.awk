# Holds the output that a page shows, in the first file, against the real one in the second. Spacing does not count, and a
# line "..." stands for any lines. With `roughly` set, a number with a decimal point may be off by a fifth, or by 0.002.
function words(text, list) {
    gsub(/,/, " , ", text)
    return split(text, list, " ")
}

function near(a, b) {
    if (!roughly || a !~ /^-?[0-9]+\.[0-9]/ || b !~ /^-?[0-9]/) return 0
    return (a - b) ^ 2 <= (0.2 * a) ^ 2 + 0.002 ^ 2
}

function alike(a, b, x, y, count, i) {
    if ((count = words(a, x)) != words(b, y)) return 0
    for (i = 1; i <= count; i++) if (x[i] "" != y[i] "" && !near(x[i], y[i])) return 0
    return 1
}

function matches(s, r) {
    if (s > shown_count) return r > real_count
    if (shown[s] != "...") return r <= real_count && alike(shown[s], real[r]) && matches(s + 1, r + 1)
    for (; r <= real_count + 1; r++) if (matches(s + 1, r)) return 1
    return 0
}

FILENAME == ARGV[1] { shown[++shown_count] = $0; next }
{ real[++real_count] = $0 }
END { exit !matches(1, 1) }
