#!/bin/bash
# Debian's Open MPI on ofi_sl, on Soft-RoCE.
# shellcheck source=tests/tap.sh
. "$SL_SOURCE/tests/tap.sh"
# shellcheck source=tests/suites/mpi.bash
. "$SL_SOURCE/tests/suites/mpi.bash"

exchange=$SL_BUILD/tests/mpi/exchange
if [ ! -x "$exchange" ]; then
	skip "Open MPI on ofi_sl" "configure did not find Open MPI"
	exit 0
fi
enter_guest
# Soft-RoCE's cost is by the packet, and hpcc sends about a gigabyte.
ip link set "$SL_NETDEV" mtu 9000

# Beside pml and mtl, the options keep all traffic out of shared memory, and
# let the ranks share the guest's two processors.
launch() {
	timeout 800 mpirun.openmpi -np "$1" --allow-run-as-root \
		--mca pml cm --mca mtl ofi \
		--mca btl self --mca osc pt2pt --mca coll ^sm,han \
		--oversubscribe --bind-to none --mca mpi_yield_when_idle 1 "${@:2}"
}

hpcc_verifies_itself() {
	local report=$TMPDIR/hpccoutf.txt
	# One value a line, in hpcc's order: N=32 in blocks of 8, on a 1x2 grid.
	printf '%s\n' "" "" HPL.out 8 1 32 1 8 0 1 1 2 16.0 1 2 1 4 1 2 1 1 1 1 1 \
		1 2 64 0 0 1 8 "" 0 0 0 0 >"$TMPDIR/hpccinf.txt"
	job 2 hpcc
	grep -E 'Success|Errors=|FAILED|tests completed' "$report"
	grep -qx 'Success=1' "$report"
	grep -qx 'MPIRandomAccess_Errors=0' "$report"
	grep -q '^||Ax-b||.* PASSED' "$report"
	[ "$(grep -c FAILED "$report")" -eq 0 ]
	carried 2 1000
}

# A job that tried again for ever would end with the status of timeout.
a_missing_path_ends_the_job() {
	local status=0
	printf 'sgid dgid sl\n%s 192.0.2.99 5\n' "$SL_ADDRESS" >"$TMPDIR/other"
	FI_PROVIDER="verbs;ofi_sl" FI_OFI_SL_PATH_FILE=$TMPDIR/other \
		launch 2 "$exchange" probe >"$TMPDIR/out" 2>&1 || status=$?
	cat "$TMPDIR/out"
	[ $status -ne 0 ]
	[ $status -ne 124 ]
	grep -q "detail: *no path .*$SL_ADDRESS" "$TMPDIR/out"
}

check "Open MPI: an all-to-all of 8 ranks, 1 byte to 1 MiB, runs on SL 5" \
	exchanges 8 "$exchange" alltoall
check "Open MPI: probe, matched probe and cancel work" \
	exchanges 2 "$exchange" probe mprobe cancel
check "Open MPI: a path that cannot be resolved ends the job, with its cause" \
	a_missing_path_ends_the_job
if command -v hpcc >/dev/null; then
	check "Open MPI: hpcc passes its own verification" hpcc_verifies_itself
else
	skip "Open MPI: hpcc passes its own verification" "hpcc is not installed"
fi
