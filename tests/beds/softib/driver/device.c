/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Makes the adapters, with the verbs in which they differ from rxe's. */
#include <linux/etherdevice.h>

#include "softib.h"

#define FIRST_GUID 0x0002c9fffe000001

static int query_port(struct ib_device *device, u32 number,
		      struct ib_port_attr *attr)
{
	const struct sib_port *adapter = sib_adapter(device);
	const struct ib_port_info *info = &adapter->info;

	*attr = adapter->rxe->port.attr;
	attr->subnet_prefix = be64_to_cpu(info->gid_prefix);
	attr->state = sib_port_state(adapter);
	attr->phys_state = info->portphysstate_linkdown >> 4;
	attr->lid = be16_to_cpu(info->lid);
	attr->lmc = sib_port_lmc(adapter);
	attr->sm_lid = be16_to_cpu(info->sm_lid);
	attr->sm_sl = info->neighbormtu_mastersmsl & 0xf;
	attr->active_mtu = info->neighbormtu_mastersmsl >> 4;
	attr->subnet_timeout = info->clientrereg_resv_subnetto;
	attr->bad_pkey_cntr = be16_to_cpu(info->pkey_violations);
	attr->qkey_viol_cntr = be16_to_cpu(info->qkey_violations);
	attr->gid_tbl_len = SIB_GUIDS;
	attr->pkey_tbl_len = SIB_PKEYS;
	attr->max_vl_num = info->vlcap_inittype >> 4;
	attr->active_width = info->link_width_active;
	attr->active_speed = info->linkspeedactive_enabled >> 4;
	return 0;
}

static int query_gid(struct ib_device *device, u32 number, int index,
		     union ib_gid *gid)
{
	if (index < 0 || index >= SIB_GUIDS)
		return -EINVAL;
	gid->global.subnet_prefix = sib_adapter(device)->info.gid_prefix;
	gid->global.interface_id = sib_adapter(device)->guids[index];
	return 0;
}

static int query_pkey(struct ib_device *device, u32 number, u16 index,
		      u16 *pkey)
{
	if (index >= SIB_PKEYS)
		return -EINVAL;
	*pkey = be16_to_cpu(sib_adapter(device)->pkeys[index]);
	return 0;
}

static int get_port_immutable(struct ib_device *device, u32 number,
			      struct ib_port_immutable *port)
{
	*port = (struct ib_port_immutable){
		.pkey_tbl_len = SIB_PKEYS,
		.gid_tbl_len = SIB_GUIDS,
		.core_cap_flags = RDMA_CORE_PORT_IBA_IB,
		.max_mad_size = IB_MGMT_MAD_SIZE,
	};
	return 0;
}

static enum rdma_link_layer get_link_layer(struct ib_device *device, u32 number)
{
	return IB_LINK_LAYER_INFINIBAND;
}

static int process_mad(struct ib_device *device, int flags, u32 number,
		       const struct ib_wc *wc, const struct ib_grh *grh,
		       const struct ib_mad *request, struct ib_mad *reply,
		       size_t *size, u16 *pkey_index)
{
	*reply = *request;
	if (sib_mad_answer(sib_adapter(device), 1, &reply->mad_hdr))
		return IB_MAD_RESULT_SUCCESS | IB_MAD_RESULT_REPLY;
	return IB_MAD_RESULT_SUCCESS;
}

/* The kernel moves a device to another namespace only if it has this verb. */
static void disassociate_ucontext(struct ib_ucontext *context)
{
}

static const struct ib_device_ops adapter_ops = {
	.disassociate_ucontext = disassociate_ucontext,
	.get_link_layer = get_link_layer,
	.get_port_immutable = get_port_immutable,
	.process_mad = process_mad,
	.query_gid = query_gid,
	.query_pkey = query_pkey,
	.query_port = query_port,
};

static int add_adapter(int host)
{
	struct rxe_dev *rxe = ib_alloc_device(rxe_dev, ib_dev);
	u8 mac[ETH_ALEN] = {2, 2, 0xc9, 0, 0, host + 1};
	struct sib_port *adapter = &sib_adapters[host];
	char name[IB_DEVICE_NAME_MAX];
	int err;

	if (!rxe)
		return -ENOMEM;
	/* It is never registered. rxe makes the GUID from its address. */
	rxe->ndev = alloc_etherdev(0);
	if (!rxe->ndev)
		return -ENOMEM;
	eth_hw_addr_set(rxe->ndev, mac);
	sib_port_init(adapter, FIRST_GUID + host, IB_PORT_INIT);
	adapter->rxe = rxe;

	/* A verb that is set already is not replaced by rxe's. */
	ib_set_device_ops(&rxe->ib_dev, &adapter_ops);
	snprintf(name, sizeof(name), "sib%d", host);
	err = rxe_add(rxe, 2 * ib_mtu_enum_to_int(IB_MTU_4096), name);
	if (err)
		return err;
	rxe->port.attr.port_cap_flags |=
		be32_to_cpu(adapter->info.cap_mask) | IB_PORT_CLIENT_REG_SUP;
	return 0;
}

/* Nothing is undone after a failure, since the guest then ends. */
int rxe_net_init(void)
{
	int host, err;

	__module_get(THIS_MODULE);
	sib_switch_init();
	for (host = 0; host < SIB_HOSTS; host++) {
		err = add_adapter(host);
		if (err)
			return err;
	}
	return sib_control_init();
}

/* The rest is what rxe asks about its Ethernet interface. */

void rxe_net_exit(void)
{
}

int rxe_net_add(const char *ibdev_name, struct net_device *ndev)
{
	return -EOPNOTSUPP;
}

void rxe_set_port_state(struct rxe_dev *rxe)
{
}

const char *rxe_parent_name(struct rxe_dev *rxe, unsigned int port_num)
{
	return "none";
}
