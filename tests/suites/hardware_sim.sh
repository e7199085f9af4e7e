#!/bin/bash
# The hardware check's comparison of service levels, on the simulated adapter.
# shellcheck source=tests/tap.sh
. "$SL_SOURCE/tests/tap.sh"
# shellcheck source=tests/suites/fi_sl.bash
. "$SL_SOURCE/tests/suites/fi_sl.bash"

enter_sim
# The SA gives SL 3 from the first of these hosts to the second, and 2 back.
levels=("$SL_BUILD/tests/hardware/levels" both 127.101.0.1 127.101.0.2 47600)

agrees() {
	ends 0 "${levels[@]}"
	says 'connecting end[^:]*: SL 3 from the cm source, 3 on the QP, 3 by'
	says 'accepting end[^:]*: SL 2 from the cm source, 2 on the QP, 2 by'
}

differs() {
	FI_OFI_SL_PATH_SOURCE=fixed FI_OFI_SL_SERVICE_LEVEL=3 ends 1 "${levels[@]}"
	says 'accepting end[^:]*: SL 3 [^:]* 2 by [^:]*: DIFFER'
}

check "each QP has its own direction's SL" agrees
check "one wrong direction fails the comparison" differs
# The bed ends a program in which libfabric patches libc under another thread.
check "fi_msg_bw's two threads stay clear of libfabric's memory hooks" \
	ends 0 fi_msg_bw --loopback -p 'verbs;ofi_sl' -s "$SL_ADDRESS" -S 8 -I 8
