/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Reads the options, and prints one survey or keeps a terminal up to date. */
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "common/text.h"
#include "survey.h"
#include "top.h"

#define INTERVAL_MAX 3600

/* A frame is drawn over the last one, and the terminal cuts long lines off. */
#define FRAME_START "\033[H\033[?7l"
#define LINE_START "\033[K"
#define FRAME_END "\033[J\033[?7h"

enum flag {
	FLAG_FORMAT,
	FLAG_ONCE,
	FLAG_INTERVAL,
	FLAG_EXEMPT,
};

enum format {
	FORMAT_TABLE,
	FORMAT_JSON,
	FORMAT_PROMETHEUS,
};

struct view {
	struct top_scope scope;
	enum format format;
	int interval; /* seconds */
	bool is_live, color;
};

static bool view_set_format(struct view *view, const char *text)
{
	if (!text || !strcasecmp(text, "table") || !strcasecmp(text, "text"))
		view->format = FORMAT_TABLE;
	else if (!strcasecmp(text, "json"))
		view->format = FORMAT_JSON;
	else if (!strcasecmp(text, "prometheus"))
		view->format = FORMAT_PROMETHEUS;
	else
		return cli_refuse_value("format", text,
					"table, json or prometheus");
	return true;
}

static bool view_set_interval(struct view *view, const char *text)
{
	view->interval = 1;
	return !text || cli_parse_number(text, INTERVAL_MAX, &view->interval) ||
	       cli_refuse_value("interval", text,
				"a number of seconds from 1 to 3600");
}

static bool view_init(struct view *view, const struct cli_options *options,
		      pid_t *pids)
{
	const char *term = getenv("TERM");

	if (!view_set_format(view, options->own[FLAG_FORMAT]) ||
	    !view_set_interval(view, options->own[FLAG_INTERVAL]))
		return false;
	for (int i = 0; i < options->operand_count; i++) {
		if (!cli_parse_number(options->operands[i], INT_MAX,
				      &pids[i])) {
			cli_warn("\"%s\" is not a pid", options->operands[i]);
			return false;
		}
	}
	view->scope = (struct top_scope){pids, options->operand_count,
					 options->own[FLAG_EXEMPT]};
	view->color = options->color;
	view->is_live = view->format == FORMAT_TABLE &&
			!options->own[FLAG_ONCE] && isatty(STDOUT_FILENO) &&
			!(term && !strcmp(term, "dumb"));
	return true;
}

static size_t text_count_lines(const char *text)
{
	size_t count = 0;

	for (; *text; text++)
		count += *text == '\n';
	return count;
}

/* The last row stays empty, as a line break there would scroll the screen. */
static void frame_draw(char *text)
{
	size_t lines = text_count_lines(text), shown = lines;
	struct winsize size;

	if (!ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) && size.ws_row > 2 &&
	    lines >= size.ws_row)
		shown = size.ws_row - 2;
	fputs(FRAME_START, stdout);
	for (size_t i = 0; i < shown; i++)
		printf(LINE_START "%s\n", strsep(&text, "\n"));
	if (shown < lines)
		printf(LINE_START "%zu more lines; --once prints them all.\n",
		       lines - shown);
	fputs(FRAME_END, stdout);
}

static bool view_draw(const struct view *view, const struct top_survey *survey)
{
	char *text = NULL;
	size_t size;
	FILE *frame = open_memstream(&text, &size);
	bool is_whole;

	if (!frame)
		return false;
	top_print_table(frame, survey, view->color);
	is_whole = !fclose(frame) && text;
	if (is_whole)
		frame_draw(text);
	free(text);
	return is_whole;
}

/* Returns false if memory ran out. */
static bool view_print(const struct view *view, const struct top_survey *survey)
{
	if (view->is_live)
		return view_draw(view, survey);
	if (view->format == FORMAT_JSON)
		return top_print_json(survey);
	if (view->format == FORMAT_PROMETHEUS)
		top_print_prometheus(survey);
	else
		top_print_table(stdout, survey, view->color);
	return true;
}

/* A health check acts on CLI_PROBLEM, so that must mean one thing only. */
static enum cli_status view_show(const struct view *view,
				 struct top_survey *last)
{
	struct top_survey survey = {0};
	bool has_memory = top_survey_take(&survey, &view->scope, last) &&
			  view_print(view, &survey);

	top_survey_free(last);
	*last = survey;
	if (!has_memory) {
		cli_out_of_memory();
		return CLI_INCOMPLETE;
	}
	if (top_survey_count_round(last))
		return CLI_PROBLEM;
	return top_survey_is_complete(last) ? CLI_OK : CLI_INCOMPLETE;
}

static enum cli_status view_run(const struct view *view)
{
	struct top_survey last = {0};
	enum cli_status status;

	/* With a whole frame in one write, Ctrl-C leaves the terminal sound. */
	if (view->is_live) {
		static char buffer[1 << 16];

		setvbuf(stdout, buffer, _IOFBF, sizeof(buffer));
	} else if (view->format != FORMAT_PROMETHEUS &&
		   top_survey_figures(&last, &view->scope) && last.processes) {
		sleep(view->interval);
	}
	status = view_show(view, &last);
	while (view->is_live && !fflush(stdout)) {
		sleep(view->interval);
		status = view_show(view, &last);
	}
	top_survey_free(&last);
	return status;
}

static enum cli_status top_run(const struct cli_options *options)
{
	pid_t *pids = calloc(options->operand_count + 1, sizeof(*pids));
	enum cli_status status = CLI_USAGE;
	struct view view;

	if (!pids) {
		cli_out_of_memory();
		return CLI_INCOMPLETE;
	}
	if (view_init(&view, options, pids))
		status = view_run(&view);
	free(pids);
	return status;
}

const struct cli_command cli_top_command = {
	.name = "top",
	.operands = "[PID...]",
	.summary = "Show who holds QPs here, and what goes round ofi_sl",
	.keys = "c",
	.is_health_check = true,
	.own =
		{
			[FLAG_FORMAT] = {"format", " FORMAT",
					 "table, json or prometheus"},
			[FLAG_ONCE] =
				{"once", NULL,
				 "print the table once, also on a terminal"},
			[FLAG_INTERVAL] = {"interval", " SECONDS",
					   "the time for a rate (default: 1)"},
			[FLAG_EXEMPT] = {"exempt", " NAMES",
					 "programs that may go round ofi_sl, "
					 "with commas"},
		},
	.run = top_run,
};
