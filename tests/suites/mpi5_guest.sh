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

# verbs offers FI_HMEM by the kernel's symbols and the device's name, and Open
# MPI 5 then asks for it, with or without a GPU.
echo '0 T ib_register_peer_memory_client' >"$TMPDIR/kallsyms"
mount --bind "$TMPDIR/kallsyms" /proc/kallsyms
rdma dev set rxe0 name mlx5_0

# through_hook [VARIABLE=VALUE...]: the output is in $TMPDIR/out.
through_hook() (
	# shellcheck disable=SC2163 # The arguments are assignments.
	export FI_HOOK=sl FI_PROVIDER='verbs;ofi_rxm' FI_OFI_SL_STATS=1 \
		FI_UNIVERSE_SIZE=16 "$@"
	launch 2 "$exchange" alltoall 2>&1 </dev/null | tee "$TMPDIR/out"
)

gpu_memory_goes_to_stock() {
	through_hook
	[ "$(grep -c 'FI_HOOK=sl leaves mlx5_0 to stock.*FI_HMEM' "$TMPDIR/out")" -eq 2 ]
	[ "$(grep -c 'stats: domain' "$TMPDIR/out")" -eq 0 ]
}

the_warnings_advice_works() {
	through_hook FI_HMEM_DISABLE_P2P=1
	[ "$(grep -c 'stats: domain.* rdm_native=1' "$TMPDIR/out")" -eq 2 ]
}

runs_after_env() {
	eval "$(fi_sl env --mpi openmpi5)"
	FI_OFI_SL_STATS=1 timeout 800 "$SL_OPENMPI/bin/mpirun" -np 3 \
		--allow-run-as-root --oversubscribe --bind-to none \
		--mca mpi_yield_when_idle 1 "$exchange" alltoall allocate create \
		2>&1 </dev/null | tee "$TMPDIR/out"
	[ "$(grep -c ': 3 ranks, [0-9]* bytes: passed$' "$TMPDIR/out")" -eq 15 ]
	# Each rank has one domain for messages, and one for one-sided calls.
	[ "$(grep -c 'stats: domain.* rdm_native=1' "$TMPDIR/out")" -eq 6 ]
}

check "Open MPI 5: under the hook, FI_HMEM goes to stock with a warning a rank" \
	gpu_memory_goes_to_stock
check "Open MPI 5: with FI_HMEM_DISABLE_P2P=1, the hook serves it" \
	the_warnings_advice_works
check "Open MPI 5: FI_OFI_SL_HOOK_FALLBACK=0 ends that job, with the cause" \
	fails_with 'cannot serve mlx5_0.*FI_HMEM' through_hook FI_OFI_SL_HOOK_FALLBACK=0
check "Open MPI 5: after fi_sl env, one host's ranks run where stock has FI_HMEM" \
	runs_after_env
