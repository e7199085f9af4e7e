#!/bin/bash
# Tests fi_sl on the simulated InfiniBand adapter, mostly without privileges.
# shellcheck source=tests/tap.sh
. "$SL_SOURCE/tests/tap.sh"
# shellcheck source=tests/suites/fi_sl.bash
. "$SL_SOURCE/tests/suites/fi_sl.bash"

enter_sim
export FI_PROVIDER='verbs;ofi_sl'
# The default SL from host 0 to host N is 1 + 2N mod 7.
peers=(fe80::2:c903:0:21 fe80::2:c903:0:31)

# scene WORDS STATUS ARGUMENT...: runs fi_sl on an adapter that is set up as
# WORDS say. tests/fi_sl/scene.c lists the words.
scene() {
	ends "$2" env SL_SCENE="$1" \
		LD_PRELOAD="${LD_PRELOAD-} $SL_BUILD/tests/fi_sl/.libs/scene.so" \
		fi_sl "${@:3}" --format json
}

# Any exit status passes, since it depends on the machine's memlock limit.
run_check() {
	scene "$1" 0 check "${@:2}" || [ -n "$out" ]
}

# asks_through SOURCE WORDS [OPTION...]
asks_through() {
	scene "$2" 0 paths "${@:3}" "${peers[@]}"
	holds "[.paths[] | [.sl, .source]] == [[3, \"$1\"], [5, \"$1\"]]"
}

uses_port_two() {
	scene '' 0 paths 127.102.0.1 127.101.0.1
	holds '.paths[0].sgid != .paths[1].sgid and .paths[0].slid != .paths[1].slid'
}

completes_a_fixed_sl() {
	scene '' 0 paths --sl 6 "${peers[0]}"
	holds '.paths[0] | .sl == 6 and .dlid > 0 and .mtu > 0'
}

names_the_permission() {
	scene '' 1 paths --source umad "${peers[0]}"
	says 'permission.*umad'
	scene '' 1 paths
	says 'cannot list the hosts, so name them.*umad'
}

passes_a_working_host() {
	run_check '' "${peers[@]}"
	holds '[.checks[] | select(.result != "ok") | .name] - ["memlock", "mpi"] == []'
	found levels ok 'more than one service level \(SL 3, 5\)'
	run_check one-level "${peers[@]}"
	found levels ok '^one service level'
	run_check ''
	found levels skipped 'name some hosts'
}

passes_a_limited_member() {
	run_check limited-default "${peers[@]}" "$SL_ADDRESS"
	holds '[.checks[] | select(.result != "ok") | .name] - ["memlock", "mpi"] == []'
	found levels ok 'SL 1, 3, 5'
	scene limited-default 1 check --pkey 0x8006
	found sa failed
}

finds_no_full_membership() {
	scene limited-only 1 check
	found sa warning 'limited member of partition 0x7fff'
	found connection failed 'full member'
}

finds_a_down_port() {
	scene link-down 1 check --device sim000 --port 1
	found port failed 'sim000 port 1 is down.*cable'
	found connection skipped
}

finds_a_silent_sa() {
	scene frozen-sa 1 check --timeout 200ms
	found sa failed 'subnet manager is running'
	found bound ok
}

finds_a_stopped_sa() {
	scene stopped-sa 1 check --timeout 1s
	found sa failed 'subnet manager is running'
}

finds_a_forbidden_source() {
	scene '' 1 check --source qp
	found sa failed 'CAP_NET_RAW'
}

finds_a_wrong_fixed_sl() {
	FI_OFI_SL_SERVICE_LEVEL=2 scene '' 1 check
	found settings failed 'PATH_SOURCE=fixed'
	scene '' 1 check --sl 3 "${peers[@]}"
	found levels failed 'gives 1 of them another'
}

finds_a_missing_row() {
	local file
	file=$(mktemp)
	# shellcheck disable=SC2064
	trap "rm $file" EXIT
	fi_sl paths --format tsv "${peers[0]}" >"$file"
	scene '' 1 check --file "$file" "${peers[@]}"
	found paths failed 'has no row'
	found connection failed 'has no row'
}

explains_the_local_port() {
	scene '' 3 explain "${peers[@]}"
	holds '.verdict == "incomplete" and .local_port.device == "sim000" and
		(.unseen[0] | test("routes.*/dev/infiniband/umad"))'
	scene bad-cable 1 explain "${peers[@]}"
	holds '.verdict == "bad_link" and
		[.local_port.counters[] | [.name, .value]] ==
		[["LinkDowned", 1], ["PortRcvErrors", 125]]'
}

# jq would round the value, so this reads the text.
prints_a_huge_count() {
	scene huge-count 1 explain "${peers[@]}"
	says '"value": 18446744073709551614,'
}

check "paths asks the kernel by default" asks_through cm ''
check "paths asks through umad" asks_through umad root --source umad
check "paths asks through a QP" asks_through qp root --source qp
check "paths starts at the port that reaches the address" uses_port_two
check "paths adds the kernel's route to a fixed SL" completes_a_fixed_sl
check "paths names the permission that it lacks" names_the_permission
check "check passes a working host, and counts its SLs" passes_a_working_host
check "check passes a limited member of the default partition" \
	passes_a_limited_member
check "check finds a port that is a full member of no partition" \
	finds_no_full_membership
check "check finds a port that is down" finds_a_down_port
check "check finds a silent SA" finds_a_silent_sa
check "check finds a stopped SA" finds_a_stopped_sa
check "check finds a source that needs privileges" finds_a_forbidden_source
check "check finds a fixed SL that differs from the SA's" finds_a_wrong_fixed_sl
check "check finds the rows that a file lacks" finds_a_missing_row
check "explain without umad shows the local port" explains_the_local_port
check "JSON has every digit of a 64-bit counter" prints_a_huge_count
