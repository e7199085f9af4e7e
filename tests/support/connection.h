/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Connects nodes, in one call or step by step, and reads their EQs. */
#ifndef E2E_CONNECTION_H
#define E2E_CONNECTION_H

#include <sys/socket.h>

#include <rdma/fi_cm.h>

#include "node.h"

/* The type of an event that came from fi_eq_readerr(). */
#define EVENT_ERROR UINT32_MAX

struct event {
	uint32_t type;
	struct fid *fid;
	struct fi_info *info;	      /* of FI_CONNREQ; freed with the test */
	struct fi_eq_err_entry error; /* of EVENT_ERROR */
	size_t len;		      /* connection data or error data */
	uint8_t data[256];
	struct event *next;
};

struct pair {
	struct node *client, *server;
};

/* Reads the node's EQ, and says whether an event waits in node.events. */
bool event_poll(struct node *node);

/*
 * The node's next event, which must be of @type. Reads every node's EQ
 * meanwhile, since a connection advances only as both are read.
 */
struct event *event_expect(struct node *node, uint32_t type);

/* Opens node.pep unless it is open, and returns the address it listens on. */
struct sockaddr_storage node_listen(struct node *server);

/* The client's attributes, with a name or the server's listener to go to. */
struct fi_info *info_to(struct node *client,
			const struct sockaddr_storage *name);
struct fi_info *info_towards(struct node *client, struct node *server);

/* Opens client.ep and calls fi_connect(). */
void connect_start(struct node *client, struct node *server);

/* Accepts the request on a new server.ep; waits until both are connected. */
void connect_finish(struct node *client, struct node *server);

void connect_nodes(struct node *client, struct node *server);

/*
 * Connects the nodes once more. Returns copies whose ep stays the new one, for
 * use with traffic.h; events still come to the originals.
 */
struct pair pair_add(struct node *client, struct node *server);

/* Two new nodes that can send to each other, of any endpoint type. */
struct pair pair_open(const struct node_options *client,
		      const struct node_options *server);

#endif /* E2E_CONNECTION_H */
