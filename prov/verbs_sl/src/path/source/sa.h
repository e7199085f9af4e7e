/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Sends queries to the subnet administrator (SA), and matches the replies to
 * them. A transport (sa_umad.c or sa_qp.c) embeds struct sl_sa, and only moves
 * the packets.
 */
#ifndef SL_SA_H
#define SL_SA_H

#include "path/source/source.h"
#include "path/source/mad.h"

/* A reply to any attempt counts, so even a slow SA needs no longer wait. */
#define SL_SA_MAX_WAIT_MS 1000

/* A port that requires a GRH addresses the SA by this GUID. */
#define SL_SA_GUID 0x0200000000000002ULL

struct sl_sa {
	struct sl_source source;
	/*
	 * Returns 0, -FI_EAGAIN, or -FI_ENETDOWN if the port has no SM. The
	 * transport must accept a reply for @wait ms.
	 */
	int (*send)(struct sl_sa *sa, const struct umad_sa_packet *mad,
		    int wait);
	union ibv_gid gid; /* is the source of a query that names none */
	struct sl_transaction *transactions;
	uint32_t serial;
};

struct sl_sa_address {
	uint16_t lid; /* is 0 while the port has no SM */
	uint16_t pkey_index;
	uint16_t sl;
};

static inline bool sl_sa_address_equal(const struct sl_sa_address *a,
				       const struct sl_sa_address *b)
{
	return a->lid == b->lid && a->pkey_index == b->pkey_index &&
	       a->sl == b->sl;
}

/*
 * Ranks @pkey as a way to the SA: 2 for a full member of the default partition,
 * 1 for a limited member, and 0 for another partition.
 */
static inline int sl_sa_pkey_rank(uint16_t pkey)
{
	return pkey == 0xffff ? 2 : pkey == 0x7fff;
}

/* Both transports use these as their send_query() and release(). */
int sl_sa_send_query(struct sl_source *source, struct sl_path_request *request,
		     int wait, struct sl_reason *why);
void sl_sa_release(struct sl_source *source, struct sl_path_request *request);

/* Returns false if the packet is late, a duplicate, or not for us. */
bool sl_sa_receive(struct sl_sa *sa, const void *data, size_t len);

#endif /* SL_SA_H */
