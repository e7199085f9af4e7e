/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * What the two libfabric subjects share: a domain, a CQ and a registered
 * buffer for each end, on the provider that the setup's variant names.
 */
#ifndef FABRIC_PAIR_H
#define FABRIC_PAIR_H

#include <rdma/fi_cm.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_errno.h>

#include "subject.h"

struct fabric_end {
	struct fid_domain *domain;
	struct fid_cq *cq;
	struct fid_av *av; /* for FI_EP_RDM */
	struct fid_mr *mr;
	void *buffer, *desc;
	int left;
	struct fi_context2 contexts[WINDOW_MAX];
	/* The endpoints, then repeats of them, so that no window wraps. */
	struct fid_ep *eps[CONNECTIONS_MAX + WINDOW_MAX];
};

struct fabric_pair {
	struct fi_info *info;
	struct fid_fabric *fabric;
	struct fabric_end sender, receiver;
	int connections;

	/* For FI_EP_MSG */
	struct fi_info *client_info;
	struct fid_eq *eq;
	struct fid_pep *listener;
	int turn;

	/* For FI_EP_RDM */
	fi_addr_t destination, source;
	enum usage usage;
	struct rdm_peers *peers; /* those beside the sender */
};

_Noreturn void fabric_failed(const char *call, long ret);

static inline void fabric_must(const char *call, long ret)
{
	if (ret)
		fabric_failed(call, ret);
}

#define MUST(function, ...) fabric_must(#function, function(__VA_ARGS__))

/* The caller frees the result. */
struct fi_info *fabric_find(const struct setup *setup, enum fi_ep_type type,
			    const char *service, uint64_t flags);

/* The pair has no endpoints yet. */
struct fabric_pair *fabric_open(const struct setup *setup,
				enum fi_ep_type type);

/* Gives @end a domain, a CQ and a buffer of @size bytes. */
void fabric_open_end(struct fabric_pair *pair, struct fabric_end *end,
		     size_t size);

/* Opens and enables an endpoint of @end, bound to its CQ and to @other. */
struct fid_ep *fabric_endpoint(struct fabric_end *end, struct fi_info *info,
			       struct fid *other);

/* These fit struct subject. */
bool fabric_drain(void *arg, const struct load *load);
void fabric_read_empty(void *arg, const struct load *load);

#endif /* FABRIC_PAIR_H */
