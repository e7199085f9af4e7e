/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * A node is one side of a test: a fabric, a domain, queues and registered
 * memory of its own. All nodes live in the test's process.
 *
 * SL_ADDRESS is an IP address of the adapter. SL_PROVIDER replaces the provider
 * under test, to see how another one fares; "hooked" asks for stock's names,
 * which FI_HOOK=sl must then serve.
 */
#ifndef E2E_NODE_H
#define E2E_NODE_H

#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_ext_sl.h>

#include "test.h"

#define STOCK "verbs"
#define STOCK_RDM "verbs;ofi_rxm"
#define LAYERED "verbs;ofi_sl"
#define API_VERSION FI_VERSION(1, 17)
#define PREFIX 40	 /* the bytes that precede a received datagram */
#define DATAGRAM_NAME 32 /* and those of its address */

/* Zero asks for the default, which is the provider's unless one is given. */
struct node_options {
	const char *provider;	   /* the one under test */
	const char *address;	   /* SL_ADDRESS */
	const char *domain;	   /* its name */
	const void *datagram_name; /* a source address, for its GID */
	uint32_t api;		   /* API_VERSION */
	enum fi_ep_type type;	   /* FI_EP_MSG */
	uint64_t caps;		   /* messages, and what else the type has */
	uint64_t mode;		   /* besides what the type needs */
	enum fi_progress progress;
	enum fi_threading threading;
	size_t tx_size, rx_size;
	uint64_t tx_flags, rx_flags; /* op_flags */
	uint32_t tclass, domain_tclass;
	bool no_mr_local; /* node.desc is then NULL */

	size_t cq_size;
	enum fi_cq_format format; /* FI_CQ_FORMAT_DATA */
	enum fi_wait_obj wait;
	enum fi_cq_wait_cond wait_cond;
	bool one_cq;	/* for both directions */
	bool selective; /* bind with FI_SELECTIVE_COMPLETION */
	bool shared_rx; /* open node.srx, and bind endpoints to it */

	size_t words; /* the length of node.tx and of node.rx: 4096 */
};

struct node {
	struct node_options options;
	struct fi_info *info;
	struct fid_fabric *fabric;
	struct fid_domain *domain;
	struct fid_eq *eq;
	struct fid_cq *tx_cq, *rx_cq;
	struct fid_av *av; /* unless FI_EP_MSG */
	struct fid_ep *srx;
	struct fid_pep *pep;
	struct fid_ep *ep; /* the one opened last */
	fi_addr_t peer;	   /* where the traffic helpers send */
	bool paused;	   /* nodes_progress() leaves it alone */

	/* One region, open to the peer. tx[i] starts as word(i), rx[i] as 0. */
	uint64_t *tx, *rx;
	void *prefix; /* takes the header of every datagram */
	struct fid_mr *mr;
	void *desc;
	uint64_t key;

	struct event *events; /* read from the EQ, and not yet asked for */
	struct node *next;
};

/* For a call like node_open(OPTIONS(.cq_size = 8)). NULL means no options. */
#define OPTIONS(...) (&(const struct node_options){__VA_ARGS__})

/* The open nodes. */
extern struct node *nodes;

const char *test_address(void);
struct fi_info *node_hints(const struct node_options *options);

/* Opens all but an endpoint. */
struct node *node_open(const struct node_options *options);

/* The same in two steps: the fabric and the EQ, and then the rest. */
struct node *node_open_fabric(const struct node_options *options);
void node_open_domain(struct node *node);

/* Replaces the CQs, for the endpoints that are opened from now on. */
void node_open_cqs(struct node *node);

/* Opens node.ep, whose context is the node, and binds it. */
struct fid_ep *node_bind_endpoint(struct node *node, struct fi_info *info);

/* The same, and enables it. */
struct fid_ep *node_endpoint(struct node *node, struct fi_info *info);

struct fid_mr *node_register(struct node *node, void *buf, size_t len,
			     uint64_t access);

/* Lets two connectionless nodes send to each other. */
void node_introduce(struct node *a, struct node *b);

/* An RDM endpoint moves only while its CQs are read. This takes no entry. */
void nodes_progress(void);

/* Makes a call again for as long as it returns -FI_EAGAIN; gives its result. */
#define RETRY(call)                                                            \
	({                                                                     \
		ssize_t result_;                                               \
		WAIT_WHILE((result_ = (call)) == -FI_EAGAIN)                   \
			nodes_progress();                                      \
		result_;                                                       \
	})

struct fi_sl_stats stats_of(struct fid *fid);

/* The two entries must promise the same. */
void expect_same_offer(const struct fi_info *ours, const struct fi_info *stock);

/* Differs for each @i in many bytes, and is never 0. */
static inline uint64_t word(size_t i)
{
	return (i + 1) * 0x9e3779b97f4a7c15ULL;
}

#endif /* E2E_NODE_H */
