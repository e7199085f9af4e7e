# shellcheck shell=bash
# What the MPI suites share. They define launch RANKS PROGRAM [ARGUMENT...].

# compile PREFIX NAME OUTPUT: builds a program of tests/mpi for the MPI there.
compile() {
	"$1/bin/mpicc" -O2 -o "$3" -Wl,-rpath,"$1/lib" "$SL_SOURCE/tests/mpi/$2.c"
}

# job RANKS PROGRAM [ARGUMENT...]: runs it on ofi_sl, with a path file that
# gives SL 5. The output is in $TMPDIR/out and $TMPDIR/err.
job() {
	local status=0
	cd "$TMPDIR" || return
	printf 'sgid dgid sl\n%s %s 5\n' "$SL_ADDRESS" "$SL_ADDRESS" >paths
	FI_PROVIDER="verbs;ofi_sl" FI_OFI_SL_PATH_FILE=$PWD/paths \
		FI_OFI_SL_STATS=1 launch "$@" >out 2>err </dev/null || status=$?
	grep -v 'stats: \(endpoint\|cq\)' out err || true
	return $status
}

# carried RANKS REQUESTS: each rank gave at least so many requests to the RDM
# engine, and used no SL but the file's. No rank opened the stacked rxm.
carried() {
	[ "$(grep -c ' rdm_stacked=[1-9]' "$TMPDIR/err")" -eq 0 ]
	[ "$(awk -v least="$2" '/ofi_sl stats: domain / && / path_levels=0x20( |$)/ &&
		/ rdm_native=[1-9]/ && / rdm_stacked=0( |$)/ &&
		match($0, / tx_requests=[0-9]+/) &&
		substr($0, RSTART + 13, RLENGTH - 13) + 0 >= least' \
		"$TMPDIR/err" | wc -l)" -eq "$1" ]
}

# exchanges RANKS PROGRAM STEP...: each step is run with five sizes.
exchanges() {
	local lines=$((5 * ($# - 2)))
	job "$@"
	[ "$(grep -c ": $1 ranks, [0-9]* bytes: passed$" out)" -eq $lines ]
	carried "$1" $lines
}
