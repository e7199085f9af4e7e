/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <stdlib.h>

#include "dgram/port.h"
#include "path/gid.h"

struct sl_ud_name sl_ud_source(const struct fi_info *info)
{
	struct sl_ud_name name = {0};

	if (info->src_addr && info->src_addrlen >= sizeof(name))
		memcpy(&name, info->src_addr, sizeof(name));
	return name;
}

static bool port_has_gid(const struct sl_ud_port *port,
			 const union ibv_gid *wanted)
{
	union ibv_gid gid;

	return !ibv_query_gid(port->context, port->number, port->gid_index,
			      &gid) &&
	       sl_gid_equal(&gid, wanted);
}

/* It searches from the end, as RoCE v2's entry follows v1's for one GID. */
static bool port_find_gid(struct sl_ud_port *port,
			  const struct ibv_port_attr *attr,
			  const union ibv_gid *wanted)
{
	int next = MIN(attr->gid_tbl_len, UINT8_MAX + 1);

	while (!port_has_gid(port, wanted)) {
		if (next <= 0)
			return false;
		port->gid_index = --next;
	}
	return true;
}

static bool port_find(struct sl_ud_port *port, struct ibv_port_attr *attr,
		      int ports, const union ibv_gid *gid)
{
	for (int i = 1; i <= ports; i++) {
		port->number = i;
		port->gid_index = sl_verbs_gid_index();
		if (ibv_query_port(port->context, i, attr))
			continue;
		if (sl_gid_is_zero(gid) ? attr->state == IBV_PORT_ACTIVE
					: port_find_gid(port, attr, gid))
			return true;
	}
	return false;
}

/* It prefers a full member's entry to a limited member's. */
static bool port_find_pkey(struct sl_ud_port *port, uint16_t base)
{
	int index = ibv_get_pkey_index(port->context, port->number,
				       htobe16(base | ~SL_PKEY_BASE));

	if (index < 0)
		index = ibv_get_pkey_index(port->context, port->number,
					   htobe16(base));
	port->pkey_index = index;
	return index >= 0;
}

int sl_ud_port_choose(struct sl_ud_port *port, struct ibv_context *context,
		      int ports, const struct sl_ud_name *source, int pkey,
		      struct sl_reason *why)
{
	const char *device = context->device->name;
	struct ibv_port_attr attr;
	struct sl_gid_text text;
	__be16 key;

	*port = (struct sl_ud_port){.context = context};
	if (!port_find(port, &attr, ports, &source->gid)) {
		if (sl_gid_is_zero(&source->gid))
			return sl_fail(why, -FI_ENETDOWN,
				       "%s has no active port", device);
		return sl_fail(why, -FI_EADDRNOTAVAIL,
			       "no port of %s has the GID %s", device,
			       sl_gid_format(&source->gid, &text));
	}
	port->link = sl_link_of(context, &attr);

	if (pkey == SL_UNSET || port->link != SL_LINK_INFINIBAND)
		pkey = be16toh(source->pkey);
	if ((pkey & SL_PKEY_BASE) && !port_find_pkey(port, pkey & SL_PKEY_BASE))
		return sl_fail(why, -FI_EADDRNOTAVAIL,
			       "port %u of %s is no member of partition 0x%04x",
			       port->number, device, pkey);
	if (ibv_query_pkey(context, port->number, port->pkey_index, &key))
		return sl_fail(why, sl_errno(),
			       "cannot read the partitions of port %u of %s",
			       port->number, device);
	port->partition = be16toh(key) & SL_PKEY_BASE;
	return 0;
}

int sl_ud_port_read(const struct sl_ud_port *port, struct sl_ud_state *state)
{
	struct ibv_port_attr attr;
	int ret = ibv_query_port(port->context, port->number, &attr);

	if (ret)
		return -abs(ret);
	*state = (struct sl_ud_state){
		.name = {.lid = attr.lid, .sl = attr.sm_sl},
		.lmc = attr.lmc,
		.needs_grh = port->link == SL_LINK_ROCE ||
			     (attr.flags & IBV_QPF_GRH_REQUIRED),
	};
	if (ibv_query_gid(port->context, port->number, port->gid_index,
			  &state->name.gid) ||
	    ibv_query_pkey(port->context, port->number, port->pkey_index,
			   &state->name.pkey))
		return sl_errno();
	if ((be16toh(state->name.pkey) & SL_PKEY_BASE) == port->partition)
		return 0;
	SL_WARN(FI_LOG_DOMAIN,
		"the subnet manager has moved or removed partition 0x%04x on "
		"port %u of %s; "
		"open the domain again\n",
		port->partition, port->number, port->context->device->name);
	return -FI_EADDRNOTAVAIL;
}
