/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The err_data of a CQ's error entries, and their text. */
#ifndef SL_CQ_ERROR_H
#define SL_CQ_ERROR_H

#include "fid/fabric.h"

/* What a CQ remembers of the last error that was read. */
struct sl_cq_errors {
	struct sl_fabric *fabric;
	_Atomic uint32_t last_report;
	atomic_int last_status;
	const void *callers_err_data; /* if the caller gave a buffer */
	const void *our_err_data;     /* if it did not */
	/* The caller's buffer, if that was too short for a serial number. */
	const void *_Atomic short_err_data;
};

/*
 * Writes the err_data of @entry, whose prov_errno is set. Needs the CQ's lock.
 */
void sl_cq_errors_note(struct sl_cq_errors *errors,
		       struct fi_cq_err_entry *entry, uint32_t report);

/* Serves fi_cq_strerror(). */
const char *sl_cq_errors_text(struct sl_cq_errors *errors, int prov_errno,
			      const void *err_data, char *buf, size_t len);

#endif /* SL_CQ_ERROR_H */
