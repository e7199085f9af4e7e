#!/bin/bash
# The node's cache on the kernel's InfiniBand stack, with the path queries
# counted at the switch.
# shellcheck source=tests/tap.sh
. "$SL_SOURCE/tests/tap.sh"
# shellcheck source=tests/suites/ranks.bash
. "$SL_SOURCE/tests/suites/ranks.bash"

enter_softib
ranks=(0 1 2 3 4 5 6 7)
peers=(1 2 3)
figures=$TMPDIR/figures

# A stall of the emulator adds packets and time, and takes none away. So the
# best of three tries is what the product does.
at_best() {
	"$@" || "$@" || "$@"
}

# reopen TYPE RANK...: leaves the node with no path cached, and none watched.
reopen() {
	order close "${ranks[@]}" && order "open $1" "${@:2}"
}

# IPoIB asks for each path once, and those queries are not the job's.
let_ipoib_ask() {
	local host
	for host in "${peers[@]}"; do
		(: <"/dev/tcp/$(address "$host")/1") 2>/dev/null || true
	done
}

# job_sends_queries TYPE KINDS DELAY COUNT
job_sends_queries() {
	local host
	reopen "$1" "${ranks[@]}" && sa_delay "$3" && counts_clear &&
		order "$(send_to "${peers[@]}")" "${ranks[@]}" && sa_delay 0 || exit
	for host in "${peers[@]}"; do
		has_sm_sl "$2" 0 "$host" || exit
	done
	echo "# $1, SA delayed by $3 ms: $(sa_queries 0) queries" | tee -a "$figures"
	[ "$(sa_queries 0)" -eq "$4" ]
}

has_asked() {
	[ "$(sa_queries 0)" -gt 0 ]
}

now_ms() {
	echo $((${EPOCHREALTIME/[.,]/} / 1000))
}

# another_takes_over SIGNAL
another_takes_over() {
	local start waits elapsed
	reopen dgram 0 1 && sm_freeze && counts_clear &&
		tell "$(send_to 1)" 0 && await has_asked &&
		tell "$(send_to 1)" 1 || exit
	sleep 0.5
	start=$(now_ms)
	daemon_signal rank0 "$1" && sm_thaw && hear 1 || exit
	elapsed=$(($(now_ms) - start)) waits=${reply#sent }
	has_sm_sl ud 0 1 || exit
	ranks_start 0 || exit
	echo "# SIG$1: the other had its path after $elapsed ms" | tee -a "$figures"
	[ "$waits" -eq 1 ] && [ $elapsed -le 2000 ]
}

cache_file() {
	find /dev/shm -type f -name 'ofi_sl-paths*' | grep .
}

overwrite() {
	dd if=/dev/urandom of="$1" bs=1M count=5 conv=notrunc status=none
}

# survives COMMAND...: the command gets the name of the cache's file.
survives() {
	local file
	reopen dgram 0 1 2
	send_has_sm_sl ud 1 0
	file=$(cache_file)
	"$@" "$file"
	send_has_sm_sl ud 1 1
	has_asked
	send_has_sm_sl ud 2 0
	send_has_sm_sl ud 2 2
	[ "$(sa_queries 0)" -eq 0 ]
}

follows_a_restart() {
	reopen dgram 0 1
	order "$(send_to 1 2)" 0
	sm_start -s 'to + 8'
	send_has_sm_sl ud 1 1
	send_has_sm_sl ud 2 0
}

# A process that is killed leaves its answers in the file.
follows_a_restart_that_nobody_saw() {
	local rank
	reopen dgram 0
	send_has_sm_sl ud 1 0
	for rank in "${ranks[@]}"; do
		daemon_stop "rank$rank" KILL
	done
	sm_start -s 'to + 4'
	cache_file
	ranks_start 0
	order 'open dgram' 0
	send_has_sm_sl ud 1 0
}

ranks_start "${ranks[@]}" && servers_start "${peers[@]}" || exit
let_ipoib_ask
check "8 RDM ranks that talk to 3 hosts send 3 queries" \
	at_best job_sends_queries rdm rc 0 3
check "an SA that takes 150 ms gets one packet for each question" \
	at_best job_sends_queries dgram ud 150 3
check "a killed asker delays another process by at most 2 s" \
	at_best another_takes_over KILL
check "a stopped asker delays another process by at most 2 s" \
	at_best another_takes_over STOP
check "an overwritten cache file costs only a query" survives overwrite
check "a truncated cache file costs only a query" survives truncate -s 100
check "after an SM restart, a running process and a new one use the new SLs" \
	follows_a_restart
check "so does the first process after a restart that none saw" \
	follows_a_restart_that_nobody_saw
cat "$figures"
