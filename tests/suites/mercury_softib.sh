#!/bin/bash
# Mercury's own benchmarks between two hosts, which ask for "verbs;ofi_rxm".
# shellcheck source=tests/tap.sh
. "$SL_SOURCE/tests/tap.sh"

if [ "${SL_BED-}" != softib ]; then
	if ! SL_MERCURY=$(command -v hg_perf_server); then
		skip "Mercury through the hook" \
			"its hg_perf_server is not on PATH, and Debian 12 has no package"
		exit 0
	fi
	export SL_MERCURY=${SL_MERCURY%/*}
fi
enter_softib

# benchmark PROGRAM: it verifies its data, and then ends the server.
benchmark() {
	local options=(--comm ofi --protocol verbs --hostfile "$TMPDIR/server")
	cd "$TMPDIR"
	rm -f server
	counts_clear
	export FI_OFI_SL_STATS=1 FI_UNIVERSE_SIZE=16
	on 1 timeout 300 "$SL_MERCURY/hg_perf_server" "${options[@]}" \
		--hostname "$(address 1)" >server.out 2>&1 &
	# Under emulation the server can take minutes to start, also on stock.
	until [ -s server ]; do
		kill -0 $!
		sleep 0.5
	done
	timeout 300 "$SL_MERCURY/$1" "${options[@]}" --hostname "$(address 0)" \
		--loop 5 --verify --buf_size_max 65536 2>&1 | tee client.out
	wait $!
}

runs_through_hook() {
	FI_HOOK=sl benchmark "$1"
	engine_carried_both_hosts server.out client.out
}

# An MPI job may be a client of DAOS, so the MPI's environment must suit both.
runs_after_env() {
	eval "$(fi_sl env --mpi openmpi4)"
	benchmark hg_rate
	engine_carried_both_hosts server.out client.out
}

stock_differs() {
	benchmark hg_rate
	fails_with 'SL [0-9,]+ on the wire' has_sm_sl 'rc|rc-ack' 1 0
}

for program in hg_rate hg_bw_read hg_bw_write; do
	check "Mercury: with FI_HOOK=sl, $program runs on OpenSM's SLs" \
		runs_through_hook $program
done
check "Mercury: it runs on ofi_sl after fi_sl env for an MPI" runs_after_env
check "Mercury: without the hook, the server is on a wrong SL" stock_differs
