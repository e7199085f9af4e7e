/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Datagram endpoints on the first hosts, to which host 0 sends. */
#ifndef SIM_PATHS_STAR_H
#define SIM_PATHS_STAR_H

#include "paths.h"

#define NAME_SIZE 32

struct star {
	int hosts;
	struct node *nodes[SIM_MAX_HOSTS];
	char names[SIM_MAX_HOSTS][NAME_SIZE];
	fi_addr_t addresses[SIM_MAX_HOSTS];
	int errors[SIM_MAX_HOSTS];
};

struct star *star_open(int hosts);

/* One fi_av_insert() with FI_SYNC_ERR of all hosts but 0; returns as that. */
int star_insert(struct star *star);

/* Sends a datagram that must arrive, and returns how it travelled. */
struct sim_packet star_send(struct star *star, int to);

#endif /* SIM_PATHS_STAR_H */
