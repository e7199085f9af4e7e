/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <arpa/inet.h>
#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "fid/eq_pair.h"
#include "fid/nosys.h"
#include "rdm/ep.h"

static struct sl_rdm_av *av_of(struct fid_av *fid)
{
	return container_of(fid, struct sl_rdm_av, fid);
}

struct sl_rdm_address *sl_rdm_av_find(const struct sl_rdm_av *av,
				      const struct sl_peer_key *key)
{
	struct sl_rdm_address *address;

	HASH_FIND(hh, av->by_key, key, sizeof(*key), address);
	return address;
}

static int av_find_free_index(struct sl_rdm_av *av)
{
	size_t room = MAX(2 * av->room, 16);
	struct sl_rdm_address **addresses;

	while (sl_rdm_av_at(av, av->first_free))
		av->first_free++;
	if (av->first_free < av->room)
		return 0;
	addresses = reallocarray(av->addresses, room, sizeof(void *));
	if (!addresses)
		return -FI_ENOMEM;
	memset(addresses + av->room, 0, (room - av->room) * sizeof(void *));
	av->addresses = addresses;
	av->room = room;
	return 0;
}

static bool ip_is_destination(const union sl_ip *ip)
{
	if (ip->sa.sa_family == AF_INET)
		return ip->in.sin_port && ip->in.sin_addr.s_addr;
	return ip->sa.sa_family == AF_INET6 && ip->in6.sin6_port &&
	       !IN6_IS_ADDR_UNSPECIFIED(&ip->in6.sin6_addr);
}

static void av_announce(struct sl_rdm_av *av, struct sl_rdm_address *address,
			const fi_addr_t *user_id)
{
	struct sl_rdm_ep *ep;

	address->user_id = user_id ? *user_id : address->index;
	DL_FOREACH2(av->eps, ep, next_of_av)
		sl_rdm_peer_inserted(ep, address);
}

/* @user_id may be NULL. */
static int av_add(struct sl_rdm_av *av, const union sl_ip *ip,
		  const fi_addr_t *user_id, fi_addr_t *index)
{
	struct sl_peer_key key = sl_peer_key_of(&ip->sa);
	struct sl_rdm_address *address = sl_rdm_av_find(av, &key);

	if (!ip_is_destination(ip)) {
		SL_WARN(FI_LOG_AV,
			"an address needs an IP address and a port\n");
		return -FI_EADDRNOTAVAIL;
	}
	if (address) {
		address->inserts++;
		av_announce(av, address, user_id);
		*index = address->index;
		return 0;
	}
	address = av_find_free_index(av) ? NULL : malloc(sizeof(*address));
	if (!address)
		return -FI_ENOMEM;
	*address = (struct sl_rdm_address){
		.ip = *ip, .key = key, .index = av->first_free, .inserts = 1};
	HASH_ADD(hh, av->by_key, key, sizeof(key), address);
	if (!address->hh.tbl) {
		free(address);
		return -FI_ENOMEM;
	}
	av->addresses[address->index] = address;
	*index = address->index;
	av_announce(av, address, user_id);
	return 0;
}

/* Posts the result of an insert under FI_EVENT: a count, or one's failure. */
static int av_post_event(struct sl_rdm_av *av, void *context, uint64_t data,
			 int err)
{
	struct fi_eq_entry entry = {&av->fid.fid, context, data};
	struct sl_event *event = sl_event_new(FI_AV_COMPLETE, entry.fid, &entry,
					      err ? 0 : sizeof(entry));

	if (!event)
		return -FI_ENOMEM;
	event->err = err;
	event->operation = entry;
	sl_eq_post(av->eq, event);
	return 0;
}

/* The addresses are packed, and all have the size of the first. */
static int av_insert(struct fid_av *fid, const void *addrs, size_t count,
		     fi_addr_t *indices, uint64_t flags, void *context)
{
	struct sl_rdm_av *av = av_of(fid);
	union sl_ip ip = {0};
	bool has_ids = flags & SL_CAP_AV_USER_ID;
	int inserted = 0;
	size_t size;

	if (flags & ~(FI_MORE | FI_SYNC_ERR | SL_CAP_AV_USER_ID |
		      SL_FLAG_FIREWALL_ADDR))
		return -FI_EBADFLAGS;
	if (av->uses_events && !av->eq)
		return -FI_ENOEQ;
	if ((count && !addrs) || count > INT_MAX || (has_ids && !indices) ||
	    ((flags & FI_SYNC_ERR) && (!context || av->eq)))
		return -FI_EINVAL;
	if (count)
		memcpy(&ip, addrs, sizeof(ip.sa.sa_family));
	size = sl_ip_size(&ip.sa);
	if (!size)
		size = av->domain->addr_format == FI_SOCKADDR_IN6
			       ? sizeof(ip.in6)
			       : sizeof(ip.in);

	sl_domain_lock(&av->domain->domain);
	for (size_t i = 0; i < count; i++) {
		fi_addr_t index = FI_ADDR_NOTAVAIL;
		int ret;

		memcpy(&ip, (const char *) addrs + i * size, size);
		ret = av_add(av, &ip, has_ids ? &indices[i] : NULL, &index);
		inserted += !ret;
		if (indices)
			indices[i] = index;
		if (flags & FI_SYNC_ERR)
			((int *) context)[i] = -ret;
		if (ret && av->eq)
			av_post_event(av, context, i, -ret);
	}
	sl_domain_unlock(&av->domain->domain);
	return av->eq ? av_post_event(av, context, inserted, 0) : inserted;
}

static int ip_resolve(const struct sl_rdm_av *av, const char *node,
		      union sl_ip *ip)
{
	struct addrinfo hints = {.ai_socktype = SOCK_STREAM}, *found;
	int ret;

	if (av->domain->addr_format == FI_SOCKADDR_IN)
		hints.ai_family = AF_INET;
	else if (av->domain->addr_format == FI_SOCKADDR_IN6)
		hints.ai_family = AF_INET6;
	ret = getaddrinfo(node, NULL, &hints, &found);
	if (ret) {
		SL_WARN(FI_LOG_AV, "cannot resolve %s: %s\n", node,
			gai_strerror(ret));
		return -FI_EADDRNOTAVAIL;
	}
	memcpy(ip, found->ai_addr, sl_ip_size(found->ai_addr));
	freeaddrinfo(found);
	return 0;
}

/* Adds @step to a numeric address, or to the number at the end of a name. */
static int node_resolve(const struct sl_rdm_av *av, const char *node,
			size_t step, union sl_ip *ip)
{
	size_t len = strlen(node), stem = len;
	char name[NI_MAXHOST];
	uint8_t *last_byte;

	*ip = (union sl_ip){0};
	if (inet_pton(AF_INET, node, &ip->in.sin_addr) == 1) {
		ip->sa.sa_family = AF_INET;
		last_byte = (uint8_t *) &ip->in.sin_addr + 3;
	} else if (inet_pton(AF_INET6, node, &ip->in6.sin6_addr) == 1) {
		ip->sa.sa_family = AF_INET6;
		last_byte = &ip->in6.sin6_addr.s6_addr[15];
	} else {
		while (stem && node[stem - 1] >= '0' && node[stem - 1] <= '9')
			stem--;
		if (!step)
			return ip_resolve(av, node, ip);
		if (stem == len || len >= sizeof(name))
			return -FI_EINVAL;
		snprintf(name, sizeof(name), "%.*s%0*llu", (int) stem, node,
			 (int) (len - stem),
			 strtoull(node + stem, NULL, 10) + step);
		return ip_resolve(av, name, ip);
	}
	for (int i = 0; i < 4; i++, step >>= 8) {
		step += last_byte[-i];
		last_byte[-i] = (uint8_t) step;
	}
	return 0;
}

static int av_insertsym(struct fid_av *fid, const char *node, size_t nodes,
			const char *service, size_t services,
			fi_addr_t *indices, uint64_t flags, void *context)
{
	size_t count, size = 0;
	void *addrs, *to;
	uint64_t port;
	int ret = 0;

	if (!node || !service || !sl_parse_unsigned(service, &port) ||
	    port > UINT16_MAX || services > UINT16_MAX + 1 - port ||
	    __builtin_mul_overflow(nodes, services, &count))
		return -FI_EINVAL;
	addrs = to = calloc(MAX(count, 1), sizeof(union sl_ip));
	if (!addrs)
		return -FI_ENOMEM;
	for (size_t i = 0; i < nodes && !ret; i++) {
		union sl_ip ip;

		ret = node_resolve(av_of(fid), node, i, &ip);
		if (!size)
			size = sl_ip_size(&ip.sa);
		for (size_t j = 0; j < services && !ret; j++) {
			*sl_ip_port(&ip) = htobe16(port + j);
			to = mempcpy(to, &ip, size);
		}
	}
	if (!ret)
		ret = av_insert(fid, addrs, count, indices, flags, context);
	free(addrs);
	return ret;
}

static int av_insertsvc(struct fid_av *fid, const char *node,
			const char *service, fi_addr_t *index, uint64_t flags,
			void *context)
{
	return av_insertsym(fid, node, 1, service, 1, index, flags, context);
}

static void av_drop(struct sl_rdm_av *av, struct sl_rdm_address *address)
{
	struct sl_rdm_ep *ep;

	av->addresses[address->index] = NULL;
	av->first_free = MIN(av->first_free, address->index);
	HASH_DEL(av->by_key, address);
	DL_FOREACH2(av->eps, ep, next_of_av)
		sl_rdm_peer_removed(ep, address);
	free(address);
}

static int av_remove(struct fid_av *fid, fi_addr_t *indices, size_t count,
		     uint64_t flags)
{
	struct sl_rdm_av *av = av_of(fid);

	if (flags)
		return -FI_EINVAL;
	sl_domain_lock(&av->domain->domain);
	for (size_t i = 0; i < count; i++) {
		struct sl_rdm_address *address = sl_rdm_av_at(av, indices[i]);

		if (address && !--address->inserts)
			av_drop(av, address);
	}
	sl_domain_unlock(&av->domain->domain);
	return 0;
}

static int av_lookup(struct fid_av *fid, fi_addr_t index, void *addr,
		     size_t *len)
{
	struct sl_rdm_av *av = av_of(fid);
	const struct sl_rdm_address *address;

	sl_domain_lock(&av->domain->domain);
	address = sl_rdm_av_at(av, index);
	if (address) {
		size_t size = sl_ip_size(&address->ip.sa);

		if (*len)
			memcpy(addr, &address->ip, MIN(*len, size));
		*len = size;
	}
	sl_domain_unlock(&av->domain->domain);
	return address ? 0 : -FI_ENOENT;
}

/* Writes the form that fi_getinfo() takes as a node. */
static const char *av_straddr(struct fid_av *fid, const void *addr, char *buf,
			      size_t *len)
{
	char host[INET6_ADDRSTRLEN];
	union sl_ip ip = {0};
	bool is_v4;

	if (!addr || !len)
		return NULL;
	memcpy(&ip, addr, sizeof(ip.sa.sa_family));
	if (!sl_ip_size(&ip.sa))
		return NULL;
	memcpy(&ip, addr, sl_ip_size(&ip.sa));
	is_v4 = ip.sa.sa_family == AF_INET;
	inet_ntop(ip.sa.sa_family,
		  is_v4 ? (void *) &ip.in.sin_addr : (void *) &ip.in6.sin6_addr,
		  host, sizeof(host));
	*len = 1 + snprintf(buf, *len,
			    is_v4 ? "fi_sockaddr_in://%s:%u"
				  : "fi_sockaddr_in6://[%s]:%u",
			    host, be16toh(*sl_ip_port(&ip)));
	return buf;
}

static int av_bind(struct fid *fid, struct fid *other, uint64_t flags)
{
	struct sl_rdm_av *av = sl_rdm_av_of(fid);
	int ret = sl_eq_pair_unwrap(av->domain->domain.fabric, &other);

	if (ret)
		return ret;
	if (!sl_is_eq(other) || !av->uses_events || av->eq || flags)
		return -FI_EINVAL;
	av->eq = sl_eq_of(other);
	av->eq->users++;
	return 0;
}

static int av_close(struct fid *fid)
{
	struct sl_rdm_av *av = sl_rdm_av_of(fid);

	if (av->eps)
		return -FI_EBUSY;
	if (av->eq) {
		sl_eq_purge(av->eq, fid);
		av->eq->users--;
	}
	HASH_CLEAR(hh, av->by_key);
	for (size_t i = 0; i < av->room; i++)
		free(av->addresses[i]);
	av->domain->domain.users--;
	free(av->addresses);
	free(av);
	return 0;
}

static struct fi_ops av_fid_ops = {
	.size = sizeof(struct fi_ops),
	.close = av_close,
	.bind = av_bind,
	.control = sl_no_control,
	.ops_open = sl_no_ops_open,
};

static struct fi_ops_av av_ops = {
	.size = sizeof(struct fi_ops_av),
	.insert = av_insert,
	.insertsvc = av_insertsvc,
	.insertsym = av_insertsym,
	.remove = av_remove,
	.lookup = av_lookup,
	.straddr = av_straddr,
	.av_set = sl_no_av_set,
};

struct sl_rdm_av *sl_rdm_av_of(struct fid *fid)
{
	return fid->ops == &av_fid_ops
		       ? container_of(fid, struct sl_rdm_av, fid.fid)
		       : NULL;
}

int sl_rdm_av_open(struct fid_domain *domain_fid, struct fi_av_attr *attr,
		   struct fid_av **fid, void *context)
{
	struct sl_rdm_av *av;

	if (!attr || attr->type > FI_AV_TABLE)
		return -FI_EINVAL;
	if (attr->name) {
		SL_WARN(FI_LOG_AV,
			"an address vector cannot be shared by name\n");
		return -FI_ENOSYS;
	}
	if (attr->flags & ~(FI_EVENT | FI_SYMMETRIC | FI_READ)) {
		SL_WARN(FI_LOG_AV,
			"an address vector has no flags but FI_EVENT "
			"and FI_SYMMETRIC\n");
		return -FI_EINVAL;
	}
	av = calloc(1, sizeof(*av));
	if (!av)
		return -FI_ENOMEM;
	av->fid = (struct fid_av){{FI_CLASS_AV, context, &av_fid_ops}, &av_ops};
	av->domain = sl_rdm_domain_of(&domain_fid->fid);
	av->uses_events = attr->flags & FI_EVENT;
	av->domain->domain.users++;
	if (attr->type == FI_AV_UNSPEC)
		attr->type = FI_AV_TABLE;
	*fid = &av->fid;
	return 0;
}
