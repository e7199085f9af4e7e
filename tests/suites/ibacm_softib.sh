#!/bin/bash
# The default source beside ibacm, whose cache librdmacm and the kernel both use.
# shellcheck source=tests/tap.sh
. "$SL_SOURCE/tests/tap.sh"
# shellcheck source=tests/suites/fi_sl.bash
. "$SL_SOURCE/tests/suites/fi_sl.bash"
# shellcheck source=tests/suites/ranks.bash
. "$SL_SOURCE/tests/suites/ranks.bash"

enter_softib
export FI_PROVIDER='verbs;ofi_sl'
# No interface is in the third, so ibacm has no address there.
partitions='Default=0x7fff,ipoib: ALL=full; second=0x1,ipoib: ALL=full;
	third=0x2: ALL=full;'
rules=$(
	policy_block qos-match-rule 'service-id: 0x1061234' 'qos-level-name: sl13'
	policy_block qos-match-rule 'qos-class: 7' 'qos-level-name: sl14'
)

# gives SL [OPTION...]: that is the SL from host 0 to host 1.
gives() {
	ends 0 fi_sl paths --format json "${@:2}" "$(address 1)"
	holds ".paths[0].sl == $1"
}

# sends_in_its_partition TYPE KINDS
sends_in_its_partition() {
	order close 0
	order "open $1" 0
	send_has_sm_sl "$2" 1 0
	[ "$(counts "$2" | cut -d' ' -f5 | sort -u)" = 0xffff ]
}

asks_in_each_partition() {
	local pkey
	for pkey in 0x8001 0x8002; do
		ends 0 fi_sl paths --format json --pkey $pkey "$(gid 1)"
		holds ".paths[0] | .pkey == $((pkey)) and .sl == $(sm_sl 0 1)"
	done
}

asks_with_the_service_id_and_class() {
	gives 13 --service-id 0x1061234
	gives 14 --qos-class 7
}

runs_fi_msg_bw() {
	local test=(fi_msg_bw -S 8 -I 10 -W 4 --timeout 30)
	daemon_start msg_bw 1 "${test[@]}" -s "$(address 1)"
	await grep -q port "$softib/msg_bw.out"
	counts_clear
	"${test[@]}" "$(address 1)"
	has_sm_sl rc 0 1
	has_sm_sl rc 1 0
}

# The kernel's answer, as a process gets it that does not see ibacm's socket.
without_the_socket() {
	unshare --mount sh -c 'mount --bind /dev/null /run/ibacm-unix.sock && exec "$@"' \
		- "$@"
}

# kernel_gives SL
kernel_gives() {
	[ "$(without_the_socket fi_sl paths --format json "$(address 1)" |
		jq '.paths[0].sl')" = "$1" ]
}

gets_past_a_stale_cache() {
	local old
	old=$(sm_sl 0 1)
	ends 0 without_the_socket fi_sl paths "$(address 1)"
	sm_start -p "$partitions" -r "$rules" -s 'to + 8'
	# ibacm refuses every query until it has joined its multicast group again.
	await kernel_gives "$old"
	gives "$(sm_sl 0 1)"
	sends_in_its_partition rdm rc
	ends 0 without_the_socket fi_sl paths --format json "$(address 1)"
	holds ".paths[0].sl == $old"
}

passes_the_check() {
	ends 0 fi_sl check --format json
	found ibacm ok 'pass each query on'
}

does_not_guess_without_an_sm() {
	sm_freeze
	trap sm_thaw EXIT
	ends 1 fi_sl paths --timeout 1s "$(gid 1)"
	says 'ibacm, or the subnet administrator behind it, did not answer'
}

reports_a_refusal() {
	ends 1 fi_sl paths fe80::2:c9ff:fe00:99
	says 'knows no such path'
}

outlives_ibacm() {
	order close 0
	order 'open dgram' 0
	daemon_signal ibacm0 STOP
	counts_clear
	tell "$(send_to 1)" 0
	sleep 0.5
	[ "$(packets ud 0 1)" -eq 0 ]
	daemon_stop ibacm0 KILL
	hear 0
	has_sm_sl ud 0 1
}

uses_ibacms_tcp_port() {
	ibacm_start 0 'server_mode loop'
	passes_the_check
	gives 13 --service-id 0x1061234
}

names_the_cure() {
	ibacm_start 0 'acme_plus_kernel_only yes'
	ends 0 fi_sl check --format json
	found ibacm warning 'acme_plus_kernel_only no'
}

sm_start -p "$partitions" -r "$rules" || exit
for host in 1 0; do
	add_interface $host 0x8001 198.51.100.$((host + 1))/24 &&
		ibacm_start $host || exit
done
ranks_start 0 && servers_start 1 || exit
check "with two IPoIB partitions, RDM connects in its own" \
	sends_in_its_partition rdm rc
check "and datagrams stay in theirs" sends_in_its_partition dgram ud
check "a lookup is in its partition, whether or not ibacm has an address there" \
	asks_in_each_partition
check "the service ID and the QoS class reach the SA" \
	asks_with_the_service_id_and_class
check "fi_msg_bw runs with ibacm on both hosts" runs_fi_msg_bw
check "after an SM restart, a job gets the new SL while ibacm keeps the old" \
	gets_past_a_stale_cache
check "check passes an ibacm that the job can reach" passes_the_check
check "ibacm's cache does not stand in for a frozen SA" \
	does_not_guess_without_an_sm
check "the SA's refusal is reported" reports_a_refusal
check "a lookup goes to the kernel if ibacm dies" outlives_ibacm
check "ibacm is also found on its TCP port" uses_ibacms_tcp_port
check "check names the setting that keeps the job from ibacm" names_the_cure
