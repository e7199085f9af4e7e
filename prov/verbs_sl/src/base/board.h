/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Keeps the process's board, for as long as it has a domain. The data path
 * counts right there, so the figures are up to date wherever the process hangs.
 * Nothing that is counted there is read back.
 *
 * No call fails: what the board cannot hold is counted in private memory. Each
 * takes the board's lock itself, and may be made under any other.
 */
#ifndef SL_BOARD_H
#define SL_BOARD_H

#include "base/board_layout.h"
#include "base/common.h"

/* A domain is a user, and so is any other owner of QPs. */
struct sl_board_user {
	struct sl_figures *figures; /* never NULL */
	unsigned int forks;	    /* a later one has inherited the user */
	struct sl_figures unlisted;
};

void sl_board_join(struct sl_board_user *user, const char *device);

/* The user has removed its QPs and peers. */
void sl_board_leave(struct sl_board_user *user);

/* Lists a QP that is about to be made. The other two take NULL, if it gives
 * that. */
struct sl_board_qp *sl_board_add_qp(struct sl_board_user *user);
void sl_board_remove_qp(struct sl_board_qp *qp);

static inline void sl_board_number_qp(struct sl_board_qp *qp, uint32_t number)
{
	if (qp)
		qp->number = number;
}

/* Counts a failure. It is the last one, unless that would hide a worse one. */
void sl_board_note_failure(const struct sl_board_failure *failure);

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

#endif /* SL_BOARD_H */
