/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The fabric: verbs' own, the settings and the path resolver. */
#ifndef SL_FABRIC_H
#define SL_FABRIC_H

#include "health/report_store.h"

struct sl_fabric {
	struct fid_fabric fid;
	struct fid_fabric *core;
	struct sl_settings settings;
	struct sl_resolver *resolver;
	struct sl_ledger ledger;
	int async_fd;
	bool under_rxm; /* it was opened by rxm, not by the application */
	atomic_int users;
};

int sl_fabric_open(struct fi_fabric_attr *attr, struct fid_fabric **fid,
		   void *context);

static inline struct sl_fabric *sl_fabric_of(struct fid_fabric *fid)
{
	return container_of(fid, struct sl_fabric, fid);
}

#endif /* SL_FABRIC_H */
