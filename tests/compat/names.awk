# Reads the public part of packed headers, and prints a line of C for each thing that it declares. A program that holds
# those lines builds only while all of them are as they were.

function trim(text) {
    gsub(/[ \t]+/, " ", text)
    sub(/^ /, "", text)
    sub(/ $/, "", text)
    return text
}

function enumeration(name, body,    items, count, i, value) {
    print "TYPE(" name ");"
    count = split(body, items, ",")
    for (i = 1; i <= count; i++) {
        if (sub(/=/, ",", items[i])) value = substr(items[i], index(items[i], ",") + 1) + 0
        sub(/,.*/, "", items[i])
        print "VALUE(" trim(items[i]) ", " value++ ");"
    }
}

function structure(name, body,    lines, items, count, i, k, n, type, member, size, before) {
    print "TYPE(" name ");"
    count = split(body, lines, ";")
    for (i = 1; i < count; i++) {
        n = split(lines[i], items, ",")
        for (k = 1; k <= n; k++) {
            size = match(items[k], /\[.*\]/) ? substr(items[k], RSTART, RLENGTH) : ""
            sub(/\[.*/, "", items[k])
            match(items[k], /[a-z_0-9]+$/)
            member = substr(items[k], RSTART)
            if (k > 1) sub(/[ *]+$/, "", type)
            type = trim((k > 1 ? type " " : "") substr(items[k], 1, RSTART - 1))
            print "MEMBER(" name ", " member ", " (before == "" ? member : before) ", " type ", " size ");"
            before = member
        }
    }
}

function declaration(text,    words, body) {
    split(text, words, " ")
    body = text
    sub(/^[^{]*[{]/, "", body)
    sub(/[}].*/, "", body)
    if (text ~ /^typedef enum/) enumeration(words[3], body)
    else if (text ~ /^typedef struct.*[{]/) structure(words[3], body)
    else if (text ~ /^typedef struct/) print "TYPE(" words[3] ");"
    else if (match(text, /nnt_[a-z_0-9]+[)]?[(]/)) function_of(text, RSTART, RLENGTH)
    else print "#error not understood: " text
}

function function_of(text, start, size,    result, name) {
    result = substr(text, 1, start - 1)
    name = substr(text, start, size - 1)
    sub(/^(NNT_API|typedef) /, "", result)
    sub(/ [(][*]$/, "", result)
    print (sub(/[)]/, "", name) ? "CALLBACK_TYPE(" : "FUNCTION(") name ", " trim(result) ", " substr(text, start + size - 1) ");"
}

FNR == 1 { public = 1 }
/^#if.*NNTRAIN_IMPLEMENTATION/ { public = 0 }
!public { next }

{
    line = $0
    if (commented && !sub(/.*[*]\//, "", line)) next
    sub(/\/[*].*[*]\//, "", line)
    commented = sub(/\/[*].*/, "", line)
}

line ~ /^#define NNT_/ {
    if ($2 !~ /^NNT_(API|VERSION|VERSION_NUMBER)$/) print "VALUE(" $2 ", " $3 ");"
}

line ~ /^(#|extern "C"|[}]$)/ { next }

{
    pending = trim(pending " " line)
    if (pending !~ /;$/ || (pending ~ /[{]/ && pending !~ /[}]/)) next
    declaration(substr(pending, 1, length(pending) - 1))
    pending = ""
}
