/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* fi_msg_bw runs a client, a server, or both in one process. */
#include <netdb.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "cm_data.h"
#include "report.h"
#include "util.h"

struct end {
	const struct options *options;
	struct conn conn;
	struct traffic traffic;
	/* A server that runs in its own thread leaves its result here. */
	int status;
};

static int end_measure_all(struct end *end, bool print)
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
		report_table_head(options, &end->conn);
	for (size_t i = 0; i < count && !ret; i++) {
		ret = traffic_measure(
			&end->traffic, options->sizes.value[i / reads->count],
			reads->value[i % reads->count], &results[i]);
		if (!ret && table)
			report_table_row(options, &results[i]);
	}
	if (!ret && print && options->json)
		ret = report_json(options, &end->conn, results, count);
	free(results);
	return ret;
}

static int end_connect(struct end *end)
{
	uint8_t cm_data[CONN_CM_DATA_SIZE];
	int ret;

	ret = traffic_open(&end->traffic, end->options, &end->conn);
	if (ret)
		return ret;
	/* A server accepts even a mismatch, so the client can name it too. */
	cm_data_write(end->options, cm_data);
	ret = conn_establish(&end->conn, cm_data);
	if (ret)
		return ret;
	if (cm_data_matches(end->options, end->conn.cm_data))
		return 0;
	return -FI_EINVAL;
}

static void end_close(struct end *end)
{
	conn_close(&end->conn);
	traffic_close(&end->traffic);
}

static int server_listen(struct end *server)
{
	struct conn_config config = traffic_conn_config(server->options, false);

	return conn_listen(&server->conn, &config);
}

static int client_open(struct end *client, struct conn *local)
{
	struct conn_config config = traffic_conn_config(client->options, true);

	return conn_open_client(&client->conn, &config, local);
}

/* The client disconnects first: only it knows that the last answer came. */
static int server_serve(struct end *server)
{
	int ret = conn_open_server(&server->conn);

	if (!ret)
		ret = end_connect(server);
	if (!ret)
		ret = end_measure_all(server, !server->options->loopback);
	return ret ?: conn_await_close(&server->conn);
}

static int server_run(const struct options *options)
{
	struct end server = {.options = options};
	char address[NI_MAXHOST];
	int ret = server_listen(&server);

	if (!ret) {
		conn_format_address(&server.conn, address, sizeof(address));
		log_line("listening on %s", address);
		ret = server_serve(&server);
	}
	end_close(&server);
	return ret;
}

static int client_run(const struct options *options)
{
	struct end client = {.options = options};
	int ret = client_open(&client, NULL);

	if (!ret)
		ret = end_connect(&client);
	if (!ret)
		ret = end_measure_all(&client, true);
	end_close(&client);
	return ret;
}

static void *server_thread(void *arg)
{
	struct end *server = arg;

	server->status = server_serve(server);
	end_close(server);
	return NULL;
}

static int loopback_run(const struct options *options)
{
	struct end server = {.options = options};
	struct end client = {.options = options};
	pthread_t thread;
	int ret;

	ret = server_listen(&server);
	if (!ret)
		ret = client_open(&client, &server.conn);
	if (!ret)
		ret = checked(
			"pthread_create",
			-pthread_create(&thread, NULL, server_thread, &server));
	if (ret) {
		end_close(&client);
		end_close(&server);
		return ret;
	}

	/*
	 * The server thread would wait for a request until its timeout. exit()
	 * would unload libfabric while that thread uses it, so this calls
	 * _Exit().
	 */
	if (end_connect(&client))
		_Exit(EXIT_FAILURE);
	ret = end_measure_all(&client, true);
	conn_disconnect(&client.conn);
	pthread_join(thread, NULL);
	end_close(&client);
	return ret ?: server.status;
}

int main(int argc, char **argv)
{
	static struct options options;
	int ret;

	options_parse(&options, argc, argv);
	if (options.loopback)
		ret = loopback_run(&options);
	else if (options.conn.server)
		ret = client_run(&options);
	else
		ret = server_run(&options);
	if (fflush(stdout) || ferror(stdout)) {
		log_line("could not write the results");
		return EXIT_FAILURE;
	}
	return ret ? EXIT_FAILURE : EXIT_SUCCESS;
}
