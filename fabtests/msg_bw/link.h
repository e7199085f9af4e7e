/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * One end of a connection, on any provider that has FI_EP_MSG.
 *
 * Set-up has two steps so that receives can be posted between them:
 * link_open_client() or link_open_server(), then link_establish(). Calls
 * return 0 or a negative FI_E* code, and have said why on stderr when they
 * fail. A link starts zeroed, is used by one thread at a time, and needs
 * link_close() whether or not its set-up succeeded.
 */
#ifndef LINK_H
#define LINK_H

#include <stdbool.h>
#include <stdint.h>

#include <rdma/fabric.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_errno.h>

/* Connection data of this size fits in an InfiniBand connection request. */
#define LINK_GREETING_SIZE 48

/* A NULL string leaves the choice to libfabric. */
struct link_config {
	const char *provider;
	const char *domain;
	const char *source;
	const char *source_port;
	const char *server;
	const char *server_port;
	enum fi_threading threading;
	size_t depth;	      /* the operations open at once, each way */
	size_t buffer_size;   /* the registered memory to provide */
	unsigned int timeout; /* seconds that a wait may last; 0 for no limit */
};

struct link {
	struct link_config config;
	struct fi_info *info;
	struct fid_fabric *fabric;
	struct fid_eq *eq;
	struct fid_pep *listener; /* at the server only */
	struct fi_info *request;  /* likewise */
	struct fid_domain *domain;
	struct fid_cq *tx_cq; /* both have FI_CQ_FORMAT_MSG */
	struct fid_cq *rx_cq;
	struct fid_ep *ep;
	struct fid_mr *mr;
	uint8_t *buffer;
	void *desc;
	bool connected;
	/* The peer's connection data, padded with zeros. */
	uint8_t greeting[LINK_GREETING_SIZE];
};

/* Zeroed at the start of each wait. */
struct link_wait {
	uint64_t deadline;
	unsigned int turns;
};

int link_listen(struct link *link, const struct link_config *config);

/* Writes the address that a listening link is bound to, as text. */
void link_describe(struct link *link, char *text, size_t size);

/* Waits for a client of a listening link, and opens an endpoint for it. */
int link_open_server(struct link *link);

/* The peer is @local, a listening link, or else config->server. */
int link_open_client(struct link *link, const struct link_config *config,
		     struct link *local);

/* Connects or accepts. @greeting has LINK_GREETING_SIZE bytes. */
int link_establish(struct link *link, const void *greeting);

/*
 * To be called on each turn of a loop that found nothing to do. Yields the
 * processor, and fails once the peer has gone or the wait has timed out.
 */
int link_idle(struct link *link, struct link_wait *wait);

/* Keeps the provider progressing until the peer disconnects. */
int link_await_close(struct link *link);

/* Reports the failure @ret of an fi_cq_read() on @cq. */
int link_cq_failed(struct fid_cq *cq, int ret);

/*
 * Closes the endpoint, and leaves the domain open.
 *
 * libfabric's memory hooks rewrite munmap() and others when the first domain
 * opens and when the last one closes, which crashes a thread that is inside
 * one. So a program with threads opens a link before it starts them, hangs that
 * link up to end them, and closes it only after it has joined them.
 */
void link_hang_up(struct link *link);

void link_close(struct link *link);

#endif /* LINK_H */
