# Splits a page of Markdown. The fenced block that opens on line N goes to the file N in `folder`, and the spans in
# backticks to `spans` there. Prints "N LANGUAGE WORD" for each block, where the language may be one that no page can
# have: "unnamed", "indented" or "unclosed".
function opens() { return match($0, /^ *(```+|~~~+)/) }

fence != "" {
    if (opens() && index($0, fence) && NF == 1) {
        fence = ""
        close(file)
    } else print substr($0, indent + 1) > file
    next
}

opens() {
    fence = substr($0, 1, RLENGTH)
    words = substr($0, RLENGTH + 1)
    indent = length(fence)
    sub(/^ */, "", fence)
    indent -= length(fence)
    file = folder "/" NR
    printf "" > file
    print NR, words ~ /[^ ]/ ? words : "unnamed"
    next
}

/^(    |\t)/ && after_blank { print NR, "indented" }

{
    after_blank = !NF
    prose = prose " " $0
}

END {
    if (fence != "") print NR, "unclosed"
    count = split(prose, parts, "`")
    printf "" > (folder "/spans")
    for (i = 2; i < count; i += 2) print parts[i] > (folder "/spans")
}
