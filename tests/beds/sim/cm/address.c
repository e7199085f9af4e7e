/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Binding and address resolution. Hosts have IPv4 and InfiniBand addresses.
 * Every address is local to the process, so an id without a source takes the
 * destination's own device, as the kernel does for a local destination.
 */
#include "cm/cm.h"

#define FIRST_EPHEMERAL 32768
#define EPHEMERALS 28232

#define IN(address) ((struct sockaddr_in *) (address))
#define IN6(address) ((struct sockaddr_in6 *) (address))
#define IB(address) ((struct sockaddr_ib *) (address))

static size_t size_of(const struct sockaddr *address)
{
	switch (address->sa_family) {
	case AF_INET:
		return sizeof(struct sockaddr_in);
	case AF_INET6:
		return sizeof(struct sockaddr_in6);
	case AF_IB:
		return sizeof(struct sockaddr_ib);
	default:
		return 0;
	}
}

/* The loopback address, too, names no device. */
bool cm_is_wildcard(const struct sockaddr *address)
{
	const struct in6_addr *wide = &IN6(address)->sin6_addr;

	if (address->sa_family == AF_INET)
		return !IN(address)->sin_addr.s_addr ||
		       IN(address)->sin_addr.s_addr == htobe32(INADDR_LOOPBACK);
	if (address->sa_family == AF_IB)
		wide = (const struct in6_addr *) &IB(address)->sib_addr;
	return IN6_IS_ADDR_UNSPECIFIED(wide) || IN6_IS_ADDR_LOOPBACK(wide);
}

static struct sim_port *port_at(const struct sockaddr *address)
{
	if (address->sa_family == AF_IB)
		return sim_port_by_gid(
			(const union ibv_gid *) &IB(address)->sib_addr);
	if (address->sa_family == AF_INET)
		return sim_port_by_ip(IN(address)->sin_addr);
	return NULL;
}

uint16_t cm_port_number(const struct sockaddr *address)
{
	if (address->sa_family == AF_IB)
		return be64toh(IB(address)->sib_sid &
			       IB(address)->sib_sid_mask);
	return be16toh(IN(address)->sin_port);
}

static void set_port_number(struct sockaddr *address, uint16_t number)
{
	if (address->sa_family != AF_IB) {
		IN(address)->sin_port = htobe16(number);
		return;
	}
	IB(address)->sib_sid &= ~htobe64(RDMA_IB_IP_PORT_MASK);
	IB(address)->sib_sid |= htobe64(number);
	IB(address)->sib_sid_mask |= htobe64(RDMA_IB_IP_PORT_MASK);
}

uint64_t cm_service_id(const struct cm_id *id, const struct sockaddr *address)
{
	if (address->sa_family == AF_IB)
		return be64toh(IB(address)->sib_sid);
	return (uint64_t) id->rdma.ps << 16 | cm_port_number(address);
}

/* An InfiniBand address may name a port space, or leave it to the id. */
static int choose_port_space(const struct cm_id *id, struct sockaddr_ib *ib)
{
	static const enum rdma_port_space spaces[] = {RDMA_PS_IB, RDMA_PS_TCP,
						      RDMA_PS_UDP};
	uint64_t mask = be64toh(ib->sib_sid_mask) & RDMA_IB_IP_PS_MASK;

	for (size_t i = 0; i < SIM_COUNT(spaces); i++) {
		uint64_t prefix = (uint64_t) spaces[i] << 16;

		if ((id->rdma.ps != RDMA_PS_IB && id->rdma.ps != spaces[i]) ||
		    ((be64toh(ib->sib_sid) ^ prefix) & mask))
			continue;
		ib->sib_sid = htobe64(prefix |
				      cm_port_number((struct sockaddr *) ib));
		ib->sib_sid_mask |= htobe64(RDMA_IB_IP_PS_MASK);
		return 0;
	}
	return EPROTONOSUPPORT;
}

static bool is_taken(const struct cm_id *id)
{
	uint64_t service = cm_service_id(id, &id->addr.src_addr);
	const struct cm_id *other;

	DL_FOREACH(cm_ids, other) {
		if (other->owns_port &&
		    cm_service_id(other, &other->addr.src_addr) == service &&
		    (!id->port || !other->port || id->port == other->port) &&
		    !(id->reuses_address && other->reuses_address &&
		      other->state != CM_LISTENING))
			return true;
	}
	return false;
}

static int take_port_number(struct cm_id *id)
{
	static unsigned int turn;
	struct sockaddr *address = &id->addr.src_addr;

	if (cm_port_number(address))
		return is_taken(id) ? EADDRINUSE : 0;
	for (int i = 0; i < EPHEMERALS; i++) {
		set_port_number(address, FIRST_EPHEMERAL + turn++ % EPHEMERALS);
		if (!is_taken(id))
			return 0;
	}
	return EADDRNOTAVAIL;
}

/* IPoIB is on the partition of the table's first entry. */
static void attach(struct cm_id *id, struct sim_port *port,
		   const struct sockaddr *address)
{
	id->port = port;
	id->addr.addr.ibaddr.sgid = port->gid;
	id->addr.addr.ibaddr.pkey =
		address->sa_family == AF_IB
			? IB(address)->sib_pkey
			: htobe16(port->pkeys[0] | SIM_PKEY_FULL);
}

int cm_bind(struct cm_id *id, const struct sockaddr *address)
{
	struct sim_port *port = port_at(address);
	int error = 0;

	if (!size_of(address))
		return EAFNOSUPPORT;
	if (id->state != CM_IDLE)
		return EINVAL;
	if (!port && !cm_is_wildcard(address))
		return address->sa_family == AF_IB ? ENODEV : EADDRNOTAVAIL;

	memcpy(&id->addr.src_storage, address, size_of(address));
	if (port)
		attach(id, port, address);
	if (address->sa_family == AF_IB)
		error = choose_port_space(id, IB(&id->addr.src_storage));
	if (!error)
		error = take_port_number(id);
	if (error) {
		id->port = NULL;
		return error;
	}
	id->owns_port = true;
	id->state = CM_BOUND;
	return 0;
}

int rdma_bind_addr(struct rdma_cm_id *id, struct sockaddr *addr)
{
	int error;

	sim_lock();
	error = addr ? cm_bind((struct cm_id *) id, addr) : EINVAL;
	if (!error)
		cm_publish((struct cm_id *) id);
	sim_unlock();
	return cm_result(error);
}

static int bind_for(struct cm_id *id, const struct sockaddr *from,
		    const struct sockaddr *to)
{
	struct sockaddr_storage any;

	if (from && from->sa_family)
		return cm_bind(id, from);
	memset(&any, 0, sizeof(any));
	any.ss_family = to->sa_family;
	if (to->sa_family == AF_IB)
		IB(&any)->sib_pkey = IB(to)->sib_pkey;
	return cm_bind(id, (struct sockaddr *) &any);
}

static void take_source(struct cm_id *id, struct sim_port *port,
			const struct sockaddr *to)
{
	struct sockaddr *from = &id->addr.src_addr;

	attach(id, port, to);
	if (from->sa_family == AF_IB)
		memcpy(&IB(from)->sib_addr, port->gid.raw, sizeof(port->gid));
	else if (from->sa_family == AF_INET)
		IN(from)->sin_addr = port->ip;
}

static int resolve(struct cm_id *id, const struct sockaddr *from,
		   const struct sockaddr *to)
{
	struct sim_port *target;
	int error = 0;

	if (!to || !size_of(to))
		return EINVAL;
	if (id->state == CM_IDLE)
		error = bind_for(id, from, to);
	if (error)
		return error;
	if (id->state != CM_BOUND ||
	    id->addr.src_addr.sa_family != to->sa_family)
		return EINVAL;

	memcpy(&id->addr.dst_storage, to, size_of(to));
	target = port_at(to);
	if (cm_is_wildcard(to))
		target = id->port ? id->port : sim_port(0, 1);
	/* Nobody checks a GID until the SA is asked. */
	if (!target && to->sa_family != AF_IB) {
		cm_post(id, RDMA_CM_EVENT_ADDR_ERROR, -EHOSTUNREACH);
		return 0;
	}
	if (!id->port)
		take_source(id, target ? target : sim_port(0, 1), to);
	memcpy(id->addr.addr.ibaddr.dgid.raw,
	       target ? target->gid.raw : IB(to)->sib_addr.sib_raw,
	       sizeof(union ibv_gid));
	id->state = CM_ADDR_RESOLVED;
	cm_post(id, RDMA_CM_EVENT_ADDR_RESOLVED, 0);
	return 0;
}

int rdma_resolve_addr(struct rdma_cm_id *id, struct sockaddr *src_addr,
		      struct sockaddr *dst_addr, int timeout_ms)
{
	struct cm_id *own = (struct cm_id *) id;

	sim_lock();
	return cm_finish(own, resolve(own, src_addr, dst_addr));
}

__be16 rdma_get_src_port(struct rdma_cm_id *id)
{
	return htobe16(cm_port_number(&id->route.addr.src_addr));
}

__be16 rdma_get_dst_port(struct rdma_cm_id *id)
{
	return htobe16(cm_port_number(&id->route.addr.dst_addr));
}
