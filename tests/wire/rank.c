/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * usage: rank serve FILE
 *        rank obey
 *
 * A process of a job, for a script that counts its queries at the switch.
 *
 * "serve" writes the names of an RDM and a datagram endpoint to the file, and
 * receives until it is killed. "obey" reads commands. It prints a line at the
 * start and after each. Any failure ends it.
 *
 *   open rdm|dgram  opens a domain and an endpoint
 *   send FILE...    sends a message to each server, and prints path_node_waits
 *   close           closes them, which empties the process's cache
 */
#include <stdio.h>
#include <unistd.h>

#include "support/e2e.h"

#define PAUSE_US 20000
#define WINDOW 64

struct names {
	struct sockaddr_storage rdm, dgram;
};

static struct node *node_with_endpoint(enum fi_ep_type type)
{
	struct node *node = node_open(
		OPTIONS(.type = type, .tx_size = WINDOW, .rx_size = WINDOW));

	node_endpoint(node, node->info);
	return node;
}

static void get_name(struct node *node, struct sockaddr_storage *name)
{
	size_t len = sizeof(*name);

	OK(fi_getname(&node->ep->fid, name, &len));
}

static _Noreturn void serve(const char *path)
{
	struct node *node = node_with_endpoint(FI_EP_RDM);
	struct fi_cq_data_entry entry;
	struct names names = {0};
	FILE *file;

	get_name(node, &names.rdm);
	get_name(node_with_endpoint(FI_EP_DGRAM), &names.dgram);
	recv_words(node, 0, 1);
	file = fopen(path, "w");
	REQUIRE(file && fwrite(&names, sizeof(names), 1, file) == 1);
	OK(fclose(file));
	for (;;) {
		if (poll_entries(node->rx_cq, &entry, 1))
			recv_words(node, 0, 1);
		else
			usleep(PAUSE_US);
	}
}

static void send_to(struct node *node, const char *path)
{
	FILE *file = fopen(path, "r");
	struct names names;

	REQUIRE(file && fread(&names, sizeof(names), 1, file) == 1);
	OK(fclose(file));
	RETURNS(fi_av_insert(node->av,
			     node->options.type == FI_EP_RDM ? &names.rdm
							     : &names.dgram,
			     1, &node->peer, 0, NULL),
		1);
	OK(RETRY(send_word(node, 0, FI_COMPLETION)));
	expect_entry(node->tx_cq, 0);
}

static void obey(char *line)
{
	const char *command = strtok(line, " \n");
	const char *operand = strtok(NULL, " \n");

	REQUIRE(command);
	if (!strcmp(command, "open") && operand && !nodes) {
		node_with_endpoint(strcmp(operand, "rdm") ? FI_EP_DGRAM
							  : FI_EP_RDM);
		puts("opened");
	} else if (!strcmp(command, "send") && nodes) {
		for (; operand; operand = strtok(NULL, " \n"))
			send_to(nodes, operand);
		printf("sent %d\n",
		       (int) stats_of(&nodes->domain->fid).path_node_waits);
	} else {
		REQUIRE(!strcmp(command, "close"));
		OK(test_end(NULL));
		puts("closed");
	}
}

int main(int argc, char **argv)
{
	char line[1024];

	if (argc == 3 && !strcmp(argv[1], "serve"))
		serve(argv[2]);
	if (argc != 2 || strcmp(argv[1], "obey") != 0) {
		fputs("usage: rank serve FILE\n       rank obey\n", stderr);
		return 2;
	}
	setlinebuf(stdout);
	puts("started");
	while (fgets(line, sizeof(line), stdin))
		obey(line);
	return test_end(NULL) ? EXIT_FAILURE : EXIT_SUCCESS;
}
