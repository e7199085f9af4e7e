/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The stand-in libibumad gives each simulated host a way to the SA. The real
 * one under ibsim knows a single device for each process.
 */
#ifndef SIM_UMAD_H
#define SIM_UMAD_H

#include <infiniband/umad.h>

#include "sa/sa.h"

/* No name means the first device, and port 0 the first port. */
struct sim_port *find_port(const char *name, int number);

#endif /* SIM_UMAD_H */
