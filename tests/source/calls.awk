# Prints "CALLER CALLEE" for each pair of files in src/ where one names a function that the other defines, for tsort.
# A header and the source of its name may use each other, so the header's calls of that source are left out.
/^(NNTI_FN|NNT_API|NNTI_INLINE) / && match($0, /nnti?_[a-z0-9_]+\(/) {
    name = substr($0, RSTART, RLENGTH - 1)
    if (FILENAME ~ /\.c$/ || /^NNTI_INLINE/) home[name] = FILENAME
    else declaring = 1
}

/\/\*/ { commenting = 1 }
declaring { declaring = $0 !~ /;/; commenting = commenting && $0 !~ /\*\//; next }

{
    rest = $0
    if (commenting && !sub(/\/\*.*/, "", rest)) rest = ""
    if (/\*\//) commenting = 0
    for (; match(rest, /nnti?_[a-z0-9_]+/); rest = substr(rest, RSTART + RLENGTH))
        uses[FILENAME, substr(rest, RSTART, RLENGTH)] = 1
}

END {
    for (use in uses) {
        split(use, words, SUBSEP)
        own = words[1]
        sub(/\.h$/, ".c", own)
        if (words[2] in home && home[words[2]] != own) print words[1], home[words[2]]
    }
}
