#!/bin/sh
# Training across two hosts. Each has its own network, name and folder of data, and one cable joins them to nothing else.
. tests/mpi/launch.sh

hosts=''
# shellcheck disable=SC2086 # a list
trap '[ -z "$hosts" ] || kill $hosts; rm -rf "$scratch"' EXIT

# await FILE TEXT
await() {
    tries=0
    until [ "$(cat "$1")" = "$2" ]; do
        [ $((tries += 1)) -lt 200 ] || return 1
        sleep 0.05
    done
}

# Its namespaces last as long as the process `host` does.
start_host() {
    unshare --net --uts --mount sleep 300 >/dev/null 2>&1 &
    host=$! hosts="$hosts $!"
    await "/proc/$host/comm" sleep
}

# set_up HOST NUMBER
set_up() {
    nsenter -t "$1" -n -u -m sh -ec "
        echo host$2 >/proc/sys/kernel/hostname
        printf '127.0.0.1 localhost\n10.0.0.1 host1\n10.0.0.2 host2\n' >'$PWD/hosts$2'
        mount --bind '$PWD/hosts$2' /etc/hosts
        mount --bind '$PWD/disk$2' '$PWD/data'
        mount -t sysfs sysfs /sys
        ip link set lo up
        ip address add 10.0.0.$2/24 dev cable
        ip link set cable up"
}

bytes_received() { awk '$1 == "cable:" { print $2 }' "/proc/$second/net/dev"; }

across() {
    set -- "$built/$mpi/nntrain-mpi" train "$top/data/a.csv" "$top/data/b.csv" --json --algorithm batch --epochs 300
    before=$(bytes_received)
    case $mpi in
    openmpi) launch 0 --host host1,host2 --bind-to none --mca plm_rsh_agent "$top/remote" "$@" ;;
    mpich) launch 0 -hosts host1,host2 -launcher rsh -launcher-exec "$top/remote" -genv UCX_TLS tcp,self -n 2 "$@" ;;
    esac
    parse_json
    equal "$(value ranks) $(value rows) $(value epochs) $(value threads)" "2 500 300 $threads"
    near "$(value train.rmse)" "$rmse"
    between $(($(bytes_received) - before)) $((300 * 8 * weights)) 1e9
}

shards_on_two_hosts_give_the_serial_model() {
    for tool in ip unshare nsenter; do command -v $tool >/dev/null || skip_for_tool "$tool is missing" || return; done
    top=$PWD
    mkdir data disk1 disk2
    unshare --net --uts --mount sh -c 'ip link add one type veth peer name two && mount -t sysfs sysfs /sys' 2>/dev/null ||
        skip "this user or this machine cannot make network namespaces" || return
    volumes 300 1 >disk1/a.csv
    volumes 200 2 >disk2/b.csv
    nntrain train disk1/a.csv disk2/b.csv --json --algorithm batch --epochs 300
    parse_json
    rmse=$(value train.rmse) weights=$(value weights) threads=$(value threads)

    start_host && first=$host && start_host && second=$host &&
        nsenter -t "$first" -n ip link add cable type veth peer name cable netns "$second" &&
        set_up "$first" 1 && set_up "$second" 2 &&
        await "/proc/$first/root/sys/class/net/cable/operstate" up &&
        await "/proc/$second/root/sys/class/net/cable/operstate" up
    check "the hosts were not set up" test $? = 0
    if [ "$failures" = 0 ]; then
        # In place of rsh: its arguments are the host and the words of a command.
        printf '#!/bin/sh\nshift\nexec nsenter -t %s -n -u -m sh -c "$*"\n' "$second" >remote
        chmod +x remote
        enter="nsenter -t $first -n -u -m --wd=$top"
        under_each_mpi across
        enter=
    fi
}

run_tests shards_on_two_hosts_give_the_serial_model
