# shellcheck shell=bash
# What the fi_msg_bw suites on libfabric's tcp provider share.
address=127.0.0.1
# shellcheck source=tests/suites/msg_bw.bash
. "$SL_SOURCE/tests/suites/msg_bw.bash"

export FI_PROVIDER=tcp

loopback() {
	fi_msg_bw --loopback -s $address "$@"
}

# gives FILTER OPTION...
gives() {
	loopback --json "${@:2}" | holds "$1"
}

# refuses PATTERN OPTION...
refuses() {
	local status=0 error
	error=$(fi_msg_bw -s $address --timeout 1 "${@:2}" 2>&1) || status=$?
	echo "$error"
	[ $status -eq 2 ]
	grep -Fq -- "$1" <<<"$error"
}

# refuses_values FLAG VALUE...: all at once, as loading libfabric mostly sleeps.
refuses_values() {
	local value process processes=()
	for value in "${@:2}" "" abc -1 "1 " 18446744073709551617; do
		refuses "$1: \"$value\"" "$1" "$value" &
		processes+=($!)
	done
	for process in "${processes[@]}"; do
		wait "$process"
	done
}
