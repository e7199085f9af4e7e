/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Opens one end of a connection, on any provider that has FI_EP_MSG.
 *
 * Set-up has two steps so that receives can be posted between them:
 * conn_open_client() or conn_open_server(), then conn_establish(). Calls return
 * 0 or a negative FI_E* code, and print the reason for a failure on stderr. A
 * struct conn starts zeroed, is used by one thread at a time, and needs
 * conn_close() whether or not its set-up succeeded.
 */
#ifndef CONN_H
#define CONN_H

#include <stdbool.h>
#include <stdint.h>

#include <rdma/fabric.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_errno.h>

#include "address.h"

/* Connection data of this size fits in an InfiniBand connection request. */
#define CONN_CM_DATA_SIZE 48

/* A NULL string leaves the choice to libfabric. */
struct conn_config {
	const char *provider;
	const char *fabric;
	const char *domain;
	const char *source;
	const char *source_port;
	const char *server;
	const char *server_port;
	uint32_t address_format;
	enum fi_threading threading;
	/* Both CQs have this wait object. */
	enum fi_wait_obj wait_obj;
	/* The endpoint must be able to inject this many bytes. */
	size_t inject_size;
	/* This many sends, and as many receives, can be posted at once. */
	size_t depth;
	/* The connection registers a buffer of this size. */
	size_t buffer_size;
	/* A wait fails after this many seconds, or never if it is 0. */
	unsigned int timeout;
};

struct conn {
	struct conn_config config;
	struct fi_info *info;
	struct fid_fabric *fabric;
	struct fid_eq *eq;
	/* Only a server has @listener and @request. */
	struct fid_pep *listener;
	struct fi_info *request;
	struct fid_domain *domain;
	/* Both CQs have FI_CQ_FORMAT_MSG. */
	struct fid_cq *tx_cq;
	struct fid_cq *rx_cq;
	struct fid_ep *ep;
	struct fid_mr *mr;
	uint8_t *buffer;
	void *desc;
	bool connected;
	/* This is the peer's connection data, padded with zeros. */
	uint8_t cm_data[CONN_CM_DATA_SIZE];
};

/* The caller zeroes this at the start of each wait. */
struct conn_wait {
	uint64_t deadline;
	unsigned int polls;
};

int conn_listen(struct conn *conn, const struct conn_config *config);

/* Returns false if the address that @conn listens on is not one of IP. */
bool conn_get_address(struct conn *conn, struct address *address);

/* Writes the address that @conn listens on, as text. */
void conn_format_address(struct conn *conn, char *text, size_t size);

/* Waits for a connection request, and opens an endpoint for it. */
int conn_open_server(struct conn *conn);

/*
 * Opens an endpoint that will connect to @local, a listener in this process, or
 * to config->server if @local is NULL.
 */
int conn_open_client(struct conn *conn, const struct conn_config *config,
		     struct conn *local);

/* Connects or accepts. @cm_data has CONN_CM_DATA_SIZE bytes. */
int conn_establish(struct conn *conn, const void *cm_data);

/*
 * Call this after each poll that finds nothing. It yields the CPU, and fails
 * once the peer has disconnected or the wait has timed out.
 */
int conn_yield(struct conn *conn, struct conn_wait *wait);

/* This is conn_yield() for a caller that has slept, so it checks at once. */
int conn_watch(struct conn *conn, struct conn_wait *wait);

/* Keeps the provider progressing until the peer disconnects. */
int conn_await_close(struct conn *conn);

/* Reports the failure @ret of an fi_cq_read() on @cq. */
int conn_report_cq_error(struct fid_cq *cq, int ret);

/*
 * Closes the endpoint, and leaves the domain open.
 *
 * libfabric's memory hooks rewrite munmap() and others when the first domain
 * opens and when the last one closes, which crashes a thread that is inside one
 * of them. So a program opens a connection before it starts its threads,
 * disconnects it to end them, and closes it only after it has joined them.
 */
void conn_disconnect(struct conn *conn);

void conn_close(struct conn *conn);

#endif /* CONN_H */
