/* For a CI system's list of tests: a suite for each view, and a case for each of its checks. */
#include <string.h>

#include "report/report.h"

static const char *const elements[] = {
    [LP_CHECK_FAILED] = "failure",
    [LP_CHECK_UNDECIDED] = "error",
    [LP_CHECK_SKIPPED] = "skipped",
};

static void write_between(FILE *out, const char *open, const char *text, const char *close)
{
    fputs(open, out);
    for (; text && *text; text++) {
        /* U+FFFE and U+FFFF are UTF-8, yet no XML parser takes them. */
        if (strncmp(text, "\xef\xbf\xbe", 3) == 0 || strncmp(text, "\xef\xbf\xbf", 3) == 0) {
            fputc('?', out);
            text += 2;
        } else if (strchr("&<>\"", *text)) {
            fprintf(out, "&#%d;", *text);
        } else {
            fputc(*text, out);
        }
    }
    fputs(close, out);
}

/* Jenkins's schema allows the number skipped on a suite, but not on the root. */
static void write_counts(FILE *out, const struct lp_view *views, size_t count, bool of_suite)
{
    size_t tests = 0;
    size_t outcomes[LP_COUNT(elements)] = {0};
    for (size_t i = 0; i < count; i++) {
        tests += views[i].check_count;
        for (size_t j = 0; j < views[i].check_count; j++)
            outcomes[views[i].checks[j].outcome]++;
    }
    fprintf(out, " tests=\"%zu\" failures=\"%zu\" errors=\"%zu\"", tests, outcomes[LP_CHECK_FAILED],
            outcomes[LP_CHECK_UNDECIDED]);
    if (of_suite)
        fprintf(out, " skipped=\"%zu\"", outcomes[LP_CHECK_SKIPPED]);
    fputs(">\n", out);
}

static void write_case(FILE *out, const struct lp_check *check)
{
    write_between(out, "    <testcase classname=\"", check->group, "\"");
    write_between(out, " name=\"", check->name, "\">");
    if (check->outcome == LP_CHECK_PASSED) {
        write_between(out, "<system-out>", check->detail, "</system-out>");
    } else {
        fprintf(out, "<%s", elements[check->outcome]);
        write_between(out, " message=\"", check->detail, "\">");
        write_between(out, "", check->detail, "");
        fprintf(out, "</%s>", elements[check->outcome]);
    }
    fputs("</testcase>\n", out);
}

static void write_suite(FILE *out, const struct lp_view *view)
{
    write_between(out, "  <testsuite name=\"", view->label, view->label ? ": " : "");
    write_between(out, "", view->title, "\"");
    write_counts(out, view, 1, true);
    for (size_t i = 0; i < view->check_count; i++)
        write_case(out, &view->checks[i]);
    fputs("    <system-out>", out);
    for (size_t i = 0; i < view->finding_count; i++)
        write_between(out, "", view->findings[i].text, "\n");
    for (size_t i = 0; i < view->warnings.count; i++)
        write_between(out, "warning: ", view->warnings.items[i], "\n");
    fputs("</system-out>\n  </testsuite>\n", out);
}

static void write_junit(FILE *out, const struct lp_view *views, size_t count, bool details)
{
    (void)details;
    fputs("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites name=\"longpole\"", out);
    write_counts(out, views, count, false);
    for (size_t i = 0; i < count; i++)
        write_suite(out, &views[i]);
    fputs("</testsuites>\n", out);
}

const struct lp_renderer lp_renderer_junit = {.name = "junit",
                                              .ending = "xml",
                                              .omits = {.charts = true, .records = true},
                                              .write = write_junit};
