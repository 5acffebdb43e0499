#!/bin/sh
# No released compatibility test is edited by mistake, and nothing public is without one; see compat/README.md.
. tests/harness.sh

compat=$project/tests/compat

# all_used WHAT LEAST FILES BEFORE AFTER: `names` has so many lines, and FILES have each between those two patterns.
all_used() {
    check "only $(lines names) of the ${1}s were found" test "$(lines names)" -ge "$2"
    find "$compat"/*/ -name "$3" -exec cat {} + >used
    while read -r name; do
        check "no compatibility test uses the $1 $name" grep -qE -e "$4$name$5" used
    done <names
}

declare_all() { awk -f "$compat/names.awk" "$project"/nntrain*.h; }

# A function's parameters may be renamed, and the compiler compares their types.
without_parameters() { sed -n 's/^\(FUNCTION([^,]*\),.*/\1/; s/^\(CALLBACK_TYPE([^,]*\),.*/\1/; /^[A-Z#]/p' | sort -u; }

released_files_are_unedited() {
    for list in "$compat"/*/checksums; do
        sh "$compat/checksums.sh" "$(dirname "$list")" >now
        check "released files were changed: $(diff "$list" now | head -n 20)" cmp -s "$list" now
    done
}

declarations_are_those_of_the_releases() {
    declare_all | without_parameters >now
    cat "$compat"/*/names*.inc | without_parameters >frozen
    check "only $(lines now) declarations were found" test "$(lines now)" -ge 400
    check "no names.inc has: $(comm -23 now frozen)" test -z "$(comm -23 now frozen)"
    check "these have changed, moved or gone: $(comm -13 now frozen)" test -z "$(comm -13 now frozen)"
}

every_function_and_member_is_used() {
    declare_all | sed -n 's/^FUNCTION(\([^,]*\),.*/\1/p' >names
    all_used function 70 '*.c' '' '\('
    declare_all | sed -n 's/^MEMBER([^,]*, \([^,]*\),.*/\1/p' | sort -u >names
    all_used member 140 '*.c' '[.>]' '([^a-z_0-9]|$)'
}

every_switch_is_used() {
    cat "$project"/nntrain*.h | sed -n 's/^ \*   \(NNTRAIN_[A-Z_]*\).*/\1/p' | grep -vxE 'NNTRAIN_(CUDA|OPENCL)' >names
    all_used switch 6 '*.c' '^#define ' '([( ]|$)'
}

every_command_flag_and_option_is_used() {
    nntrain --help
    sed -n 's/^  nntrain \([a-z][a-z-]*\) .*/\1/p' out | sort -u >names
    all_used command 7 '*.sh' '(json|nntrain) ' '( |$)'
    mv names commands
    while read -r command; do nntrain "$command" --help && cat out; done <commands >help
    sed -n 's/^  \(-[a-z]\), --.*/\1/p' help | sort -u >names
    sed -n 's/^  \(-[a-z], \)\{0,1\}\(--[a-z0-9-]*\).*/\2/p' help | sort -u >>names
    all_used flag 85 '*.sh' ' ' '( |=|$)'
    sed -n '/^Options for/,/^Usage/s/^  --\([a-z0-9-]*\).*/\1/p' help | sort -u >names
    all_used option 60 '*.c' '[ "]' '='
    sed -n 's/^  --[a-z0-9-]* \([^ ]*|[^ ]*\).*/\1/p; s/^      \([^ ]*|[^ ]*\)$/\1/p' help | tr '|' '\n' |
        grep -E '^[a-z0-9-]+$' | sort -u >names
    all_used choice 50 '*.[cs]*' '[ ="]' '[ ",]'
}

every_json_key_is_checked() {
    cat "$project"/cli/*.c | grep -oE 'json_[a-z_]+\(&?j, "[a-z_0-9]+"' | cut -d '"' -f 2 >found
    grep -oE '\\"[a-z_0-9]+\\":' "$project/src/export/json.c" | tr -d '\\":' >>found
    grep -oE '(summary_[a-z]+|NUMBERS)\(s, "[a-z_0-9 ]+"' "$project/src/export/summary.c" | cut -d '"' -f 2 | tr ' ' '\n' >>found
    sort -u found >names
    all_used key 90 '*.sh' "[ .']" '[.:]'
}

run_tests released_files_are_unedited declarations_are_those_of_the_releases every_function_and_member_is_used \
    every_switch_is_used every_command_flag_and_option_is_used every_json_key_is_checked
