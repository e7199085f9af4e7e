#!/bin/bash
# scripts/hardware-check between two hosts. Of the end-to-end programs it runs
# one, since e2e_softib runs them all. Each line of its report counts as a test.
# shellcheck source=tests/tap.sh
. "$SL_SOURCE/tests/tap.sh"

enter_softib
report=$TMPDIR/report

# compared ROLE FROM TO: the report has that direction's SL three times.
compared() {
	local sl
	sl=$(sm_sl "$2" "$3")
	grep -q "$1 end, $(address "$2") to $(address "$3"), .*: SL $sl from the cm \
source, $sl on the QP, $sl by the kernel's route: agree" "$report"
}

reports_opensms_sls() {
	compared connecting 0 1
	compared accepting 1 0
	compared connecting 1 0
	compared accepting 0 1
}

# The stock server of one stream answers on the SL of the request.
has_those_on_the_wire() {
	has_sm_sl 'rc|rc-ack|ud' 0 1
	has_sm_sl ud 1 0
	[ "$(wire_sls 'rc|rc-ack' 1 0)" = "$(sm_sl 0 1),$(sm_sl 1 0)" ]
}

"$SL_SOURCE/scripts/hardware-check" -r remote-shell -t rma "$(address 0)" \
	"$(address 1)" h1 | tee "$report" | sed -Eu 's/^([0-9]+ (skipped|passed)|==)/# &/'
check "the hardware check passes" test "${PIPESTATUS[0]}" -eq 0
check "its report has OpenSM's SL for each end" reports_opensms_sls
check "the switch saw those SLs, and stock's wrong one" has_those_on_the_wire
