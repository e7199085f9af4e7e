/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Devices, contexts and what they tell about themselves. */
#include <stdio.h>

#include "verbs/objects.h"

/* The header makes this a macro. */
#undef ibv_query_port

struct ibv_device **ibv_get_device_list(int *num_devices)
{
	int count = sim_hosts();
	struct ibv_device **list = sim_alloc((count + 1) * sizeof(void *));

	for (int i = 0; i < count; i++)
		list[i] = &sim_host(i)->device;
	if (num_devices)
		*num_devices = count;
	return list;
}

void ibv_free_device_list(struct ibv_device **list)
{
	free(list);
}

const char *ibv_get_device_name(struct ibv_device *device)
{
	return device->name;
}

__be64 ibv_get_device_guid(struct ibv_device *device)
{
	const struct sim_port *port = ((struct sim_host *) device)->ports;

	return htobe64(be64toh(port->gid.global.interface_id) - 1);
}

struct ibv_context *ibv_open_device(struct ibv_device *device)
{
	struct sim_context *context = sim_new_object(sizeof(*context));
	struct sim_host *host = (struct sim_host *) device;

	if (!context)
		return NULL;
	if (sim_mailbox_open(&context->events))
		return sim_refuse(context, errno);
	context->ibv.device = device;
	context->ibv.cmd_fd = -1;
	context->ibv.async_fd = context->events.fd;
	context->ibv.num_comp_vectors = 1;
	context->ibv.ops.poll_cq = sim_poll_cq;
	context->ibv.ops.req_notify_cq = sim_req_notify_cq;
	context->ibv.ops.post_send = sim_post_send;
	context->ibv.ops.post_recv = sim_post_recv;
	context->ibv.ops.post_srq_recv = sim_post_srq_recv;
	sim_lock();
	DL_APPEND(host->contexts, context);
	sim_unlock();
	return &context->ibv;
}

int ibv_close_device(struct ibv_context *context)
{
	struct sim_context *own = (struct sim_context *) context;

	sim_lock();
	DL_DELETE(sim_host_of(context)->contexts, own);
	sim_mailbox_close(&own->events);
	sim_unlock();
	free(own);
	return 0;
}

int ibv_query_device(struct ibv_context *context,
		     struct ibv_device_attr *device_attr)
{
	*device_attr = (struct ibv_device_attr){
		.fw_ver = "simulated",
		.node_guid = ibv_get_device_guid(context->device),
		.sys_image_guid = ibv_get_device_guid(context->device),
		.vendor_id = sim_host_of(context)->vendor_id,
		.max_mr_size = UINT64_MAX,
		.page_size_cap = 4096,
		.max_qp = SIM_MAX_QPS,
		.max_qp_wr = sim_config.max_qp_wr,
		.device_cap_flags = IBV_DEVICE_RC_RNR_NAK_GEN |
				    IBV_DEVICE_PORT_ACTIVE_EVENT,
		.max_sge = SIM_MAX_SGE,
		.max_sge_rd = SIM_MAX_SGE,
		.max_cq = 1 << 17,
		.max_cqe = sim_config.max_cqe,
		.max_mr = 1 << 22,
		.max_pd = 1 << 17,
		.max_qp_rd_atom = SIM_MAX_RD_ATOM,
		.max_qp_init_rd_atom = SIM_MAX_RD_ATOM,
		.max_res_rd_atom = SIM_MAX_RD_ATOM << 17,
		.atomic_cap = IBV_ATOMIC_HCA,
		.max_ah = INT32_MAX,
		.max_srq = 1 << 17,
		.max_srq_wr = sim_config.max_qp_wr,
		.max_srq_sge = SIM_MAX_SGE,
		.max_pkeys = SIM_PKEYS,
		.phys_port_cnt = sim_config.ports,
	};
	return 0;
}

void sim_set_vendor(int host, uint32_t vendor_id)
{
	sim_enter();
	sim_host(host)->vendor_id = vendor_id;
	sim_unlock();
}

/* The entry point for old programs, whose structure ends earlier. */
int ibv_query_port(struct ibv_context *context, uint8_t port_num,
		   struct _compat_ibv_port_attr *port_attr)
{
	struct sim_port *port = sim_port_of(sim_host_of(context), port_num);
	struct ibv_port_attr attr = {
		.max_mtu = IBV_MTU_4096,
		.active_mtu = IBV_MTU_4096,
		.gid_tbl_len = 1,
		.max_msg_sz = SIM_MAX_MESSAGE,
		.pkey_tbl_len = SIM_PKEYS,
		.sm_lid = sim_sm_lid(),
		.lmc = sim_config.lmc,
		.max_vl_num = 4, /* 8 VLs */
		.subnet_timeout = 18,
		.active_width = 2,  /* 4x */
		.active_speed = 32, /* EDR */
		.link_layer = IBV_LINK_LAYER_INFINIBAND,
	};

	if (!port)
		return errno = EINVAL;
	sim_lock();
	attr.state = port->up ? IBV_PORT_ACTIVE : IBV_PORT_DOWN;
	attr.phys_state = port->up ? 5 : 2; /* link up, or polling */
	attr.lid = port->lid;
	attr.flags = port->requires_grh ? IBV_QPF_GRH_REQUIRED : 0;
	sim_unlock();
	memcpy(port_attr, &attr,
	       offsetof(struct ibv_port_attr, port_cap_flags2));
	return 0;
}

int ibv_query_gid(struct ibv_context *context, uint8_t port_num, int index,
		  union ibv_gid *gid)
{
	struct sim_port *port = sim_port_of(sim_host_of(context), port_num);

	if (!port || index) {
		errno = EINVAL;
		return -1;
	}
	*gid = port->gid;
	return 0;
}

int _ibv_query_gid_ex(struct ibv_context *context, uint32_t port_num,
		      uint32_t gid_index, struct ibv_gid_entry *entry,
		      uint32_t flags, size_t entry_size)
{
	*entry = (struct ibv_gid_entry){.port_num = port_num,
					.gid_type = IBV_GID_TYPE_IB};
	return ibv_query_gid(context, port_num, (int) gid_index, &entry->gid)
		       ? EINVAL
		       : 0;
}

int ibv_query_pkey(struct ibv_context *context, uint8_t port_num, int index,
		   __be16 *pkey)
{
	struct sim_port *port = sim_port_of(sim_host_of(context), port_num);

	if (!port || index < 0 || index >= SIM_PKEYS) {
		errno = EINVAL;
		return -1;
	}
	sim_lock();
	*pkey = htobe16(port->pkeys[index]);
	sim_unlock();
	return 0;
}

/* Like the real one, it tells a full member from a limited one. */
int ibv_get_pkey_index(struct ibv_context *context, uint8_t port_num,
		       __be16 pkey)
{
	__be16 entry;

	for (int i = 0; !ibv_query_pkey(context, port_num, i, &entry); i++) {
		if (entry == pkey)
			return i;
	}
	return -1;
}

int ibv_fork_init(void)
{
	return 0;
}

enum ibv_fork_status ibv_is_fork_initialized(void)
{
	return IBV_FORK_UNNEEDED;
}
