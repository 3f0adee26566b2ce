#include "tasks/readers/file.h"

#include "tasks/readers/readers.h"
#include "text/format.h"
#include "text/json/sniff.h"

static void reading_done(struct lp_task_reading *reading)
{
    lp_ci_jobs_done(&reading->github);
    lp_ci_jobs_done(&reading->gitlab);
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
                            "%s: found no tasks: this is not from Evergreen, GitHub Actions or "
                            "GitLab, nor WfFormat, nor a table with the columns id, version, pool, "
                            "scheduled, start, finish, depends_on",
                            stream->name);
}

static int read_stream(struct lp_task_reading *reading, struct lp_stream *stream)
{
    struct lp_slice head = lp_stream_peek(stream);
    if (stream->ended && lp_slice_is(lp_slice_trim(head), "[]")) /* The page after the last. */
        return 0;
    const struct lp_file_format_sample sample = {.name = stream->name, .text = head};
    const struct lp_file_format *format = lp_file_format_sniff(LP_CONTENT_TASKS, &sample);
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
    if (rc < 0)
        return rc;
    lp_gitlab_finish(&reading);
    return lp_github_finish(&reading);
}
