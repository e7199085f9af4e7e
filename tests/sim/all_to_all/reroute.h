/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef ALL_TO_ALL_REROUTE_H
#define ALL_TO_ALL_REROUTE_H

/* Returns the program's exit status. */
int reroute(void);

#endif /* ALL_TO_ALL_REROUTE_H */
