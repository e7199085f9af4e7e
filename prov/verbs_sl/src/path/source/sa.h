/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Queries to the subnet administrator: transactions and their replies. A
 * transport (sa_umad.c, sa_qp.c) embeds this and only moves the packets.
 */
#ifndef SL_SA_H
#define SL_SA_H

#include "path/asker.h"
#include "path/source/mad.h"

/* A reply to any attempt counts, so a slow SA needs no longer ones. */
#define SL_SA_LONGEST_WAIT_MS 1000

struct sl_sa {
	struct sl_asker asker;
	/*
	 * 0, -FI_EAGAIN, or -FI_ENETDOWN if the port has no SM. The reply is of
	 * use for @wait ms.
	 */
	int (*send)(struct sl_sa *sa, const struct umad_sa_packet *mad,
		    int wait);
	union ibv_gid gid; /* the port's, for queries that name no source */
	struct sl_transaction *transactions;
	uint32_t serial;
};

/* Where the SA is, and how to reach it. */
struct sl_sa_place {
	uint16_t lid; /* 0 while the port has no SM */
	uint16_t pkey_index;
	uint16_t sl;
};

static inline bool sl_sa_place_equal(const struct sl_sa_place *a,
				     const struct sl_sa_place *b)
{
	return a->lid == b->lid && a->pkey_index == b->pkey_index &&
	       a->sl == b->sl;
}

/* How well @pkey reaches the SA: 2 as a full member, 1 as a limited one. */
static inline int sl_sa_pkey_rank(uint16_t pkey)
{
	return pkey == 0xffff ? 2 : pkey == 0x7fff;
}

/* These two are the transports' ask() and drop(). */
int sl_sa_ask(struct sl_asker *asker, struct sl_path_request *question,
	      int wait, struct sl_reason *why);
void sl_sa_drop(struct sl_asker *asker, struct sl_path_request *question);

/* False if the packet is late, a duplicate, or not for us. */
bool sl_sa_receive(struct sl_sa *sa, const void *data, size_t len);

#endif /* SL_SA_H */
