#!/bin/bash
# The SLs on the wire between hosts, as the switch counts them, and what becomes
# of them when the subnet manager stops or changes its mind.
# shellcheck source=tests/tap.sh
. "$SL_SOURCE/tests/tap.sh"
# shellcheck source=tests/suites/talk.bash
. "$SL_SOURCE/tests/suites/talk.bash"

enter_softib
data='rc|rc-ack|ud'
# The sources, each with a pair of hosts of its own.
pairs=("cm 0 1" "umad 1 2" "qp 2 0")

# for_pairs FUNCTION: calls it with ASKER and ANSWERER, under each source.
for_pairs() {
	local pair source asker answerer
	for pair in "${pairs[@]}"; do
		read -r source asker answerer <<<"$pair"
		FI_OFI_SL_PATH_SOURCE=$source "$1" "$asker" "$answerer"
	done
}

uses_each_directions_sl() {
	talk "$1" 0 1
	has_sm_sls "$data" 0 1
}

# stock_differs TYPE PROVIDER: the same conversation and the same comparison.
stock_differs() {
	SL_PROVIDER=$2 FI_UNIVERSE_SIZE=16 talk "$1" 0 1
	fails_with 'SL [0-9,]+ on the wire' has_sm_sls "$data" 0 1
}

connects_with() {
	FI_OFI_SL_PATH_SOURCE=$1 talk msg 1 2
	has_sm_sls "$data" 1 2
}

# The delay makes sure that the reverse path comes after fi_accept has returned.
accepts_without_reading_its_eq() {
	sa_delay 400
	talk msg 2 0
	has_sm_sls "$data" 2 0
}

start_datagrams() {
	talk_start dgram "$@"
}

# The answers show that the questions arrive too.
goes_on() {
	counts_clear
	await has_sent 5 ud "$2" "$1"
}

# Whether the last few datagrams of both directions were on OpenSM's SLs.
has_moved() {
	goes_on "$@" && has_sm_sls ud "$@"
}

follows_the_sm() {
	await has_moved "$@"
}

# The switch counts by host, and each host has two ends that ask again and again.
await_lookups() {
	local host
	counts_clear
	for host in 0 1 2; do
		await has_sent "$1" path-query $host
	done
}

datagrams_outlast_the_sm() {
	export FI_OFI_SL_PATH_CACHE_AGE=1s FI_OFI_SL_PATH_TIMEOUT=3s
	sm_start
	for_pairs start_datagrams
	for_pairs follows_the_sm
	sm_stop
	await_lookups 40
	for_pairs goes_on
	sm_start -s '15 - (4 * from + to)'
	for_pairs follows_the_sm
	for_pairs talk_end
}

has_timed_out() {
	await grep -q 'did not answer' "$TMPDIR/talk$1$2/ask.out"
	await grep -q 'did not answer' "$TMPDIR/talk$1$2/answer.out"
}

# A re-sweep raises no port event, so only a path's age makes it stale.
datagrams_age_after_a_timeout() {
	export FI_OFI_SL_PATH_CACHE_AGE=1s FI_OFI_SL_PATH_TIMEOUT=3s
	export FI_LOG_LEVEL=warn FI_LOG_PROV=ofi_sl
	for_pairs start_datagrams
	for_pairs follows_the_sm
	sm_freeze
	for_pairs has_timed_out
	sm_thaw
	sm_resweep '(4 * from + to + 5) % 15 + 1'
	for_pairs follows_the_sm
	for_pairs talk_end
}

reports_a_pulled_cable() {
	export FI_OFI_SL_RETRY_COUNT=1 FI_OFI_SL_ACK_TIMEOUT=18
	counts_clear
	talk_start msg 0 2
	await has_sent 1 rc 2 0
	cable_pull 2
	talk_fails "retr.* peer: 192.0.2.3 .*LID $(lid 2).* path: SL $(sm_sl 0 2) " 0 2
}

# The script fails by itself if ofi_sl's column is wrong.
demo_shows_both() {
	local there back
	there=$(sm_sl 0 1) back=$(sm_sl 1 0)
	"$SL_SOURCE/scripts/demo" | tr -s ' ' | tee "$TMPDIR/demo"
	grep -qx "connected h1 to h0 $back $there WRONG $back" "$TMPDIR/demo"
	grep -qx "datagram h0 to h1 $there 0 WRONG $there" "$TMPDIR/demo"
	[ "$(grep -c ' h[01] to h[01] ' "$TMPDIR/demo")" -eq 6 ]
}

for type in msg rdm dgram; do
	check "$type: each direction is on OpenSM's SL" uses_each_directions_sl $type
done
check "msg: stock verbs fails that test" stock_differs msg verbs
check "rdm: stock verbs fails that test" stock_differs rdm 'verbs;ofi_rxm'
check "dgram: stock verbs fails that test" stock_differs dgram verbs
check "the demo shows stock's SLs and ofi_sl's beside OpenSM's" demo_shows_both
check "the umad source gives a connection both SLs" connects_with umad
check "the qp source gives a connection both SLs" connects_with qp
check "a server that accepts and then reads only its CQ answers" \
	accepts_without_reading_its_eq
sa_delay 0
check "datagrams go on while OpenSM is stopped, and take its next SLs" \
	datagrams_outlast_the_sm
check "datagrams follow a re-sweep after a lookup has timed out" \
	datagrams_age_after_a_timeout
sm_thaw
check "a pulled cable's report names the peer and the SL" reports_a_pulled_cable
