/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <arpa/inet.h>
#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "command.h"
#include "host.h"
#include "kernel.h"

void cli_host_init(const struct cli_port *local, struct cli_host *host)
{
	memset(host, 0, sizeof(*host));
	memcpy(host->query.device, local->device, sizeof(local->device));
	host->query.link = local->link;
	host->query.port = local->number;
	host->query.sgid = local->gid;
}

void cli_host_init_local(const struct cli_port *local, struct cli_host *host)
{
	cli_host_init(local, host);
	host->query.dgid = local->gid;
	host->lid = local->lid;
	host->local = host->implied = true;
}

bool cli_host_same(const struct cli_host *a, const struct cli_host *b)
{
	return sl_gid_equal(&a->query.dgid, &b->query.dgid) &&
	       a->query.dlid == b->query.dlid;
}

struct cli_text cli_host_label(const struct cli_host *host)
{
	const struct sl_path_query *query = &host->query;
	struct sl_gid_text buf;
	struct cli_text label;
	const char *text = host->name;

	if (!*text && sl_gid_is_zero(&query->dgid) && !query->dlid)
		text = "*";
	else if (!*text)
		text = sl_port_format(&query->dgid, query->dlid, &buf);
	snprintf(label.text, sizeof(label.text), "%s", text);
	return label;
}

void cli_host_from_port(const struct cli_fabric *fabric,
			const ibnd_port_t *port, struct cli_host *host)
{
	cli_host_init(&fabric->port, host);
	host->query.dgid = cli_fabric_gid(fabric, port);
	host->local = sl_gid_equal(&host->query.dgid, &fabric->port.gid);
	host->lid = port->base_lid;
	host->port = port;
	snprintf(host->name, sizeof(host->name), "%s", port->node->nodedesc);
}

static int host_find_by_lid(struct cli_fabric *fabric, int lid,
			    struct cli_host *host, struct sl_reason *why)
{
	const ibnd_port_t *port;
	struct sl_reason cause;
	int ret = cli_fabric_discover(fabric, &cause);

	if (ret)
		return sl_fail(why, ret,
			       "cannot tell whose LID %d is, so give a GID or "
			       "an IP address: %s",
			       lid, cause.text);
	port = ibnd_find_port_lid(fabric->topology, lid);
	if (port)
		cli_host_from_port(fabric, port, host);
	host->lid = lid;
	/* With an LMC, each of a port's LIDs has a route of its own. */
	host->query.dlid = lid;
	return port ? 0
		    : sl_fail(why, -FI_EADDRNOTAVAIL,
			      "no port on the fabric has LID %d", lid);
}

static int host_refuse_unknown(const struct cli_fabric *fabric,
			       const char *name, struct sl_reason *why)
{
	const char *space = strrchr(name, ' ');
	size_t next = 0;

	if (space && cli_fabric_next_named(fabric, space + 1, &next))
		return sl_fail(why, -FI_EINVAL,
			       "\"%s\" is not one host: put commas between "
			       "hosts, not spaces",
			       name);
	return sl_fail(why, -FI_ENOENT,
		       "no host on the fabric is named \"%s\": it is "
		       "misspelt, or its link is down",
		       name);
}

/* A host's adapters differ in their second word, if they have one. */
static bool ports_share_default_description(const ibnd_port_t *a,
					    const ibnd_port_t *b)
{
	return a->node != b->node && strchr(a->node->nodedesc, ' ') &&
	       !strcmp(a->node->nodedesc, b->node->nodedesc);
}

static int host_find_by_description(struct cli_fabric *fabric, const char *name,
				    struct cli_host *host,
				    struct sl_reason *why)
{
	int ret = cli_fabric_discover(fabric, why);
	const ibnd_port_t *first, *last, *other;
	size_t next = 0;

	if (ret)
		return ret;
	first = cli_fabric_next_named(fabric, name, &next);
	if (!first)
		return host_refuse_unknown(fabric, name, why);
	for (last = first; (other = cli_fabric_next_named(fabric, name, &next));
	     last = other) {
		if (ports_share_default_description(last, other))
			return sl_fail(
				why, -ENOTUNIQ,
				"\"%s\" names several hosts that are all "
				"described as \"%s\": give a GID",
				name, other->node->nodedesc);
		if (!cli_ports_share_host(last, other))
			return sl_fail(why, -ENOTUNIQ,
				       "\"%s\" names several hosts, among them "
				       "\"%s\" and \"%s\": add the domain",
				       name, last->node->nodedesc,
				       other->node->nodedesc);
	}
	cli_host_from_port(fabric, first, host);
	fabric->descriptions_first = true;
	return 0;
}

/* On RoCE a GID is an IP address. */
static void gid_from_ip(const union sl_ip *ip, union ibv_gid *gid)
{
	if (ip->sa.sa_family == AF_INET6)
		memcpy(gid->raw, &ip->in6.sin6_addr, sizeof(*gid));
	else
		sl_gid_from_ipv4(gid, &ip->in.sin_addr);
}

static int host_find_by_ip(const struct cli_port *local, const char *text,
			   struct cli_host *host, struct sl_reason *why)
{
	struct addrinfo hints = {.ai_socktype = SOCK_STREAM}, *list;
	union sl_ip ip = {0};
	int ret;

	if (local->device[0] && !local->verbs &&
	    local->link == SL_LINK_INFINIBAND)
		return sl_fail(why, -FI_ENODEV,
			       "cannot find the port behind %s without a verbs "
			       "device: give its GID",
			       text);
	ret = getaddrinfo(text, NULL, &hints, &list);
	if (ret)
		return sl_fail(why, -FI_ENOENT,
			       "\"%s\" is not a GID, a LID, an IP address or a "
			       "known host name: %s",
			       text, gai_strerror(ret));

	for (struct addrinfo *each = list; each; each = each->ai_next) {
		memcpy(&ip, each->ai_addr, MIN(sizeof(ip), each->ai_addrlen));
		if (!local->verbs) {
			gid_from_ip(&ip, &host->query.dgid);
			if (ip.sa.sa_family == AF_INET)
				break;
		} else {
			ret = cli_kernel_address(&ip, &host->query);
			if (!ret)
				break;
		}
	}
	freeaddrinfo(list);
	if (ret)
		return sl_fail(why, -FI_EHOSTUNREACH,
			       "no RDMA device here reaches %s: %s", text,
			       strerror(-ret));
	return 0;
}

/*
 * A GID and an IPv6 address look the same. The text may be an address if the
 * link is not InfiniBand or if it lacks the subnet's prefix.
 */
static void host_find_by_gid(const struct cli_port *local,
			     const union ibv_gid *gid, struct cli_host *host)
{
	struct sl_reason ignored;

	host->query.dgid = *gid;
	if (local->verbs &&
	    (local->link != SL_LINK_INFINIBAND ||
	     gid->global.subnet_prefix != local->gid.global.subnet_prefix))
		host_find_by_ip(local, cli_gid_text(gid).text, host, &ignored);
}

/*
 * Tries the name as a host name first where it can, because a job does the
 * same. Once only a description has matched, the resolver is asked last.
 */
static int host_find_by_name(struct cli_fabric *fabric, const char *name,
			     struct cli_host *host, struct sl_reason *why)
{
	const struct cli_port *local = &fabric->port;
	struct sl_reason other;
	int ret;

	snprintf(host->name, sizeof(host->name), "%s", name);
	if (!local->device[0] ||
	    (local->verbs && !fabric->descriptions_first)) {
		ret = host_find_by_ip(local, name, host, why);
		return ret && host_find_by_description(fabric, name, host,
						       &other)
			       ? ret
			       : 0;
	}
	ret = host_find_by_description(fabric, name, host, why);
	if (!ret || ret == -ENOTUNIQ)
		return ret;
	return host_find_by_ip(local, name, host, &other) ? ret : 0;
}

static int host_find_by_text(struct cli_fabric *fabric, const char *text,
			     struct cli_host *host, struct sl_reason *why)
{
	union ibv_gid gid;
	int lid, ret;

	if (cli_parse_number(text, SL_LID_MAX, &lid))
		return host_find_by_lid(fabric, lid, host, why);
	if (inet_pton(AF_INET, text, gid.raw) != 1 &&
	    sl_gid_parse(text, &gid) && !sl_gid_is_zero(&gid)) {
		host_find_by_gid(&fabric->port, &gid, host);
		return 0;
	}
	/* getaddrinfo would take any other number for an IPv4 address. */
	if (!text[strspn(text, "0123456789")] || !strncasecmp(text, "0x", 2))
		return sl_fail(why, -FI_EINVAL,
			       "\"%s\" is not a LID: those run from 1 to %d",
			       text, SL_LID_MAX);
	if (strchr(text, '%') || inet_pton(AF_INET, text, gid.raw) == 1)
		return host_find_by_ip(&fabric->port, text, host, why);
	if (!text[strspn(text, "0123456789abcdefABCDEF:.")] &&
	    strchr(text, ':'))
		return sl_fail(why, -FI_EINVAL, "\"%s\" is not a valid GID",
			       text);
	ret = host_find_by_name(fabric, text, host, why);
	host->named = true;
	return ret;
}

int cli_host_find(struct cli_fabric *fabric, const char *text,
		  struct cli_host *host, struct sl_reason *why)
{
	const union ibv_gid *gid = &host->query.dgid;
	int ret;

	cli_host_init(&fabric->port, host);
	ret = host_find_by_text(fabric, text, host, why);
	host->local = !ret && sl_gid_equal(gid, &host->query.sgid);
	if (ret || host->port || !fabric->hosts)
		return ret;

	host->port = ibnd_find_port_guid(fabric->topology,
					 be64toh(gid->global.interface_id));
	if (host->port)
		host->lid = host->port->base_lid;
	/* A name that was resolved stays as it was given. */
	if (host->port && (!host->named || fabric->descriptions_first))
		snprintf(host->name, sizeof(host->name), "%s",
			 host->port->node->nodedesc);
	return 0;
}

int cli_hosts_add(struct cli_hosts *hosts, const struct cli_host *host,
		  struct sl_reason *why)
{
	if (hosts->count >= hosts->room) {
		size_t room = 2 * hosts->count + 2;
		struct cli_host *grown =
			reallocarray(hosts->host, room, sizeof(*grown));

		if (!grown)
			return sl_fail(why, -FI_ENOMEM, "out of memory");
		hosts->host = grown;
		hosts->room = room;
	}
	hosts->host[hosts->count++] = *host;
	return 0;
}

static bool host_has_port(const struct cli_host *host, const ibnd_port_t *port)
{
	return be64toh(host->query.dgid.global.interface_id) == port->guid;
}

/* A name may resolve to an address on a port that is described otherwise. */
static bool host_is_described_as(const struct cli_fabric *fabric,
				 const struct cli_host *host, const char *name)
{
	const ibnd_port_t *port;
	size_t next = 0;

	do
		port = cli_fabric_next_named(fabric, name, &next);
	while (port && !host_has_port(host, port));
	return port;
}

int cli_hosts_add_adapters(struct cli_hosts *hosts, struct cli_fabric *fabric,
			   const char *text, const struct cli_host *host,
			   struct sl_reason *why)
{
	int ret = cli_hosts_add(hosts, host, why);
	const ibnd_port_t *port;
	struct sl_reason ignored;
	struct cli_host other;
	size_t next = 0;

	if (ret || !host->named || cli_fabric_discover(fabric, &ignored) ||
	    !host_is_described_as(fabric, host, text))
		return ret;
	while (!ret && (port = cli_fabric_next_named(fabric, text, &next))) {
		if (host_has_port(host, port))
			continue;
		cli_host_from_port(fabric, port, &other);
		ret = cli_hosts_add(hosts, &other, why);
	}
	return ret;
}
