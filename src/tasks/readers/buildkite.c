/* Builds of Buildkite's REST API. Their jobs are listed in the order of the pipeline, with its wait
 * and block steps among them, but without their dependencies.
 *
 * - A task's id is the job's `name`, else its `step_key` or its id. A parallel job gets ` 2/8`
 *   added, and a name that repeats gets ` #2`. `retried_in_job_id` joins attempts.
 * - A wait starts at `runnable_at`. A job without a `queue=` rule is in `default`, or in
 *   `trigger`.
 * - A job follows the wait or block step before it, unless it became runnable sooner. Other
 *   edges are inferred. */
#include <stdlib.h>

#include "tasks/readers/inferred_edges.h"
#include "tasks/readers/readers.h"
#include "tasks/readers/status_words.h"
#include "text/format.h"
#include "text/json/sniff.h"

/* A job that became runnable later than this after a wait step was waiting for something else. */
#define RELEASE_NS (10 * LP_SECOND_NS)

enum slot {
    ID,
    TYPE,
    NAME,
    KEY,
    STATE,
    AGENT,
    CREATED,
    RUNNABLE,
    STARTED,
    FINISHED,
    RETRIED_IN,
    RETRIES,
    SHARD,
    SHARDS,
    NUMBER,
    PIPELINE,
    PULL_REQUEST,
    NEXT_PAGE,
    JOBS = LP_EXTRACT_SLOTS,
    RULES,
};

static const struct lp_field_path field_paths[] = {
    {"jobs", JOBS},
    {"items", JOBS},
    {"links.next", NEXT_PAGE},
    {"number", NUMBER},
    {"pipeline.slug", PIPELINE},
    {"pull_request.id", PULL_REQUEST},
    {"id", ID},
    {"type", TYPE},
    {"name", NAME},
    {"label", NAME},
    {"step_key", KEY},
    {"state", STATE},
    {"agent.name", AGENT},
    {"agent_query_rules", RULES},
    {"created_at", CREATED},
    {"runnable_at", RUNNABLE},
    {"started_at", STARTED},
    {"finished_at", FINISHED},
    {"retried_in_job_id", RETRIED_IN},
    {"retries_count", RETRIES},
    {"parallel_group_index", SHARD},
    {"parallel_group_total", SHARDS},
    {0},
};

/* A job's `number` is its own id in `texts`, and its `part` is its type. */

static bool sniff(const struct lp_file_format_sample *sample)
{
    return lp_json_sniff_key(sample->text, "jobs|items/runnable_at|agent_query_rules|step_key") ||
           (lp_json_sniff_key(sample->text, "runnable_at") &&
            lp_json_sniff_key(sample->text, "agent_query_rules|step_key"));
}

static uint32_t read_queue(struct lp_ci_jobs *jobs, struct lp_pull *pull)
{
    uint32_t queue = 0;
    struct lp_slice rule;
    for (bool listed = lp_pull_array(pull); listed && lp_pull_item(pull);)
        if (lp_pull_text(pull, &rule) && lp_slice_starts(rule, "queue="))
            queue = lp_ci_jobs_keep(jobs, lp_slice_after(rule, strlen("queue=")));
    return queue;
}

/* A command is never shown in place of a name, since it may hold secrets. */
static uint32_t name_of(struct lp_ci_jobs *jobs, const struct lp_extracted *fields)
{
    const struct lp_slice name = lp_extracted_text(fields, fields->slots[NAME].size > 0  ? NAME
                                                           : fields->slots[KEY].size > 0 ? KEY
                                                                                         : ID);
    int32_t shard = 0, shards = 0;
    if (!lp_extracted_int32(fields, SHARD, &shard) ||
        !lp_extracted_int32(fields, SHARDS, &shards) || shard < 0 || shard >= shards)
        return lp_ci_jobs_keep(jobs, name);
    LP_AUTO(lp_freep)
    char *text = lp_format("%.*s %d/%d", LP_SLICE_ARGUMENTS(name), shard + 1, shards);
    return lp_ci_jobs_keep(jobs, lp_slice_of(text));
}

static void add_job(struct lp_ci_jobs *jobs, struct lp_extractor *extractor,
                    const struct lp_extracted *fields, uint32_t queue, uint64_t line)
{
    struct lp_ci_job *job = lp_ci_jobs_add(jobs, fields, extractor->pull.stream->name, line);
    job->number = lp_ci_jobs_keep(jobs, fields->slots[ID]);
    job->retried_in = lp_ci_jobs_keep(jobs, fields->slots[RETRIED_IN]);
    job->part = lp_ci_jobs_keep(jobs, fields->slots[TYPE]);
    job->name = name_of(jobs, fields);
    const bool trigger = lp_extracted_is(fields, TYPE, "trigger");
    job->pool = queue ? queue : lp_ci_jobs_keep(jobs, lp_slice_of(trigger ? "trigger" : "default"));
    job->host = lp_ci_jobs_keep(jobs, fields->slots[AGENT]);
    job->status = lp_ci_jobs_keep(jobs, fields->slots[STATE]);
    job->flags = lp_task_status_flags(lp_extracted_text(fields, STATE)) | LP_TASK_OWN_READY;
    job->created_ns = lp_extractor_time(extractor, fields->slots[CREATED], &job->left_out);
    job->ready_ns = lp_extractor_time(extractor, fields->slots[RUNNABLE], &job->left_out);
    job->start_ns = lp_extractor_time(extractor, fields->slots[STARTED], &job->left_out);
    job->finish_ns = lp_extractor_time(extractor, fields->slots[FINISHED], &job->left_out);
    if (job->created_ns == LP_TASK_NO_TIME)
        job->created_ns = job->ready_ns;
    job->flags |= job->created_ns == LP_TASK_NO_TIME ? LP_TASK_UNQUEUED : 0;
    int32_t retries = 0;
    lp_extracted_int32(fields, RETRIES, &retries);
    job->attempt = (uint32_t)LP_MAX(retries, 0);
    /* "broken" is a job whose condition did not hold. */
    if (job->start_ns == LP_TASK_NO_TIME &&
        (lp_extracted_is(fields, STATE, "skipped") || lp_extracted_is(fields, STATE, "broken") ||
         (job->ready_ns == LP_TASK_NO_TIME && job->finish_ns != LP_TASK_NO_TIME)))
        job->left_out = "skipped";
}

static void end_build(struct lp_ci_jobs *jobs, size_t first, const struct lp_extracted *fields)
{
    const struct lp_slice pipeline = lp_extracted_text(fields, PIPELINE);
    const struct lp_slice number =
        lp_extracted_text(fields, fields->slots[NUMBER].size ? NUMBER : ID);
    LP_AUTO(lp_freep)
    char *name = lp_format("%.*s%s%.*s", LP_SLICE_ARGUMENTS(pipeline), pipeline.size ? "#" : "",
                           LP_SLICE_ARGUMENTS(number));
    lp_ci_jobs_adopt(jobs, first, lp_slice_of(name));
    lp_ci_jobs_end_page(jobs, first, 0, fields->slots[NEXT_PAGE].size > 0);
    for (size_t i = first; fields->slots[PULL_REQUEST].size > 0 && i < jobs->count; i++)
        jobs->items[i].flags |= LP_TASK_PATCH;
}

/* A job, or a list or an object that holds jobs. */
static void read_value(struct lp_task_reading *reading, struct lp_extractor *extractor)
{
    struct lp_ci_jobs *jobs = &reading->buildkite;
    struct lp_pull *pull = &extractor->pull;
    const uint64_t line = lp_pull_line(pull);
    if (lp_pull_peek(pull) == LP_PULL_ARRAY) {
        for (lp_pull_array(pull); lp_pull_item(pull);)
            read_value(reading, extractor);
        return;
    }
    if (!lp_pull_object(pull)) {
        lp_task_set_leave_out(reading->set, "not_an_object", pull->stream->name, line);
        return;
    }
    struct lp_extracted fields = {0};
    const size_t first = jobs->count;
    uint32_t queue = 0;
    bool holds_jobs = false;
    for (int slot; (slot = lp_extractor_next(extractor, &fields)) != LP_EXTRACT_END;) {
        holds_jobs |= slot == JOBS;
        if (slot == JOBS)
            read_value(reading, extractor);
        else
            queue = read_queue(jobs, pull);
    }
    if (holds_jobs)
        end_build(jobs, first, &fields);
    else
        add_job(jobs, extractor, &fields, queue, line);
}

static int read_tasks_file(struct lp_task_reading *reading, struct lp_stream *stream)
{
    LP_AUTO(lp_extractor_done)
    struct lp_extractor extractor = lp_extractor_start(
        field_paths, reading->set, reading->options->locale, stream, reading->err);
    while (lp_pull_record(&extractor.pull)) {
        read_value(reading, &extractor);
        lp_extractor_forget(&extractor);
    }
    return extractor.pull.rc;
}

const struct lp_file_format lp_buildkite_format = {
    .name = "buildkite",
    .sniff = sniff,
    .read_tasks = read_tasks_file,
};

/* Putting a build together. */

static bool is_barrier(const struct lp_ci_jobs *jobs, const struct lp_ci_job *job)
{
    const struct lp_slice type = lp_ci_jobs_text(jobs, job->part);
    return lp_slice_is(type, "waiter") || lp_slice_is(type, "manual");
}

/* A task's id is its name, with a number if that repeats. A retry takes the id of what it retries,
 * and a job that is listed twice the id that it had. `known` has room for each text. */
static void give_ids(struct lp_ci_jobs *jobs, struct lp_ci_run build, struct lp_ci_job **known)
{
    LP_AUTO(lp_interner_done) struct lp_interner names = {0};
    LP_AUTO(lp_freep) uint32_t *uses = lp_alloc_array(build.count, sizeof *uses);
    for (struct lp_ci_job *job = build.jobs; job < build.jobs + build.count; job++) {
        const struct lp_ci_job *same = job->number > 0 ? known[job->number] : NULL;
        if (same && same->run == job->run) {
            job->id = same->id;
            job->attempt = same->attempt + (same->number != job->number);
        } else {
            const struct lp_slice name = lp_ci_jobs_text(jobs, job->name);
            const uint32_t ordinal = ++uses[lp_interner_add(&names, name)];
            LP_AUTO(lp_freep)
            char *numbered = ordinal > 1 ? lp_format("%s #%u", name.data, ordinal) : NULL;
            job->id = numbered ? lp_ci_jobs_keep(jobs, lp_slice_of(numbered)) : job->name;
        }
        known[job->number] = known[job->retried_in] = job;
    }
}

/* The jobs before a wait or block step. */
struct barrier {
    uint32_t join;   /* In the set, or LP_NO_TASK. */
    uint32_t first;  /* The first task after it. */
    int64_t done_ns; /* When each had finished at least once. */
};

static void pass_barrier(struct lp_task_set *set, struct lp_slice version, struct barrier *barrier)
{
    LP_AUTO(lp_freep) char *id = lp_format("(wait step %u)", set->count);
    lp_task_set_add_join(set, lp_slice_of(id), version);
    const uint32_t join = set->count - 1;
    if (barrier->join != LP_NO_TASK)
        lp_task_set_link_later(set, join, LP_TASK_FOLLOWS, set->tasks[barrier->join].id);
    for (const struct lp_task *task = set->tasks + barrier->first; task < set->tasks + join;
         task++) {
        if (!lp_task_is_timed(task) || task->earlier != LP_NO_TASK)
            continue;
        lp_task_set_link_later(set, join, LP_TASK_FOLLOWS, task->id);
        barrier->done_ns = LP_MAX(barrier->done_ns, task->finish_ns);
    }
    barrier->join = join;
    barrier->first = set->count;
}

static void add_build(struct lp_ci_jobs *jobs, struct lp_ci_run build, struct lp_task_set *set)
{
    const uint32_t first = set->count;
    struct barrier barrier = {.join = LP_NO_TASK, .first = first};
    for (struct lp_ci_job *job = build.jobs; job < build.jobs + build.count; job++) {
        if (is_barrier(jobs, job)) {
            lp_task_set_leave_out(set, "not_a_job", job->file, job->line);
            pass_barrier(set, lp_ci_jobs_text(jobs, job->run), &barrier);
            continue;
        }
        /* `depends_on` lets a job pass a wait step. */
        const int64_t released_ns = job->ready_ns > 0 ? job->ready_ns : job->start_ns;
        const bool waited = barrier.join != LP_NO_TASK &&
                            (released_ns <= 0 || released_ns >= barrier.done_ns - LP_SECOND_NS);
        if (!waited ||
            (job->attempt == 0 && released_ns > 0 && released_ns - barrier.done_ns > RELEASE_NS))
            job->flags |= LP_TASK_INFER;
        lp_ci_jobs_put(jobs, job, set);
        if (waited && set->linkable)
            lp_task_set_link_later(set, set->count - 1, LP_TASK_FOLLOWS,
                                   set->tasks[barrier.join].id);
    }
}

static int by_build(const void *left, const void *right)
{
    const struct lp_ci_job *a = left, *b = right;
    return a->run != b->run ? (a->run < b->run ? -1 : 1) : (a->id > b->id) - (a->id < b->id);
}

void lp_buildkite_finish(struct lp_task_reading *reading)
{
    struct lp_ci_jobs *jobs = &reading->buildkite;
    if (jobs->count == 0)
        return;
    for (uint32_t i = 0; i < jobs->count; i++)
        jobs->items[i].id = i; /* So that the sort keeps the pipeline's order. */
    qsort(jobs->items, jobs->count, sizeof *jobs->items, by_build);
    LP_AUTO(lp_freep) struct lp_ci_job **known = lp_alloc_array(jobs->texts.count, sizeof(void *));
    const uint32_t first = reading->set->count;
    for (struct lp_ci_run build = {0}; lp_ci_jobs_next_run(jobs, &build);) {
        give_ids(jobs, build, known);
        lp_ci_jobs_check_pages(jobs, build, reading->set);
        add_build(jobs, build, reading->set);
    }
    lp_task_set_infer_edges(reading->set, first);
}
