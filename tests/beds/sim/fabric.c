/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The hosts, their ports and their addresses. */
#include <arpa/inet.h>
#include <stdio.h>

#include "sa/sa.h"

#define FIRST_GUID 0x0002c90300000010ULL
#define LINK_LOCAL 0xfe80000000000000ULL

struct sim_config sim_config;

static struct sim_host *hosts;
static struct sim_port *by_lid[UINT16_MAX + 1];

static void route(struct sim_port *port, struct sim_port *to)
{
	for (int bits = 0; bits < 1 << sim_config.lmc; bits++)
		by_lid[port->lid + bits] = to;
}

static void build_port(struct sim_host *host, int number,
		       const struct sim_node *node)
{
	struct sim_port *port = &host->ports[number - 1];
	int serial = host->index * sim_config.ports + number;

	port->host = host;
	port->number = number;
	port->up = true;
	port->pkeys[0] = 0xffff;
	port->lid = node ? node->lid : serial << sim_config.lmc;
	port->gid.global.subnet_prefix = htobe64(LINK_LOCAL);
	port->gid.global.interface_id =
		htobe64(FIRST_GUID + 16ULL * host->index + number);
	if (node)
		port->gid = node->gid;
	/* Should a real socket be aimed at one, it stays on this machine. */
	snprintf(port->ip_text, sizeof(port->ip_text), "127.%u.0.%u",
		 (uint8_t) (100 + number), (uint8_t) (1 + host->index));
	inet_pton(AF_INET, port->ip_text, &port->ip);
	route(port, port);
}

static void build_host(int index, const struct sim_node *node)
{
	struct sim_host *host = &hosts[index];
	struct ibv_device *device = &host->device;

	host->index = index;
	device->node_type = IBV_NODE_CA;
	device->transport_type = IBV_TRANSPORT_IB;
	/* verbs matches names by prefix, so all have one length. */
	snprintf(device->name, sizeof(device->name), "sim%03d", index);
	snprintf(device->dev_name, sizeof(device->dev_name), "uverbs%d", index);
	for (int number = 1; number <= sim_config.ports; number++)
		build_port(host, number, node);
	sim_sysfs_create(host);
}

static void preset(int *value, int fallback, int max, const char *name)
{
	if (!*value)
		*value = fallback;
	if (*value < 0 || *value > max)
		sim_die("%s is %d, but can be at most %d", name, *value, max);
}

static void build(void)
{
	struct sim_node nodes[SIM_MAX_HOSTS];
	int count = sim_opensm_attach(nodes);

	if (count) {
		sim_config.hosts = count;
		sim_config.ports = 1;
		sim_config.lmc = 0;
	}
	preset(&sim_config.hosts, 4, SIM_MAX_HOSTS, "hosts");
	preset(&sim_config.ports, 2, SIM_MAX_PORTS, "ports");
	preset(&sim_config.lmc, 0, 3, "lmc");
	preset(&sim_config.max_cqe, (1 << 22) - 1, 1 << 22, "max_cqe");
	preset(&sim_config.max_qp_wr, 1 << 15, 1 << 15, "max_qp_wr");
	preset(&sim_config.cm_timeout_ms, 500, INT32_MAX, "cm_timeout_ms");

	hosts = sim_alloc(sim_config.hosts * sizeof(*hosts));
	for (int i = 0; i < sim_config.hosts; i++)
		build_host(i, count ? &nodes[i] : NULL);
}

void sim_enter(void)
{
	sim_lock();
	if (!hosts)
		build();
}

void sim_setup(const struct sim_config *config)
{
	sim_lock();
	if (hosts)
		sim_die("sim_setup() came after the first use of the adapter");
	sim_config = *config;
	build();
	sim_unlock();
}

struct sim_host *sim_host(int index)
{
	if (index < 0 || index >= sim_config.hosts)
		sim_die("there is no host %d", index);
	return &hosts[index];
}

struct sim_port *sim_port_of(struct sim_host *host, int number)
{
	if (number < 1 || number > sim_config.ports)
		return NULL;
	return &host->ports[number - 1];
}

struct sim_port *sim_port(int host, int port)
{
	struct sim_port *found = sim_port_of(sim_host(host), port);

	if (!found)
		sim_die("there is no port %d", port);
	return found;
}

struct sim_port *sim_port_by_lid(uint16_t lid)
{
	return by_lid[lid];
}

struct sim_port *sim_port_by_gid(const union ibv_gid *gid)
{
	for (int i = 0; i < sim_config.hosts; i++) {
		for (int p = 0; p < sim_config.ports; p++) {
			if (!memcmp(hosts[i].ports[p].gid.raw, gid->raw, 16))
				return &hosts[i].ports[p];
		}
	}
	return NULL;
}

struct sim_port *sim_port_by_ip(struct in_addr ip)
{
	const uint8_t *bytes = (const uint8_t *) &ip;

	if (bytes[0] != 127 || bytes[2] || !bytes[3] ||
	    bytes[3] > sim_config.hosts)
		return NULL;
	return sim_port_of(&hosts[bytes[3] - 1], bytes[1] - 100);
}

int sim_pkey_index(const struct sim_port *port, uint16_t pkey)
{
	int limited = -1;

	for (int i = 0; i < SIM_PKEYS; i++) {
		if (!sim_pkeys_match(port->pkeys[i], pkey | SIM_PKEY_FULL))
			continue;
		if (port->pkeys[i] & SIM_PKEY_FULL)
			return i;
		limited = i;
	}
	return limited;
}

/* The SM has a LID of its own, so that no host's faults reach it. */
uint16_t sim_sm_lid(void)
{
	return 0xbf00;
}

int sim_hosts(void)
{
	sim_enter();
	sim_unlock();
	return sim_config.hosts;
}

static struct sim_port *look_at(int host, int port)
{
	sim_enter();
	sim_unlock();
	return sim_port(host, port);
}

const char *sim_device_name(int host)
{
	return look_at(host, 1)->host->device.name;
}

const char *sim_address(int host, int port)
{
	return look_at(host, port)->ip_text;
}

union ibv_gid sim_gid(int host, int port)
{
	return look_at(host, port)->gid;
}

uint16_t sim_lid(int host, int port)
{
	uint16_t lid;

	sim_enter();
	lid = sim_port(host, port)->lid;
	sim_unlock();
	return lid;
}

void sim_set_link(int host, int port, bool up)
{
	struct sim_port *it = look_at(host, port);

	sim_lock();
	if (it->up != up) {
		it->up = up;
		if (!up)
			sim_sysfs_count(it, "link_downed");
		sim_port_event(it,
			       up ? IBV_EVENT_PORT_ACTIVE : IBV_EVENT_PORT_ERR);
	}
	sim_unlock();
}

void sim_set_lid(int host, int port, uint16_t lid)
{
	struct sim_port *it = look_at(host, port);

	sim_lock();
	route(it, NULL);
	if (!lid || lid >= sim_sm_lid() || by_lid[lid] || sim_path_bits(lid))
		sim_die("LID %u is taken or not valid", lid);
	it->lid = lid;
	route(it, it);
	sim_port_event(it, IBV_EVENT_LID_CHANGE);
	sim_unlock();
}

void sim_set_pkey(int host, int port, int index, uint16_t pkey)
{
	struct sim_port *it = look_at(host, port);

	if (index < 0 || index >= SIM_PKEYS)
		sim_die("there is no partition key index %d", index);
	sim_lock();
	it->pkeys[index] = pkey;
	sim_port_event(it, IBV_EVENT_PKEY_CHANGE);
	sim_unlock();
}

void sim_require_grh(int host, int port, bool required)
{
	struct sim_port *it = look_at(host, port);

	sim_lock();
	it->requires_grh = required;
	sim_unlock();
}

struct sim_counts sim_counts(int host)
{
	struct sim_counts counts;

	sim_enter();
	counts = sim_host(host)->counts;
	sim_unlock();
	return counts;
}

struct sim_flow sim_flow(int from, int to)
{
	struct sim_flow flow;

	sim_enter();
	flow = sim_host(from)->flows[sim_host(to)->index];
	sim_unlock();
	return flow;
}

void sim_clear_flows(void)
{
	sim_enter();
	for (int i = 0; i < sim_config.hosts; i++)
		memset(hosts[i].flows, 0, sizeof(hosts[i].flows));
	sim_unlock();
}
