#!/bin/bash
# An Open MPI all-to-all between three hosts, while cables are pulled and OpenSM
# restarts.
# shellcheck source=tests/tap.sh
. "$SL_SOURCE/tests/tap.sh"

exchange=$SL_BUILD/tests/mpi/exchange
if [ ! -x "$exchange" ]; then
	skip "Open MPI with pulled cables" "configure did not find Open MPI"
	exit 0
fi
enter_softib

out=$TMPDIR/out
export FI_UNIVERSE_SIZE=16

# With OpenSM's default, the adapters would retry for 17 s and no connection would
# break. This makes it about 4 s, for stock and for ofi_sl.
echo 'subnet_timeout 15' >"$TMPDIR/opensm.conf"
restart_sm() {
	sm_start "$@" -- --config "$TMPDIR/opensm.conf"
}

has_ended() {
	[ -e "$TMPDIR/status" ]
}

rounds() {
	grep -c '^round .* passed$' "$out" || true
}

has_passed_round() {
	has_ended || [ "$(rounds)" -ge "$1" ]
}

# The job must do a whole round that starts from now on.
goes_on() {
	await has_passed_round $(($(rounds) + 2)) && ! has_ended && return
	grep -v '^round' "$out"
	return 1
}

# start_job PROVIDER
start_job() {
	rm -f "$TMPDIR"/{status,stop}
	: >"$out"
	{
		FI_PROVIDER=$1 mpi_run h0,h1,h2 "$exchange" until "$TMPDIR/stop"
		echo $? >"$TMPDIR/status"
	} >>"$out" 2>&1 &
	goes_on
}

# pull_for_a_while HOST
pull_for_a_while() {
	cable_pull "$1"
	sleep 10
	cable_plug "$1"
}

restorations() {
	grep -c 'is restored after' "$out" || true
}

has_more_restorations_than() {
	[ "$(restorations)" -gt "$1" ]
}

survives_pull() {
	local before
	before=$(restorations)
	pull_for_a_while "$1"
	goes_on
	await has_more_restorations_than "$before"
}

round_has_sm_sls() {
	counts_clear
	goes_on && all_have_sm_sls
}

follows_new_sls() {
	restart_sm -s '(4 * from + to + 7) % 15 + 1'
	await round_has_sm_sls
}

finishes() {
	touch "$TMPDIR/stop"
	await has_ended
	grep -v '^round' "$out"
	[ "$(<"$TMPDIR/status")" -eq 0 ]
	grep -Eq 'rdm_moves[= ][1-9]' "$out"
}

# Whether it aborts or hangs depends on which operation the break hits.
stock_fails() {
	local before deadline
	restart_sm -s '(4 * from + to + 3) % 15 + 1'
	fails_with 'SL [0-9,]+ on the wire' round_has_sm_sls
	pull_for_a_while 1
	before=$(rounds) deadline=$((SECONDS + 30))
	until has_ended || [ $SECONDS -ge $deadline ]; do
		sleep 1
	done
	[ "$(rounds)" -le $((before + 1)) ]
	! has_ended || [ "$(<"$TMPDIR/status")" -ne 0 ]
}

restart_sm
FI_OFI_SL_STATS=1 start_job 'verbs;ofi_sl' || echo "not ok - the job starts"
for host in 0 1 2; do
	check "the job goes on after h$host's cable was out for 10 s" \
		survives_pull $host
done
check "after OpenSM restarts, the switch counts only the new SLs" follows_new_sls
check "the job finishes, and has moved its connections" finishes
sed -n 's/^ofi_sl: the connection /# the connection /p' "$out"

start_job 'verbs;ofi_rxm' || echo "not ok - the stock job starts"
check "a stock job keeps its old SLs, and a pulled cable stops it" stock_fails
grep -v '^round' "$out" | sed 's/^/# stock: /'
