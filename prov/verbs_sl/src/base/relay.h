/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * A thread that sleeps on one descriptor, and calls a function whenever that
 * gets new input. It reads nothing.
 *
 * It lets any number of wakes stand for one descriptor. If each watched the
 * descriptor itself, the kernel would let a program put only 500 of them into
 * an epoll set of its own, and only 100 into a nested one.
 */
#ifndef SL_RELAY_H
#define SL_RELAY_H

struct sl_relay;

int sl_relay_start(struct sl_relay **started, int fd, void (*notify)(void));

/* Waits for the thread to end, and frees @relay, which may be NULL. */
void sl_relay_stop(struct sl_relay *relay);

/* Frees @relay, which may be NULL, in a forked child, which has no thread. */
void sl_relay_abandon(struct sl_relay *relay);

#endif /* SL_RELAY_H */
