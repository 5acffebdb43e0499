#!/bin/sh
# Prediction and online learning on an emulated Cortex-M4, and the memory that they take.
# shellcheck disable=SC2317 # the tests are called by name
# shellcheck source=tests/portable/tools.sh
. tests/portable/tools.sh

# run_firmware MOST_FLASH FLAGS...: no system calls are there to link, so a use of one fails.
run_firmware() {
    most=$1
    shift
    need cc arm-none-eabi-gcc qemu-system-arm timeout && write_host_files || return
    model=$(echo ./*-static.nnt)
    {
        echo '#include <stddef.h>'
        echo "const unsigned char model_file[] = {$(od -An -v -tu1 "$model" | sed 's/[0-9][0-9]*/&,/g')};"
        echo 'const size_t model_file_size = sizeof model_file;'
    } >model.c
    compile arm-none-eabi-gcc -std=c99 -Os -mcpu=cortex-m4 -mthumb -mfloat-abi=hard -mfpu=fpv4-sp-d16 \
        -ffunction-sections -fdata-sections -Wl,--gc-sections --specs=nano.specs -nostartfiles -T "$here/firmware.ld" \
        -DEXPECTED="($(line static.txt 1))" "$@" "$here/firmware.c" model.c -o firmware -lm || return
    arm-none-eabi-nm firmware >symbols
    has symbols ' T reset'
    for name in malloc sbrk printf fopen ' _write' clock; do lacks symbols "$name"; done
    works timeout 60 qemu-system-arm -M mps2-an386 -display none -nic none -serial none -monitor none -semihosting \
        -kernel firmware || return
    flash=$(arm-none-eabi-size firmware | awk 'NR == 2 { print $1 + $2 }')
    echo "$current, in bytes: flash $flash (the model $(wc -c <"$model")) $(grep -e ^heap -e ^stack out | xargs)"
    between "$flash" 1 "$most"
}

prediction() { run_firmware 67584; }
prediction_alone() { run_firmware 50176 -DNNTRAIN_NO_TRAIN -DNNTRAIN_NO_READERS -DNNTRAIN_NO_EXPORT; }
online_learning() { run_firmware 76800 -DLEARN; }

run_tests prediction prediction_alone online_learning
