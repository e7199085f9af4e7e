/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The subnet management agent of the adapters and of the switch. */
#include <asm/unaligned.h>

#include "softib.h"

#define CLIENT_REREGISTER 0x80
#define SUBNET_TIMEOUT 0x1f
#define PORT_STATE_CHANGE 0x04
#define LIFETIME 0xf8

struct switch_info {
	__be16 linear_capacity, random_capacity, multicast_capacity;
	u8 settings[5]; /* the highest LID, and the default ports */
	u8 lifetime_state_change;
} __packed;

/* A table that the SM writes and reads back, and that changes nothing. */
struct inert_table {
	const struct sib_port *node;
	__be16 attribute;
	u32 modifier;
	u8 data[IB_SMP_DATA_SIZE];
};

static struct inert_table inert_tables[1024];

static bool is_set(const struct ib_smp *smp)
{
	return smp->method == IB_MGMT_METHOD_SET;
}

/* Reads or writes one block of a table, and says if it changed. */
static bool exchange(void *block, struct ib_smp *smp)
{
	bool changed =
		is_set(smp) && memcmp(block, smp->data, IB_SMP_DATA_SIZE) != 0;

	if (changed)
		memcpy(block, smp->data, IB_SMP_DATA_SIZE);
	memcpy(smp->data, block, IB_SMP_DATA_SIZE);
	return changed;
}

static __be16 node_description(const struct sib_port *node, struct ib_smp *smp)
{
	char *text = (char *) smp->data;

	memset(text, 0, IB_SMP_DATA_SIZE);
	if (node->rxe)
		snprintf(text, IB_SMP_DATA_SIZE, "h%d sib%d", sib_host(node),
			 sib_host(node));
	else
		strscpy(text, "switch", IB_SMP_DATA_SIZE);
	return 0;
}

static __be16 node_info(const struct sib_port *node, u8 arrival,
			struct ib_smp *smp)
{
	*(struct ib_node_info *) smp->data = (struct ib_node_info){
		.base_version = 1,
		.class_version = 1,
		.node_type = node->rxe ? RDMA_NODE_IB_CA : RDMA_NODE_IB_SWITCH,
		.num_ports = node->rxe ? 1 : SIB_SWITCH_PORTS,
		.sys_guid = node->guids[0],
		.node_guid = node->guids[0],
		.port_guid = node->guids[0],
		.partition_cap = cpu_to_be16(SIB_PKEYS),
		.local_port_num = arrival,
		.vendor_id = {0xff, 0xff, 0xff},
	};
	return 0;
}

static void store_port_info(struct sib_port *port,
			    const struct ib_port_info *wanted)
{
	struct ib_port_info *info = &port->info;

	info->mkey = wanted->mkey;
	info->mkey_lease_period = wanted->mkey_lease_period;
	info->gid_prefix = wanted->gid_prefix;
	info->lid = wanted->lid;
	info->sm_lid = wanted->sm_lid;
	info->mkeyprot_resv_lmc = wanted->mkeyprot_resv_lmc;
	info->neighbormtu_mastersmsl = wanted->neighbormtu_mastersmsl;
	info->vl_high_limit = wanted->vl_high_limit;
	info->vlstallcnt_hoqlife = wanted->vlstallcnt_hoqlife;
	info->localphyerrors_overrunerrors =
		wanted->localphyerrors_overrunerrors;
	info->clientrereg_resv_subnetto =
		wanted->clientrereg_resv_subnetto & SUBNET_TIMEOUT;
	/* Zero VLs asks for no change. */
	if (wanted->operationalvl_pei_peo_fpi_fpo >> 4)
		info->operationalvl_pei_peo_fpi_fpo =
			wanted->operationalvl_pei_peo_fpi_fpo;
	if (port->rxe)
		port->rxe->port.mtu_cap =
			ib_mtu_enum_to_int(info->neighbormtu_mastersmsl >> 4);
}

static void announce_changes(struct sib_port *port,
			     const struct ib_port_info *before)
{
	const struct ib_port_info *info = &port->info;

	if (before->gid_prefix != info->gid_prefix)
		sib_port_event(port, IB_EVENT_GID_CHANGE);
	if (before->lid != info->lid ||
	    (before->mkeyprot_resv_lmc & 7) != sib_port_lmc(port))
		sib_port_event(port, IB_EVENT_LID_CHANGE);
	if (before->sm_lid != info->sm_lid ||
	    (before->neighbormtu_mastersmsl ^ info->neighbormtu_mastersmsl) &
		    0xf)
		sib_port_event(port, IB_EVENT_SM_CHANGE);
}

static void change_state(struct sib_port *port, enum ib_port_state state)
{
	if (state == IB_PORT_NOP || port == sib_switch.ports ||
	    sib_port_state(port) == IB_PORT_DOWN)
		return;
	if (state != IB_PORT_DOWN) {
		sib_port_set_state(port, state);
		return;
	}
	/* A link that the SM takes down trains again at once. */
	if (!port->rxe)
		port = &sib_adapters[port - sib_switch.ports - 1];
	sib_port_set_link(port, IB_PORT_INIT);
}

static __be16 port_info(struct sib_port *node, u8 arrival, struct ib_smp *smp)
{
	const struct ib_port_info *wanted = (void *) smp->data;
	u8 number = be32_to_cpu(smp->attr_mod);
	struct ib_port_info before;
	struct sib_port *port;

	if (number > (node->rxe ? 1 : SIB_SWITCH_PORTS))
		return SIB_BAD_VALUE;
	port = node->rxe ? node : &sib_switch.ports[number];

	if (is_set(smp)) {
		before = port->info;
		store_port_info(port, wanted);
		announce_changes(port, &before);
		change_state(port, wanted->linkspeed_portstate & 0xf);
		if (wanted->clientrereg_resv_subnetto & CLIENT_REREGISTER)
			sib_port_event(port, IB_EVENT_CLIENT_REREGISTER);
	}
	/* The kernel marks there the port that an SM runs on. */
	if (port->rxe)
		port->info.cap_mask =
			cpu_to_be32(port->rxe->port.attr.port_cap_flags);
	port->info.local_port_num = arrival;
	memset(smp->data, 0, IB_SMP_DATA_SIZE);
	memcpy(smp->data, &port->info, sizeof(port->info));
	return 0;
}

static __be16 pkey_table(struct sib_port *node, struct ib_smp *smp)
{
	if (be32_to_cpu(smp->attr_mod) & 0xffff)
		return SIB_BAD_VALUE;
	if (exchange(node->pkeys, smp))
		sib_port_event(node, IB_EVENT_PKEY_CHANGE);
	return 0;
}

static __be16 guid_info(struct sib_port *node, struct ib_smp *smp)
{
	if (smp->attr_mod)
		return SIB_BAD_VALUE;
	/* The first GUID cannot be written. */
	memcpy(smp->data, node->guids, sizeof(node->guids[0]));
	if (exchange(node->guids, smp))
		sib_port_event(node, IB_EVENT_GID_CHANGE);
	return 0;
}

static __be16 switch_info(struct ib_smp *smp)
{
	static struct switch_info kept = {
		.linear_capacity = cpu_to_be16(SIB_LIDS),
		.multicast_capacity = cpu_to_be16(SIB_LIDS),
	};
	struct switch_info *info = (void *) smp->data;

	if (is_set(smp)) {
		memcpy(kept.settings, info->settings, sizeof(kept.settings));
		kept.lifetime_state_change =
			info->lifetime_state_change & LIFETIME;
		if (info->lifetime_state_change & PORT_STATE_CHANGE)
			sib_switch.state_changed = false;
	}
	memset(smp->data, 0, IB_SMP_DATA_SIZE);
	*info = kept;
	if (sib_switch.state_changed)
		info->lifetime_state_change |= PORT_STATE_CHANGE;
	return 0;
}

static __be16 forwarding_table(struct ib_smp *smp)
{
	size_t block = be32_to_cpu(smp->attr_mod);

	if (block >= SIB_LIDS / IB_SMP_DATA_SIZE)
		return SIB_BAD_VALUE;
	exchange(&sib_switch.routes[block * IB_SMP_DATA_SIZE], smp);
	return 0;
}

static __be16 inert_table(const struct sib_port *node, struct ib_smp *smp)
{
	u32 modifier = be32_to_cpu(smp->attr_mod);
	struct inert_table *table;

	/* An adapter ignores the port numbers. */
	if (node->rxe)
		modifier &= 0xffff0000;

	for (table = inert_tables;
	     table < inert_tables + ARRAY_SIZE(inert_tables); table++) {
		if (!table->node) {
			table->node = node;
			table->attribute = smp->attr_id;
			table->modifier = modifier;
			if (smp->attr_id == IB_SMP_ATTR_SL_TO_VL_TABLE)
				put_unaligned_be64(0x0123456701234567,
						   table->data);
		}
		if (table->node == node && table->attribute == smp->attr_id &&
		    table->modifier == modifier) {
			exchange(table->data, smp);
			return 0;
		}
	}
	return SIB_BAD_VALUE;
}

__be16 sib_sma_answer(struct sib_port *node, u8 arrival, struct ib_smp *smp)
{
	switch (smp->attr_id) {
	case IB_SMP_ATTR_NODE_DESC:
		return node_description(node, smp);
	case IB_SMP_ATTR_NODE_INFO:
		return node_info(node, arrival, smp);
	case IB_SMP_ATTR_PORT_INFO:
		return port_info(node, arrival, smp);
	case IB_SMP_ATTR_PKEY_TABLE:
		return pkey_table(node, smp);
	case IB_SMP_ATTR_GUID_INFO:
		return guid_info(node, smp);
	case IB_SMP_ATTR_SWITCH_INFO:
		return node->rxe ? SIB_BAD_ATTRIBUTE : switch_info(smp);
	case IB_SMP_ATTR_LINEAR_FORWARD_TABLE:
		return node->rxe ? SIB_BAD_ATTRIBUTE : forwarding_table(smp);
	case IB_SMP_ATTR_SL_TO_VL_TABLE:
	case IB_SMP_ATTR_VL_ARB_TABLE:
	case IB_SMP_ATTR_MCAST_FORWARD_TABLE:
		return inert_table(node, smp);
	default:
		return SIB_BAD_ATTRIBUTE;
	}
}
