#!/bin/bash
# Tests fi_sl on Soft-RoCE.
# shellcheck source=tests/tap.sh
. "$SL_SOURCE/tests/tap.sh"
# shellcheck source=tests/suites/fi_sl.bash
. "$SL_SOURCE/tests/suites/fi_sl.bash"

enter_guest
export FI_PROVIDER='verbs;ofi_sl'
# This stays root but drops all capabilities, because another user may not be
# able to read the build.
unprivileged=(setpriv --bounding-set -all --inh-caps -all)

shows_the_kernels_route() {
	ends 0 fi_sl paths --format json "$SL_ADDRESS"
	holds ".paths[0] | [.sgid, .dgid, .sl, .mtu, .source] ==
		[\"$SL_ADDRESS\", \"$SL_ADDRESS\", 0, 1024, \"kernel\"]"
	ends 1 fi_sl paths 198.51.100.1
	says 'no RDMA device here reaches 198.51.100.1'
	ends 2 fi_sl paths --source umad "$SL_ADDRESS"
	says 'RoCE has none'
}

takes_the_sl_from_a_file() {
	printf 'sgid dgid sl\n* %s 5\n' "$SL_ADDRESS" >"$TMPDIR/paths"
	FI_OFI_SL_PATH_FILE=$TMPDIR/paths \
		ends 0 fi_sl paths --format json "$SL_ADDRESS"
	holds '.paths[0] | [.sl, .mtu, .source] == [5, 1024, "file"]'
}

passes_a_working_host() {
	ends 0 "${unprivileged[@]}" fi_sl check --format json "$SL_ADDRESS"
	holds '.ok and [.checks[] | select(.result != "ok" and .name != "mpi") | [.name, .result]] ==
		[["sa", "skipped"], ["levels", "skipped"]]'
}

finds_a_memory_limit() {
	ulimit -l 64
	FI_PROVIDER=verbs ends 1 "${unprivileged[@]}" fi_sl check --format json
	found memlock failed '64 KiB.*ulimit -l unlimited'
	found selected warning 'export FI_PROVIDER'
}

finds_no_address() {
	FI_VERBS_IFACE=none ends 1 fi_sl check --format json
	found bound failed 'IP address.*FI_VERBS_IFACE'
}

finds_a_down_port() {
	ends 3 fi_sl explain "$SL_ADDRESS" "$SL_ADDRESS"
	says 'Local port: rxe0 port 1, RoCE, active.*only InfiniBand switches'
	ip link set "$SL_NETDEV" down
	ends 1 fi_sl check --format json
	found port failed 'network interface up'
	ends 1 fi_sl explain --format json "$SL_ADDRESS" "$SL_ADDRESS"
	holds '.verdict == "broken_route" and
		any(.local_port.counters[]; .name == "link_downed")'
}

check "paths shows the kernel's route on RoCE" shows_the_kernels_route
check "paths takes the SL from a path file and the rest from the kernel" takes_the_sl_from_a_file
check "check passes a working host without privileges" passes_a_working_host
check "check finds a low memory limit and a wrong filter" finds_a_memory_limit
check "check finds that verbs has no address to use" finds_no_address
check "check and explain find a link that is down" finds_a_down_port
