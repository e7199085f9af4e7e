/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* fi_msg_bw runs a client, a server, or both in one process. */
#include <errno.h>
#include <netdb.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "cm_data.h"
#include "oob.h"
#include "report.h"
#include "util.h"

struct end {
	const struct options *options;
	struct conn conn;
	struct traffic traffic;
	struct oob oob;
	/* A client with -b or -E has been told this address. */
	struct address server;
	/* A server that runs in its own thread leaves its result here. */
	int status;
};

/* The last reply may need progress, and the peer comes only once it has it. */
static int end_meet_peer(struct end *end)
{
	if (!end->options->oob_sync)
		return 0;
	return traffic_finish_sends(&end->traffic) ?: oob_meet(&end->oob);
}

static int end_measure_all(struct end *end, bool print)
{
	const struct options *options = end->options;
	const struct list *reads = &options->read_counts;
	size_t count = options->sizes.count * reads->count;
	struct result *results = calloc(count, sizeof(*results));
	bool rows = print && !options->json;
	int ret = 0;

	if (!results)
		return checked("calloc", -FI_ENOMEM);
	if (rows)
		report_head(options, &end->conn);
	for (size_t i = 0; i < count && !ret; i++) {
		ret = end_meet_peer(end)
			      ?: traffic_measure(
					 &end->traffic,
					 options->sizes.value[i / reads->count],
					 reads->value[i % reads->count],
					 &results[i]);
		if (!ret && rows)
			report_row(options, &results[i]);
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
	oob_close(&end->oob);
}

static int server_listen(struct end *server)
{
	struct conn_config config = traffic_conn_config(server->options, false);

	return conn_listen(&server->conn, &config);
}

static int client_open(struct end *client, struct conn *local)
{
	struct conn_config config = traffic_conn_config(client->options, true);

	if (client->options->oob_port) {
		int ret =
			oob_ask(&client->oob, client->options, &client->server);

		if (ret)
			return ret;
		if (*client->server.host)
			config.server = client->server.host;
		config.server_port = client->server.port;
	}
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

static int server_announce(struct end *server)
{
	char address[NI_MAXHOST];

	if (server->options->oob_port)
		return oob_serve(&server->oob, server->options, &server->conn);
	conn_format_address(&server->conn, address, sizeof(address));
	log_line("listening on %s", address);
	return 0;
}

static int server_run(const struct options *options)
{
	struct end server = {.options = options};
	int ret = server_listen(&server);

	if (!ret)
		ret = server_announce(&server);
	if (!ret)
		ret = server_serve(&server);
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
	if (CPU_COUNT(&options.cpus) &&
	    sched_setaffinity(0, sizeof(options.cpus), &options.cpus)) {
		log_line("--pin-core: cannot run on those CPUs: %s",
			 fi_strerror(errno));
		return EXIT_FAILURE;
	}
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
