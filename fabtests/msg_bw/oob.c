/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "oob.h"
#include "util.h"

#define GREETING "fi_msg_bw oob 1"

struct greeting {
	char text[sizeof(GREETING)];
	struct address address;
};

void oob_close(struct oob *oob)
{
	if (oob->open)
		close(oob->fd);
	oob->open = false;
}

static int oob_fail(const struct oob *oob, int error, const char *awaited)
{
	if (error == EAGAIN) {
		log_line("timed out after %u s of waiting for %s", oob->timeout,
			 awaited);
		return -FI_ETIMEDOUT;
	}
	log_line("the socket of -b or -E failed: %s", strerror(error));
	return -error;
}

/*
 * The timeouts cover accept() and connect() too. An accepted socket inherits.
 */
static int oob_set_options(const struct oob *oob)
{
	struct timeval limit = {.tv_sec = oob->timeout};
	int fd = oob->fd, on = 1;

	return setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof(limit)) ||
	       setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof(limit)) ||
	       setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on)) ||
	       setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on));
}

/* Returns 0 or an errno. */
static int oob_try(struct oob *oob, const struct addrinfo *at, bool server)
{
	oob_close(oob);
	oob->fd = socket(at->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
	oob->open = oob->fd >= 0;
	if (!oob->open || oob_set_options(oob))
		return errno;
	if (server ? bind(oob->fd, at->ai_addr, at->ai_addrlen) ||
			     listen(oob->fd, 1)
		   : connect(oob->fd, at->ai_addr, at->ai_addrlen))
		return errno == EINPROGRESS ? ETIMEDOUT : errno;
	return 0;
}

static int oob_open(struct oob *oob, const struct options *options)
{
	bool server = !options->conn.server;
	const char *host = options->conn.server ?: options->conn.source;
	struct addrinfo *list, hints = {
				       .ai_flags = server ? AI_PASSIVE : 0,
				       .ai_socktype = SOCK_STREAM,
			       };
	int unknown = getaddrinfo(host, options->oob_port, &hints, &list);
	int error = EADDRNOTAVAIL;

	oob->timeout = options->conn.timeout;
	if (!unknown) {
		for (struct addrinfo *at = list; at && error; at = at->ai_next)
			error = oob_try(oob, at, server);
		freeaddrinfo(list);
	}
	if (error)
		log_line("the socket of -b or -E cannot %s %s port %s: %s",
			 server ? "listen on" : "connect to", host ?: "(any)",
			 options->oob_port,
			 unknown ? gai_strerror(unknown) : strerror(error));
	return -error;
}

static int oob_accept(struct oob *oob)
{
	struct sockaddr_storage name;
	socklen_t length = sizeof(name);
	struct address own;
	int fd;

	if (!getsockname(oob->fd, (struct sockaddr *) &name, &length) &&
	    address_set(&own, &name, length))
		log_line("listening on %s port %s", own.host, own.port);
	fd = TEMP_FAILURE_RETRY(accept4(oob->fd, NULL, NULL, SOCK_CLOEXEC));
	if (fd < 0)
		return oob_fail(oob, errno, "a client with -b or -E");
	close(oob->fd);
	oob->fd = fd;
	return 0;
}

/* The messages are so short that a send takes one whole. */
static int oob_send(struct oob *oob, const void *data, size_t size)
{
	if (TEMP_FAILURE_RETRY(send(oob->fd, data, size, MSG_NOSIGNAL)) < 0)
		return oob_fail(oob, errno, "the peer");
	return 0;
}

static int oob_receive(struct oob *oob, void *data, size_t size)
{
	for (size_t done = 0; done < size;) {
		ssize_t got = TEMP_FAILURE_RETRY(
			recv(oob->fd, (char *) data + done, size - done, 0));

		if (got <= 0)
			return oob_fail(oob, got ? errno : ECONNRESET,
					"the peer");
		done += got;
	}
	return 0;
}

int oob_serve(struct oob *oob, const struct options *options, struct conn *conn)
{
	struct greeting greeting = {.text = GREETING};
	char *host = greeting.address.host;

	if (!conn_get_address(conn, &greeting.address)) {
		log_line("-b and -E need an IP address on the fabric");
		return -FI_EADDRNOTAVAIL;
	}
	if (!strcmp(host, "0.0.0.0") || !strcmp(host, "::"))
		*host = '\0';
	return oob_open(oob, options) ?: oob_accept(oob) ?: oob_send(oob, &greeting, sizeof(greeting));
}

int oob_ask(struct oob *oob, const struct options *options,
	    struct address *server)
{
	struct greeting greeting;
	int ret = oob_open(oob, options)
			  ?: oob_receive(oob, &greeting, sizeof(greeting));

	if (ret)
		return ret;
	*server = greeting.address;
	if (!memcmp(greeting.text, GREETING, sizeof(GREETING)) &&
	    !server->host[sizeof(server->host) - 1] &&
	    !server->port[sizeof(server->port) - 1])
		return 0;
	log_line("the peer is not this version of fi_msg_bw");
	return -FI_EINVAL;
}

int oob_meet(struct oob *oob)
{
	char token = 0;

	return oob_send(oob, &token, 1) ?: oob_receive(oob, &token, 1);
}
