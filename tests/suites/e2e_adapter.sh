#!/bin/bash
# The end-to-end programs on this machine's own adapter.
# shellcheck source=tests/tap.sh
. "$SL_SOURCE/tests/tap.sh"
# shellcheck source=tests/suites/e2e.bash
. "$SL_SOURCE/tests/suites/e2e.bash"

if [ -z "${SL_ADAPTER_ADDRESS-}" ]; then
	skip "the end-to-end tests on an adapter" \
		"SL_ADAPTER_ADDRESS does not give an adapter's IP address"
	exit 0
fi
export SL_ADDRESS=$SL_ADAPTER_ADDRESS
run_programs adapter
check_fi_info adapter
