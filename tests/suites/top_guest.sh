#!/bin/bash
# Tests that fi_sl top finds who goes round ofi_sl, from the kernel's own lists.
# shellcheck source=tests/tap.sh
. "$SL_SOURCE/tests/tap.sh"

enter_guest
# shellcheck source=tests/suites/top.bash
. "$SL_SOURCE/tests/suites/top.bash"

# The other user may not be able to read the build.
mkdir /dev/shm/lib
cp "$FI_PROVIDER_PATH/libverbs_sl-fi.so" /dev/shm/lib
cp "$job" "$(command -v fi_sl)" /dev/shm
chmod -R a+rX /dev/shm/{lib,job,fi_sl}
chmod a+rw /dev/infiniband/{uverbs*,rdma_cm}
as_nobody=(setpriv --reuid 65534 --regid 65534 --clear-groups)

nothing_holds_qps() {
	[ "$(rdma resource show qp | grep -vc 'comm \[')" = 0 ]
}

# begin: waits until the last test's processes are gone.
begin() {
	await nothing_holds_qps
}

tells_the_processes_apart() {
	local ours stock mixed
	start unshare --pid --fork --mount-proc "$job" msg send dgram rdm raw-pd raw-reset-qp block
	ours=$(pgrep -P "$pid")
	look 0
	holds "[.complete, .round, .fix, .unowned_qps, [.processes[].pid]] ==
		[true, 0, null, 0, [$ours]]"
	shows "$ours" '[.ofi_sl, .ofi_sl_qps, .other_qps] == ["yes", 6, 0] and
		.figures.sent > 100'

	PMIX_RANK=7 start "$job" domain stock block
	stock=$pid
	start "$job" dgram raw-pd raw-qp fork raw-pd raw-qp block
	await_child
	mixed=$pid
	look 1
	holds "[.round, .complete, .processes[-1].pid] == [3, true, $ours]"
	shows "$stock" '[.ofi_sl, .rank, .other_qps] == ["no", 7, 2]'
	shows "$mixed" '[.ofi_sl, .ofi_sl_qps, .other_qps] == ["partly", 2, 1]'
	shows "$child" '[.ofi_sl, .other_qps, .figures] == ["no", 1, null]'
	ends 1 fi_sl top --color always
	# shellcheck disable=SC2016
	says 'Fix: run eval "\$\(fi_sl env\)".*fi_sl check'
	says $'\e\\[1;31m'"root $stock 7 NO 2 .* $mixed - PARTLY 2\+1 "
	ends 1 fi_sl top --format prometheus
	says 'ofi_sl_processes\{ofi_sl="no"\} 2 '
	look 0 "$ours"

	FI_PROVIDER_PATH=/dev/shm/lib start "${as_nobody[@]}" /dev/shm/job domain block
	ends 3 "${as_nobody[@]}" /dev/shm/fi_sl top --format json
	holds '[.processes[] | [.user, .ofi_sl, .figures.sent, .rank]] ==
		[["nobody", "yes", 0, null]] + [range(4) | ["root", "unknown", null, null]]'
	look 0 "$pid"
	shows "$pid" '.figures.sent == 0'
}

finds_a_threads_process() {
	begin
	start unshare --net "$job" raw-pd thread raw-qp end thread raw-qp block
	look 1
	holds '.unowned_qps == 0'
	shows "$pid" '[.ofi_sl, .other_qps] == ["no", 2]'
	ends 3 unshare --pid --fork --mount-proc fi_sl top --format json
	holds '[.unowned_qps, .processes] == [2, []]'
	start "$job" thread raw-pd raw-qp end block
	look 3 "$pid"
	holds '.unowned_qps == 1'
	ends 3 unshare --pid --fork fi_sl top
	says '/proc is not that of this pid namespace'
}

hides_no_qp() {
	local connecting
	begin
	start "$job" connecting raw-pd raw-qp block
	connecting=$pid
	start "$job" raw-pd raw-qp leave-main block
	await grep -q '^State:.Z' "/proc/$pid/status"
	look 1
	shows "$connecting" '.other_qps == 1'
	shows "$pid" '.ofi_sl == "no"'
	start prlimit --fsize=4096 "$job" dgram block
	look 3 "$pid"
	shows "$pid" '.ofi_sl == "unknown"'
}

reads_a_list_of_many_replies() {
	local steps
	begin
	read -ra steps <<<"$(printf 'raw-qp %.0s' {1..400})"
	start "$job" raw-pd "${steps[@]}" block
	look 1
	shows "$pid" '.other_qps == 400'
}

exempts_daemons() {
	local daemon
	begin
	ln /dev/shm/job /dev/shm/ibacm
	start /dev/shm/ibacm thread raw-pd raw-qp block
	daemon=$pid
	look 0
	shows "$daemon" '.ofi_sl == "exempt"'
	start "${as_nobody[@]}" /dev/shm/ibacm raw-pd raw-qp block
	look 1
	shows "$pid" '[.ofi_sl, .user] == ["no", "nobody"]'
	look 0 --exempt daos_agent,ibacm
	look 1 --exempt ibac,
}

# Its QPs have no thread left that the kernel could name.
is_not_misled_by_qps_that_come_and_go() {
	begin
	start "$job" thread dgram end churn
	for _ in {1..8}; do
		ends 0 fi_sl top --format prometheus
	done
	says 'ofi_sl_processes\{ofi_sl="yes"\} 1 '
}

check "ofi_sl, stock, both, a child and another user are told apart" tells_the_processes_apart
check "a QP's process is found from its thread, or its PD" finds_a_threads_process
check "no QP hides behind a connection, an ended thread or a bad file" hides_no_qp
check "a list that takes many replies is read whole" reads_a_list_of_many_replies
check "root's daemons and named programs are exempt" exempts_daemons
check "QPs that come and go raise no alarm" is_not_misled_by_qps_that_come_and_go
