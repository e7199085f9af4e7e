#!/bin/bash
# scripts/hardware-check, with two addresses of the guest as its two hosts.
# shellcheck source=tests/tap.sh
. "$SL_SOURCE/tests/tap.sh"
# shellcheck source=tests/suites/fi_sl.bash
. "$SL_SOURCE/tests/suites/fi_sl.bash"

enter_guest
peer=192.0.2.2
ip address add $peer/24 dev "$SL_NETDEV"
# Like ssh, it passes on no variable.
cat >"$TMPDIR/launch" <<'END'
shift
exec env -i PATH=/usr/bin:/bin TMPDIR="$TMPDIR" sh -c "$*"
END

passes() {
	ends 0 "$SL_SOURCE/scripts/hardware-check" -r "sh $TMPDIR/launch" -t rma \
		"$SL_ADDRESS" $peer
	says "ok - rma, $SL_ADDRESS: .* ok - rma, $peer: "
	[ "$(grep -c 'SL 0 from the kernel source.*: agree' <<<"$out")" -eq 4 ]
	[ "$(sed '1,/^== between/d' <<<"$out" | grep -c '^ok')" -eq 6 ]
}

needs_the_peer() {
	ends 2 "$SL_SOURCE/scripts/hardware-check" -r false "$SL_ADDRESS" $peer
	says 'true" failed'
}

needs_the_folder() {
	SL_BUILD=$TMPDIR ends 2 "$SL_SOURCE/scripts/hardware-check" \
		-r "sh $TMPDIR/launch" "$SL_ADDRESS" $peer
	says 'same path'
}

check "the hardware check passes on Soft-RoCE" passes
check "it says when it cannot reach the peer" needs_the_peer
check "it says when the peer lacks the programs" needs_the_folder
