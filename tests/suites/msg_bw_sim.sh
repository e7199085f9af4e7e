#!/bin/bash
# The options of fi_msg_bw that change its calls, on stock verbs and on ofi_sl.
# shellcheck source=tests/tap.sh
. "$SL_SOURCE/tests/tap.sh"
enter_sim

# loopback PROVIDER OPTION...
loopback() {
	fi_msg_bw --loopback -s "$SL_ADDRESS" -v -S 8,4k -I 1000 -p "$@"
}

for provider in verbs "verbs;ofi_sl"; do
	check "-c sread runs on $provider" loopback "$provider" -c sread
	check "-c fd runs on $provider" loopback "$provider" -c fd
	check "-j injects more than a send queue holds on $provider" \
		loopback "$provider" -j 8 -c sread
done
