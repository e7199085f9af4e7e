#!/bin/bash
# An all-to-all of Debian's Open MPI between three hosts, as the switch sees it.
# shellcheck source=tests/tap.sh
. "$SL_SOURCE/tests/tap.sh"

exchange=$SL_BUILD/tests/mpi/exchange
if [ ! -x "$exchange" ]; then
	skip "Open MPI between hosts" "configure did not find Open MPI"
	exit 0
fi
enter_softib

# all_to_all PROVIDER: it must verify each of its five sizes.
all_to_all() {
	counts_clear
	FI_PROVIDER=$1 FI_UNIVERSE_SIZE=16 mpi_run h0,h1,h2 "$exchange" alltoall |
		tee "$TMPDIR/out"
	[ "$(grep -c ': 3 ranks, [0-9]* bytes: passed$' "$TMPDIR/out")" -eq 5 ]
}

uses_each_directions_sl() {
	all_to_all 'verbs;ofi_sl'
	all_have_sm_sls
}

stock_differs() {
	all_to_all 'verbs;ofi_rxm'
	fails_with 'SL [0-9,]+ on the wire' all_have_sm_sls
}

check "Open MPI: all six directions of an all-to-all are on OpenSM's SLs" \
	uses_each_directions_sl
check "Open MPI: stock verbs fails that test" stock_differs
