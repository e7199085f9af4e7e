#!/bin/bash
# Tests fi_sl, and partitions, on the kernel's InfiniBand stack.
# shellcheck source=tests/tap.sh
. "$SL_SOURCE/tests/tap.sh"
# shellcheck source=tests/suites/fi_sl.bash
. "$SL_SOURCE/tests/suites/fi_sl.bash"
# shellcheck source=tests/suites/talk.bash
. "$SL_SOURCE/tests/suites/talk.bash"

enter_softib
export FI_PROVIDER='verbs;ofi_sl'

# shows_the_sms_sls SOURCE: for a host named by IP address, GID, LID and name.
shows_the_sms_sls() {
	ends 0 on 1 fi_sl paths --source "$1" --format json "$(address 0)" \
		"$(gid 2)" "$(lid 3)" h2
	holds "[.paths[].sl] ==
		[$(sm_sl 1 0), $(sm_sl 1 2), $(sm_sl 1 3), $(sm_sl 1 2)]"
	holds "all(.paths[]; .source == \"$1\" and .slid == $(lid 1))"
}

its_file_replaces_the_sa() {
	ends 0 fi_sl paths --from all --format tsv
	echo "$out" >"$TMPDIR/paths"
	FI_OFI_SL_PATH_SOURCE=file FI_OFI_SL_PATH_FILE=$TMPDIR/paths talk dgram 1 2
	has_sm_sls ud 1 2
	[ "$(sa_queries '[12]')" -eq 0 ]
}

passes_a_working_host() {
	ends 0 on 1 fi_sl check --format json "$(address 2)"
	holds 'all(.checks[]; .result == "ok" or .name == "mpi")'
	found paths ok "on SL $(sm_sl 1 2) "
	found levels ok 'more than one service level'
}

fails_one_sl_for_all() {
	ends 1 fi_sl check --sl 0 --format json
	found levels failed 'can deadlock'
}

traces_both_routes() {
	ends 0 fi_sl explain --format json h1 h2
	holds "[.routes[] | [.state, .sl]] ==
		[[\"arrives\", $(sm_sl 1 2)], [\"arrives\", $(sm_sl 2 1)]]"
}

# The switch may have discarded an early query to OpenSM's port, before that was
# active. A watch leaves such old counts out.
traces_a_job() {
	ends 0 fi_sl explain --watch=1 --format json "h[0-2],$(address 3)"
	holds '.totals | [.hosts, .routes, .links] == [4, 12, 4]'
}

finds_a_damaged_cable() {
	cable_damage 2
	ends 1 fi_sl explain --format json h1 h2
	holds '.suspects[0] | [.cause, .node, .port] == ["bad_link", "switch", 3]'
}

# The frozen SM leaves the switch's table, which still leads to the lost host.
finds_a_pulled_cable() {
	local lost
	lost=$(lid 2)
	sm_freeze
	cable_pull 2
	ends 1 fi_sl explain --timeout 1s h1 "$lost"
	says 'broken route'
	[[ $out$err != *ibwarn* ]]
}

blames_a_stopped_sm() {
	sm_stop
	ends 1 on 1 fi_sl check --source "$1" --timeout 2s --format json
	found sa failed 'a subnet manager is running'
}

explains_without_an_sm() {
	ends 3 fi_sl explain --timeout 1s h0 h1
	[[ $out$err != *ibwarn* ]]
}

# The usual way to keep tenants apart: jobs run in a partition of their own.
make_tenants() {
	sm_start -p 'Default=0x7fff,ipoib: ALL=limited, SELF=full;
		job=0x1,ipoib: ALL=full;'
	add_interface 1 0x8001 198.51.100.2/24
	add_interface 0 0x8001 198.51.100.1/24
}

runs_in_the_jobs_partition() {
	asker_address=198.51.100.1 answerer_address=198.51.100.2 talk msg 0 1
	has_sm_sls 'rc|rc-ack' 0 1
	[ "$(counts 'rc|rc-ack' | cut -d' ' -f5 | sort -u)" = 0x8001 ]
}

passes_a_limited_member() {
	ends 0 fi_sl check --format json h2 198.51.100.2
	holds 'all(.checks[]; .result == "ok" or .name == "mpi")'
}

# A job that chooses no interface gets ib0, where it has no path.
asks_for_an_interface() {
	ends 1 fi_sl check --format json
	found connection failed FI_VERBS_IFACE
	FI_VERBS_IFACE=ib0.8001 ends 0 fi_sl check --format json
}

names_a_wrong_pkey() {
	asker_address=198.51.100.1 answerer_address=198.51.100.2 \
		FI_OFI_SL_PKEY=0xffff talk_start "$1" 0 1
	talk_fails 'FI_OFI_SL_PKEY is 0xffff, but .* partition 0x8001' 0 1
}

for source in cm umad qp; do
	check "paths gives OpenSM's SLs from the $source source" \
		shows_the_sms_sls $source
done
check "the file that paths writes gives those SLs on the wire, with no query" \
	its_file_replaces_the_sa
check "check passes a working host" passes_a_working_host
check "check fails one SL for all paths" fails_one_sl_for_all
check "explain traces both routes, each with its SL" traces_both_routes
check "explain traces all the routes of a job" traces_a_job
check "explain finds a damaged cable" finds_a_damaged_cable
check "explain finds a pulled cable, without libibmad's warnings" \
	finds_a_pulled_cable
sm_thaw
cable_plug 2
for source in cm umad; do
	check "check blames a stopped subnet manager, with the $source source" \
		blames_a_stopped_sm $source
done
check "explain works without a subnet manager, and without libibmad's warnings" \
	explains_without_an_sm
make_tenants || exit
check "a limited member of the default partition runs a job in another" \
	runs_in_the_jobs_partition
check "check passes that host" passes_a_limited_member
check "check asks for the job's interface if no address shows it" \
	asks_for_an_interface
for type in msg rdm; do
	check "$type: a P_Key that is not the address's is named as the cause" \
		names_a_wrong_pkey $type
done
