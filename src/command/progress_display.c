#include "command/progress_display.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/sanitize.h"
#include "base/units.h"

/* How often a long step prints a line when the output is not a terminal. */
#define PLAIN_INTERVAL_NS (10 * LP_S)

static char *heading(const struct lp_progress_event *event)
{
    if (event->phase == LP_PHASE_PREPARE)
        return lp_format("%s: %.0f%%", event->subject, event->fraction * 100);
    LP_AUTO(lp_freep) char *total = event->step_count ? lp_format("/%zu", event->step_count) : NULL;
    LP_AUTO(lp_freep)
    char *step = lp_format("step %zu%s%s%s%s", event->step, total ? total : "",
                           *event->subject ? " (" : "", event->subject, *event->subject ? ")" : "");
    double left_s = ceil(lp_seconds(event->left_ns));
    switch (event->phase) {
    case LP_PHASE_WARMUP:
        return lp_format("%s: warming up, %.0f s left", step, left_s);
    case LP_PHASE_MEASURE:
        if (left_s > 30 * 86400) /* Such a duration only stands for "until the limits". */
            return lp_format("%s: running", step);
        return lp_format("%s: %.0f s left", step, left_s);
    case LP_PHASE_DRAIN:
        return lp_format("%s: waiting for the last answers", step);
    default:
        return lp_format("%s: %s", step, event->phase == LP_PHASE_DONE ? "done" : "starting");
    }
}

static char *job_line(const struct lp_progress_job *job, int name_width)
{
    return lp_format("%-*s %s%s%s, p99 %s%s, %" PRIu64 " error%s", name_width, job->name,
                     job->op ? job->op : "", job->op ? " " : "",
                     lp_units_round(job->per_second, LP_UNIT_RATE).text, job->at_least ? ">=" : "",
                     lp_units_round(job->p99_ns, LP_UNIT_DURATION).text, job->errors,
                     job->errors == 1 ? "" : "s");
}

/* Takes the text. */
static void put(FILE *out, const char *before, char *text, int most)
{
    LP_AUTO(lp_freep) char *plain = lp_sanitize_line(text);
    fprintf(out, "%s%.*s", before, most, plain);
    free(text);
}

static void print_line(struct lp_progress_display *display, const struct lp_progress_event *event,
                       FILE *out)
{
    bool is_milestone =
        event->phase == LP_PHASE_DONE || (event->phase == LP_PHASE_PREPARE && event->fraction == 0);
    uint64_t now_ns = lp_now_ns();
    if (event->phase == LP_PHASE_STEP)
        display->printed_ns = now_ns;
    if (!is_milestone && now_ns - display->printed_ns < PLAIN_INTERVAL_NS)
        return;
    display->printed_ns = now_ns;
    put(out, "", heading(event), -1);
    for (size_t i = 0; i < event->job_count; i++)
        put(out, "; ", job_line(&event->jobs[i], 0), -1);
    fputc('\n', out);
}

static void erase(struct lp_progress_display *display, FILE *out)
{
    if (display->lines_drawn > 0)
        fprintf(out, "\r\033[%dA\033[J", display->lines_drawn);
    display->lines_drawn = 0;
}

/* Takes the text. */
static char *with_bar(char *text, double fraction)
{
    static const char full[] = "########################";
    int width = (int)strlen(full);
    char *line = lp_format("[%-*.*s] %s", width, (int)(fraction * width), full, text);
    free(text);
    return line;
}

/* A line that wrapped, or scrolled away, could not be erased. */
static void redraw(struct lp_progress_display *display, const struct lp_progress_event *event,
                   FILE *out)
{
    struct winsize size = {0};
    ioctl(STDERR_FILENO, TIOCGWINSZ, &size);
    int columns = size.ws_col > 4 ? size.ws_col - 1 : 79;
    size_t jobs = LP_MIN(event->job_count, size.ws_row > 2 ? size.ws_row - 2U : 22U);
    size_t name_width = 0;
    for (size_t i = 0; i < jobs; i++)
        name_width = LP_MAX(name_width, strlen(event->jobs[i].name));

    erase(display, out);
    char *line = heading(event);
    put(out, "", event->phase == LP_PHASE_PREPARE ? with_bar(line, event->fraction) : line,
        columns);
    for (size_t i = 0; i < jobs; i++)
        put(out, "\n  ", job_line(&event->jobs[i], (int)name_width + 1), columns - 2);
    fputc('\n', out);
    display->lines_drawn = 1 + (int)jobs;
}

static void show(struct lp_progress *progress, const struct lp_progress_event *event)
{
    struct lp_progress_display *display =
        LP_CONTAINER(progress, struct lp_progress_display, progress);
    /* One write, so that the screen does not flicker. */
    LP_AUTO(lp_freep) char *text = NULL;
    size_t size = 0;
    FILE *out = lp_memory_stream(&text, &size);
    if (display->is_terminal)
        redraw(display, event, out);
    else
        print_line(display, event, out);
    fclose(out);
    fputs(text, stderr);
}

void lp_progress_display_init(struct lp_progress_display *display)
{
    const char *terminal = getenv("TERM");
    *display = (struct lp_progress_display){
        .progress = {show},
        .is_terminal = isatty(STDERR_FILENO) && !(terminal && strcmp(terminal, "dumb") == 0),
    };
}

void lp_progress_display_done(struct lp_progress_display *display)
{
    erase(display, stderr);
}
