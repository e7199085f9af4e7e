# shellcheck shell=bash disable=SC2154 # job.bash sets the variables.
# OpenSM, which runs on $sm_host, and the SLs that its QoS policy gives.

# No two directions between different hosts have the same SL, and none has 0.
default_sls='(4 * from + to) % 15 + 1'

# sm_sl FROM TO: the SL that the last sm_start gave that direction.
sm_sl() {
	# shellcheck disable=SC2034 # The formula reads them.
	local from=$1 to=$2 formula
	formula=$(<"$softib/sls")
	echo $((formula))
}

# policy_block KIND LINE...
policy_block() {
	printf '%s\n' "$@" "end-$1"
}

qos_policy() {
	local from to sl formula
	formula=$(<"$softib/sls")
	echo port-groups
	for from in "${hosts[@]}"; do
		policy_block port-group "name: h$from" "port-guid: $(guid "$from")"
	done
	printf '%s\n' end-port-groups qos-levels
	policy_block qos-level "name: DEFAULT" "sl: 0"
	for sl in {0..15}; do
		policy_block qos-level "name: sl$sl" "sl: $sl"
	done
	printf '%s\n' end-qos-levels qos-match-rules "$(<"$softib/rules")"
	for from in "${hosts[@]}"; do
		for to in "${hosts[@]}"; do
			policy_block qos-match-rule "source: h$from" \
				"destination: h$to" "qos-level-name: sl$((formula))"
		done
	done
	echo end-qos-match-rules
}

subnet_is_up() {
	grep -qs 'SUBNET UP' "$softib/opensm.log" || daemon_has_ended opensm
}

# sm_start [-s FORMULA] [-r RULES] [-p PARTITIONS] [-- OPENSM-OPTION...]
#
# Starts OpenSM, after it has stopped the one that runs. It waits for IPoIB on
# every host whose cable is in. What is not given has its default.
#   -s  each direction's SL, in shell arithmetic on "from" and "to"
#   -r  qos-match-rule blocks that go first; the levels are named sl0 to sl15
#   -p  the text of the partition file
sm_start() {
	local OPTIND option host formula=$default_sls rules=
	local partitions='Default=0x7fff,ipoib: ALL=full;'
	while getopts s:r:p: option; do
		case $option in
		s) formula=$OPTARG ;;
		r) rules=$OPTARG ;;
		p) partitions=$OPTARG ;;
		*) return 2 ;;
		esac
	done

	sm_stop || return
	echo "$formula" >"$softib/sls"
	echo "$partitions" >"$softib/partitions"
	echo "$rules" >"$softib/rules"
	qos_policy >"$softib/policy"
	rm -f "$softib/opensm.log"
	# -d2 writes each line of the log at once.
	OSM_CACHE_DIR=$softib OSM_TMP_DIR=$softib LD_LIBRARY_PATH=$daemon_libraries \
		daemon_start opensm "$sm_host" "$daemons/opensm" \
		--config /dev/null --guid "$(guid "$sm_host")" --qos \
		--qos_policy_file "$softib/policy" --Pconfig "$softib/partitions" \
		--log_file "$softib/opensm.log" -d2 --timeout 2000 --sweep 1 \
		"${@:OPTIND}"
	if ! await subnet_is_up || daemon_has_ended opensm; then
		cat "$softib"/opensm.{out,log} >&2
		return 1
	fi
	for host in "${hosts[@]}"; do
		! port_is_active "$host" || await has_carrier "$host" ib0 || return
	done
}

# sm_resweep FORMULA: the running OpenSM changes its SLs, and no port gets an
# event.
sm_resweep() {
	echo "$1" >"$softib/sls"
	qos_policy >"$softib/policy"
	: >"$softib/opensm.log"
	daemon_signal opensm HUP && await subnet_is_up
}

# The kernel of the SM's host then answers each query with "unsupported".
sm_stop() {
	daemon_stop opensm KILL
}

# A frozen SM answers nothing. Once thawed, it answers what has queued up.
sm_freeze() {
	daemon_signal opensm STOP
}

sm_thaw() {
	daemon_signal opensm CONT
}
