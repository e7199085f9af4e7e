#!/bin/bash
# Under FI_HOOK, libfabric wraps every object above ofi_sl and below it.
# shellcheck source=tests/tap.sh
. "$SL_SOURCE/tests/tap.sh"
# shellcheck source=tests/suites/e2e.bash
. "$SL_SOURCE/tests/suites/e2e.bash"

enter_e2e_guest

# carries HOOK: verified messages, with that hook above ofi_sl.
carries() {
	FI_HOOK=$1 FI_LOG_LEVEL=info fi_msg_bw --loopback -p 'verbs;ofi_sl' \
		-s "$SL_ADDRESS" -S 8 -I 16 -w 0 --verify 2>&1 |
		grep -c ":ofi_sl:fabric:.*Installing $1 hook"
}

for hook in noop debug; do
	check "the $hook hook wraps ofi_sl, and messages pass" carries $hook
done
# hook_sim.sh runs all the programs. These open each type of endpoint.
programs="connect datagram rdm" run_programs "guest, FI_HOOK" FI_HOOK=noop
