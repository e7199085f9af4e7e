/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Finds the GID of a host that the user names. */
#ifndef CLI_HOST_H
#define CLI_HOST_H

#include "fabric.h"
#include "path/gid.h"
#include "text.h"

struct cli_host {
	/* The name is empty and the LID is 0 if they are not known. */
	char name[256];
	uint16_t lid;
	/* The host is the local port at which @query starts. */
	bool local;
	/* The host stands for whichever local port reaches the destination. */
	bool implied;
	/* The user gave a name, which may stand for more adapters. */
	bool named;
	/* This asks for the path to the host, whose GID is @query.dgid. */
	struct sl_path_query query;
	/* This is set if fabric discovery has run and found the host. */
	const ibnd_port_t *port;
};

/* The caller zeroes this, and frees @host. Adding a host may move the array. */
struct cli_hosts {
	struct cli_host *host;
	size_t count, room;
};

/*
 * Finds the host that @text names: a GID, a LID, an IP address, a host name or
 * a node description. It discovers the fabric only if it must, and does not
 * check that a GID exists. If no port has the LID, it sets @host->lid and
 * returns -FI_EADDRNOTAVAIL. Of several adapters with that name, it finds one.
 */
int cli_host_find(struct cli_fabric *fabric, const char *text,
		  struct cli_host *host, struct sl_reason *why);

int cli_hosts_add(struct cli_hosts *hosts, const struct cli_host *host,
		  struct sl_reason *why);

/*
 * Adds @host, which cli_host_find() has found for @text. If that is a name and
 * the fabric can be discovered, it adds the other adapters of that name too.
 */
int cli_hosts_add_adapters(struct cli_hosts *hosts, struct cli_fabric *fabric,
			   const char *text, const struct cli_host *host,
			   struct sl_reason *why);

/* Initializes a host that has no address yet. */
void cli_host_init(const struct cli_port *local, struct cli_host *host);

/* Makes @host this machine, which is the source if the user names none. */
void cli_host_init_local(const struct cli_port *local, struct cli_host *host);

void cli_host_from_port(const struct cli_fabric *fabric,
			const ibnd_port_t *port, struct cli_host *host);

bool cli_host_same(const struct cli_host *a, const struct cli_host *b);

/* Returns the host's name, or else its GID or LID. The text is not escaped. */
struct cli_text cli_host_label(const struct cli_host *host);

#endif /* CLI_HOST_H */
