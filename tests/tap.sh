# shellcheck shell=bash
# What every suite shares. A suite prints a TAP line for each test.
# tests/run sets SL_SOURCE, SL_BUILD and SL_PREFIX (the installed files).

export FI_PROVIDER_PATH=$SL_PREFIX/lib/libfabric
export CMOCKA_MESSAGE_OUTPUT=TAP
PATH=$SL_PREFIX/bin:$PATH

# check NAME COMMAND...: passes if the command succeeds. The command runs in a
# subshell under "set -e", and its output is shown only when it fails.
check() {
	local name=$1 output status
	shift
	output=$(
		exec 2>&1
		set -eo pipefail
		"$@"
	)
	status=$?
	if [ $status -eq 0 ]; then
		echo "ok - $name"
	else
		echo "not ok - $name"
		printf '%s\n' "$output" | tail -n 40 | sed 's/^/# /'
	fi
}

# skip NAME REASON
skip() {
	echo "ok - $1 # SKIP $2"
}

# fails_with PATTERN COMMAND...: the command must fail and print the pattern.
fails_with() {
	local pattern=$1 output
	shift
	if output=$("$@" 2>&1); then
		echo "succeeded, but should have failed: $*"
		return 1
	fi
	echo "$output"
	grep -Eq -- "$pattern" <<<"$output"
}

# run_cmocka PROGRAM...: a program that dies or hangs counts as a failure.
run_cmocka() {
	local program
	for program; do
		timeout 600 "$program" ||
			echo "not ok - ${program##*/} ended with status $?"
	done
}

# Starts the calling suite again inside the Soft-RoCE guest.
enter_guest() {
	[ "${SL_BED-}" = guest ] || exec "$SL_SOURCE/tests/beds/guest/run" "$0"
}

# Starts the calling suite again on host 0 of the Soft-InfiniBand guest, where it
# gets the functions of that bed's job.bash.
enter_softib() {
	[ "${SL_BED-}" = softib ] || exec "$SL_SOURCE/tests/beds/softib/run" "$0"
	# shellcheck source=tests/beds/softib/job.bash
	. "$SL_SOURCE/tests/beds/softib/job.bash"
}

# Starts the calling suite again on the simulated adapter.
enter_sim() {
	[ "${SL_BED-}" = sim ] || exec "$SL_SOURCE/tests/beds/sim/run" "$0"
}
