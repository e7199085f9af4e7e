/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Sends each MAD from the socket on standard input to the SA through
 * libibumad, and writes the replies back. It ends when the socket closes.
 */
#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include <infiniband/umad.h>
#include <infiniband/umad_sa.h>

#define MAD_SIZE 256
#define TIMEOUT_MS 30000

union buffer {
	struct ib_user_mad umad;
	/* ibsim's library reads beyond a reply. */
	char bytes[4 * MAD_SIZE];
};

static int port;

static int must(int result, const char *what)
{
	if (result >= 0)
		return result;
	fprintf(stderr, "bridge: %s: %s\n", what, strerror(-result));
	exit(1);
}

static void *pass_replies(void *unused)
{
	for (;;) {
		union buffer buffer = {0};
		int length = MAD_SIZE;

		must(umad_recv(port, &buffer, &length, -1), "umad_recv");
		/* A query that came back undelivered is a lost one. */
		if (!umad_status(&buffer))
			send(STDIN_FILENO, umad_get_mad(&buffer), MAD_SIZE,
			     MSG_NOSIGNAL);
	}
	return NULL;
}

int main(void)
{
	union buffer buffer = {0};
	umad_port_t attr;
	pthread_t thread;
	int agent;

	must(umad_init(), "umad_init");
	must(umad_get_port(NULL, 0, &attr), "umad_get_port");
	port = must(umad_open_port(NULL, 0), "umad_open_port");
	agent = must(umad_register(port, UMAD_CLASS_SUBN_ADM,
				   UMAD_SA_CLASS_VERSION, 0, NULL),
		     "umad_register");
	must(-pthread_create(&thread, NULL, pass_replies, NULL), "thread");

	while (recv(STDIN_FILENO, umad_get_mad(&buffer), MAD_SIZE, 0) ==
	       MAD_SIZE) {
		umad_set_addr(&buffer, (int) attr.sm_lid, 1, (int) attr.sm_sl,
			      (int) UMAD_QKEY);
		must(umad_send(port, agent, &buffer, MAD_SIZE, TIMEOUT_MS, 0),
		     "umad_send");
	}
	pthread_cancel(thread);
	pthread_join(thread, NULL);
	umad_release_port(&attr);
	/* If ibsim has gone already, its library warns or hangs at exit. */
	close(STDOUT_FILENO);
	close(STDERR_FILENO);
	alarm(1);
	return 0;
}
