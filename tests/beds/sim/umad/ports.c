/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The stand-in libibumad: what it tells about ports, and MAD addresses. */
#include <stdio.h>

#include "umad/umad.h"

int umad_init(void)
{
	return 0;
}

int umad_done(void)
{
	return 0;
}

struct sim_port *find_port(const char *name, int number)
{
	for (int i = 0; i < sim_config.hosts; i++) {
		if (!name || !strcmp(name, sim_host(i)->device.name))
			return sim_port_of(sim_host(i), number ? number : 1);
	}
	return NULL;
}

int umad_get_cas_names(char cas[][UMAD_CA_NAME_LEN], int max)
{
	int count = sim_hosts() < max ? sim_hosts() : max;

	for (int i = 0; i < count; i++)
		snprintf(cas[i], UMAD_CA_NAME_LEN, "%s", sim_device_name(i));
	return count;
}

static void describe(const struct sim_port *port, umad_port_t *attr)
{
	*attr = (umad_port_t){
		.portnum = port->number,
		.base_lid = port->lid,
		.lmc = sim_config.lmc,
		.sm_lid = sim_sm_lid(),
		.state = port->up ? IBV_PORT_ACTIVE : IBV_PORT_DOWN,
		.phys_state = port->up ? 5 : 2,
		.rate = 100,
		.gid_prefix = port->gid.global.subnet_prefix,
		.port_guid = port->gid.global.interface_id,
		.pkeys_size = SIM_PKEYS,
		.pkeys = sim_alloc(sizeof(port->pkeys)),
		.link_layer = "InfiniBand",
	};
	memcpy(attr->ca_name, port->host->device.name, UMAD_CA_NAME_LEN - 1);
	memcpy(attr->pkeys, port->pkeys, sizeof(port->pkeys));
}

int umad_get_port(const char *ca_name, int portnum, umad_port_t *port)
{
	const struct sim_port *found;

	sim_enter();
	found = find_port(ca_name, portnum);
	if (found)
		describe(found, port);
	sim_unlock();
	return found ? 0 : -ENODEV;
}

int umad_release_port(umad_port_t *port)
{
	free(port->pkeys);
	return 0;
}

size_t umad_size(void)
{
	return sizeof(struct ib_user_mad);
}

void *umad_get_mad(void *umad)
{
	return ((struct ib_user_mad *) umad)->data;
}

int umad_status(void *umad)
{
	return (int) ((struct ib_user_mad *) umad)->status;
}

ib_mad_addr_t *umad_get_mad_addr(void *umad)
{
	return &((struct ib_user_mad *) umad)->addr;
}

int umad_set_addr_net(void *umad, __be16 dlid, __be32 dqp, int sl, __be32 qkey)
{
	ib_mad_addr_t *address = umad_get_mad_addr(umad);

	address->lid = dlid;
	address->qpn = dqp;
	address->sl = sl;
	address->qkey = qkey;
	return 0;
}

int umad_set_addr(void *umad, int dlid, int dqp, int sl, int qkey)
{
	return umad_set_addr_net(umad, htobe16(dlid), htobe32(dqp), sl,
				 htobe32(qkey));
}

int umad_set_pkey(void *umad, int pkey_index)
{
	umad_get_mad_addr(umad)->pkey_index = pkey_index;
	return 0;
}
