/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The address vector of datagram endpoints. av.c is the object, ah.c turns
 * paths into address handles, and ah_retire.c destroys those.
 *
 * The progress lock guards it, but is not held while an insert waits.
 */
#ifndef SL_AV_H
#define SL_AV_H

#include "dgram/domain.h"
#include "queue/sq.h"

struct sl_ah {
	struct ibv_ah *ah;
	struct sl_ah *next; /* once it is retired */
};

/* An address is its index here. */
struct sl_peer {
	struct ibv_ah *ah;  /* handle's; NULL if the index is free */
	unsigned int epoch; /* the resolver's, when the path was last good */
	uint16_t mtu;
	bool lookup_failed; /* its last lookup failed */
	bool refused;	    /* the SA says that there is no path any more */
	struct sl_ud_name name;
	struct sl_ah *handle;
	struct sl_lookup *lookup;  /* while a stale path is looked up again */
	unsigned int lookup_epoch; /* the epoch of that lookup */
	int64_t hold_until;
	struct ibv_ah_attr attr;
	enum sl_path_source source;
};

/* An endpoint's send queue, which may still use handles that are retired. */
struct sl_av_user {
	struct sl_sq *sq;
	uint64_t posted; /* its count when the draining began */
	struct sl_av_user *prev, *next;
};

struct sl_av {
	struct fid_av fid;
	struct sl_peer *peers;
	size_t count, room, first_free;
	const atomic_uint *epoch;

	struct sl_domain *domain;
	struct sl_av_user *users;
	int tos; /* a handle has one traffic class, so the users share it */
	_Atomic uint16_t sl_mask; /* a bit for each SL that a handle has had */
	struct sl_ud_state port;
	unsigned int port_epoch;

	/* @draining waits for the users' sends, and @retired is next. */
	struct sl_ah *draining, *retired;
	int64_t drained_by;
};

int sl_av_open(struct fid_domain *domain, struct fi_av_attr *attr,
	       struct fid_av **fid, void *context);
bool sl_is_av(const struct fid *fid);

static inline struct sl_av *sl_av_of(struct fid *fid)
{
	return container_of(fid, struct sl_av, fid.fid);
}

SL_INLINE struct sl_peer *sl_av_find(struct sl_av *av, fi_addr_t addr)
{
	return addr < av->count && av->peers[addr].ah ? &av->peers[addr] : NULL;
}

SL_INLINE unsigned int sl_av_epoch(const struct sl_av *av)
{
	return atomic_load_explicit(av->epoch, memory_order_relaxed);
}

/* @tos may be SL_UNSET. */
int sl_av_add_user(struct sl_av *av, struct sl_av_user *user, int tos);
void sl_av_remove_user(struct sl_av *av, struct sl_av_user *user);

/* ah.c */
int sl_av_read_port(struct sl_av *av);

/* Like sl_lookup_start_until(), but also where the paths are the kernel's. */
int sl_av_start_lookup(struct sl_av *av, const struct sl_ud_name *name,
		       bool has_last_path, struct sl_lookup *lookup,
		       struct sl_wake *wake, int64_t deadline);

/* Gives @peer a handle for @lookup's path, or writes why not to @lookup. */
int sl_av_set_path(struct sl_av *av, struct sl_peer *peer,
		   struct sl_lookup *lookup);

/* Brings a stale path up to date. -FI_EAGAIN if the send must wait for that. */
SL_COLD int sl_av_refresh(struct sl_av *av, struct sl_peer *peer);
void sl_av_release(struct sl_av *av, struct sl_peer *peer);

/* ah_retire.c: destroys @handle, once no send can be using it. */
void sl_av_retire(struct sl_av *av, struct sl_ah *handle);
void sl_av_destroy_retired(struct sl_av *av);

#endif /* SL_AV_H */
