#include "tasks/readers/file.h"

#include "tasks/readers/readers.h"
#include "text/format.h"
#include "text/json/sniff.h"

static void reading_done(struct lp_task_reading *reading)
{
    lp_ci_jobs_done(&reading->github);
    lp_ci_jobs_done(&reading->gitlab);
    lp_ci_jobs_done(&reading->buildkite);
    lp_ninja_done(&reading->ninja);
    lp_interner_done(&reading->groups);
    lp_interner_done(&reading->continued);
    lp_interner_done(&reading->ended);
}

/* A file in no format may be one that was cut before the keys that identify it; then that is the
 * error to give. */
static int refuse(struct lp_stream *stream, struct lp_error *err)
{
    struct lp_slice head = lp_slice_trim(lp_stream_peek(stream));
    if (head.size == 0)
        return lp_error_invalid(err, "%s: the file is empty", stream->name);
    if (*head.data == '{' || *head.data == '[') {
        LP_AUTO(lp_pull_done) struct lp_pull pull = lp_pull_start(stream, err);
        pull.shell = true;
        lp_pull_record(&pull);
        lp_pull_skip(&pull);
        if (pull.rc < 0)
            return pull.rc;
    } else if (lp_json_sniff_after_text(head)) {
        return lp_error_invalid(err, "%s:1: " LP_JSON_AFTER_TEXT, stream->name);
    }
    return lp_error_invalid(err,
                            "%s: found no tasks: this is not from Evergreen, GitHub Actions, "
                            "GitLab, Buildkite, Taskcluster, Slurm or ninja, nor WfFormat or SWF, "
                            "nor a table with the columns id, version, pool, scheduled, start, "
                            "finish, depends_on. --column names a table's own columns",
                            stream->name);
}

/* Files whose records have an id, a name or a duration, and would pass for a table of tasks. */
static const char *other_format(struct lp_slice head)
{
    static const struct {
        const char *key, *second_key, *what;
    } formats[] = {
        {"traceId|traceID|trace_id|spanId|spanID|span_id",
         "duration|timestamp|startTime|start_time", "a trace, which `longpole trace` reads"},
        {"ph", "ts", "a trace, which `longpole trace` reads"},
        {"traceEvents|resourceSpans", NULL, "a trace, which `longpole trace` reads"},
        {"data/spans", NULL, "a trace, which `longpole trace` reads"},
        {"info", "children", "a trace, which `longpole trace` reads"},
        {"benchmarks", "context", "from Google Benchmark, which `longpole scale` reads"},
        {"results/times", NULL, "from hyperfine, which `longpole scale` reads"},
        {"fio version", NULL, "from fio, which `longpole report` reads"},
        {"workflow_runs|run_started_at|jobs_url", NULL,
         "a list of GitHub's runs, not of their jobs; fetch actions/runs/RUN/jobs"},
        {"_class|estimatedDuration", "duration|builds",
         "from Jenkins, whose times are milliseconds; make a table of it, or name its fields with "
         "--column and --unit"},
    };
    for (size_t i = 0; i < LP_COUNT(formats); i++)
        if (lp_json_sniff_key(head, formats[i].key) &&
            (!formats[i].second_key || lp_json_sniff_key(head, formats[i].second_key)))
            return formats[i].what;
    return NULL;
}

static int read_stream(struct lp_task_reading *reading, struct lp_stream *stream)
{
    struct lp_slice head = lp_stream_peek(stream);
    if (stream->ended && lp_slice_is(lp_slice_trim(head), "[]")) /* The page after the last. */
        return 0;
    const struct lp_file_format_sample sample = {.name = stream->name, .text = head};
    const struct lp_file_format *format = lp_file_format_sniff(LP_CONTENT_TASKS, &sample);
    const bool named = reading->options->column_count > 0;
    if (named && (!format || !lp_json_sniff(head)))
        format = &lp_task_table_format;
    if (named && format != &lp_task_table_format)
        lp_task_set_note(reading->set, "--column was not used for %s, which is no table.",
                         stream->name);
    const bool may_be_other = !named && (!format || format == &lp_task_table_format) &&
                              !lp_json_sniff_key(head, "depends_on|scheduled|finish");
    const char *other = may_be_other ? other_format(head) : NULL;
    if (other)
        return lp_error_invalid(reading->err, "%s: found no tasks: this is %s", stream->name,
                                other);
    if (!format)
        return refuse(stream, reading->err);
    lp_task_set_add_file(reading->set, stream->name, format->name);
    lp_stream_read_ahead(stream);
    return format->read_tasks(reading, stream);
}

int lp_task_files_read(const char *const *paths, size_t count,
                       const struct lp_task_file_options *options, struct lp_task_set *set,
                       struct lp_error *err)
{
    LP_AUTO(reading_done)
    struct lp_task_reading reading = {.options = options, .set = set, .err = err};
    int rc = 0;
    for (size_t i = 0; rc == 0 && i < count; i++) {
        LP_AUTO(lp_stream_closep) struct lp_stream *stream = NULL;
        rc = lp_stream_open(paths[i], &stream, err);
        if (rc == 0)
            rc = read_stream(&reading, stream);
    }
    if (rc == 0)
        rc = lp_ninja_finish(&reading.ninja, set, err);
    if (rc < 0)
        return rc;
    lp_taskcluster_finish(&reading);
    lp_buildkite_finish(&reading);
    lp_gitlab_finish(&reading);
    return lp_github_finish(&reading);
}
