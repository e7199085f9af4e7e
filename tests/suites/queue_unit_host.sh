#!/bin/bash
# The queue module by itself, on a device whose completions the tests choose.
# shellcheck source=tests/tap.sh
. "$SL_SOURCE/tests/tap.sh"

run_cmocka "$SL_BUILD"/tests/unit/queue/{ring,send,send_failure,owner} \
	"$SL_BUILD"/tests/unit/queue/{receive,shared,bounce,device_cq}
