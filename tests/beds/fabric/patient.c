/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Preloaded into the programs on the fabric. libibmad gives a reply one second,
 * but ibsim and OpenSM are processes that a busy machine may hold up for
 * longer. A MAD that cannot be delivered still comes back at once.
 */
#include <dlfcn.h>
#include <unistd.h>

#include <infiniband/umad.h>

#define PATIENCE_MS 60000
#define LINGER_US 50000

int umad_recv(int portid, void *umad, int *length, int timeout_ms)
{
	typeof(&umad_recv) real = dlsym(RTLD_NEXT, "umad_recv");

	if (timeout_ms > 0 && timeout_ms < PATIENCE_MS)
		timeout_ms = PATIENCE_MS;
	return real(portid, umad, length, timeout_ms);
}

/* The simulator's library crashes on a reply, as to a retry, with no agent. */
int umad_unregister(int portid, int agentid)
{
	typeof(&umad_unregister) real = dlsym(RTLD_NEXT, "umad_unregister");

	usleep(LINGER_US);
	return real(portid, agentid);
}
