/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Keeps the process's statistics file, for as long as it has a domain. The data
 * path counts right there, so the figures are up to date wherever the process
 * hangs. Nothing that is counted there is read back.
 *
 * No call fails: what the file cannot hold is counted in private memory. Each
 * takes the file's lock itself, and may be made under any other.
 */
#ifndef SL_STATS_FILE_H
#define SL_STATS_FILE_H

#include "base/common.h"
#include "base/stats_file_layout.h"

/* A domain is a user, and so is any other owner of QPs. */
struct sl_stats_file_user {
	struct sl_figures *figures; /* never NULL */
	unsigned int forks; /* the count at the join; a child's differs */
	struct sl_figures unlisted;
};

void sl_stats_file_join(struct sl_stats_file_user *user, const char *device);

/* The user has removed its QPs and peers. */
void sl_stats_file_leave(struct sl_stats_file_user *user);

/*
 * Lists a QP before it is made. Returns NULL if there is no room, which the
 * next two calls accept.
 */
struct sl_stats_file_qp *sl_stats_file_add_qp(struct sl_stats_file_user *user);
void sl_stats_file_remove_qp(struct sl_stats_file_qp *qp);

static inline void sl_stats_file_number_qp(struct sl_stats_file_qp *qp,
					   uint32_t number)
{
	if (qp)
		qp->number = number;
}

/* Counts a failure. It is the last one, unless that would hide a worse one. */
void sl_stats_file_note_failure(const struct sl_stats_file_failure *failure);

#define SL_NO_LEVEL (-1)

/* Moves a peer between two SLs, of which either may be SL_NO_LEVEL. */
static inline void sl_figures_move_peer(struct sl_figures *figures, int from,
					int to)
{
	if (to != SL_NO_LEVEL)
		figures->peers[to % SL_LEVELS]++;
	if (from != SL_NO_LEVEL)
		figures->peers[from % SL_LEVELS]--;
}

#endif /* SL_STATS_FILE_H */
