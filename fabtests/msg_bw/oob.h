/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The TCP socket of -b and -E. Over it the server tells the client its address
 * on the fabric, so the client needs only some name that reaches the server.
 *
 * Calls return 0 or a negative FI_E* code, and print the reason for a failure.
 * A struct oob starts zeroed, and needs oob_close() even after a failure.
 */
#ifndef OOB_H
#define OOB_H

#include "options.h"

struct oob {
	bool open;
	int fd;
	/* A wait fails after this many seconds, or never if it is 0. */
	unsigned int timeout;
};

/* Waits for a client, and sends it the address that @conn listens on. */
int oob_serve(struct oob *oob, const struct options *options,
	      struct conn *conn);

/* Gets that address. Its host is empty if the server listens on every one. */
int oob_ask(struct oob *oob, const struct options *options,
	    struct address *server);

/* Returns once the peer has called it too. */
int oob_meet(struct oob *oob);

void oob_close(struct oob *oob);

#endif /* OOB_H */
