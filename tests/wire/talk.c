/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * usage: talk msg|rdm|dgram ask|answer FOLDER
 *
 * One end of a slow conversation between two hosts, for a script that changes
 * the fabric meanwhile. The ends leave their names in the folder. One asks and
 * the other repeats what it heard, once and then until FOLDER/stop exists. Any
 * failure ends the program. SL_ADDRESS and SL_PROVIDER are as in node.h.
 */
#include <stdio.h>
#include <unistd.h>

#include "support/e2e.h"

#define PAUSE_US 50000

/* The numbers of the two messages. */
enum {
	GO_ON,
	LAST
};

/* A rename makes it appear whole. */
static void publish(const char *role, const struct sockaddr_storage *name)
{
	char draft[32];
	FILE *file;

	snprintf(draft, sizeof(draft), "%s.draft", role);
	file = fopen(draft, "w");
	REQUIRE(file && fwrite(name, sizeof(*name), 1, file) == 1);
	OK(fclose(file));
	OK(rename(draft, role));
}

static struct sockaddr_storage name_of(const char *role)
{
	struct sockaddr_storage name;
	FILE *file;

	WAIT_WHILE(!(file = fopen(role, "r")))
		usleep(PAUSE_US);
	REQUIRE(fread(&name, sizeof(name), 1, file) == 1);
	OK(fclose(file));
	return name;
}

static void meet_by_address(struct node *node, const char *role,
			    const char *other)
{
	struct sockaddr_storage name = {0};
	size_t len = sizeof(name);

	OK(fi_getname(&node_endpoint(node, node->info)->fid, &name, &len));
	recv_words(node, 0, 1);
	publish(role, &name);
	name = name_of(other);
	RETURNS(fi_av_insert(node->av, &name, 1, &node->peer, 0, NULL), 1);
}

static void connect_to(struct node *node, const char *other)
{
	struct sockaddr_storage name = name_of(other);

	node_endpoint(node, info_to(node, &name));
	recv_words(node, 0, 1);
	OK(fi_connect(node->ep, &name, NULL, 0));
	event_expect(node, FI_CONNECTED);
}

/* As many servers do, it leaves its EQ unread once it has accepted. */
static void accept_one(struct node *node, const char *role)
{
	struct sockaddr_storage name = node_listen(node);

	publish(role, &name);
	node_endpoint(node, event_expect(node, FI_CONNREQ)->info);
	recv_words(node, 0, 1);
	OK(fi_accept(node->ep, NULL, 0));
}

static void say(struct node *node, size_t message)
{
	OK(RETRY(send_word(node, message, FI_COMPLETION)));
	expect_entry(node->tx_cq, message);
}

static size_t hear(struct node *node)
{
	expect_entry(node->rx_cq, 0);
	if (node->rx[0] == word(LAST))
		return LAST;
	REQUIRE(node->rx[0] == word(GO_ON));
	recv_words(node, 0, 1);
	return GO_ON;
}

static void ask(struct node *node)
{
	size_t message = GO_ON;

	for (;;) {
		say(node, message);
		REQUIRE(hear(node) == message);
		if (message == LAST)
			return;
		usleep(PAUSE_US);
		message = access("stop", F_OK) ? GO_ON : LAST;
	}
}

static void answer(struct node *node)
{
	size_t message;

	do {
		message = hear(node);
		say(node, message);
	} while (message != LAST);
}

static enum fi_ep_type type_named(const char *name)
{
	if (!strcmp(name, "msg"))
		return FI_EP_MSG;
	if (!strcmp(name, "rdm"))
		return FI_EP_RDM;
	return strcmp(name, "dgram") ? FI_EP_UNSPEC : FI_EP_DGRAM;
}

int main(int argc, char **argv)
{
	const char *role = argc == 4 ? argv[2] : "";
	bool asks = !strcmp(role, "ask");
	const char *other = asks ? "answer" : "ask";
	struct node *node;

	if ((!asks && strcmp(role, "answer") != 0) || !type_named(argv[1])) {
		fputs("usage: talk msg|rdm|dgram ask|answer FOLDER\n", stderr);
		return 2;
	}
	OK(chdir(argv[3]));
	node = node_open(OPTIONS(.type = type_named(argv[1])));
	if (node->av)
		meet_by_address(node, role, other);
	else if (asks)
		connect_to(node, other);
	else
		accept_one(node, role);

	if (asks)
		ask(node);
	else
		answer(node);
	return test_end(NULL) ? EXIT_FAILURE : EXIT_SUCCESS;
}
