# Prints each place where a file of src/ uses a folder that docs/architecture.md lists below its own.
# The arguments are that page, and then the sources.
FILENAME ~ /\.md$/ {
    if ($0 ~ /^\| `[a-z]+\/` \|/) {
        split($0, words, /[`\/]/)
        rank[words[2]] = ++folders
    }
    next
}

FNR == 1 {
    split(FILENAME, words, "/")
    folder = folder_of[FILENAME] = words[2]
    if (!(folder in rank)) print FILENAME " is in a folder that is not listed"
}

/^#include "[a-z]+\// {
    split($0, words, /["\/]/)
    if (words[2] in rank && rank[words[2]] > rank[folder]) print FILENAME " includes from " words[2] "/"
}

FILENAME ~ /\.c$/ && /^(NNTI_FN|NNT_API) / && match($0, /nnti?_[a-z0-9_]+\(/) {
    home[substr($0, RSTART, RLENGTH)] = folder
}

# A declaration counts as a call, since it is what lets one be made without the header.
{
    for (rest = $0; match(rest, /nnti?_[a-z0-9_]+\(/); rest = substr(rest, RSTART + RLENGTH))
        calls[FILENAME, substr(rest, RSTART, RLENGTH)] = 1
}

END {
    for (call in calls) {
        split(call, words, SUBSEP)
        if (words[2] in home && rank[home[words[2]]] > rank[folder_of[words[1]]])
            print words[1] " calls " words[2] ") of " home[words[2]] "/"
    }
}
