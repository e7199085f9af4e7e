/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* An IP address and a port, as text. */
#ifndef ADDRESS_H
#define ADDRESS_H

#include <netdb.h>
#include <stdbool.h>

/* The server of -b and -E sends this as it is, so the sizes are fixed. */
struct address {
	char host[72];
	char port[8];
};

/* Returns false if @name is not an IP address. */
static inline bool address_set(struct address *address, const void *name,
			       socklen_t length)
{
	*address = (struct address){0};
	return !getnameinfo(name, length, address->host, sizeof(address->host),
			    address->port, sizeof(address->port),
			    NI_NUMERICHOST | NI_NUMERICSERV);
}

#endif /* ADDRESS_H */
