/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* All that an end-to-end test usually needs. */
#ifndef E2E_H
#define E2E_H

#include <rdma/fi_atomic.h>
#include <rdma/fi_rma.h>
#include <rdma/fi_tagged.h>

#include "connection.h"
#include "report.h"
#include "sleep.h"
#include "spy.h"
#include "thread.h"
#include "traffic.h"

#endif /* E2E_H */
