/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Connects two hosts through ofi_sl, and passes a message each way. Each end
 * then compares the service level on its QP with the one that the kernel gets
 * from the subnet administrator, by a way that shares no code with ofi_sl.
 */
#include <errno.h>
#include <netdb.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <rdma/fi_ext_sl.h>
#include <rdma/rdma_cma.h>

#include "conn.h"
#include "util.h"

#define PATIENCE_S 120
#define RESOLVE_MS 5000
/* dfsssp answers one query with any of several valid SLs. */
#define QUERIES 32

static const char message[] = "on the right level";

static int kernel_resolve_sl(struct sockaddr *from, struct sockaddr *to,
			     int *sl)
{
	struct rdma_cm_id *id;
	int ret = 0;

	if (rdma_create_id(NULL, &id, NULL, RDMA_PS_TCP))
		return checked("rdma_create_id", -errno);
	if (rdma_resolve_addr(id, from, to, RESOLVE_MS) ||
	    rdma_resolve_route(id, RESOLVE_MS))
		ret = checked("resolving the route", -errno);
	else
		*sl = id->route.num_paths ? id->route.path_rec->sl : 0;
	rdma_destroy_id(id);
	return ret;
}

/* The listener's @port is the service ID of both directions. */
static int path_find_reference_sl(const struct fi_sl_path *path,
				  const char *port, int *sl)
{
	struct addrinfo hints = {.ai_flags = AI_NUMERICHOST}, *from, *to;
	int ret = -FI_EADDRNOTAVAIL;

	if (getaddrinfo(path->local.address, NULL, &hints, &from))
		return checked("getaddrinfo", ret);
	if (getaddrinfo(path->peer.address, port, &hints, &to)) {
		freeaddrinfo(from);
		return checked("getaddrinfo", ret);
	}
	for (int i = 0; i < QUERIES; i++) {
		ret = kernel_resolve_sl(from->ai_addr, to->ai_addr, sl);
		if (ret || *sl == path->sl)
			break;
	}
	freeaddrinfo(from);
	freeaddrinfo(to);
	return ret;
}

/* On RoCE, which has no LIDs, mlx5 reports SL 0 whatever it was given. */
static bool path_device_agrees(const struct fi_sl_path *path)
{
	return path->device_sl == path->sl ||
	       (!path->local.lid && !path->device_sl);
}

static int link_compare_sl(struct conn *conn, const char *port)
{
	struct fi_sl_path path;
	int sl = -1, ret = CALL(fi_sl_get_path, &conn->ep->fid, 0, &path);
	bool agree;

	if (!ret)
		ret = path_find_reference_sl(&path, port, &sl);
	if (ret)
		return ret;
	agree = path.sl == sl && path_device_agrees(&path);
	printf("%s end, %s to %s, %s port %u: SL %u from the %s source, %u on "
	       "the QP, %d by the kernel's route: %s\n",
	       conn->listener ? "accepting" : "connecting", path.local.address,
	       path.peer.address, path.device, path.port, path.sl, path.source,
	       path.device_sl, sl, agree ? "agree" : "DIFFER");
	return agree ? 0 : -FI_EOTHER;
}

static int link_await_completion(struct conn *conn, struct fid_cq *cq)
{
	struct fi_cq_msg_entry entry;
	struct conn_wait wait = {0};
	ssize_t ret;

	while ((ret = fi_cq_read(cq, &entry, 1)) == -FI_EAGAIN) {
		if (conn_yield(conn, &wait))
			return -FI_ETIMEDOUT;
	}
	return ret < 0 ? conn_report_cq_error(cq, (int) ret) : 0;
}

static int send_message(struct conn *conn, struct fi_context2 *context)
{
	uint8_t *out = conn->buffer + sizeof(message);

	memcpy(out, message, sizeof(message));
	return CALL(fi_send, conn->ep, out, sizeof(message), conn->desc, 0,
		    context);
}

/*
 * The server answers the client's message, and the client hangs up on the
 * answer, so neither leaves before the other has looked at its QP.
 */
static int converse(struct conn *conn, const char *port)
{
	uint8_t cm_data[CONN_CM_DATA_SIZE] = {0};
	struct fi_context2 contexts[2];
	int verdict, ret;

	ret = CALL(fi_recv, conn->ep, conn->buffer, sizeof(message), conn->desc,
		   0, &contexts[0]);
	ret = ret ?: conn_establish(conn, cm_data);
	if (ret)
		return ret;
	verdict = link_compare_sl(conn, port);

	if (!conn->listener)
		ret = send_message(conn, &contexts[1]);
	ret = ret ?: link_await_completion(conn, conn->rx_cq);
	if (!ret && memcmp(conn->buffer, message, sizeof(message)) != 0)
		ret = checked("comparing the message", -FI_EIO);
	if (!ret && conn->listener)
		ret = send_message(conn, &contexts[1])
			      ?: conn_await_close(conn);
	return ret ?: verdict;
}

static void *serve(void *arg)
{
	struct conn *conn = arg;

	if (conn_open_server(conn) || converse(conn, conn->config.source_port))
		return conn;
	return NULL;
}

static struct conn_config config_for(const char *source)
{
	return (struct conn_config){
		.provider = "verbs;ofi_sl",
		.source = source,
		.depth = 1,
		.buffer_size = 2 * sizeof(message),
		.timeout = PATIENCE_S,
	};
}

static int listen_on(struct conn *conn, const char *address, const char *port)
{
	struct conn_config config = config_for(address);
	int ret;

	config.source_port = port;
	ret = conn_listen(conn, &config);
	if (!ret)
		log_line("listening on %s port %s", address, port);
	return ret;
}

static int open_client(struct conn *conn, const char *address,
		       const char *server, const char *port)
{
	struct conn_config config = config_for(address);

	config.server = server;
	config.server_port = port;
	return conn_open_client(conn, &config, NULL);
}

/* The client's domain must outlive the thread; see conn_disconnect(). */
static int run_both(struct conn *client, struct conn *server, const char *port)
{
	void *failed = NULL;
	pthread_t thread;
	int ret = checked("pthread_create",
			  -pthread_create(&thread, NULL, serve, server));

	if (ret)
		return ret;
	ret = converse(client, port);
	conn_disconnect(client);
	pthread_join(thread, &failed);
	return failed ? -FI_EOTHER : ret;
}

int main(int argc, char **argv)
{
	const char *role = argc == 5 ? argv[1] : "";
	bool serves = !strcmp(role, "server") || !strcmp(role, "both");
	bool connects = !strcmp(role, "client") || !strcmp(role, "both");
	struct conn server = {0}, client = {0};
	int ret = 0;

	if (!serves && !connects) {
		log_line("usage: levels server|client|both CLIENT-ADDRESS "
			 "SERVER-ADDRESS PORT");
		return 2;
	}
	if (serves)
		ret = listen_on(&server, argv[3], argv[4]);
	if (!ret && connects)
		ret = open_client(&client, argv[2], argv[3], argv[4]);

	if (!ret && serves && connects)
		ret = run_both(&client, &server, argv[4]);
	else if (!ret && connects)
		ret = converse(&client, argv[4]);
	else if (!ret && serve(&server))
		ret = -FI_EOTHER;
	conn_close(&client);
	conn_close(&server);
	return ret ? EXIT_FAILURE : EXIT_SUCCESS;
}
