# shellcheck shell=bash
# Debian's Open MPI across the hosts.

# mpi_run HOSTS [MPIRUN-OPTION...] PROGRAM [ARGUMENT...]
#
# Starts a rank on each of the hosts, such as "h0,h1,h2", with this shell's FI_*
# variables. All their traffic goes through libfabric. Open MPI's daemons talk
# over IPoIB.
mpi_run() {
	local name settings=()
	for name in $(compgen -e FI_); do
		settings+=(-x "$name")
	done
	# To probe the machine and load unused components is slow in the guest.
	HWLOC_COMPONENTS=-x86,-pci,-opencl,-gl timeout 600 mpirun.openmpi \
		--host "$1" "${settings[@]}" --allow-run-as-root \
		--mca plm_rsh_agent "$(command -v remote-shell)" \
		--mca plm_rsh_no_tree_spawn 1 --mca pml cm --mca mtl ofi \
		--mca btl self --mca osc pt2pt --mca coll basic,libnbc,tuned \
		--bind-to none --mca mpi_yield_when_idle 1 "${@:2}" </dev/null
}

# all_have_sm_sls: the connections between h0, h1 and h2 were on OpenSM's SLs.
all_have_sm_sls() {
	local from to status=0
	for from in 0 1 2; do
		for to in 0 1 2; do
			[ $from = $to ] || has_sm_sl 'rc|rc-ack' $from $to || status=1
		done
	done
	return $status
}

# engine_carried_both_hosts FILE...: the statistics lines there show that the RDM
# engine of h0 and of h1 sent on OpenSM's SL, and the switch has seen no other.
engine_carried_both_hosts() {
	local host levels
	if grep 'stats: domain .* rdm_stacked=[1-9]' "$@"; then
		return 1
	fi
	for host in 0 1; do
		levels=$(printf %#x $((1 << $(sm_sl $host $((1 - host))))))
		grep -E "stats: domain .* tx_requests=[1-9][0-9]+ " "$@" |
			grep " path_levels=$levels .* rdm_native=1" || return
		has_sm_sl 'rc|rc-ack' $host $((1 - host)) || return
	done
}
