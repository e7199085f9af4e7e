#!/bin/bash
# The benchmark's own arithmetic, and the counts that it takes. Instruction
# counts do not depend on the machine's load; nothing here looks at a time.
# shellcheck source=tests/tap.sh
. "$SL_SOURCE/tests/tap.sh"

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
bench=$SL_SOURCE/bench

report() {
	awk -v bed=guest -f "$bench/results.awk" -f "$bench/report.awk"
}

# The turns' ratios are 4, 1, 3, 5 and 2; the ratio of the medians is 5.
ratios_are_taken_turn_by_turn() {
	{
		printf 'size 8 verbs ns %s\n' 4 100 300 50 20
		printf 'size 8 ofi_sl ns %s\n' 1 100 100 10 10
	} | report | grep -Fx '| 8 | 3.00 (2.00-4.00) |'
}

targets_are_judged() {
	printf 'message %s instructions %s\n' 'send verbs' 900 'send ofi_sl' 599 \
		'more verbs' 900 'more ofi_sl' 451 | report | tee "$work/targets"
	grep -E '^\| a message: .* met \|$' "$work/targets"
	grep -E '^\| a chained message: .* missed \|$' "$work/targets"
}

# holds AWK-CONDITION: in which count(POINT, CONTENDER) is instructions.
holds() {
	local condition=${1//$'\n'/}
	grep -E 'instructions|polls' "$work/sim/results"
	awk -f "$bench/results.awk" -f /dev/stdin "$work/sim/results" <<-EOF
		function metric(point, who, name) {
			if (!has("message", point, who, name))
				exit 2
			return get("message", point, who, name)
		}
		function count(point, who) {
			return metric(point, who, "instructions")
		}
		END { exit !($condition) }
	EOF
}

check "speed ratios are taken turn by turn" ratios_are_taken_turn_by_turn
check "a target is met or missed by its ratio" targets_are_judged
check "an unknown section is named" fails_with '"sizes" is not one of' \
	"$bench/run" -s sizes

if [ ! -x "$SL_BUILD/bench/measure" ]; then
	skip "the counts" "the benchmark needs UCX's and valgrind's headers"
	exit
fi
if ! grep -q '^CFLAGS = .*-O2' "$SL_BUILD/Makefile"; then
	skip "the counts" "they are for a build with -O2"
	exit
fi
check "the benchmark runs" "$bench/run" -b "$SL_BUILD" -o "$work" -B sim \
	-m count -s message
check "the layers' shares add up to the count" holds '
	(metric("send", "rdm", "in-program") + metric("send", "rdm", "in-library") +
	 metric("send", "rdm", "in-ofi_sl") + metric("send", "rdm", "in-driver") -
	 count("send", "rdm")) ^ 2 < 1'
check "stock polls for each completion, and ofi_sl for each window" holds '
	metric("send", "verbs", "polls") == 2 &&
	metric("send", "ofi_sl", "polls") < 0.04'
check "a read of one entry, and an empty read, cost no more than stock's" holds '
	count("read-1", "ofi_sl") <= count("read-1", "verbs") &&
	count("empty-1", "ofi_sl") <= count("empty-1", "verbs")'
name="ofi_sl's share is no more than the bounds against libibverbs leave it"
if readelf -p .comment "$FI_PROVIDER_PATH/libverbs_sl-fi.so" |
	grep -q 'Debian 12\.' && [ "$(uname -m)" = x86_64 ]; then
	check "$name" holds '
		metric("send", "ofi_sl", "in-ofi_sl") < 119 &&
		metric("more", "ofi_sl", "in-ofi_sl") < 190.5'
else
	skip "$name" "the shares are for Debian's gcc 12 on x86-64"
fi
check "a tagged message costs at most 1/1.15 of stock rxm's" holds '
	count("send", "rdm") * 1.15 <= count("send", "rxm")'
