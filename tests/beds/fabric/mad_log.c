/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Preloaded into the programs on the fabric. If SL_MAD_LOG names a file, each
 * MAD that is sent adds a line to it: the class, the attribute and its modifier
 * in hex, the destination, and the port that a counter query selects. The
 * destination is a LID, or the ports of a directed route.
 */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

#include <infiniband/umad.h>
#include <infiniband/umad_sm.h>

/* PortSelect is the second byte of a performance MAD's data. */
#define PORT_SELECT 65

static FILE *log_file;

__attribute__((constructor)) static void log_open(void)
{
	const char *path = getenv("SL_MAD_LOG");

	log_file = path ? fopen(path, "a") : NULL;
}

static void log_mad(const struct ib_user_mad *umad)
{
	const struct umad_smp *smp = (const struct umad_smp *) umad->data;

	flockfile(log_file);
	fprintf(log_file, "%02x %04x %x ", smp->mgmt_class,
		be16toh(smp->attr_id), be32toh(smp->attr_mod));
	if (smp->mgmt_class == UMAD_CLASS_SUBN_DIRECTED_ROUTE) {
		for (int i = 0; i <= smp->hop_cnt; i++)
			fprintf(log_file, "%d,", smp->initial_path[i]);
	} else {
		fprintf(log_file, "%u", be16toh(umad->addr.lid));
	}
	fprintf(log_file, " %d\n",
		smp->mgmt_class == UMAD_CLASS_PERF_MGMT
			? umad->data[PORT_SELECT]
			: 0);
	funlockfile(log_file);
}

int umad_send(int portid, int agentid, void *umad, int length, int timeout_ms,
	      int retries)
{
	typeof(&umad_send) real = dlsym(RTLD_NEXT, "umad_send");

	if (log_file)
		log_mad(umad);
	return real(portid, agentid, umad, length, timeout_ms, retries);
}
