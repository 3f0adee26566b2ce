/* The jobs of GitHub Actions: pages of the REST API, `gh run view --json`, and webhooks. */
#include "tasks/readers/readers.h"
#include "tasks/readers/status_words.h"
#include "text/format.h"
#include "text/json/sniff.h"
#include "text/number.h"

enum slot {
    ID,
    NAME,
    RUN,
    ATTEMPT,
    WORKFLOW,
    RUNNER,
    STATUS,
    CONCLUSION,
    CREATED,
    STARTED,
    COMPLETED,
    JOBS = LP_PICK_SLOTS,
    LABELS,
    STEPS,
};

static const struct lp_pick picks[] = {
    {"jobs", JOBS},
    {"workflow_job", JOBS},
    {"id", ID},
    {"databaseId", ID},
    {"name", NAME},
    {"run_id", RUN},
    {"run_attempt", ATTEMPT},
    {"workflow_name", WORKFLOW},
    {"runner_name", RUNNER},
    {"status", STATUS},
    {"conclusion", CONCLUSION},
    {"created_at", CREATED},
    {"started_at", STARTED},
    {"startedAt", STARTED},
    {"completed_at", COMPLETED},
    {"completedAt", COMPLETED},
    {"labels", LABELS},
    {"steps", STEPS},
    {0},
};

/* What a job's lists held. */
struct lists {
    uint32_t pool;
    bool has_labels_list, has_steps_list, has_steps;
};

static bool sniff(const struct lp_file_format_sample *sample)
{
    const struct lp_slice head = sample->text;
    return lp_json_sniff_key(head, "jobs|workflow_job/run_id|completed_at|completedAt") ||
           (lp_json_sniff_key(head, "total_count") && lp_json_sniff_key(head, "jobs")) ||
           (lp_json_sniff_key(head, "run_id") && lp_json_sniff_key(head, "labels|steps|run_url"));
}

static void judge(struct lp_ci_job *job, const struct lp_picked *fields, struct lists lists)
{
    bool had_runner = lists.has_steps || job->host != 0;
    if (lp_picked_is(fields, CONCLUSION, "skipped"))
        job->left_out = "skipped";
    /* Test reporters publish their results as rows among the jobs. */
    else if (lists.has_labels_list && lists.pool == 0 && !had_runner &&
             job->start_ns == job->finish_ns)
        job->left_out = "not_a_job";
    /* A job that no runner ever took is given a start all the same. */
    else if (lp_picked_is(fields, CONCLUSION, "cancelled") && !had_runner &&
             (lists.has_steps_list || job->start_ns == job->created_ns))
        job->start_ns = LP_TASK_NO_TIME;
}

static void add_job(struct lp_ci_jobs *jobs, struct lp_extractor *picker,
                    const struct lp_picked *fields, struct lists lists, uint64_t line)
{
    struct lp_ci_job *job = lp_ci_jobs_add(jobs, fields, picker->pull.stream->name, line);
    lp_number_parse_integer(lp_picked_text(fields, ID), &job->number);
    job->name = lp_ci_jobs_keep(jobs, fields->slots[fields->slots[NAME].size ? NAME : ID]);
    job->run = lp_ci_jobs_keep(jobs, fields->slots[RUN]);
    job->part = lp_ci_jobs_keep(jobs, fields->slots[WORKFLOW]);
    job->host = lp_ci_jobs_keep(jobs, fields->slots[RUNNER]);
    job->status =
        lp_ci_jobs_keep(jobs, fields->slots[fields->slots[CONCLUSION].size ? CONCLUSION : STATUS]);
    job->pool = lists.pool;
    int32_t attempt = 1;
    lp_picked_int32(fields, ATTEMPT, &attempt);
    job->attempt = (uint32_t)LP_MAX(attempt, 1) - 1;
    job->created_ns = lp_extractor_time(picker, fields->slots[CREATED], &job->left_out);
    job->start_ns = lp_extractor_time(picker, fields->slots[STARTED], &job->left_out);
    job->finish_ns = lp_extractor_time(picker, fields->slots[COMPLETED], &job->left_out);
    job->flags = lp_task_status_flags(lp_picked_text(fields, CONCLUSION));
    job->flags |= fields->slots[CREATED].size == 0 ? LP_TASK_UNQUEUED : 0;
    judge(job, fields, lists);
}

/* A job, or a list or an object that holds jobs. */
static void read_value(struct lp_task_reading *reading, struct lp_extractor *picker)
{
    struct lp_pull *pull = &picker->pull;
    uint64_t line = lp_pull_line(pull);
    if (lp_pull_peek(pull) == LP_PULL_ARRAY) {
        for (lp_pull_array(pull); lp_pull_item(pull);)
            read_value(reading, picker);
        return;
    }
    if (!lp_pull_object(pull)) {
        lp_task_set_leave_out(reading->set, "not_an_object", pull->stream->name, line);
        return;
    }
    struct lp_picked fields = {0};
    struct lists lists = {0};
    size_t first = reading->github.count;
    bool holds_jobs = false;
    for (int slot; (slot = lp_extractor_next(picker, &fields)) != LP_PICK_END;) {
        holds_jobs |= slot == JOBS;
        lists.has_labels_list |= slot == LABELS;
        lists.has_steps_list |= slot == STEPS;
        if (slot == JOBS)
            read_value(reading, picker);
        else if (slot == LABELS)
            lists.pool = lp_ci_jobs_read_pool(&reading->github, pull, true);
        else if (lp_pull_array(pull) && (lists.has_steps = lp_pull_item(pull)))
            lp_pull_leave(pull);
    }
    if (holds_jobs)
        lp_ci_jobs_adopt(&reading->github, first, fields.slots[ID]);
    else
        add_job(&reading->github, picker, &fields, lists, line);
}

static int read_tasks_file(struct lp_task_reading *reading, struct lp_stream *stream)
{
    LP_AUTO(lp_extractor_done)
    struct lp_extractor picker =
        lp_extractor_start(picks, reading->set, reading->options->spelling, stream, reading->err);
    size_t first = reading->github.count;
    while (lp_pull_record(&picker.pull)) {
        read_value(reading, &picker);
        lp_extractor_forget(&picker);
    }
    lp_ci_jobs_adopt(&reading->github, first, lp_slice_of(stream->name));
    return picker.pull.rc;
}

const struct lp_file_format lp_github_actions_format = {
    .name = "github-actions",
    .sniff = sniff,
    .read_tasks = read_tasks_file,
};
