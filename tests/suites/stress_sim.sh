#!/bin/bash
# Random work and faults from several threads, against a model.
# shellcheck source=tests/tap.sh
. "$SL_SOURCE/tests/tap.sh"

enter_sim

# It must have carried messages, and met errors and faults.
holds() {
	timeout 600 "$SL_BUILD/tests/sim/stress/$1" "${@:2}" | tee /dev/stderr |
		grep -Ec '^([1-9][0-9]* [a-z]+(, |$)){5}$'
}

check "under stress each operation ends once and in order" holds stress -s 1 -n 30
check "so it does where a CQ cannot be resized" holds stress -s 31 -n 15 -f
check "so it does with the ibv_wr_ calls" holds stress -s 46 -n 15 -w
check "under stress RDM matches in order and ends each operation once" \
	holds rdm/stress -s 1 -n 24
check "so it does with the ibv_wr_ calls and CQs of a fixed size" \
	holds rdm/stress -s 25 -n 12 -w -f
