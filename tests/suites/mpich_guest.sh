#!/bin/bash
# conda-forge's MPICH, which brings its own libfabric 2, on Soft-RoCE.
# shellcheck source=tests/tap.sh
. "$SL_SOURCE/tests/tap.sh"
# shellcheck source=tests/suites/e2e.bash
. "$SL_SOURCE/tests/suites/e2e.bash"
# shellcheck source=tests/suites/mpi.bash
. "$SL_SOURCE/tests/suites/mpi.bash"

exchange=$SL_BUILD/test-logs/exchange-mpich
farewell=$SL_BUILD/test-logs/farewell-mpich
if [ "${SL_BED-}" != guest ]; then
	require_micromamba "MPICH on ofi_sl"
	SL_MPICH=$(conda_prefix mpich=5.0) || exit
	export SL_MPICH
	MPICH_CC=${CC:-cc} compile "$SL_MPICH" exchange "$exchange" || exit
	MPICH_CC=${CC:-cc} compile "$SL_MPICH" farewell "$farewell" || exit
fi
enter_guest

launch() {
	MPIR_CVAR_CH4_NETMOD=ofi MPIR_CVAR_NOLOCAL=1 timeout 800 \
		"$SL_MPICH/bin/mpiexec" -launcher fork -n "$@"
}

# With this setting rxm has no credits, and loses the last of the messages.
nothing_is_lost_at_the_end() {
	FI_OFI_RXM_USE_SRX=1 job 2 "$farewell"
	grep -qx 'received 4150 of 4150' out
	carried 2 1
}

check "MPICH: all-to-all, probe, matched probe and cancel run on SL 5" \
	exchanges 2 "$exchange" alltoall probe mprobe cancel
check "MPICH: a rank that finalizes while its receiver sleeps loses nothing" \
	nothing_is_lost_at_the_end
