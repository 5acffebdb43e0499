# Checks that its input is one JSON object, and prints a line "PATH VALUE" for each plain value, escapes and all.

function refuse() {
    print "not JSON at: " substr(rest, 1, 40)
    exit 1
}

# Moves past the pattern if it comes next, and leaves its text in `token`.
function take(pattern) {
    sub(/^[ \t\r\n]+/, "", rest)
    if (!match(rest, "^(" pattern ")")) return 0
    token = substr(rest, 1, RLENGTH)
    rest = substr(rest, RLENGTH + 1)
    return 1
}

function take_string() {
    if (!take(STRING)) return 0
    token = substr(token, 2, length(token) - 2)
    return 1
}

function object(prefix,    key) {
    if (take("[}]")) return
    do {
        if (!take_string() || (key = prefix token) in seen || !take(":")) refuse()
        seen[key]
        value(key)
    } while (take(","))
    if (!take("[}]")) refuse()
}

function array(prefix,    count) {
    if (take("[]]")) return
    do {
        value(prefix (count++))
    } while (take(","))
    if (!take("[]]")) refuse()
}

function value(path) {
    if (take("[{]")) object(path ".")
    else if (take("[[]")) array(path ".")
    else if (take_string() || take(NUMBER "|true|false|null")) print path, token
    else refuse()
}

BEGIN {
    HEX = "[0-9a-fA-F]"
    STRING = "\"([^\"\\\\\001-\037]|\\\\[\"\\\\/bfnrt]|\\\\u" HEX HEX HEX HEX ")*\""
    NUMBER = "-?(0|[1-9][0-9]*)([.][0-9]+)?([eE][-+]?[0-9]+)?"
}

{ rest = rest $0 "\n" }

END {
    if (!take("[{]")) refuse()
    object("")
    if (rest !~ /^[ \t\r\n]*$/) refuse()
}
