# shellcheck shell=bash
# Makes the four hosts inside the guest, and brings the subnet up.
#
# A host has its own adapter, network, name, /run and /dev/shm. Host 0 is the
# guest's first namespace, since only there does the kernel ask ibacm.
export SL_BED=softib SL_ADDRESS=192.0.2.1 SL_NETDEV=ib0
export SL_JOB_LIBRARY=/run/job/bed/job.bash
PATH=/run/job/bed/bin:$PATH
# shellcheck source=tests/beds/softib/job.bash
. "$SL_JOB_LIBRARY"

# Runs in a host's new namespaces, and then stays to hold them.
become_host() {
	local folder
	mount -t tmpfs shm /dev/shm
	cd /run || return
	mount -t tmpfs run /run
	for folder in job home tmp; do
		mount --mkdir --no-canonicalize --bind "./$folder" "/run/$folder"
	done
	echo $$ >"$1"
	exec sleep infinity
}

# An IPoIB interface's hardware address ends with its port's GUID.
ipoib_of() {
	local link
	for link in /sys/class/net/ib*; do
		if [[ $(<"$link/address") == *:fe:00:00:0$(($1 + 1)) ]]; then
			echo "${link##*/}"
		fi
	done
}

# give_adapter HOST
give_adapter() {
	local holder
	await test -s "$softib/host$1.pid"
	holder=$(<"$softib/host$1.pid")
	if [ "$1" -ne 0 ]; then
		ip netns attach "h$1" "$holder"
		rdma dev set "sib$1" netns "h$1"
	fi
	ip link set "$(ipoib_of "$1")" netns "$holder" name "$SL_NETDEV"
}

# start_network HOST
start_network() {
	on "$1" sh -ec "hostname h$1
		mount -t sysfs sysfs /sys 2>/dev/null || test $1 = 0
		ip -batch -" <<-END
			link set lo up
			address add $(address "$1")/24 dev $SL_NETDEV
			link set $SL_NETDEV up
		END
}

mkdir "$softib"
for host in "${hosts[@]}"; do
	echo "$(address "$host") h$host"
done >"$softib/hosts"
echo 127.0.0.1 localhost >>"$softib/hosts"
mount --bind "$softib/hosts" /etc/hosts

echo 1 >"$softib/host0.pid"
for host in "${hosts[@]:1}"; do
	unshare --net --mount --uts bash -ec "$(declare -f become_host)
		become_host $softib/host$host.pid" >/dev/null &
done
for host in "${hosts[@]}"; do
	give_adapter "$host"
	start_network "$host"
done
sm_start -s "$default_sls"
