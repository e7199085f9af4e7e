/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "report.h"
#include "traffic.h"

static bool is_rdm(const struct node *node)
{
	return node->options.type == FI_EP_RDM;
}

struct told expect_report(struct node *node, struct fid_cq *cq, size_t i)
{
	struct fi_cq_err_entry error = expect_error(cq, i);
	struct told told = {0};
	const char *text;

	text = fi_cq_strerror(cq, error.prov_errno, error.err_data, NULL, 0);
	OK(fi_sl_get_report(is_rdm(node) ? &node->domain->fid : &cq->fid,
			    error.err_data, &told.report, &told.path));
	CONTAINS(text, told.report.text);
	if (error.err != FI_ECANCELED) {
		assert_int_equal(told.report.err, error.err);
		assert_int_equal(told.report.prov_errno, error.prov_errno);
	}
	return told;
}

struct told await_report(struct node *node)
{
	struct fid *fid = is_rdm(node) ? &node->domain->fid : &node->ep->fid;
	struct fi_cq_data_entry entry;
	struct told told = {0};

	WAIT_WHILE(fi_sl_get_report(fid, NULL, &told.report, &told.path)) {
		RETURNS(fi_cq_read(node->tx_cq, &entry, 1), -FI_EAGAIN);
		RETURNS(fi_cq_read(node->rx_cq, &entry, 1), -FI_EAGAIN);
	}
	return told;
}

void use_few_retries(void)
{
	set_env("FI_OFI_SL_RETRY_COUNT", "1");
	set_env("FI_OFI_SL_ACK_TIMEOUT", "18");
}
