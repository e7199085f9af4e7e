#!/bin/bash
# The end-to-end programs on the simulated adapter, under another hook and ours.
# shellcheck source=tests/tap.sh
. "$SL_SOURCE/tests/tap.sh"
# shellcheck source=tests/suites/e2e.bash
. "$SL_SOURCE/tests/suites/e2e.bash"

enter_sim
run_programs "simulated, FI_HOOK" FI_HOOK=noop

# These programs use no stock peer, which the hook would take over too.
programs="atomic connect cq datagram msg objects rdm_messages rdm_objects
	rdm_rma rdm_wait threads wait wait_backlog"
run_programs "simulated, under stock's names" FI_HOOK=sl \
	FI_OFI_SL_HOOK_ENDPOINTS=all SL_PROVIDER=hooked
for hooks in 'sl;noop' 'noop;sl'; do
	programs=rdm_rma run_programs "simulated, FI_HOOK=$hooks" \
		FI_HOOK="$hooks" SL_PROVIDER=hooked
done

check "FI_HOOK=sl leaves the list of providers as it is" \
	same_list FI_HOOK=sl FI_OFI_SL_HOOK_ENDPOINTS=all fi_info

# opens_rdm VARIABLE=VALUE...: fails unless ofi_sl serves stock's RDM domain.
opens_rdm() {
	env "$@" CMOCKA_MESSAGE_OUTPUT=stdout "$SL_BUILD/tests/sim/drop_in" \
		"${test:-rdm_runs*}"
}

the_hook_alone_says_what_it_lacks() {
	folder=$(mktemp -d)
	trap 'rm -r "$folder"' EXIT
	cp "$FI_PROVIDER_PATH/libhook_sl-fi.so" "$folder"
	fails_with 'FI_HOOK=sl does nothing.*libverbs_sl-fi.so' \
		opens_rdm FI_PROVIDER_PATH="$folder"
}

stacking_needs_ofi_sl_listed() {
	test='*is_stacked*' fails_with 'leaves sim000 to stock.*FI_PROVIDER excludes' \
		opens_rdm 'FI_PROVIDER=^ofi_sl'
}

check "the hook serves RDM with FI_PROVIDER=verbs" opens_rdm FI_PROVIDER=verbs
check "the hook serves RDM with FI_PROVIDER=^ofi_sl" \
	opens_rdm 'FI_PROVIDER=^ofi_sl'
check "what needs rxm then goes to stock, with the reason" \
	stacking_needs_ofi_sl_listed
check "the hook's plug-in without the provider's says so" \
	the_hook_alone_says_what_it_lacks

# shellcheck disable=SC2016
check "a program that asks for stock by name runs after fi_sl env for an MPI" \
	bash -c 'eval "$(fi_sl env --mpi mpich)" && "$0" "rdm_runs*"' \
	"$SL_BUILD/tests/sim/drop_in"
