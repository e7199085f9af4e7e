/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <infiniband/umad.h>

#include "path/gid.h"
#include "port.h"

static int ports_append(struct cli_ports *ports, const struct cli_port *port)
{
	struct cli_port *grown =
		reallocarray(ports->port, ports->count + 1, sizeof(*grown));

	if (!grown)
		return -FI_ENOMEM;
	ports->port = grown;
	grown[ports->count++] = *port;
	return 0;
}

static void port_add_pkey(struct cli_port *port, uint16_t pkey)
{
	if (pkey & SL_PKEY_BASE && port->pkey_count < CLI_PKEYS_MAX)
		port->pkeys[port->pkey_count++] = pkey;
}

static int ports_add_from_verbs(struct cli_ports *ports,
				struct ibv_context *context, uint8_t number)
{
	const struct ibv_device *device = context->device;
	struct cli_port port = {.verbs = true, .number = number};
	struct ibv_port_attr attr;
	__be16 pkey;

	if (ibv_query_port(context, number, &attr) ||
	    ibv_query_gid(context, number, 0, &port.gid))
		return 0;
	memcpy(port.device, device->name, sizeof(port.device));
	memcpy(port.ibdev_path, device->ibdev_path, sizeof(port.ibdev_path));
	port.link = sl_link_of(context, &attr);
	port.state = attr.state;
	port.lid = attr.lid;
	port.sm_lid = attr.sm_lid;
	port.sm_sl = attr.sm_sl;
	for (int i = 0; i < attr.pkey_tbl_len; i++) {
		if (!ibv_query_pkey(context, number, i, &pkey))
			port_add_pkey(&port, be16toh(pkey));
	}
	return ports_append(ports, &port);
}

static int ports_list_verbs(struct cli_ports *ports)
{
	struct ibv_device **devices = ibv_get_device_list(NULL);
	int ret = 0;

	if (!devices)
		return 0;
	for (struct ibv_device **device = devices; *device && !ret; device++) {
		struct ibv_context *context = ibv_open_device(*device);
		struct ibv_device_attr attr = {0};

		if (!context || ibv_query_device(context, &attr))
			sl_fail(&ports->unusable, 0, "cannot open %s: %s",
				(*device)->name, strerror(errno));
		for (int i = 1; i <= attr.phys_port_cnt && !ret; i++)
			ret = ports_add_from_verbs(ports, context, i);
		if (context)
			ibv_close_device(context);
	}
	ibv_free_device_list(devices);
	return ret;
}

static int ports_add_from_umad(struct cli_ports *ports, const umad_port_t *from)
{
	struct cli_port port = {
		.number = from->portnum,
		.link = strcmp(from->link_layer, "Ethernet")
				? SL_LINK_INFINIBAND
				: SL_LINK_ROCE,
		.state = from->state,
		.lid = from->base_lid,
		.sm_lid = from->sm_lid,
		.sm_sl = from->sm_sl,
		.gid.global = {from->gid_prefix, from->port_guid},
	};

	snprintf(port.device, sizeof(port.device), "%s", from->ca_name);
	snprintf(port.ibdev_path, sizeof(port.ibdev_path), "%s/%s",
		 SYS_INFINIBAND, from->ca_name);
	for (unsigned int i = 0; i < from->pkeys_size; i++)
		port_add_pkey(&port, from->pkeys[i]);
	return ports_append(ports, &port);
}

static int ports_list_umad(struct cli_ports *ports)
{
	char names[UMAD_MAX_DEVICES][UMAD_CA_NAME_LEN];
	int count = umad_get_cas_names(names, UMAD_MAX_DEVICES), ret = 0;
	umad_ca_t ca;

	for (int i = 0; i < count && !ret; i++) {
		if (umad_get_ca(names[i], &ca))
			continue;
		for (int j = 0; j < UMAD_CA_MAX_PORTS && !ret; j++) {
			if (j <= ca.numports && ca.ports[j])
				ret = ports_add_from_umad(ports, ca.ports[j]);
		}
		umad_release_ca(&ca);
	}
	return ret;
}

int cli_ports_list(struct cli_ports *ports)
{
	int ret;

	memset(ports, 0, sizeof(*ports));
	ret = ports_list_verbs(ports);
	if (!ret && !ports->count)
		ret = ports_list_umad(ports);
	if (ret)
		cli_ports_free(ports);
	return ret;
}

void cli_ports_free(struct cli_ports *ports)
{
	free(ports->port);
	ports->port = NULL;
	ports->count = 0;
}

static int port_score(const struct cli_port *port, const union ibv_gid *gid)
{
	return 1 + 4 * (gid && !memcmp(gid->raw, port->gid.raw, sizeof(*gid))) +
	       2 * (port->state == IBV_PORT_ACTIVE) +
	       (port->link == SL_LINK_INFINIBAND);
}

int cli_port_choose(struct cli_port *port, const char *device, int number,
		    const union ibv_gid *gid, struct sl_reason *why)
{
	struct cli_ports ports;
	int best = 0;

	memset(port, 0, sizeof(*port));
	if (cli_ports_list(&ports))
		return sl_fail(why, -FI_ENOMEM, "out of memory");
	for (size_t i = 0; i < ports.count; i++) {
		const struct cli_port *each = &ports.port[i];

		if ((!device || !strcmp(device, each->device)) &&
		    (!number || number == each->number) &&
		    port_score(each, gid) > best) {
			best = port_score(each, gid);
			*port = *each;
		}
	}
	cli_ports_free(&ports);

	if (best)
		return 0;
	if (number)
		return sl_fail(why, -FI_ENODEV, "there is no port %d on %s",
			       number, device ? device : "any RDMA device");
	return sl_fail(why, -FI_ENODEV, "this machine has no RDMA device%s%s",
		       device ? " named " : "", device ? device : "");
}

enum cli_membership cli_port_membership(const struct cli_port *port,
					uint16_t pkey)
{
	enum cli_membership membership = CLI_NO_MEMBER;

	for (size_t i = 0; i < port->pkey_count; i++) {
		if ((port->pkeys[i] ^ pkey) & SL_PKEY_BASE)
			continue;
		if (port->pkeys[i] > SL_PKEY_BASE)
			return CLI_FULL_MEMBER;
		membership = CLI_LIMITED_MEMBER;
	}
	return membership;
}

const char *cli_port_state(enum ibv_port_state state)
{
	/* The released output and JSON have other words for these states. */
	if (state == IBV_PORT_INIT)
		return "initializing";
	if (state < IBV_PORT_DOWN || state > IBV_PORT_ACTIVE)
		return "in an unknown state";
	return ibv_port_state_str(state);
}

const char *cli_link_name(enum sl_link link)
{
	static const char *const names[] = {
		[SL_LINK_INFINIBAND] = "InfiniBand",
		[SL_LINK_ROCE] = "RoCE",
		[SL_LINK_IWARP] = "iWARP",
	};

	return names[link];
}
