# Reads gcov's listings, prints each file's share of lines that ran, and writes the others to the file `missed`.
# A line counts as run if it ran in any program, or in any copy of a kernel's template.
BEGIN { FS = ":" }

$2 + 0 == 0 && $3 == "Source" {
    file = $4 ~ /^src\/|nntrain_gpu.h$/ ? $4 : ""
    if (file != "" && !(file in last)) { files[++file_count] = file; last[file] = 0 }
}

file != "" && $2 + 0 > 0 && $1 ~ /[0-9#=]\*?$/ {
    line = $2 + 0
    if (line > last[file]) last[file] = line
    ran[file, line] += $1 ~ /[1-9]/
    text[file, line] = substr($0, length($1) + length($2) + 3)
}

END {
    printf "" > missed
    for (f = 1; f <= file_count; f++) {
        file = files[f]
        lines = covered = 0
        for (line = 1; line <= last[file]; line++) {
            if (!((file, line) in ran)) continue
            lines++
            if (ran[file, line]) covered++
            else print file ":" line ":" text[file, line] > missed
        }
        if (lines) printf "%-32s %5.1f%% of %4d\n", file, 100 * covered / lines, lines | "sort"
        all_lines += lines
        all_covered += covered
    }
    close("sort")
    if (!all_lines) { print "gcov listed no line of src/"; exit 1 }
    printf "%.1f%% of %d lines ran; the other %d are in %s\n", 100 * all_covered / all_lines, all_lines,
        all_lines - all_covered, missed
    print "Not counted: the devices' kernels, and what this platform does not compile, such as NEON's kernels on x86."
    print "Counted as not run: the code for groups where there is no MPI, and what only kernels"
    print "that this CPU lacks would run."
}
