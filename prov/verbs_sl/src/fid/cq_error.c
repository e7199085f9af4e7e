/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <string.h>

#include "fid/cq_error.h"

/* A caller that reuses its entry hands back the pointer that it was given. */
static bool errors_caller_has_buffer(struct sl_cq_errors *errors,
				     const struct fi_cq_err_entry *entry)
{
	if (!entry->err_data || !entry->err_data_size)
		return false;
	if (entry->err_data_size != sizeof(uint32_t) ||
	    entry->err_data == errors->callers_err_data)
		return true;
	return entry->err_data != errors->our_err_data &&
	       !sl_report_store_owns(&errors->fabric->reports, entry->err_data);
}

void sl_cq_errors_note(struct sl_cq_errors *errors,
		       struct fi_cq_err_entry *entry, uint32_t report)
{
	struct sl_fabric *fabric = errors->fabric;
	bool has_size = fabric->fid.api_version >= FI_VERSION(1, 5);

	errors->last_report = report;
	errors->last_status = entry->prov_errno;
	errors->short_err_data = NULL;
	if (has_size && errors_caller_has_buffer(errors, entry)) {
		errors->callers_err_data = entry->err_data;
		/*
		 * rxm has no data for a cancellation, a truncation or a failed
		 * peek, so programs read those into entries that they never
		 * set.
		 */
		if (!report && entry->prov_errno < 0)
			entry->err_data_size = 0;
		if (entry->err_data_size < sizeof(report))
			errors->short_err_data = entry->err_data;
		entry->err_data_size =
			MIN(entry->err_data_size, sizeof(report));
		memcpy(entry->err_data, &report, entry->err_data_size);
		return;
	}
	entry->err_data = sl_report_store_err_data(&fabric->reports, report);
	errors->our_err_data = entry->err_data;
	errors->callers_err_data = NULL;
	if (has_size)
		entry->err_data_size = sizeof(report);
}

/* An error that the device did not report has a negative code. */
static const char *errors_plain_text(int prov_errno)
{
	if (prov_errno == -FI_ETRUNC)
		return "a receive failed: the message was longer than its "
		       "buffer; olen says by how much";
	return prov_errno < 0 ? fi_strerror(-prov_errno)
			      : ibv_wc_status_str(prov_errno);
}

const char *sl_cq_errors_text(struct sl_cq_errors *errors, int prov_errno,
			      const void *err_data, char *buf, size_t len)
{
	uint32_t report = 0;

	if (prov_errno > 0 && err_data && err_data != errors->short_err_data)
		memcpy(&report, err_data, sizeof(report));
	else if (prov_errno == errors->last_status)
		report = errors->last_report;
	return sl_report_store_text(&errors->fabric->reports, report,
				    prov_errno == IBV_WC_WR_FLUSH_ERR
					    ? "flushed (status 5), because "
					    : "",
				    errors_plain_text(prov_errno), buf, len);
}
