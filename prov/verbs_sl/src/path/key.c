/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Completes a query from the settings, and makes its key in the cache. */
#include <stdlib.h>

#include "path/resolver.h"

static void gid_from_ip(union ibv_gid *gid, const union sl_ip *ip)
{
	if (!sl_gid_is_zero(gid))
		return;
	if (ip->sa.sa_family == AF_INET)
		sl_gid_from_ipv4(gid, &ip->in.sin_addr);
	else if (ip->sa.sa_family == AF_INET6)
		memcpy(gid->raw, &ip->in6.sin6_addr, sizeof(gid->raw));
}

static bool source_sends_mads(int source)
{
	return source == SL_SOURCE_UMAD || source == SL_SOURCE_QP;
}

void sl_query_apply_settings(struct sl_resolver *resolver,
			     struct sl_path_query *query, int source)
{
	const struct sl_settings *settings = &resolver->settings;

	query->device[sizeof(query->device) - 1] = '\0';
	if (query->link != SL_LINK_INFINIBAND) {
		gid_from_ip(&query->sgid, &query->src);
		gid_from_ip(&query->dgid, &query->dst);
		query->slid = query->dlid = 0;
		return;
	}
	if (settings->pkey != SL_UNSET)
		query->pkey = settings->pkey;
	if (settings->service_id != (uint64_t) SL_UNSET)
		query->service_id = settings->service_id;
	if (settings->qos_class != SL_UNSET) {
		query->qos_class = settings->qos_class;
	} else if (source == SL_SOURCE_CM && query->qos_class &&
		   query->dst.sa.sa_family != AF_INET) {
		/* tclass is only a hint, so ask the SA without it. */
		query->qos_class = 0;
		if (!atomic_exchange(&resolver->class_logged, true))
			SL_WARN(FI_LOG_FABRIC,
				"ignoring tclass: the cm source can ask with "
				"it only between IPv4 addresses\n");
	}
}

struct sl_port *sl_resolver_get_port(struct sl_resolver *resolver,
				     const struct sl_path_query *query)
{
	struct sl_port *port;

	SL_ASSERT_HELD(&resolver->lock);
	LL_FOREACH(resolver->ports, port) {
		if (port->port == query->port &&
		    !strcmp(port->device, query->device))
			return port;
	}
	port = calloc(1, sizeof(*port));
	if (!port)
		return NULL;
	port->number = resolver->ports ? resolver->ports->number + 1 : 0;
	port->port = query->port;
	memcpy(port->device, query->device, sizeof(port->device));
	LL_PREPEND(resolver->ports, port);
	return port;
}

struct sl_cache_key sl_query_make_key(const struct sl_path_query *query,
				      const struct sl_port *port, int source,
				      bool exact)
{
	/*
	 * The fixed and file sources need only the kernel's route, and one
	 * route serves every service ID.
	 */
	bool route_only = !source_sends_mads(source) && source != SL_SOURCE_CM;

	return (struct sl_cache_key){
		.sgid = query->sgid,
		.dgid = query->dgid,
		.service_id = route_only ? 0 : query->service_id,
		.pkey = query->pkey & SL_PKEY_BASE,
		.qos_class = route_only && query->link == SL_LINK_INFINIBAND
				     ? 0
				     : query->qos_class,
		.slid = exact || sl_gid_is_zero(&query->sgid) ? query->slid : 0,
		.dlid = exact || sl_gid_is_zero(&query->dgid) ? query->dlid : 0,
		.port = port->number,
		.source = route_only ? SL_SOURCE_CM : source,
	};
}
