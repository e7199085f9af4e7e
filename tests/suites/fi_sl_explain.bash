# shellcheck shell=bash
# The suites of "fi_sl explain" on the fabric bed share these helpers.
# shellcheck source=tests/suites/fi_sl.bash
. "$SL_SOURCE/tests/suites/fi_sl.bash"

# shellcheck disable=SC2034 # the suites use it
bad_cable=(LinkDownedCounter=1 PortRcvErrors=125 PortXmitDiscards=10
	PortXmitData=4294967295)

# explain STATUS [ARGUMENT...]: the default route, from H1 to H35, leaves
# S0_1_0 by port 3 and S5_1_0 by port 5.
explain() {
	[ $# -gt 1 ] || set -- "$1" H1 H35
	ends "$1" on_h1 fi_sl explain --format json "${@:2}"
}

# plant NODE PORT NAME=VALUE...: sets a port's counters until the test ends.
plant() {
	echo "${*/=*/=0}" >>planted
	ctl counter "$@"
}

check_and_reset() {
	local words
	: >planted
	check "$@"
	while read -ra words; do
		ctl counter "${words[@]}"
	done <planted
}

# trace FROM TO: prints both ends of each hop, as ibtracert finds them.
trace() {
	on_h1 ibtracert "$(ctl lid "$1")" "$(ctl lid "$2")" |
		awk -F '[]["]' -v node="$1" '/^\[/ {
			print node, $2; node = $(NF - 1); print node, $4
		}'
}
