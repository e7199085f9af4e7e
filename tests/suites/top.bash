# shellcheck shell=bash
# The suites of fi_sl top and of the logs share these helpers.
# shellcheck source=tests/suites/fi_sl.bash
. "$SL_SOURCE/tests/suites/fi_sl.bash"

# shellcheck disable=SC2034
job=$SL_BUILD/tests/fi_sl/job
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
unset OMPI_COMM_WORLD_RANK PMIX_RANK PMI_RANK SLURM_PROCID SLURM_JOB_ID

# await COMMAND...: repeats the command until it succeeds, for two minutes.
await() {
	local deadline=$((SECONDS + 120))
	until "$@"; do
		[ $SECONDS -lt $deadline ] || return
		sleep 0.1
	done
}

# is_ready COUNT: that many processes have said so, or the job has ended.
is_ready() {
	[ "$(grep -c '^ready' "$said")" -ge "$1" ] || ! kill -0 "$pid"
}

# Ends the processes that the present test has started, with their children.
end_jobs() {
	local group
	for group in "${groups[@]}"; do
		kill -KILL -- "-$group" 2>/dev/null || true
	done
}

# start COMMAND...: runs it until the test ends, and waits until it is ready.
# Its pid is left in $pid, and its output is in the file $said.
start() {
	said=$(mktemp -p "$work")
	setsid "$@" >"$said" 2>&1 &
	pid=$!
	disown
	groups+=("$pid")
	trap end_jobs EXIT
	await is_ready 1
	cat "$said"
	grep -q '^ready' "$said"
}

# Leaves the pid of the last job's child in $child.
await_child() {
	await is_ready 2
	# shellcheck disable=SC2034
	child=$(sed -n 's/^ready //p' "$said" | grep -vx "$pid")
}

# look STATUS [ARGUMENT...]: leaves the JSON of fi_sl top in $out.
look() {
	ends "$1" timeout 120 fi_sl top --format json "${@:2}"
}

# shows PID FILTER: the jq filter must be true for that process in $out.
shows() {
	holds "[.processes[] | select(.pid == $1)] | length == 1 and (.[0] | $2)"
}

# lacks PID
lacks() {
	holds "all(.processes[]; .pid != $1)"
}

# check_with_mounts NAME COMMAND...: for a test that needs a mount namespace.
own_mounts=(unshare --map-root-user --mount)
check_with_mounts() {
	if "${own_mounts[@]}" true 2>/dev/null; then
		check "$@"
	else
		skip "$1" "no mount namespace can be made here"
	fi
}
