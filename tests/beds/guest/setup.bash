# shellcheck shell=bash
# Brings up Soft-RoCE inside the guest.
export SL_BED=guest SL_ADDRESS=192.0.2.1 SL_NETDEV=d0

ip link add "$SL_NETDEV" type dummy
ip address add "$SL_ADDRESS/24" dev "$SL_NETDEV"
ip link set "$SL_NETDEV" up
rdma link add rxe0 type rxe netdev "$SL_NETDEV"
