/* The jobs of GitLab CI: pages of the REST API, GraphQL's answers, and pipeline webhooks. */
#include "tasks/readers/readers.h"
#include "tasks/readers/status_words.h"
#include "text/format.h"
#include "text/json/sniff.h"
#include "text/number.h"

enum slot {
    ID,
    NAME,
    STAGE,
    STATUS,
    PIPELINE,
    SOURCE,
    REF,
    CREATED,
    STARTED,
    FINISHED,
    QUEUED_AT,
    QUEUED_FOR,
    RUNNER,
    RUNNER_SHARED,
    DOWNSTREAM,
    SCHEDULING,
    JOBS = LP_PICK_SLOTS,
    CONNECTION, /* One of GraphQL's wrappers of a list. */
    OWNER,      /* Holds jobs; but inside a job, it only describes it. */
    TAGS,
    NEEDS,
};

static const struct lp_pick rest_picks[] = {
    {"id", ID},
    {"name", NAME},
    {"stage", STAGE},
    {"status", STATUS},
    {"runner.description", RUNNER},
    {"needs", NEEDS},
    {"builds", JOBS},
    {"jobs", JOBS},
    {"object_attributes.id", ID},
    {"pipeline.id", PIPELINE},
    {"pipeline_id", PIPELINE},
    {"pipeline.source", SOURCE},
    {"ref", REF},
    {"created_at", CREATED},
    {"started_at", STARTED},
    {"finished_at", FINISHED},
    {"queued_at", QUEUED_AT},
    {"queued_duration", QUEUED_FOR},
    {"runner.is_shared", RUNNER_SHARED},
    {"downstream_pipeline.id", DOWNSTREAM},
    {"tag_list", TAGS},
    {0},
};

static const struct lp_pick graphql_picks[] = {
    {"id", ID},
    {"name", NAME},
    {"stage.name", STAGE},
    {"status", STATUS},
    {"runner.description", RUNNER},
    {"needs", NEEDS},
    {"data", OWNER},
    {"project", OWNER},
    {"pipelines", OWNER},
    {"pipeline", OWNER},
    {"jobs", JOBS},
    {"nodes", CONNECTION},
    {"edges", CONNECTION},
    {"node", CONNECTION},
    {"iid", PIPELINE},
    {"refName", REF},
    {"createdAt", CREATED},
    {"startedAt", STARTED},
    {"finishedAt", FINISHED},
    {"queuedAt", QUEUED_AT},
    {"queuedDuration", QUEUED_FOR},
    {"schedulingType", SCHEDULING},
    {"downstreamPipeline.id", DOWNSTREAM},
    {"tags", TAGS},
    {0},
};

static bool is_graphql(struct lp_slice head)
{
    return lp_json_sniff_key(head, "data/project/pipeline|pipelines");
}

static bool sniff(const struct lp_file_format_sample *sample)
{
    const struct lp_slice head = sample->text;
    return is_graphql(head) || lp_json_sniff_key(head, "builds|jobs/stage") ||
           (lp_json_sniff_key(head, "stage") && lp_json_sniff_key(head, "created_at") &&
            !lp_json_sniff_key(head, "pool|depends_on"));
}

/* GraphQL writes "gid://gitlab/Ci::Build/17". */
static struct lp_slice plain_id(struct lp_slice id)
{
    const char *slash = memrchr(id.data, '/', id.size);
    return slash ? lp_slice_after(id, (size_t)(slash + 1 - id.data)) : id;
}

/* Every name in there, whether as ["a"], [{"job": "a"}] or {"nodes": [{"name": "a"}]}. */
static void read_needs(struct lp_ci_jobs *jobs, struct lp_pull *pull)
{
    struct lp_slice text;
    enum lp_pull_kind kind = lp_pull_peek(pull);
    if (kind == LP_PULL_ARRAY) {
        for (lp_pull_array(pull); lp_pull_item(pull);)
            read_needs(jobs, pull);
    } else if (kind == LP_PULL_OBJECT) {
        for (lp_pull_object(pull); lp_pull_key(pull, &text);)
            if (lp_slice_is(text, "name") || lp_slice_is(text, "job") ||
                lp_slice_is(text, "nodes") || lp_slice_is(text, "edges") ||
                lp_slice_is(text, "node"))
                read_needs(jobs, pull);
    } else if (lp_pull_text(pull, &text)) {
        *LP_APPEND(jobs->needs, jobs->need_count) = lp_ci_jobs_keep(jobs, text);
    }
}

static struct lp_slice untagged_pool(const struct lp_picked *fields)
{
    if (fields->slots[DOWNSTREAM].size > 0)
        return lp_slice_of("trigger");
    if (lp_picked_is(fields, RUNNER_SHARED, "true"))
        return lp_slice_of("shared");
    return fields->slots[RUNNER].size > 0 ? fields->slots[RUNNER] : lp_slice_of("untagged");
}

static unsigned flags_of(const struct lp_picked *fields)
{
    unsigned flags = lp_task_requester_flags(lp_picked_text(fields, SOURCE));
    if (lp_slice_starts(lp_picked_text(fields, REF), "refs/merge-requests/"))
        flags = LP_TASK_PATCH;
    if (flags == 0 && (lp_picked_is(fields, REF, "main") || lp_picked_is(fields, REF, "master")))
        flags = LP_TASK_MAINLINE;
    return flags | lp_task_status_flags(lp_picked_text(fields, STATUS));
}

static void read_times(struct lp_ci_job *job, struct lp_extractor *picker,
                       const struct lp_picked *fields)
{
    job->created_ns = lp_extractor_time(picker, fields->slots[CREATED], &job->left_out);
    job->start_ns = lp_extractor_time(picker, fields->slots[STARTED], &job->left_out);
    job->finish_ns = lp_extractor_time(picker, fields->slots[FINISHED], &job->left_out);
    job->ready_ns = lp_extractor_time(picker, fields->slots[QUEUED_AT], &job->left_out);
    int64_t queued_ns;
    if (job->ready_ns == LP_TASK_NO_TIME && job->start_ns > 0 &&
        lp_number_parse_scaled(lp_picked_text(fields, QUEUED_FOR), 9, &queued_ns) && queued_ns >= 0)
        job->ready_ns = job->start_ns - queued_ns;
    struct lp_slice status = lp_picked_text(fields, STATUS);
    if (job->start_ns == LP_TASK_NO_TIME &&
        (lp_slice_is_like(status, "skipped") || lp_slice_is_like(status, "manual")))
        job->left_out = "skipped";
}

static struct lp_ci_job *add_job(struct lp_ci_jobs *jobs, struct lp_extractor *picker,
                                 const struct lp_picked *fields, uint64_t line)
{
    struct lp_ci_job *job = lp_ci_jobs_add(jobs, fields, picker->pull.stream->name, line);
    job->name = lp_ci_jobs_keep(jobs, fields->slots[fields->slots[NAME].size ? NAME : ID]);
    job->id = job->name;
    job->run = lp_ci_jobs_keep(jobs, fields->slots[PIPELINE]);
    job->part = lp_ci_jobs_keep(jobs, fields->slots[STAGE]);
    job->host = lp_ci_jobs_keep(jobs, fields->slots[RUNNER]);
    job->status = lp_ci_jobs_keep(jobs, fields->slots[STATUS]);
    job->flags = flags_of(fields);
    read_times(job, picker, fields);
    if (!lp_number_parse_integer(plain_id(lp_picked_text(fields, ID)), &job->number))
        job->number = job->created_ns;
    return job;
}

/* A job, or a list or an object that holds jobs. */
static void read_value(struct lp_task_reading *reading, struct lp_extractor *picker, bool in_jobs)
{
    struct lp_ci_jobs *jobs = &reading->gitlab;
    struct lp_pull *pull = &picker->pull;
    uint64_t line = lp_pull_line(pull);
    if (lp_pull_peek(pull) == LP_PULL_ARRAY) {
        for (lp_pull_array(pull); lp_pull_item(pull);)
            read_value(reading, picker, in_jobs);
        return;
    }
    if (!lp_pull_object(pull)) {
        lp_task_set_leave_out(reading->set, "not_an_object", pull->stream->name, line);
        return;
    }
    struct lp_picked fields = {0};
    size_t first = jobs->count;
    uint32_t pool = 0, first_need = jobs->need_count;
    bool holds_jobs = false, lists_needs = false;
    for (int slot; (slot = lp_extractor_next(picker, &fields)) != LP_PICK_END;) {
        bool leads_to_jobs = slot == JOBS || slot == CONNECTION || (slot == OWNER && !in_jobs);
        holds_jobs |= leads_to_jobs;
        lists_needs |= slot == NEEDS && lp_pull_peek(pull) == LP_PULL_ARRAY;
        if (leads_to_jobs)
            read_value(reading, picker, in_jobs || slot == JOBS);
        else if (slot == TAGS)
            pool = lp_ci_jobs_read_pool(jobs, pull, false);
        else if (slot == NEEDS)
            read_needs(jobs, pull);
    }
    if (holds_jobs) {
        lp_ci_jobs_adopt(jobs, first,
                         plain_id(lp_picked_text(&fields, fields.slots[ID].size ? ID : PIPELINE)));
        return;
    }
    struct lp_ci_job *job = add_job(jobs, picker, &fields, line);
    job->pool = pool ? pool : lp_ci_jobs_keep(jobs, untagged_pool(&fields));
    job->first_need = first_need;
    job->need_count = jobs->need_count - first_need;
    job->has_needs = job->need_count > 0 || lists_needs || lp_picked_is(&fields, SCHEDULING, "dag");
}

static int read_tasks_file(struct lp_task_reading *reading, struct lp_stream *stream)
{
    const struct lp_pick *picks = is_graphql(lp_stream_peek(stream)) ? graphql_picks : rest_picks;
    LP_AUTO(lp_extractor_done)
    struct lp_extractor picker =
        lp_extractor_start(picks, reading->set, reading->options->spelling, stream, reading->err);
    size_t first = reading->gitlab.count;
    while (lp_pull_record(&picker.pull)) {
        read_value(reading, &picker, false);
        lp_extractor_forget(&picker);
    }
    lp_ci_jobs_adopt(&reading->gitlab, first, lp_slice_of(stream->name));
    return picker.pull.rc;
}

const struct lp_file_format lp_gitlab_format = {
    .name = "gitlab",
    .sniff = sniff,
    .read_tasks = read_tasks_file,
};
