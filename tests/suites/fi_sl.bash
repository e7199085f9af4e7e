# shellcheck shell=bash
# The suites of fi_sl share these helpers.

# ends STATUS COMMAND...: the command must exit with STATUS. Its stdout is left
# in $out and its stderr in $err.
ends() {
	local want=$1 got=0 errors
	shift
	errors=$(mktemp)
	out=$("$@" 2>"$errors") || got=$?
	err=$(<"$errors")
	rm "$errors"
	printf '%s\n' "\$ $*" "$out" "$err" "(status $got, wanted $want)"
	[ "$got" -eq "$want" ]
}

# holds [JQ-OPTION...] FILTER: the jq filter must be true for $out.
holds() {
	echo "# $*"
	[ -n "$out" ] && jq -e "$@" <<<"$out"
}

# says PATTERN: $out or $err must match, with line breaks taken as spaces.
says() {
	echo "# $1"
	tr -s '\n ' ' ' <<<"$out $err" | grep -Eq -- "$1"
}

# refuses STATUS PATTERN ARGUMENT...: fi_sl must fail with that status and
# message, and print nothing on stdout.
refuses() {
	ends "$1" fi_sl "${@:3}"
	says "$2"
	[ -z "$out" ]
}

# found CHECK RESULT [PATTERN]: the JSON of "fi_sl check" in $out must give that
# check this result, and its detail or fix must match the pattern.
found() {
	# shellcheck disable=SC2016
	holds --arg name "$1" --arg result "$2" --arg pattern "${3-}" \
		'.checks[] | select(.name == $name) | .result == $result and
		("\(.detail) \(.fix)" | test($pattern)) and
		(.fix != null) == ($result == "failed" or $result == "warning")'
}

# levels: prints the sgid, dgid and sl of each row of a TSV table, sorted.
levels() {
	tail -n +2 | cut -f 1-3 | sort
}

# in_fabric FUNCTION [OPTION...]: the suite starts again in a fabric of these
# options, and runs only that function.
in_fabric() {
	if [ -z "${SL_FABRIC-}" ]; then
		SL_PART=$1 "$SL_SOURCE/tests/beds/fabric/run" "${@:2}" "$0" ||
			echo "not ok - $1 ended with status $?"
	elif [ "$SL_PART" = "$1" ]; then
		"$1"
	fi
}

ctl() {
	"$SL_FABRIC_CTL" "$@"
}

# Under in_fabric, fi_sl and the reference tools run on H1.
on_h1() {
	ctl on H1 "$@"
}
