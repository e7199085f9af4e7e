#!/bin/bash
# Tests the figures and formats of fi_sl top. The simulated adapter's QPs are not
# the kernel's, so top_guest tests who goes round ofi_sl.
# shellcheck source=tests/tap.sh
. "$SL_SOURCE/tests/tap.sh"

enter_sim
# shellcheck source=tests/suites/top.bash
. "$SL_SOURCE/tests/suites/top.bash"
forge=$SL_SOURCE/tests/fi_sl/forge.py

# The SA gives SL 3 from host 0 to host 1, and SL 2 for the way back.
counts_every_message_of_a_hung_job() {
	local pids=()
	for hang in block spin sleep; do
		start "$job" msg send chain "$hang"
		pids+=("$pid")
	done
	start "$job" dgram send chain block
	kill -STOP "$pid"
	await grep -q '^State:.T' "/proc/$pid/status"
	look 0 "${pids[@]}" "$pid"
	holds '(.processes | length) == 4 and all(.processes[];
		.ofi_sl == "yes" and .ofi_sl_qps == 2 and (.figures |
		[.sent, .received, .sent_per_second, .received_per_second, .sls,
		 .peers, .last_failure] == [200, 200, 0, 0, [2, 3], 2, null]))'
	holds "[.processes[] | select(.stopped) | .pid] == [$pid]"
}

has_rates() {
	look 0 "$pid"
	shows "$pid" '.figures | .sent_per_second > 0 and .received_per_second > 0'
}

shows_the_rates_of_a_busy_job() {
	start "$job" msg busy
	await has_rates
}

agrees_with_the_statistics() {
	FI_OFI_SL_RDM=$1 start "$job" rdm flood stats block
	look 0 "$pid"
	shows "$pid" ".figures | {sent, credit_waits, dry} == $(grep '^{' "$said")"
	shows "$pid" '.figures | .credit_waits > 0 and .sls == [2, 3] and
		.received >= 2000 and .received <= .sent'
}

counts_dry_queues() {
	start "$job" msg send send stats block
	look 0 "$pid"
	shows "$pid" ".figures | .dry == 2 and .dry == $(grep '^{' "$said").dry"
}

shows_failures() {
	local broken
	start "$job" rdm break block
	broken=$pid
	start "$job" msg send fail block
	look 0 "$broken" "$pid"
	shows "$broken" '.figures | .reconnects == 2 and .peers == 2'
	shows "$pid" '.figures | .received == 100 and .failures == 1 and
		(.sls | index(3) | not) and (.last_failure | .cause == "stopped" and
		.peer == "127.101.0.2" and (.time - now | fabs) < 3600 and
		(.text | test("^a send failed: transport retry[^\n]*$")))'
	ends 0 fi_sl top "$pid"
	says "$pid - yes 2 .* fail block last failure .* ago, peer 127.101.0.2: a send failed"
	ends 0 fi_sl top --format prometheus "$pid"
	says "ofi_sl_received_total\{pid=\"$pid\"\} 100 "
	says "_seconds\{pid=\"$pid\",cause=\"stopped\",peer=\"127.101.0.2\"\} [0-9]+"
}

follows_what_is_closed() {
	local closed removed idle
	start "$job" msg send close block
	closed=$pid
	start "$job" dgram remove block
	removed=$pid
	start "$job" domain block
	idle=$pid
	start "$job" msg send close-all block
	look 0 "$closed" "$removed" "$idle" "$pid"
	shows "$closed" '[.ofi_sl_qps, .figures.peers, .figures.sent] == [0, 0, 100]'
	shows "$removed" '[.figures.peers, .figures.sls] == [1, [2]]'
	shows "$idle" '[.ofi_sl, .ofi_sl_qps] == ["yes", 0]'
	lacks "$pid"
}

lists_the_qp_of_the_path_source() {
	FI_OFI_SL_PATH_SOURCE=qp FI_OFI_SL_NODE_CACHE=0 start "$job" msg block
	look 0 "$pid"
	shows "$pid" '[.ofi_sl_qps, .figures.peers] == [4, 2]'
}

# The fixed source needs no thread, which a child would lack.
keeps_a_childs_figures_apart() {
	export FI_OFI_SL_PATH_SOURCE=fixed FI_OFI_SL_SERVICE_LEVEL=5
	start "$job" dgram send fork send send close dgram send send send block
	await_child
	look 0 "$pid" "$child"
	shows "$pid" '[.ofi_sl_qps, .figures.sent, .figures.peers] == [2, 100, 2]'
	shows "$child" '[.ofi_sl_qps, .figures.sent, .figures.peers] == [2, 300, 2]'
	start "$job" domain clone block
	await_child
	look 0 "$pid" "$child"
	holds "[.processes[].pid] == [$pid]"
}

survives_a_limit_on_files() {
	start prlimit --fsize=4096 "$job" msg send block
	look 0 "$pid"
	shows "$pid" '[.ofi_sl, .figures] == ["unknown", null]'
}

follows_the_last_threads() {
	PMI_RANK=4 start "$job" msg send leave-main block
	await grep -q '^State:.Z' "/proc/$pid/status"
	look 0 "$pid"
	shows "$pid" '[.ofi_sl, .rank, .figures.sent] == ["yes", 4, 100]'
	look 3 "$(basename -a "/proc/$pid/task/"* | grep -vx "$pid" | tail -n 1)"
}

says_when_it_has_no_answer() {
	look 3 "$(</proc/sys/kernel/pid_max)"
	holds '.error | test("there is no process")'
	ends 3 sh -c "fi_sl top $$ >/dev/full"
	says 'cannot write the output'
}

finds_the_rank() {
	local pids=() variables
	for variables in "OMPI_COMM_WORLD_RANK=1 SLURM_PROCID=9" PMIX_RANK=2 \
		"SLURM_PROCID=9 PMI_RANK=3" "SLURM_PROCID=0 SLURM_JOB_ID=815" \
		"PMI_RANK=x PMI_RANKS=1"; do
		# shellcheck disable=SC2086 # It holds one or two assignments.
		start env $variables "$job" domain block
		pids+=("$pid")
	done
	look 0 "${pids[@]}"
	holds '[.processes[] | [.rank, .job]] | sort ==
		[[null, null], [0, 815], [1, null], [2, null], [3, null]]'
	ends 0 fi_sl top "${pids[3]}"
	says "PID JOB RANK .* ${pids[3]} 815 0 yes"
}

has_no_control_characters() {
	iconv -f UTF-8 -t UTF-8 <<<"$out" >/dev/null
	[ "$(LC_ALL=C tr -d '\040-\176\n' <<<"${out//$'\xef\xbf\xbd'/}")" = '' ]
}

# Every line must be a comment or a sample, by the grammar of the format.
is_prometheus_text() {
	local label='[a-z_]+="([^"\\]|\\["\\n])*"'
	[ "$(grep -Evc "^(# (HELP|TYPE) ofi_sl_.*|ofi_sl_[a-z_]+(\{$label(,$label)*\})? [0-9]+)$" <<<"$out")" = 0 ]
}

# prints_as_text PID...
prints_as_text() {
	ends 0 fi_sl top "$@"
	has_no_control_characters
	ends 0 fi_sl top --format prometheus "$@"
	has_no_control_characters
	is_prometheus_text
	look 0 "$@"
	has_no_control_characters
}

prints_names_as_text() {
	local name=$work/$'\e[2J"\\\xff\nTgid:\t1'
	ln -s "$job" "$name"
	start "$name" domain block $'\xc2\x9b%n} 1'
	prints_as_text "$pid"
	shows "$pid" '.command | endswith(
		"\u001b[2J\"\\\ufffd\nTgid:\t1 domain block \u009b%n} 1")'
}

distrusts_the_stats_file() {
	local pids=() kind
	for kind in empty short truncated newer many-domains many-qps; do
		start "$forge" $kind
		pids+=("$pid")
	done
	look 0 "${pids[@]}"
	holds '[.processes[] | [.ofi_sl, .figures]] == [range(6) | ["unknown", null]]'
	start "$forge" noise
	pids=("$pid")
	start "$forge" text
	prints_as_text "$pid" "${pids[@]}"
	shows "$pid" '.figures.last_failure | .cause == "unknown" and
		(.text | length) == 159'
}

opens_no_fifo() {
	mkdir "$work/mount"
	start "${own_mounts[@]}" "$forge" fifo "$work/mount"
	[ -p "/proc/$pid/fd/3" ]
	[ "$(readlink "/proc/$pid/fd/3")" = '/memfd:ofi_sl (deleted)' ]
	look 0 "$pid"
	shows "$pid" '.ofi_sl == "unknown"'
}

# A FIFO blocks its reader as a process does that holds its memory map.
outlasts_memory_that_cannot_be_read() {
	start "$job" msg send block
	mkfifo "$work/fifo"
	exec 9<>"$work/fifo"
	ends 0 timeout 120 unshare --mount sh -c "
		mount --bind '$work/fifo' /proc/$pid/cmdline &&
		exec fi_sl top --format json $pid"
	shows "$pid" '[.command, .figures.sent] == ["job", 100]'
}

has_two_frames() {
	[ "$(grep -c 'more lines' "$work/screen")" -ge 2 ]
}

redraws_a_terminal() {
	local pids=()
	for _ in 1 2 3; do
		start "$job" domain block
		pids+=("$pid")
	done
	export TERM=xterm SHELL=/bin/sh
	start script -qfc "stty rows 6; echo ready; fi_sl top ${pids[*]}" "$work/screen"
	await has_two_frames
	grep -F $'\e[H' "$work/screen" | grep -q '3 through ofi_sl'
	grep -q '2 more lines' "$work/screen"
	ends 0 timeout 120 script -qec "fi_sl top --once ${pids[0]}" /dev/null
	says '1 through ofi_sl'
	[[ $out != *$'\e'* ]]
}

refuses_bad_arguments() {
	refuses 2 'table, json or prometheus' top --format tsv
	refuses 2 'from 1 to 3600' top --interval 0
	refuses 2 '"init" is not a pid' top init
}

check "every message counts, wherever the job hangs" counts_every_message_of_a_hung_job
check "a busy job has rates" shows_the_rates_of_a_busy_job
check "the RDM engine's figures agree with its statistics" agrees_with_the_statistics native
check "the stacked rxm's figures agree with its statistics" agrees_with_the_statistics rxm
check "dry queues are counted" counts_dry_queues
check "reconnects and the last failure are shown" shows_failures
check "what is closed leaves its counts and no peer" follows_what_is_closed
check "the QP of the qp source is ofi_sl's" lists_the_qp_of_the_path_source
check "a child does not count in its parent's figures" keeps_a_childs_figures_apart
check "a job that cannot publish runs, and is unknown" survives_a_limit_on_files
check "a process whose main thread has ended is shown" follows_the_last_threads
check "a missing process or a full disk gives status 3" says_when_it_has_no_answer
check "the rank comes from each launcher's variable" finds_the_rank
check "names and commands are text in every format" prints_names_as_text
check "a damaged or forged statistics file does no harm" distrusts_the_stats_file
check_with_mounts "a FIFO with the statistics file's name is not read" opens_no_fifo
name="a process whose memory cannot be read is still shown"
if unshare --mount true 2>/dev/null; then
	check "$name" outlasts_memory_that_cannot_be_read
else
	skip "$name" "it needs root"
fi
check "a terminal is redrawn, within its rows" redraws_a_terminal
check "bad arguments are refused" refuses_bad_arguments
