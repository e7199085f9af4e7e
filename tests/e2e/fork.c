/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The tests run in a child that was forked after libfabric opened the devices.
 */
#include <sys/wait.h>
#include <unistd.h>

#include "support/e2e.h"

static void expect_fork_blamed(const struct fi_sl_report *report)
{
	assert_int_equal(report->cause, FI_SL_CAUSE_FORKED);
	CONTAINS(report->text, "fork()");
	CONTAINS(report->text, "inherited verbs descriptor");
}

/* Soft-RoCE's doorbell is a write(), which the kernel refuses to a child. */
static void a_refused_doorbell_names_the_inherited_descriptor(void **state)
{
	struct pair pair;
	struct told told;

	require_roce();
	pair = pair_open(NULL, NULL);
	recv_words(pair.server, 0, 1);
	send_words(pair.client, 0, 1);
	told = expect_report(pair.client, pair.client->tx_cq, 0);
	expect_fork_blamed(&told.report);
}

static void a_failure_without_a_reason_names_it_too(void **state)
{
	struct told told;
	struct pair pair;

	spy_start();
	pair = pair_open(NULL, NULL);
	recv_words(pair.client, 0, 1);
	spy_silence(&spy.qps[1]);
	told = expect_report(pair.client, pair.client->rx_cq, 0);
	expect_fork_blamed(&told.report);
}

static void a_failure_with_a_reason_keeps_it(void **state)
{
	struct pair pair = pair_open(NULL, NULL);

	recv_words(pair.client, 0, 1);
	OK(fi_shutdown(pair.client->ep, 0));
	assert_int_equal(
		expect_report(pair.client, pair.client->rx_cq, 0).report.cause,
		FI_SL_CAUSE_SHUT_DOWN);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		TEST(a_refused_doorbell_names_the_inherited_descriptor),
		TEST(a_failure_without_a_reason_names_it_too),
		TEST(a_failure_with_a_reason_keeps_it),
	};
	struct fi_info *info;
	int status;
	pid_t child;

	if (fi_getinfo(API_VERSION, NULL, NULL, 0, NULL, &info))
		return EXIT_FAILURE;
	fi_freeinfo(info);
	child = fork();
	if (!child)
		return RUN_TESTS(tests, argc, argv);
	if (child < 0 || waitpid(child, &status, 0) < 0 || !WIFEXITED(status))
		return EXIT_FAILURE;
	return WEXITSTATUS(status);
}
