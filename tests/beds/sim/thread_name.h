/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef SIM_THREAD_NAME_H
#define SIM_THREAD_NAME_H

/* patch_guard.c tells the simulator's threads from others by this name. */
#define SIM_THREAD_NAME "sim-adapter"

#endif /* SIM_THREAD_NAME_H */
