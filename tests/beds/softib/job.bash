# shellcheck shell=bash
# What a script can do in the Soft-InfiniBand guest. Host N, from 0 to 3, is
# named hN, and has the adapter sibN and the interface ib0.
#
# A function that changes the fabric returns once the change holds. All state is
# in files, so a change that a subshell makes lasts beyond it.

hosts=(0 1 2 3)
sm_host=3
softib=/run/tmp/softib
daemons=/run/job/image/daemons/usr/sbin
daemon_libraries=/run/job/image/daemons/usr/lib/x86_64-linux-gnu

# await COMMAND...: tries it until it succeeds, for up to two minutes.
await() {
	local deadline=$((SECONDS + 120))
	until "$@"; do
		if [ $SECONDS -ge $deadline ]; then
			echo "gave up waiting for: $*" >&2
			return 1
		fi
		sleep 0.1
	done
}

# shellcheck source=tests/beds/softib/job/hosts.bash
. "${BASH_SOURCE[0]%/*}/job/hosts.bash"
# shellcheck source=tests/beds/softib/job/switch.bash
. "${BASH_SOURCE[0]%/*}/job/switch.bash"
# shellcheck source=tests/beds/softib/job/opensm.bash
. "${BASH_SOURCE[0]%/*}/job/opensm.bash"
# shellcheck source=tests/beds/softib/job/mpi.bash
. "${BASH_SOURCE[0]%/*}/job/mpi.bash"
# shellcheck source=tests/beds/softib/job/ibacm.bash
. "${BASH_SOURCE[0]%/*}/job/ibacm.bash"
