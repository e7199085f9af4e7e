#!/bin/bash
# conda-forge's Open MPI 5, which brings its own libfabric 2, on Soft-RoCE.
# shellcheck source=tests/tap.sh
. "$SL_SOURCE/tests/tap.sh"
# shellcheck source=tests/suites/e2e.bash
. "$SL_SOURCE/tests/suites/e2e.bash"
# shellcheck source=tests/suites/mpi.bash
. "$SL_SOURCE/tests/suites/mpi.bash"

exchange=$SL_BUILD/test-logs/exchange-openmpi5
if [ "${SL_BED-}" != guest ]; then
	require_micromamba "Open MPI 5 on ofi_sl"
	SL_OPENMPI=$(conda_prefix openmpi=5.0) || exit
	export SL_OPENMPI
	OMPI_CC=${CC:-cc} compile "$SL_OPENMPI" exchange "$exchange" || exit
fi
enter_guest

launch() {
	timeout 800 "$SL_OPENMPI/bin/mpirun" -np "$1" --allow-run-as-root \
		--mca pml cm --mca mtl ofi \
		--mca btl self --mca coll ^sm,han \
		--oversubscribe --bind-to none --mca mpi_yield_when_idle 1 "${@:2}"
}

check "Open MPI 5: all-to-all, probe, matched probe and cancel run on SL 5" \
	exchanges 2 "$exchange" alltoall probe mprobe cancel
