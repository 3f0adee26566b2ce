#include "compat/fio/output/fio_json.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "compat/fio/output/entry.h"
#include "compat/fio/output/load.h"
#include "compat/fio/output/metrics.h"
#include "load/file.h"
#include "text/format.h"
#include "text/json/syntax_error.h"
#include "text/lines.h"

/* fio gives the time since it started in whole seconds. */
#define ELAPSED_SLACK_S 1.5
/* A time_based job that ran for less than this share of its runtime was cut short. */
#define WHOLE_RUN 0.9
/* Each is compared with all the others. */
#define ENTRIES_MAX 100000

struct scanner {
    const struct lp_input *input;
    const char *at;
    size_t line;
    size_t documents;
};

static void entries_done(struct lp_fio_report *report)
{
    for (size_t i = 0; i < report->entry_count; i++)
        lp_fio_entry_done(&report->entries[i]);
    free(report->entries);
    free(report->version);
}

void lp_fio_report_done(struct lp_fio_report *report)
{
    entries_done(report);
    *report = (struct lp_fio_report){0};
}

/* The entries of the same job, group and host as one entry. */
struct peers {
    size_t count, later;
    bool continue_it;
};

static struct peers peers_of(const struct lp_fio_report *report, size_t index)
{
    const struct lp_fio_entry *entry = &report->entries[index];
    struct peers peers = {0};
    for (size_t i = 0; i < report->entry_count; i++) {
        const struct lp_fio_entry *other = &report->entries[i];
        if (!other->name || !lp_fio_entry_is_peer(other, entry))
            continue;
        peers.count++;
        peers.later += i > index;
        peers.continue_it |= i > index && lp_fio_entry_continues(other, entry);
    }
    return peers;
}

/* A client's status reports are further entries of the one list, beyond the job's clones. */
static bool has_status_reports(const struct lp_fio_report *report)
{
    for (size_t i = 0; i < report->entry_count; i++) {
        const struct lp_fio_entry *entry = &report->entries[i];
        const struct peers peers = peers_of(report, i);
        if (entry->op_count > 0 && peers.count > entry->clones && peers.continue_it)
            return true;
    }
    return false;
}

static bool is_superseded(const struct lp_fio_report *report, size_t index)
{
    const struct lp_fio_entry *entry = &report->entries[index];
    const struct peers peers = peers_of(report, index);
    return entry->error == 0 && peers.count > entry->clones &&
           (peers.continue_it || (entry->ramps && peers.later >= entry->clones));
}

static void drop_superseded(struct lp_fio_report *report)
{
    for (size_t i = 0; i < report->entry_count; i++)
        if (is_superseded(report, i))
            lp_fio_entry_done(&report->entries[i]);
    size_t kept = 0;
    for (size_t i = 0; i < report->entry_count; i++)
        if (report->entries[i].name)
            report->entries[kept++] = report->entries[i];
    report->superseded += report->entry_count - kept;
    report->entry_count = kept;
}

static void read_document(struct lp_cursor root, struct lp_fio_report *report)
{
    report->version = lp_cursor_copy_or_null(lp_cursor_field(root, "fio version"));
    report->of_clients = lp_cursor_has(lp_cursor_field(root, "client_stats"));
    report->time_s = lp_cursor_double_or_nan(lp_cursor_field(root, "timestamp_ms")) / 1e3;
    if (isnan(report->time_s))
        report->time_s = lp_cursor_double_or_nan(lp_cursor_field(root, "timestamp"));
    report->elapsed_s = NAN;
    struct lp_cursor list = lp_cursor_field(root, report->of_clients ? "client_stats" : "jobs");
    if (lp_cursor_length(list) > ENTRIES_MAX)
        lp_cursor_fail(list, "more entries than the limit, %d", ENTRIES_MAX);
    for (size_t i = 0; i < lp_cursor_length(list); i++) {
        struct lp_cursor at = lp_cursor_item(list, i);
        const char *name = lp_cursor_text(lp_cursor_field(at, "jobname"));
        report->elapsed_s =
            fmax(report->elapsed_s, lp_cursor_double_or_nan(lp_cursor_field(at, "elapsed")));
        if (report->of_clients && strcmp(name, "All clients") == 0)
            report->totals++;
        else
            lp_fio_entry_read(at, json_object_get(root.value, "global options"),
                              LP_APPEND(report->entries, report->entry_count));
    }
    if (report->of_clients && has_status_reports(report))
        drop_superseded(report);
}

static bool is_later_status(const struct lp_fio_report *later, const struct lp_fio_report *earlier)
{
    if (later->entry_count != earlier->entry_count)
        return false;
    double drift_s = later->time_s - later->elapsed_s - (earlier->time_s - earlier->elapsed_s);
    bool same_run = later->elapsed_s > earlier->elapsed_s && fabs(drift_s) < ELAPSED_SLACK_S;
    for (size_t i = 0; i < later->entry_count; i++)
        if (!lp_fio_entry_continues(&later->entries[i], &earlier->entries[i]) &&
            !(same_run && later->entries[i].ramps))
            return false;
    return true;
}

static uint64_t hash_of(const struct lp_fio_report *report)
{
    uint64_t hash = 0;
    for (size_t i = 0; i < report->entry_count; i++)
        hash = lp_fio_entry_hash(&report->entries[i], hash);
    uint64_t time;
    memcpy(&time, &report->time_s, sizeof time);
    return hash ? hash ^ time : 0;
}

static int take_document(json_t *root, bool first, struct lp_fio_report *report,
                         struct lp_error *err)
{
    struct lp_json_reading reading = {.err = err};
    LP_AUTO(lp_fio_report_done) struct lp_fio_report next = {0};
    read_document((struct lp_cursor){.value = root, .reading = &reading}, &next);
    if (reading.rc < 0)
        return reading.rc;
    if (!first && !is_later_status(&next, report))
        return lp_error_invalid(err, "the output of another run starts here; give each run a file");
    next.superseded += report->superseded + report->entry_count;
    next.totals += report->totals;
    next.interrupted = report->interrupted;
    next.notices = report->notices;
    next.opening = report->opening ? report->opening : hash_of(&next);
    entries_done(report);
    *report = LP_MOVE(next);
    return 0;
}

static void advance(struct scanner *scanner, size_t size)
{
    for (; size > 0; size--)
        scanner->line += *scanner->at++ == '\n';
}

static size_t remaining(const struct scanner *scanner)
{
    return scanner->input->size - (size_t)(scanner->at - scanner->input->data);
}

static int explain(struct scanner *scanner, const json_error_t *problem,
                   struct lp_fio_report *report, struct lp_error *err)
{
    const struct lp_slice text = {scanner->at, remaining(scanner)};
    advance(scanner, LP_MIN((size_t)problem->position, remaining(scanner)));
    report->truncated = remaining(scanner) == 0;
    if (report->truncated && scanner->documents > 0)
        return 0;
    int rc = report->truncated ? lp_error_invalid(err, LP_JSON_ENDS_EARLY)
                               : lp_json_explain_error(text, problem, err);
    return lp_error_wrap(err, rc, "%s:%zu", scanner->input->name, scanner->line);
}

static int scan_document(struct scanner *scanner, struct lp_fio_report *report,
                         struct lp_error *err)
{
    json_error_t problem;
    json_auto_t *root =
        json_loadb(scanner->at, remaining(scanner), JSON_DISABLE_EOF_CHECK, &problem);
    if (!root)
        return explain(scanner, &problem, report, err);
    int rc = take_document(root, scanner->documents++ == 0, report, err);
    if (rc < 0)
        return lp_error_wrap(err, rc, "%s:%zu", scanner->input->name, scanner->line);
    advance(scanner, (size_t)problem.position);
    return 0;
}

/* The text may name files and hosts, so none of it is kept. */
static void scan_text(struct scanner *scanner, struct lp_fio_report *report)
{
    struct lp_slice rest = {scanner->at, remaining(scanner)};
    const struct lp_slice line = lp_lines_take(&rest);
    report->interrupted |= lp_slice_contains(line, "terminating on signal");
    report->notices += lp_slice_contains(line, "fio: ") || lp_slice_contains(line, "note: ");
    advance(scanner, (size_t)(rest.data - scanner->at));
}

static bool starts_document(const char *text)
{
    return *text == '{' && strchr("\"", text[1 + strspn(text + 1, " \t\r\n")]);
}

int lp_fio_json_read(const struct lp_input *input, struct lp_fio_report *report,
                     struct lp_error *err)
{
    if (lp_json_check_size(input, err) < 0)
        return -EINVAL;
    struct scanner scanner = {.input = input, .at = input->data, .line = 1};
    while (remaining(&scanner) > 0) {
        advance(&scanner, strspn(scanner.at, " \t"));
        if (!starts_document(scanner.at)) {
            scan_text(&scanner, report);
            continue;
        }
        int rc = scan_document(&scanner, report, err);
        if (rc < 0)
            return rc;
    }
    if (scanner.documents == 0)
        return lp_error_invalid(err, "%s: no line starts fio's JSON", input->name);
    return 0;
}

char *lp_fio_report_fault(const struct lp_fio_report *report)
{
    if (report->interrupted)
        return lp_strdup("fio was ended by a signal");
    if (report->truncated)
        return lp_strdup("the file ends inside a status report, so the one before it is used");
    for (size_t i = 0; i < report->entry_count; i++) {
        const struct lp_fio_entry *entry = &report->entries[i];
        if (entry->error)
            return lp_format("job \"%s\" failed: %s", entry->name, strerror((int)entry->error));
        if (entry->runtime_s > 0 && entry->runtime_s < WHOLE_RUN * entry->asked_s)
            return lp_format("job \"%s\" ran for %g s of %g s", entry->name, entry->runtime_s,
                             entry->asked_s);
        if (entry->left_s > 0)
            return lp_format("the last report is a status report, with %g s still to run",
                             entry->left_s);
    }
    return NULL;
}

static bool sniff(const struct lp_file_format_sample *sample)
{
    return strstr(sample->text.data, "\"fio version\"") || strstr(sample->text.data, "\"jobname\"");
}

static int read_load(const struct lp_load_reading *reading, struct lp_error *err)
{
    return lp_fio_json_load(reading->input, reading->result, reading->account, err);
}

static int read_metrics(const struct lp_metrics_reading *reading, struct lp_error *err)
{
    return lp_fio_json_metrics(reading->input, reading->metrics, reading->account,
                               reading->warnings, err);
}

const struct lp_file_format lp_fio_output_format = {
    .name = "fio",
    .sniff = sniff,
    .read_load = read_load,
    .read_metrics = read_metrics,
};
