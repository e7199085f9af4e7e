/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <arpa/inet.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "dgram/av.h"
#include "fid/nosys.h"

/* How many lookups an insert keeps going; the resolver paces the SA. */
#define WINDOW 256
/* After a timeout, the SA has this part of another to show that it is there. */
#define GRACE_DIVISOR 8

struct slot {
	struct sl_ud_name name;
	unsigned int epoch;
	bool asked; /* the lookup did not end at once */
	struct sl_lookup lookup;
};

/* Takes the lowest free index, as FI_AV_TABLE asks. */
static struct sl_peer *av_next_free_peer(struct sl_av *av)
{
	while (av->first_free < av->count && av->peers[av->first_free].ah)
		av->first_free++;
	if (av->first_free == av->room) {
		size_t room = MAX(2 * av->room, 16);
		struct sl_peer *peers =
			reallocarray(av->peers, room, sizeof(*peers));

		if (!peers)
			return NULL;
		av->peers = peers;
		av->room = room;
	}
	av->peers[av->first_free] = (struct sl_peer){0};
	return &av->peers[av->first_free];
}

static int av_add_peer(struct sl_av *av, struct slot *slot, fi_addr_t *addr)
{
	struct sl_peer *peer = av_next_free_peer(av);
	int ret;

	if (!peer)
		return sl_fail(&slot->lookup.why, -FI_ENOMEM,
			       "no memory for an address");
	peer->name = slot->name;
	peer->epoch = slot->epoch;
	ret = sl_av_set_path(av, peer, &slot->lookup);
	if (ret)
		return ret;
	*addr = peer - av->peers;
	av->count = MAX(av->count, *addr + 1);
	return 0;
}

static void av_start_slot(struct sl_av *av, struct slot *slot, const void *name,
			  struct sl_wake *wake, int64_t deadline)
{
	memcpy(&slot->name, name, sizeof(slot->name));
	sl_domain_lock(av->domain);
	slot->epoch = av->port_epoch;
	slot->asked = sl_av_start_lookup(av, &slot->name, false, &slot->lookup,
					 wake, deadline) == -FI_EINPROGRESS;
	sl_domain_unlock(av->domain);
}

/* The resolver ends every lookup within its timeout. */
static int av_finish_slot(struct sl_av *av, struct slot *slot,
			  struct sl_wake *wake, fi_addr_t *addr)
{
	int ret;

	while ((ret = sl_lookup_status(&slot->lookup)) == -FI_EINPROGRESS) {
		if (!sl_wake_clear(wake))
			sl_wake_wait(wake, -1);
	}
	sl_lookup_cancel(&slot->lookup);
	if (ret)
		return ret;
	sl_domain_lock(av->domain);
	ret = av_add_peer(av, slot, addr);
	sl_domain_unlock(av->domain);
	return ret;
}

/*
 * Returns the deadline for the lookups that start after @slot has ended. While
 * the SA is silent they share one, or each window would wait a whole timeout.
 */
static int64_t av_next_deadline(const struct sl_av *av, const struct slot *slot,
				int64_t deadline)
{
	int timeout = av->domain->fabric->settings.path_timeout;

	if (!slot->asked)
		return deadline;
	if (!slot->lookup.timed_out)
		return SL_NEVER;
	return MIN(deadline, sl_deadline(timeout / GRACE_DIVISOR));
}

/* Lookups overlap, but addresses are given out in order. */
static int av_insert_all(struct sl_av *av, struct slot *slots,
			 struct sl_wake *wake, const char *names, size_t count,
			 fi_addr_t *addrs, int *errors)
{
	size_t started = 0, failed = 0;
	int64_t deadline = SL_NEVER;

	for (size_t i = 0; i < count; i++) {
		struct slot *slot = &slots[i % WINDOW];
		fi_addr_t addr = FI_ADDR_NOTAVAIL;
		int ret;

		for (; started < MIN(count, i + WINDOW); started++)
			av_start_slot(av, &slots[started % WINDOW],
				      names + started *
						      sizeof(struct sl_ud_name),
				      wake, deadline);
		ret = av_finish_slot(av, slot, wake, &addr);
		deadline = av_next_deadline(av, slot, deadline);
		if (ret && !failed++)
			sl_alert(FI_LOG_AV, "%s", slot->lookup.why.text);
		else if (ret)
			SL_WARN(FI_LOG_AV, "%s\n", slot->lookup.why.text);
		if (addrs)
			addrs[i] = addr;
		if (errors)
			errors[i] = -ret;
	}
	if (failed > 1)
		sl_alert(FI_LOG_AV,
			 "%zu of %zu addresses were not inserted; "
			 "FI_LOG_LEVEL=warn lists them",
			 failed, count);
	return (int) (count - failed);
}

static int av_insert(struct fid_av *fid, const void *names, size_t count,
		     fi_addr_t *addrs, uint64_t flags, void *context)
{
	struct sl_av *av = sl_av_of(&fid->fid);
	struct sl_wake wake;
	struct slot *slots;
	int ret;

	if (flags & ~(FI_MORE | FI_SYNC_ERR))
		return -FI_EBADFLAGS;
	if (!count)
		return 0;
	if (!names || count > INT_MAX || ((flags & FI_SYNC_ERR) && !context))
		return -FI_EINVAL;

	sl_domain_lock(av->domain);
	sl_av_destroy_retired(av);
	ret = sl_av_read_port(av);
	sl_domain_unlock(av->domain);
	if (!ret)
		ret = sl_wake_open(&wake);
	if (ret)
		return ret;
	slots = calloc(MIN(count, WINDOW), sizeof(*slots));
	ret = slots ? av_insert_all(av, slots, &wake, names, count, addrs,
				    flags & FI_SYNC_ERR ? context : NULL)
		    : -FI_ENOMEM;
	free(slots);
	sl_wake_close(&wake);
	return ret;
}

static int av_remove(struct fid_av *fid, fi_addr_t *addrs, size_t count,
		     uint64_t flags)
{
	struct sl_av *av = sl_av_of(&fid->fid);
	int ret = 0;

	if (flags & ~FI_MORE)
		return -FI_EBADFLAGS;
	sl_domain_lock(av->domain);
	for (size_t i = 0; i < count; i++) {
		struct sl_peer *peer = sl_av_find(av, addrs[i]);

		if (!peer) {
			ret = -FI_ENOENT;
			continue;
		}
		sl_av_release(av, peer);
		av->first_free = MIN(av->first_free, addrs[i]);
	}
	sl_domain_unlock(av->domain);
	return ret;
}

static int av_lookup(struct fid_av *fid, fi_addr_t addr, void *name,
		     size_t *len)
{
	struct sl_av *av = sl_av_of(&fid->fid);
	const struct sl_peer *peer;

	sl_domain_lock(av->domain);
	peer = sl_av_find(av, addr);
	if (peer && *len)
		memcpy(name, &peer->name, MIN(*len, sizeof(peer->name)));
	if (peer)
		*len = sizeof(peer->name);
	sl_domain_unlock(av->domain);
	return peer ? 0 : -FI_ENOENT;
}

/* Writes the form that fi_getinfo() takes as a node. */
static const char *av_straddr(struct fid_av *fid, const void *addr, char *buf,
			      size_t *len)
{
	char gid[INET6_ADDRSTRLEN];
	struct sl_ud_name name;

	if (!addr || !len)
		return NULL;
	memcpy(&name, addr, sizeof(name));
	inet_ntop(AF_INET6, name.gid.raw, gid, sizeof(gid));
	*len = 1 + snprintf(buf, *len, "fi_addr_ib_ud://%s:%x/%x/%x/%x", gid,
			    name.qpn, name.lid, name.pkey, name.sl);
	return buf;
}

int sl_av_add_user(struct sl_av *av, struct sl_av_user *user, int tos)
{
	if (tos != SL_UNSET && tos != av->tos) {
		if (av->users) {
			sl_alert(FI_LOG_AV, "endpoints that share an address "
					    "vector must have the same tclass");
			return -FI_EINVAL;
		}
		av->tos = tos;
		for (size_t i = 0; i < av->count; i++)
			av->peers[i].epoch--;
	}
	DL_APPEND(av->users, user);
	return 0;
}

void sl_av_remove_user(struct sl_av *av, struct sl_av_user *user)
{
	DL_DELETE(av->users, user);
	sl_av_destroy_retired(av);
}

static int av_close(struct fid *fid)
{
	struct sl_av *av = sl_av_of(fid);

	if (av->users)
		return -FI_EBUSY;
	for (size_t i = 0; i < av->count; i++) {
		if (av->peers[i].ah)
			sl_av_release(av, &av->peers[i]);
	}
	av->domain->users--;
	free(av->peers);
	free(av);
	return 0;
}

static struct fi_ops av_fid_ops = {
	.size = sizeof(struct fi_ops),
	.close = av_close,
	.bind = sl_no_bind,
	.control = sl_no_control,
	.ops_open = sl_no_ops_open,
};

static struct fi_ops_av av_ops = {
	.size = sizeof(struct fi_ops_av),
	.insert = av_insert,
	.insertsvc = sl_no_insertsvc,
	.insertsym = sl_no_insertsym,
	.remove = av_remove,
	.lookup = av_lookup,
	.straddr = av_straddr,
	.av_set = sl_no_av_set,
};

bool sl_is_av(const struct fid *fid)
{
	return fid && fid->ops == &av_fid_ops;
}

int sl_av_open(struct fid_domain *domain_fid, struct fi_av_attr *attr,
	       struct fid_av **fid, void *context)
{
	struct sl_domain *domain = sl_domain_of(&domain_fid->fid);
	struct sl_av *av;

	if (domain->type != FI_EP_DGRAM)
		return -FI_ENOSYS;
	if (!attr || attr->type > FI_AV_TABLE)
		return -FI_EINVAL;
	if (attr->name || (attr->flags & ~FI_SYMMETRIC)) {
		SL_WARN(FI_LOG_AV, "an address vector has no name, and no flag "
				   "but FI_SYMMETRIC\n");
		return -FI_ENOSYS;
	}
	av = calloc(1, sizeof(*av));
	if (!av)
		return -FI_ENOMEM;
	av->fid = (struct fid_av){{FI_CLASS_AV, context, &av_fid_ops}, &av_ops};
	av->epoch = sl_resolver_epoch(domain->fabric->resolver);
	av->domain = domain;
	av->tos = domain->tos;
	domain->users++;

	if (attr->type == FI_AV_UNSPEC)
		attr->type = FI_AV_MAP;
	*fid = &av->fid;
	return 0;
}
