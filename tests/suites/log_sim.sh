#!/bin/bash
# Tests where reports and statistics go, and that they name their process.
# shellcheck source=tests/tap.sh
. "$SL_SOURCE/tests/tap.sh"

enter_sim
# shellcheck source=tests/suites/top.bash
. "$SL_SOURCE/tests/suites/top.bash"

host=$(uname -n | tr -c 'a-zA-Z0-9.\n-' _)
origin="host=$host pid=[0-9]+ rank=3 job=815"
export PMI_RANK=3 SLURM_JOB_ID=815 FI_OFI_SL_STATS=1

# has_line PATTERN: a whole line of $err must match.
has_line() {
	grep -Ex -- "$1" <<<"$err"
}

has_all_on_stderr() {
	has_line 'ofi_sl: a send failed: transport retry counter exceeded \(status 12, vendor code 0x[0-9a-f]+\)'
	grep -A1 '^  next: ' <<<"$err" | grep -Ex "  process:  $origin"
	has_line "ofi_sl stats: cq cq_polls=[0-9]+ cq_entries=[0-9]+ cq_device_cqs=[0-9]+"
	grep -A1 '^ofi_sl stats: cq ' <<<"$err" | grep -Ex "  process:  $origin"
}

adds_the_process_at_the_end() {
	ends 0 "$job" msg send fail
	has_all_on_stderr
	FI_LOG_LEVEL=warn ends 0 "$job" msg send fail
	has_line "  process:  $origin"
	ends 0 env -u PMI_RANK -u SLURM_JOB_ID "$job" domain
	has_line "ofi_sl stats: domain( [a-z_]+=(0x)?[0-9a-f]+)+"
	has_line "  process:  host=$host pid=[0-9]+"
}

writes_json_files() {
	mkdir "$work/json"
	FI_OFI_SL_LOG=$work/json start "$job" msg send fail close-all rdm break block
	[ "$(cat "$said")" = "ready $pid" ]
	[ "$(stat -c %a "$work"/json/*)" = 600 ]
	out=$(cat "$work/json/ofi_sl.$host.$UID.$pid.jsonl")
	holds -s "all([.host, .pid, .rank, .job] == [\"$host\", $pid, 3, 815] and
		(.time - now | fabs) < 3600)"
	holds -s '.[0] | [.type, .cause, .device, .peer, .sl] ==
		["report", "stopped", "sim000", "127.101.0.2", 3] and
		(.text | test("^a send failed.*\n  local: "))'
	holds -s 'any(.type == "stats" and .object == "domain" and
		.tx_requests == 101 and .path_levels == 8)'
	holds -s 'any(.type == "warning" and (.text | test("is restored")))'
	FI_OFI_SL_LOG=$work/json,stderr ends 0 "$job" msg send fail
	has_all_on_stderr
}

keeps_a_files_name_as_text() {
	mkdir "$work/text"
	FI_OFI_SL_LOG=$work/text FI_OFI_SL_PATH_SOURCE=file \
		FI_OFI_SL_PATH_FILE=$work/$'a"\\\e\xff' "$job" domain || true
	out=$(cat "$work"/text/*)
	holds -s 'any(.text | contains("a\"\\\u001b\u00ff"))'
}

# falls_back FOLDER REASON COMMAND...
falls_back() {
	FI_OFI_SL_LOG=$1 ends 0 timeout 120 "${@:3}" "$job" msg send fail
	has_all_on_stderr
	[ "$(grep -c "cannot write to FI_OFI_SL_LOG's folder $1: $2" <<<"$err")" = 1 ]
}

# plant FOLDER COMMAND: has the command make the job's file, and runs the job.
plant() {
	mkdir "$1"
	falls_back "$1" '' bash -c "$2 $1/ofi_sl.$host.$UID.\$\$.jsonl; exec \"\$@\"" -
}

loses_nothing_to_a_bad_folder() {
	falls_back "$work/missing" 'No such file'
	: >"$work/target"
	plant "$work/link" "ln -s $work/target"
	plant "$work/hard" "ln $work/target"
	[ ! -s "$work/target" ]
	plant "$work/fifo" mkfifo
	mkdir "$work/small"
	FI_OFI_SL_LOG=$work/small FI_OFI_SL_NODE_CACHE=0 prlimit --fsize=100 \
		"$job" msg send fail 2>&1 | grep 'folder.*File too large'
}

# beside_syslog MODE STEP...: the socket is the test's own, in a private /dev.
beside_syslog() {
	ends 0 "${own_mounts[@]}" "$SL_SOURCE/tests/fi_sl/log_daemon.py" "$1" \
		env FI_OFI_SL_LOG=syslog "$job" "${@:2}"
}

sends_to_syslog() {
	FI_OFI_SL_STATS=0 beside_syslog read openlog msg send fail syslog
	[ -z "$err" ]
	grep -E "^<12>ofi_sl\[[0-9]+\]: $origin a send failed: .*; local: .*; next: " <<<"$out"
	grep -E '^<155>.* own-tag: own line$' <<<"$out"
	beside_syslog read domain
	says "<14>ofi_sl\[[0-9]+\]: $origin stats: domain cq_polls=0 "
}

does_not_wait_for_syslog() {
	beside_syslog full msg send fail
	has_all_on_stderr
	beside_syslog none msg send fail
	has_all_on_stderr
}

refuses_a_bad_list() {
	local list
	for list in '' logs 'stderr,' /a,/b; do
		FI_OFI_SL_LOG=$list fails_with "FI_OFI_SL_LOG=\"$list\" is not valid" \
			fi_info -p 'verbs;ofi_sl'
	done
}

check "reports and statistics name their process, at their end" adds_the_process_at_the_end
check "a folder gets a JSON file for each process" writes_json_files
check "a file's name stays text in the JSON" keeps_a_files_name_as_text
check "what a folder cannot take goes to stderr" loses_nothing_to_a_bad_folder
check_with_mounts "syslog gets one line each, and the program keeps its own" sends_to_syslog
check_with_mounts "a full or missing syslog leaves the lines on stderr" does_not_wait_for_syslog
check "a bad FI_OFI_SL_LOG is refused" refuses_a_bad_list
