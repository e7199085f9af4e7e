/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Parses and checks the command line. */
#include "config.h"

#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>

#include "options.h"
#include "refused.h"

#define DEFAULT_PORT "47592"
#define DEFAULT_OOB_PORT "3000"
#define DEFAULT_SIZES "8,64,256,1k,4k,64k,1m"
#define DEFAULT_WINDOW 64
#define DEFAULT_WARMUP 10
#define DEFAULT_TIMEOUT 60

#define MAX_WINDOW 65536
#define MAX_ITERATIONS 1000000000
#define MAX_TIMEOUT 86400

/* These have no short form, as libfabric's fi_msg_bw uses most letters. */
enum {
	OPT_READ_COUNT = 256,
	OPT_MORE,
	OPT_LATENCY,
	OPT_LOOPBACK,
	OPT_THREADING,
	OPT_TIMEOUT,
	OPT_JSON,
	OPT_PIN_CORE,
	OPT_VERSION,
};

static const char short_options[] =
	"p:f:d:e:F:s:B:P:E::b::S:I:w:W:vj:c:t:lmh" REFUSED_LETTERS;

static const struct option long_options[] = {
	{"provider", required_argument, NULL, 'p'},
	{"fabric", required_argument, NULL, 'f'},
	{"domain", required_argument, NULL, 'd'},
	{"endpoint", required_argument, NULL, 'e'},
	{"address-format", required_argument, NULL, 'F'},
	{"source", required_argument, NULL, 's'},
	{"source-port", required_argument, NULL, 'B'},
	{"server-port", required_argument, NULL, 'P'},
	{"oob", optional_argument, NULL, 'E'},
	{"oob-sync", optional_argument, NULL, 'b'},
	{"loopback", no_argument, NULL, OPT_LOOPBACK},
	{"threading", required_argument, NULL, OPT_THREADING},
	{"timeout", required_argument, NULL, OPT_TIMEOUT},
	{"size", required_argument, NULL, 'S'},
	{"iterations", required_argument, NULL, 'I'},
	{"warmup", required_argument, NULL, 'w'},
	{"window", required_argument, NULL, 'W'},
	{"read-count", required_argument, NULL, OPT_READ_COUNT},
	{"latency", no_argument, NULL, OPT_LATENCY},
	{"verify", no_argument, NULL, 'v'},
	{"more", no_argument, NULL, OPT_MORE},
	{"inject", required_argument, NULL, 'j'},
	{"completion", required_argument, NULL, 'c'},
	{"completion-type", required_argument, NULL, 't'},
	{"align", no_argument, NULL, 'l'},
	{"pin-core", required_argument, NULL, OPT_PIN_CORE},
	{"json", no_argument, NULL, OPT_JSON},
	{"yaml", no_argument, NULL, 'm'},
	{"help", no_argument, NULL, 'h'},
	{"version", no_argument, NULL, OPT_VERSION},
	{"use-fi-more", no_argument, NULL, OPT_MORE},
	/*
	 * Scripts may have these abbreviations, which other options now share.
	 */
	{"i", required_argument, NULL, 'I'},
	{"p", required_argument, NULL, 'p'},
	{0},
};

/* clang-format off */
static const char usage[] =
"usage: fi_msg_bw [OPTION...]              wait for a client\n"
"       fi_msg_bw [OPTION...] SERVER       send to a server\n"
"       fi_msg_bw [OPTION...] --loopback   run both ends in this process\n"
"\n"
"Measures message rate, bandwidth or latency on a connected endpoint.\n"
"\n"
"The connection:\n"
"  -p, --provider NAME     such as verbs, \"verbs;ofi_sl\" or tcp\n"
"  -f, --fabric NAME       as fi_info prints it\n"
"  -d, --domain NAME       such as mlx5_0\n"
"  -e, --endpoint msg      the only type\n"
"  -F, --address-format F  fi_sockaddr, or that with _in, _in6 or _ib\n"
"  -s, --source ADDRESS    the address of this end\n"
"  -B, --source-port PORT  the port of this end (server: " DEFAULT_PORT "; 0 for any)\n"
"  -P, --server-port PORT  the port that a client connects to (" DEFAULT_PORT ")\n"
"  -E, --oob[=PORT]        get the server's address over a TCP socket (" DEFAULT_OOB_PORT ")\n"
"  -b, --oob-sync[=PORT]   as -E, and meet there before each result\n"
"      --loopback          run both ends, in two threads\n"
"      --threading LEVEL   domain (the default), completion or safe\n"
"      --timeout SECONDS   the longest wait for the peer (60; 0 for no limit)\n"
"\n"
"The test, which must be the same at both ends:\n"
"  -S, --size SIZES        bytes: a list such as 8,4k,1m, r:FIRST,STEP,LAST or all\n"
"  -I, --iterations N      messages for each result (100 to 10000, by size)\n"
"  -w, --warmup N          messages before each result is timed (10)\n"
"  -W, --window N          messages sent before waiting for the server (64)\n"
"      --read-count LIST   completions that a read asks for (1 and the window)\n"
"      --latency           send one message at a time, and have it returned\n"
"  -v, --verify            check every byte received\n"
"\n"
"This end only:\n"
"      --more              chain the posts of a window with FI_MORE\n"
"  -j, --inject SIZE       send messages up to this size with fi_inject\n"
"  -c, --completion HOW    wait by spin (the default), sread or fd\n"
"  -t, --completion-type queue   the only type\n"
"  -l, --align             start the buffers on a page, as they always do\n"
"      --pin-core CPUS     run on these CPUs, such as 0,2-4\n"
"      --json              print JSON in place of the table\n"
"  -m, --yaml              print fabtests' YAML in place of the table\n"
"  -h, --help              print this text\n"
"      --version           print the version\n";
/* clang-format on */

static const struct keyword threading_levels[] = {
	{"domain", FI_THREAD_DOMAIN},
	{"completion", FI_THREAD_COMPLETION},
	{"safe", FI_THREAD_SAFE},
	{0},
};

static const struct keyword address_formats[] = {
	{"fi_sockaddr", FI_SOCKADDR},
	{"fi_sockaddr_in", FI_SOCKADDR_IN},
	{"fi_sockaddr_in6", FI_SOCKADDR_IN6},
	{"fi_sockaddr_ib", FI_SOCKADDR_IB},
	{"fi_format_unspec", FI_FORMAT_UNSPEC},
	{0},
};

static const struct keyword completion_methods[] = {
	{"spin", FI_WAIT_NONE},
	{"sread", FI_WAIT_UNSPEC},
	{"fd", FI_WAIT_FD},
	{0},
};

static const struct keyword endpoint_types[] = {{"msg", 0}, {0}};
static const struct keyword completion_types[] = {{"queue", 0}, {0}};

/* fabtests writes -b=PORT, and getopt() leaves the sign in the value. */
static const char *oob_port_parse(const char *flag, const char *text)
{
	if (!text)
		return DEFAULT_OOB_PORT;
	return port_parse(flag, text + (*text == '='), 0);
}

static void options_apply(struct options *options, int key, const char *text)
{
	struct conn_config *conn = &options->conn;

	refused_check(key, text);
	switch (key) {
	case 'p':
		conn->provider = name_parse("-p", text);
		break;
	case 'f':
		conn->fabric = name_parse("-f", text);
		break;
	case 'd':
		conn->domain = name_parse("-d", text);
		break;
	case 'e':
		keyword_parse("-e", text, endpoint_types);
		break;
	case 'F':
		conn->address_format =
			keyword_parse("-F", text, address_formats);
		break;
	case 's':
		conn->source = name_parse("-s", text);
		break;
	case 'B':
		conn->source_port = port_parse("-B", text, 0);
		break;
	case 'P':
		conn->server_port = port_parse("-P", text, 1);
		break;
	case 'E':
		options->oob_port = oob_port_parse("-E", text);
		break;
	case 'b':
		options->oob_port = oob_port_parse("-b", text);
		options->oob_sync = true;
		break;
	case OPT_LOOPBACK:
		options->loopback = true;
		break;
	case OPT_THREADING:
		conn->threading =
			keyword_parse("--threading", text, threading_levels);
		break;
	case OPT_TIMEOUT:
		conn->timeout = number_parse("--timeout", text, 0, MAX_TIMEOUT);
		break;
	case 'S':
		sizes_parse(text, &options->sizes);
		break;
	case 'I':
		options->iterations =
			number_parse("-I", text, 1, MAX_ITERATIONS);
		break;
	case 'w':
		options->warmup = number_parse("-w", text, 0, MAX_ITERATIONS);
		break;
	case 'W':
		options->window = number_parse("-W", text, 1, MAX_WINDOW);
		break;
	case OPT_READ_COUNT:
		if (!list_scan(text, 1, MAX_WINDOW, &options->read_counts))
			usage_fail_value("--read-count", text,
					 "a list of numbers from 1 to 65536");
		break;
	case OPT_LATENCY:
		options->latency = true;
		break;
	case 'v':
		options->verify = true;
		break;
	case OPT_MORE:
		options->more = true;
		break;
	case 'j':
		conn->inject_size = number_parse("-j", text, 0, GIB);
		break;
	case 'c':
		conn->wait_obj = keyword_parse("-c", text, completion_methods);
		break;
	case 't':
		keyword_parse("-t", text, completion_types);
		break;
	case 'l':
		break;
	case OPT_PIN_CORE:
		cpus_parse("--pin-core", text, &options->cpus);
		break;
	case 'm':
		options->yaml = true;
		break;
	case OPT_JSON:
		options->json = true;
		break;
	case 'h':
		fputs(usage, stdout);
		exit(EXIT_SUCCESS);
	case OPT_VERSION:
		puts("fi_msg_bw (" PACKAGE_NAME ") " PACKAGE_VERSION);
		exit(EXIT_SUCCESS);
	default:
		/* getopt_long() has named the option. */
		usage_fail(NULL);
	}
}

static void options_check_conflicts(const struct options *options)
{
	if (options->loopback && options->conn.server)
		usage_fail("--loopback takes no server address");
	if (options->conn.server_port && !options->conn.server)
		usage_fail("-P is for a client; a server's own port is -B");
	if (options->oob_port && options->loopback)
		usage_fail("--loopback needs no socket of -b or -E");
	if (options->oob_port && options->conn.server_port)
		usage_fail(
			"-P: with -b or -E, the server says which port it has");
	if (options->yaml && options->json)
		usage_fail("-m and --json are two formats: choose one");
	if (options->latency && options->window > 1)
		usage_fail("-W: --latency sends one message at a time");
	if (options->latency && options->more)
		usage_fail("--more: --latency sends one message at a time");
}

static void options_fill_defaults(struct options *options)
{
	struct conn_config *conn = &options->conn;
	struct list *counts = &options->read_counts;

	if (conn->server && !conn->server_port)
		conn->server_port = DEFAULT_PORT;
	if (!conn->server && !conn->source_port && !options->loopback &&
	    !options->oob_port)
		conn->source_port = DEFAULT_PORT;
	if (!options->sizes.count)
		sizes_parse(DEFAULT_SIZES, &options->sizes);
	if (!options->window)
		options->window = options->latency ? 1 : DEFAULT_WINDOW;
	if (!counts->count) {
		counts->value[counts->count++] = 1;
		if (options->window > 1)
			counts->value[counts->count++] = options->window;
	}
}

void options_parse(struct options *options, int argc, char **argv)
{
	int key;

	*options = (struct options){
		.conn.threading = FI_THREAD_DOMAIN,
		.conn.timeout = DEFAULT_TIMEOUT,
		.warmup = DEFAULT_WARMUP,
		.arguments = argv,
	};
	while ((key = getopt_long(argc, argv, short_options, long_options,
				  NULL)) != -1)
		options_apply(options, key, optarg);
	if (optind < argc)
		options->conn.server = name_parse("SERVER", argv[optind++]);
	if (optind < argc)
		usage_fail("there can be only one server address");
	options_check_conflicts(options);
	options_fill_defaults(options);
}

size_t options_iterations(const struct options *options, size_t size)
{
	if (options->iterations)
		return options->iterations;
	if (size >= MIB)
		return 100;
	return size >= 64 * KIB ? 1000 : 10000;
}

const char *options_threading_name(enum fi_threading threading)
{
	return keyword_name(threading_levels, threading);
}

const char *options_completion_name(enum fi_wait_obj wait_obj)
{
	return keyword_name(completion_methods, wait_obj);
}
