/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* fi_msg_bw: takes a client, a server or both through their runs. */
#include <netdb.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "greeting.h"
#include "report.h"
#include "util.h"

struct end {
	const struct options *options;
	struct link link;
	struct traffic traffic;
	int status; /* of a server in a thread of its own */
};

static int measure_all(struct end *end, bool print)
{
	const struct options *options = end->options;
	const struct list *reads = &options->read_counts;
	size_t count = options->sizes.count * reads->count;
	struct result *results = calloc(count, sizeof(*results));
	bool table = print && !options->json;
	int ret = 0;

	if (!results)
		return checked("calloc", -FI_ENOMEM);
	if (table)
		report_table_head(options, &end->link);
	for (size_t i = 0; i < count && !ret; i++) {
		ret = traffic_measure(
			&end->traffic, options->sizes.value[i / reads->count],
			reads->value[i % reads->count], &results[i]);
		if (!ret && table)
			report_table_row(options, &results[i]);
	}
	if (!ret && print && options->json)
		ret = report_json(options, &end->link, results, count);
	free(results);
	return ret;
}

static int connect_end(struct end *end)
{
	uint8_t greeting[LINK_GREETING_SIZE];
	int ret;

	ret = traffic_open(&end->traffic, end->options, &end->link);
	if (ret)
		return ret;
	/* A server accepts even a mismatch, so the client can name it too. */
	greeting_write(end->options, greeting);
	ret = link_establish(&end->link, greeting);
	if (ret)
		return ret;
	if (greeting_matches(end->options, end->link.greeting))
		return 0;
	return -FI_EINVAL;
}

static void close_end(struct end *end)
{
	link_close(&end->link);
	traffic_close(&end->traffic);
}

static int open_listener(struct end *server)
{
	struct link_config config = traffic_link_config(server->options, false);

	return link_listen(&server->link, &config);
}

static int open_client(struct end *client, struct link *local)
{
	struct link_config config = traffic_link_config(client->options, true);

	return link_open_client(&client->link, &config, local);
}

/* The client disconnects first: only it knows that the last answer came. */
static int serve(struct end *server)
{
	int ret = link_open_server(&server->link);

	if (!ret)
		ret = connect_end(server);
	if (!ret)
		ret = measure_all(server, !server->options->loopback);
	return ret ?: link_await_close(&server->link);
}

static int run_server(const struct options *options)
{
	struct end server = {.options = options};
	char address[NI_MAXHOST];
	int ret = open_listener(&server);

	if (!ret) {
		link_describe(&server.link, address, sizeof(address));
		complain("listening on %s", address);
		ret = serve(&server);
	}
	close_end(&server);
	return ret;
}

static int run_client(const struct options *options)
{
	struct end client = {.options = options};
	int ret = open_client(&client, NULL);

	if (!ret)
		ret = connect_end(&client);
	if (!ret)
		ret = measure_all(&client, true);
	close_end(&client);
	return ret;
}

static void *server_thread(void *arg)
{
	struct end *server = arg;

	server->status = serve(server);
	close_end(server);
	return NULL;
}

static int run_loopback(const struct options *options)
{
	struct end server = {.options = options};
	struct end client = {.options = options};
	pthread_t thread;
	int ret;

	ret = open_listener(&server);
	if (!ret)
		ret = open_client(&client, &server.link);
	if (!ret)
		ret = checked(
			"pthread_create",
			-pthread_create(&thread, NULL, server_thread, &server));
	if (ret) {
		close_end(&client);
		close_end(&server);
		return ret;
	}

	/*
	 * A server that no request reached would wait out its timeout. Ending
	 * it takes _Exit(), as exit() would unload libfabric under it.
	 */
	if (connect_end(&client))
		_Exit(EXIT_FAILURE);
	ret = measure_all(&client, true);
	link_hang_up(&client.link);
	pthread_join(thread, NULL);
	close_end(&client);
	return ret ?: server.status;
}

int main(int argc, char **argv)
{
	static struct options options;
	int ret;

	options_parse(&options, argc, argv);
	if (options.loopback)
		ret = run_loopback(&options);
	else if (options.link.server)
		ret = run_client(&options);
	else
		ret = run_server(&options);
	if (fflush(stdout) || ferror(stdout)) {
		complain("could not write the results");
		return EXIT_FAILURE;
	}
	return ret ? EXIT_FAILURE : EXIT_SUCCESS;
}
