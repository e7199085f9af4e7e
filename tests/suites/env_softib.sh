#!/bin/bash
# "fi_sl env" puts a plain mpirun of each MPI on ofi_sl, between two hosts.
# shellcheck source=tests/tap.sh
. "$SL_SOURCE/tests/tap.sh"
# shellcheck source=tests/suites/e2e.bash
. "$SL_SOURCE/tests/suites/e2e.bash"
# shellcheck source=tests/suites/mpi.bash
. "$SL_SOURCE/tests/suites/mpi.bash"

built=$SL_BUILD/test-logs/env
if [ "${SL_BED-}" != softib ]; then
	require_micromamba "fi_sl env under each MPI"
	SL_OPENMPI=$(conda_prefix openmpi=5.0) && SL_MPICH=$(conda_prefix mpich=5.0) &&
		SL_INTEL=$(conda_prefix impi_rt=2021.17) || exit
	export SL_OPENMPI SL_MPICH SL_INTEL
	OMPI_CC=${CC:-cc} compile "$SL_OPENMPI" exchange "$built-openmpi5" || exit
	MPICH_CC=${CC:-cc} compile "$SL_MPICH" exchange "$built-mpich" || exit
	# The package has no headers, but Intel MPI keeps to MPICH's binary interface.
	"${CC:-cc}" -O2 -I"$SL_MPICH/include" -o "$built-intel" \
		"$SL_SOURCE/tests/mpi/exchange.c" "$SL_INTEL/lib/libmpi.so.12" \
		-Wl,-rpath,"$SL_INTEL/lib" || exit
fi
enter_softib

debians=$SL_BUILD/tests/mpi/exchange

# The variables here only let each launcher work in the guest. None of them says
# anything about the network of the ranks.
prepare_launchers() {
	local shell
	shell=$(command -v remote-shell)
	export HWLOC_COMPONENTS=-x86,-pci,-opencl,-gl
	export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
	export OMPI_MCA_plm_rsh_agent=$shell PRTE_MCA_plm_ssh_agent=$shell
	export OMPI_MCA_hwloc_base_binding_policy=none OMPI_MCA_mpi_yield_when_idle=1
	export HYDRA_LAUNCHER=rsh HYDRA_LAUNCHER_EXEC=$shell
	export I_MPI_HYDRA_BOOTSTRAP=rsh I_MPI_HYDRA_BOOTSTRAP_EXEC=$shell
	export I_MPI_PIN=0 I_MPI_PERHOST=1
}

# plain_mpirun PROGRAM STEP...: the output is in $TMPDIR/out and $TMPDIR/err.
plain_mpirun() {
	local status=0
	cd "$TMPDIR" || return
	counts_clear
	timeout 600 mpirun -n 2 -host h0,h1 "$@" >out 2>err </dev/null || status=$?
	grep -v 'stats: \(endpoint\|cq\)' out err || true
	[ $status -eq 0 ]
	[ "$(grep -c ': 2 ranks, [0-9]* bytes: passed$' out)" -eq $((5 * ($# - 1))) ]
}

# use_mpi PREFIX: as a user would, who has no FI_PROVIDER_PATH yet.
use_mpi() {
	PATH=$1/bin:$PATH
	unset FI_PROVIDER_PATH
	prepare_launchers
	export FI_OFI_SL_STATS=1
	eval "$(fi_sl env)"
}

runs_after_env() {
	use_mpi "$1"
	plain_mpirun "$2" alltoall threads allocate create
	engine_carried_both_hosts err
}

# Only the hook leads to ofi_sl here.
runs_through_hook() {
	use_mpi "$1"
	export FI_PROVIDER='verbs;ofi_rxm'
	unset OMPI_MCA_opal_common_ofi_provider_include
	plain_mpirun "$2" alltoall
	engine_carried_both_hosts err
}

# Open MPI 4 refuses -x beside its documented list of variables to pass on.
takes_x_beside_env() {
	use_mpi /usr
	SOME=thing timeout 600 mpirun -host h1 -x SOME printenv SOME FI_HOOK \
		FI_OFI_SL_STATS </dev/null | diff <(printf '%s\n' thing sl 1) -
}

after_env="after fi_sl env, messages, threads and one-sided calls use ofi_sl"
if [ -x "$debians" ]; then
	check "Open MPI 4: $after_env" runs_after_env /usr "$debians"
	check "Open MPI 4: mpirun -x works after fi_sl env" takes_x_beside_env
	check "Open MPI 4: FI_HOOK=sl serves verbs;ofi_rxm" \
		runs_through_hook /usr "$debians"
else
	skip "Open MPI 4: $after_env" "configure did not find Open MPI"
fi
check "Open MPI 5: $after_env" runs_after_env "$SL_OPENMPI" "$built-openmpi5"
check "Open MPI 5: FI_HOOK=sl serves verbs;ofi_rxm" \
	runs_through_hook "$SL_OPENMPI" "$built-openmpi5"
check "MPICH: $after_env" runs_after_env "$SL_MPICH" "$built-mpich"
check "MPICH: FI_HOOK=sl serves verbs;ofi_rxm" \
	runs_through_hook "$SL_MPICH" "$built-mpich"
check "Intel MPI, through the hook in its own libfabric: $after_env" \
	runs_after_env "$SL_INTEL" "$built-intel"
