/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What a worker has on one host besides its endpoints, and reading its CQs. */
#include "stress.h"

#define MAX_READ 70

struct fid_mr *side_register(struct side *side, void *memory, size_t size)
{
	struct fid_mr *mr;

	PERSIST(fi_mr_reg(side->site->domain, memory, size,
			  FI_SEND | FI_RECV | FI_READ | FI_WRITE |
				  FI_REMOTE_READ | FI_REMOTE_WRITE,
			  0, 0, 0, &mr, NULL));
	return mr;
}

void side_open(struct side *side)
{
	struct worker *worker = side->worker;
	struct site *site = side->site;
	struct fi_eq_attr eq_attr = {.wait_obj = FI_WAIT_FD};
	struct fi_rx_attr rx_attr = {.size = 1 + roll(worker, 40),
				     .iov_limit =
					     site->info->rx_attr->iov_limit};

	PERSIST(fi_eq_open(site->fabric, &eq_attr, &side->eq, NULL));
	for (int i = 0; i < CQS; i++) {
		struct fi_cq_attr attr = {.size = roll(worker, 20),
					  .format = FI_CQ_FORMAT_DATA};

		side->waits[i] = roll(worker, 2);
		attr.wait_obj = side->waits[i] ? FI_WAIT_FD : FI_WAIT_NONE;
		PERSIST(fi_cq_open(site->domain, &attr, &side->cqs[i], NULL));
	}
	if (datagrams) {
		PERSIST(fi_av_open(site->domain, &(struct fi_av_attr){0},
				   &side->av, NULL));
		return;
	}
	PERSIST(fi_srx_context(site->domain, &rx_attr, &side->srx, NULL));
	side->srx_mr = side_register(side, &side->shared, sizeof(side->shared));
}

void side_close(struct side *side)
{
	if (datagrams) {
		ALWAYS(fi_close(&side->av->fid));
	} else {
		/* They are taken in order, so a gap is one that was lost. */
		MUST(count_open(&side->shared) == length_of(&side->shared));
		ALWAYS(fi_close(&side->srx->fid));
		ALWAYS(fi_close(&side->srx_mr->fid));
	}
	for (int i = 0; i < CQS; i++)
		ALWAYS(fi_close(&side->cqs[i]->fid));
	ALWAYS(fi_close(&side->eq->fid));
}

static void read_error(struct side *side, struct fid_cq *cq)
{
	char data[64], text[256];
	struct fi_cq_err_entry error = {
		.err_data = data,
		.err_data_size = roll(side->worker, sizeof(data) + 1)};

	MUST(fi_cq_readerr(cq, &error, 0) == 1);
	MUST(*fi_cq_strerror(cq, error.prov_errno, error.err_data, text,
			     sizeof(text)));
	model_error(side, &error);
}

bool side_read(struct side *side, int cq)
{
	struct worker *worker = side->worker;
	struct fid_cq *fid = side->cqs[cq];
	struct fi_cq_data_entry entries[MAX_READ];
	ssize_t got, count = 1 + roll(worker, roll(worker, 2) ? 3 : MAX_READ);
	bool waits = side->waits[cq] && !roll(worker, 8);

	if (waits && roll(worker, 2)) {
		int ret = fi_trywait(side->site->fabric,
				     &(struct fid *){&fid->fid}, 1);

		TRY(ret, ret == -FI_EAGAIN || fault_mode == FAILING_POLLS);
	}
	got = waits ? fi_cq_sread(fid, entries, count, NULL, 0)
		    : fi_cq_read(fid, entries, count);
	if (got == -FI_EAGAIN)
		return false;
	if (got == -FI_EAVAIL)
		read_error(side, fid);
	else if (got < 0)
		TRY(got, fault_mode == FAILING_POLLS);
	else
		MUST(got && got <= count);
	for (ssize_t i = 0; i < got; i++)
		model_success(side, &entries[i]);
	return true;
}

void side_drain(struct side *side)
{
	for (int cq = 0; cq < CQS; cq++) {
		while (side_read(side, cq))
			continue;
	}
}
