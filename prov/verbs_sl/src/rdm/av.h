/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The address vector of RDM endpoints. An address is a listener's IP address.
 */
#ifndef SL_RDM_AV_H
#define SL_RDM_AV_H

#include "conn/backoff.h"
#include "rdm/domain.h"

/* Both types of vector give out indices, the lowest free one first. */
struct sl_rdm_address {
	union sl_ip ip;
	struct sl_peer_key key;
	fi_addr_t index;
	fi_addr_t user_id;    /* its source in entries; by default @index */
	unsigned int inserts; /* an address that is inserted twice is shared */
	UT_hash_handle hh;
};

struct sl_rdm_av {
	struct fid_av fid;
	struct sl_rdm_domain *domain;
	struct sl_rdm_address **addresses, *by_key;
	size_t room, first_free;
	struct sl_rdm_ep *eps;
	struct sl_eq *eq; /* for the results of inserts, under FI_EVENT */
	bool uses_events;
};

int sl_rdm_av_open(struct fid_domain *domain_fid, struct fi_av_attr *attr,
		   struct fid_av **fid, void *context);

/* Returns NULL if @fid is another kind of object. */
struct sl_rdm_av *sl_rdm_av_of(struct fid *fid);

/* These two return NULL if the vector has no such address. */
static inline struct sl_rdm_address *sl_rdm_av_at(const struct sl_rdm_av *av,
						  fi_addr_t index)
{
	return index < av->room ? av->addresses[index] : NULL;
}

struct sl_rdm_address *sl_rdm_av_find(const struct sl_rdm_av *av,
				      const struct sl_peer_key *key);

/* Returns the size of @addr, or 0 if it is no IP address. */
static inline size_t sl_ip_size(const struct sockaddr *addr)
{
	if (addr->sa_family == AF_INET)
		return sizeof(struct sockaddr_in);
	return addr->sa_family == AF_INET6 ? sizeof(struct sockaddr_in6) : 0;
}

/* The port is at the same place in both families. */
static inline in_port_t *sl_ip_port(union sl_ip *ip)
{
	return &ip->in.sin_port;
}

#endif /* SL_RDM_AV_H */
