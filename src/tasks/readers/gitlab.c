/* The jobs of GitLab CI: pages of the REST API, GraphQL's answers, and pipeline webhooks.
 *
 * - A task's id is the job's name, and a higher job id is a later attempt. A merge request's
 *   pipeline is a patch, and one on `main` or `master` is mainline.
 * - A job without tags is in the pool `shared` if its runner is shared, and otherwise in a pool
 *   named by the runner's description, or `untagged`. Trigger jobs are in `trigger`.
 * - GraphQL's `needs` are used as given. REST gives no edges, so a job depends on all earlier
 *   stages. Stages are ordered by their lowest job id, with `.pre` first and `.post` last. A
 *   stage that was retried whole is placed by its times.
 * - A job that starts before an earlier stage ends must have `needs`. longpole guesses, with a
 *   warning, that it depends on the stages that had ended and on the last job to end before it
 *   was queued.
 * - If `queued_duration` shows that a job was queued over a minute after it could have been, it
 *   was manual, delayed or held for a resource. Its wait then starts when it was queued, with a
 *   warning. */
#include <stdlib.h>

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
    TOTAL,
    CONTINUED,
    JOBS = LP_EXTRACT_SLOTS,
    CONNECTION, /* One of GraphQL's wrappers of a list. */
    OWNER,      /* Holds jobs; but inside a job, it only describes it. */
    TAGS,
    NEEDS,
};

static const struct lp_field_path rest_field_paths[] = {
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

static const struct lp_field_path graphql_field_paths[] = {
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
    {"count", TOTAL},
    {"pageInfo.hasNextPage", CONTINUED},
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

static struct lp_slice untagged_pool(const struct lp_extracted *fields)
{
    if (fields->slots[DOWNSTREAM].size > 0)
        return lp_slice_of("trigger");
    if (lp_extracted_is(fields, RUNNER_SHARED, "true"))
        return lp_slice_of("shared");
    return fields->slots[RUNNER].size > 0 ? fields->slots[RUNNER] : lp_slice_of("untagged");
}

static unsigned flags_of(const struct lp_extracted *fields)
{
    unsigned flags = lp_task_requester_flags(lp_extracted_text(fields, SOURCE));
    if (lp_slice_starts(lp_extracted_text(fields, REF), "refs/merge-requests/"))
        flags = LP_TASK_PATCH;
    if (flags == 0 &&
        (lp_extracted_is(fields, REF, "main") || lp_extracted_is(fields, REF, "master")))
        flags = LP_TASK_MAINLINE;
    return flags | lp_task_status_flags(lp_extracted_text(fields, STATUS));
}

static void read_times(struct lp_ci_job *job, struct lp_extractor *extractor,
                       const struct lp_extracted *fields)
{
    job->created_ns = lp_extractor_time(extractor, fields->slots[CREATED], &job->left_out);
    job->start_ns = lp_extractor_time(extractor, fields->slots[STARTED], &job->left_out);
    job->finish_ns = lp_extractor_time(extractor, fields->slots[FINISHED], &job->left_out);
    job->ready_ns = lp_extractor_time(extractor, fields->slots[QUEUED_AT], &job->left_out);
    int64_t queued_ns;
    if (job->ready_ns == LP_TASK_NO_TIME && job->start_ns > 0 &&
        lp_number_parse_scaled(lp_extracted_text(fields, QUEUED_FOR), 9, &queued_ns) &&
        queued_ns >= 0)
        job->ready_ns = job->start_ns - queued_ns;
    struct lp_slice status = lp_extracted_text(fields, STATUS);
    if (job->start_ns == LP_TASK_NO_TIME &&
        (lp_slice_is_like(status, "skipped") || lp_slice_is_like(status, "manual")))
        job->left_out = "skipped";
}

static struct lp_ci_job *add_job(struct lp_ci_jobs *jobs, struct lp_extractor *extractor,
                                 const struct lp_extracted *fields, uint64_t line)
{
    struct lp_ci_job *job = lp_ci_jobs_add(jobs, fields, extractor->pull.stream->name, line);
    job->name = lp_ci_jobs_keep(jobs, fields->slots[fields->slots[NAME].size ? NAME : ID]);
    job->id = job->name;
    job->run = lp_ci_jobs_keep(jobs, fields->slots[PIPELINE]);
    job->part = lp_ci_jobs_keep(jobs, fields->slots[STAGE]);
    job->host = lp_ci_jobs_keep(jobs, fields->slots[RUNNER]);
    job->status = lp_ci_jobs_keep(jobs, fields->slots[STATUS]);
    job->flags = flags_of(fields);
    read_times(job, extractor, fields);
    if (!lp_number_parse_integer(plain_id(lp_extracted_text(fields, ID)), &job->number))
        job->number = job->created_ns;
    return job;
}

/* A job, or a list or an object that holds jobs. */
static void read_value(struct lp_task_reading *reading, struct lp_extractor *extractor,
                       bool in_jobs)
{
    struct lp_ci_jobs *jobs = &reading->gitlab;
    struct lp_pull *pull = &extractor->pull;
    uint64_t line = lp_pull_line(pull);
    if (lp_pull_peek(pull) == LP_PULL_ARRAY) {
        for (lp_pull_array(pull); lp_pull_item(pull);)
            read_value(reading, extractor, in_jobs);
        return;
    }
    if (!lp_pull_object(pull)) {
        lp_task_set_leave_out(reading->set, "not_an_object", pull->stream->name, line);
        return;
    }
    struct lp_extracted fields = {0};
    size_t first = jobs->count;
    uint32_t pool = 0, first_need = jobs->need_count;
    bool holds_jobs = false, lists_needs = false;
    for (int slot; (slot = lp_extractor_next(extractor, &fields)) != LP_EXTRACT_END;) {
        bool leads_to_jobs = slot == JOBS || slot == CONNECTION || (slot == OWNER && !in_jobs);
        holds_jobs |= leads_to_jobs;
        lists_needs |= slot == NEEDS && lp_pull_peek(pull) == LP_PULL_ARRAY;
        if (leads_to_jobs)
            read_value(reading, extractor, in_jobs || slot == JOBS);
        else if (slot == TAGS)
            pool = lp_ci_jobs_read_pool(jobs, pull, false);
        else if (slot == NEEDS)
            read_needs(jobs, pull);
    }
    if (holds_jobs) {
        int32_t total = 0;
        lp_extracted_int32(&fields, TOTAL, &total);
        if (in_jobs)
            lp_ci_jobs_end_page(jobs, first, total, lp_extracted_is(&fields, CONTINUED, "true"));
        lp_ci_jobs_adopt(
            jobs, first,
            plain_id(lp_extracted_text(&fields, fields.slots[ID].size ? ID : PIPELINE)));
        return;
    }
    struct lp_ci_job *job = add_job(jobs, extractor, &fields, line);
    job->pool = pool ? pool : lp_ci_jobs_keep(jobs, untagged_pool(&fields));
    job->first_need = first_need;
    job->need_count = jobs->need_count - first_need;
    job->has_needs =
        job->need_count > 0 || lists_needs || lp_extracted_is(&fields, SCHEDULING, "dag");
}

static int read_tasks_file(struct lp_task_reading *reading, struct lp_stream *stream)
{
    const struct lp_field_path *field_paths =
        is_graphql(lp_stream_peek(stream)) ? graphql_field_paths : rest_field_paths;
    LP_AUTO(lp_extractor_done)
    struct lp_extractor extractor = lp_extractor_start(
        field_paths, reading->set, reading->options->locale, stream, reading->err);
    size_t first = reading->gitlab.count;
    while (lp_pull_record(&extractor.pull)) {
        read_value(reading, &extractor, false);
        lp_extractor_forget(&extractor);
    }
    lp_ci_jobs_adopt(&reading->gitlab, first, lp_slice_of(stream->name));
    return extractor.pull.rc;
}

const struct lp_file_format lp_gitlab_format = {
    .name = "gitlab",
    .sniff = sniff,
    .read_tasks = read_tasks_file,
};

/* Puts GitLab's jobs together into pipelines. The REST API gives neither `needs` nor the order of
 * stages, so the order is recovered from the ids and checked against the times. */

/* GitLab releases a job within seconds of the last one that it waits for. One released later than
 * this was held for a person, a delay or a resource group, which is no wait for a runner. */
#define HELD_NS (60 * LP_SECOND_NS)
/* A pipeline's jobs are created together; one created this much later is a retry. */
#define RETRY_NS (10 * LP_SECOND_NS)

#define USUAL_PAGE 20
#define LARGEST_PAGE 100

struct stage {
    uint32_t found_as;
    struct lp_ci_run jobs;
    int rank;            /* -1 for .pre and 1 for .post. */
    int64_t number;      /* The lowest of its jobs'. */
    int64_t created_ns;  /* Of that job. */
    int64_t start_ns;    /* The first. */
    int64_t finished_ns; /* When each of its jobs had finished at least once. */
    int64_t done_ns;     /* The same, for it and all the stages before. */
    char *join;
};

struct pipeline {
    struct lp_ci_jobs *jobs;
    struct lp_task_set *set;
    struct lp_ci_run run; /* By stage, then by finish. */
    struct stage *stages;
    size_t stage_count;
    size_t early, held;
    size_t most_jobs; /* Of any pipeline. */
};

static void number_attempts(struct lp_ci_run run)
{
    for (size_t i = 1; i < run.count; i++)
        if (run.jobs[i].name == run.jobs[i - 1].name)
            run.jobs[i].attempt =
                run.jobs[i - 1].attempt + (run.jobs[i].number != run.jobs[i - 1].number);
}

static bool has_run(const struct lp_ci_job *job)
{
    return job->start_ns > 0 && job->finish_ns >= job->start_ns;
}

/* Leaves in each job's `part` the number of its stage, as first found. */
static void gather_stages(struct pipeline *pipeline)
{
    LP_AUTO(lp_interner_done) struct lp_interner names = {0};
    for (size_t i = 0; i < pipeline->run.count; i++) {
        struct lp_ci_job *job = &pipeline->run.jobs[i];
        struct lp_slice name = lp_ci_jobs_text(pipeline->jobs, job->part);
        job->part = lp_interner_add(&names, name);
        if (job->part == pipeline->stage_count)
            *LP_APPEND(pipeline->stages, pipeline->stage_count) = (struct stage){
                .found_as = job->part,
                .rank = lp_slice_is(name, ".post") - lp_slice_is(name, ".pre"),
                .number = INT64_MAX,
                .start_ns = INT64_MAX,
                .join = lp_format("(end of stage %s)", name.data),
            };
        struct stage *stage = &pipeline->stages[job->part];
        if (job->number < stage->number) {
            stage->number = job->number;
            stage->created_ns = LP_MAX(job->created_ns, 0);
        }
        if (has_run(job))
            stage->start_ns = LP_MIN(stage->start_ns, job->start_ns);
        if (has_run(job) && job->attempt == 0)
            stage->finished_ns = LP_MAX(stage->finished_ns, job->finish_ns);
    }
}

static int compare_stages(const void *left, const void *right)
{
    const struct stage *a = left, *b = right;
    if (a->rank != b->rank)
        return a->rank - b->rank;
    if (a->number != b->number)
        return a->number < b->number ? -1 : 1;
    return (a->start_ns > b->start_ns) - (a->start_ns < b->start_ns);
}

/* A listing without first attempts gives a stage that was retried whole the highest ids. */
static bool belongs_before(const struct stage *later, const struct stage *earlier)
{
    return later->rank == earlier->rank && later->created_ns - earlier->created_ns > RETRY_NS &&
           later->finished_ns > 0 && later->finished_ns <= earlier->start_ns;
}

static int compare_jobs(const void *left, const void *right)
{
    const struct lp_ci_job *a = left, *b = right;
    if (a->part != b->part)
        return a->part < b->part ? -1 : 1;
    if (a->finish_ns != b->finish_ns)
        return a->finish_ns < b->finish_ns ? -1 : 1;
    return (a->number > b->number) - (a->number < b->number);
}

/* Leaves in each job's `part` the position of its stage. */
static void order_stages(struct pipeline *pipeline)
{
    struct stage *stages = pipeline->stages;
    qsort(stages, pipeline->stage_count, sizeof *stages, compare_stages);
    for (size_t i = 1; i < pipeline->stage_count; i++) {
        struct stage moved = stages[i];
        size_t to = i;
        /* Stages that never ran are no evidence, so it passes them only on its way past another. */
        for (size_t at = i; at > 0 && belongs_before(&moved, &stages[at - 1]); at--)
            to = stages[at - 1].start_ns < INT64_MAX ? at - 1 : to;
        memmove(stages + to + 1, stages + to, (i - to) * sizeof moved);
        stages[to] = moved;
    }
    LP_AUTO(lp_freep)
    uint32_t *positions = lp_alloc_array(pipeline->stage_count, sizeof *positions);
    for (uint32_t i = 0; i < pipeline->stage_count; i++) {
        positions[stages[i].found_as] = i;
        stages[i].done_ns = LP_MAX(stages[i].finished_ns, i > 0 ? stages[i - 1].done_ns : 0);
    }
    struct lp_ci_run run = pipeline->run;
    for (size_t i = 0; i < run.count; i++)
        run.jobs[i].part = positions[run.jobs[i].part];
    qsort(run.jobs, run.count, sizeof *run.jobs, compare_jobs);
    for (size_t i = 0; i < run.count; i++) {
        struct lp_ci_run *own = &stages[run.jobs[i].part].jobs;
        own->jobs = own->count++ == 0 ? &run.jobs[i] : own->jobs;
    }
}

/* Of the jobs in these stages, the last to have finished by then; or NULL. */
static const struct lp_ci_job *last_finished(const struct stage *stages, size_t count,
                                             int64_t by_ns)
{
    const struct lp_ci_job *last = NULL;
    for (const struct stage *stage = stages; stage < stages + count; stage++) {
        size_t low = 0, high = stage->jobs.count;
        while (low < high) {
            size_t middle = (low + high) / 2;
            if (stage->jobs.jobs[middle].finish_ns <= by_ns)
                low = middle + 1;
            else
                high = middle;
        }
        const struct lp_ci_job *job = low > 0 ? &stage->jobs.jobs[low - 1] : NULL;
        if (job && job->finish_ns > 0 && (!last || job->finish_ns > last->finish_ns))
            last = job;
    }
    return last;
}

static void link_to(struct pipeline *pipeline, enum lp_task_link_kind kind, uint32_t name)
{
    lp_task_set_link(pipeline->set, kind, lp_ci_jobs_text(pipeline->jobs, name), LP_TASK_NO_TIME);
}

static void link_to_stages(struct pipeline *pipeline, size_t count)
{
    if (count > 0)
        lp_task_set_link(pipeline->set, LP_TASK_FOLLOWS,
                         lp_slice_of(pipeline->stages[count - 1].join), LP_TASK_NO_TIME);
}

static void add_pipeline_job(struct pipeline *pipeline, struct lp_ci_job *job)
{
    int64_t released_ns =
        job->ready_ns > 0 ? LP_MIN(job->ready_ns + LP_SECOND_NS, job->start_ns) : job->start_ns;
    size_t followed = job->part;
    while (has_run(job) && followed > 0 && pipeline->stages[followed - 1].done_ns > released_ns)
        followed--;
    const struct lp_ci_job *last =
        last_finished(pipeline->stages, job->part + job->has_needs, released_ns);
    bool early = !job->has_needs && followed < job->part;
    bool held = has_run(job) && job->ready_ns > 0 &&
                job->ready_ns - HELD_NS > LP_MAX(job->created_ns, last ? last->finish_ns : 0);
    pipeline->early += early;
    pipeline->held += held;
    job->flags |= held || early ? LP_TASK_OWN_READY : 0;

    lp_ci_jobs_put(pipeline->jobs, job, pipeline->set);
    for (uint32_t i = 0; i < job->need_count; i++)
        link_to(pipeline, LP_TASK_NEEDS, pipeline->jobs->needs[job->first_need + i]);
    if (!job->has_needs)
        link_to_stages(pipeline, followed);
    if (early && last && last->part >= followed)
        link_to(pipeline, LP_TASK_FOLLOWS, last->id);
}

/* The REST API tells of further pages only in its headers. It lists the newest jobs first, so what
 * is missing is the pipeline's beginning, which leaves a gap before the first job that is given. */
static void check_full_pages(const struct pipeline *pipeline)
{
    const struct lp_ci_run run = pipeline->run;
    if (run.jobs->listed > 0 || run.count % USUAL_PAGE != 0)
        return;
    int64_t created_ns = INT64_MAX, queued_ns = INT64_MAX;
    for (const struct lp_ci_job *job = run.jobs; job < run.jobs + run.count; job++) {
        if (job->created_ns > 0)
            created_ns = LP_MIN(created_ns, job->created_ns);
        /* Without its queued_duration, a late start may be a wait for a runner. */
        if (has_run(job))
            queued_ns = LP_MIN(queued_ns, LP_MAX(job->ready_ns, 0));
    }
    if (queued_ns < INT64_MAX && queued_ns - HELD_NS > created_ns)
        lp_task_set_mark_partial(pipeline->set, lp_ci_jobs_text(pipeline->jobs, run.jobs->run),
                                 "its jobs exactly fill their pages, and none was queued in its "
                                 "first minute");
    else if (run.count == pipeline->most_jobs &&
             (run.count == USUAL_PAGE || run.count == LARGEST_PAGE))
        lp_task_set_note(pipeline->set,
                         "A pipeline has exactly %zu jobs, as one page of a longer listing does. "
                         "If there are more pages, its figures are partial; give them all.",
                         run.count);
}

static void add_pipeline(struct pipeline *pipeline)
{
    lp_ci_jobs_check_pages(pipeline->jobs, pipeline->run, pipeline->set);
    check_full_pages(pipeline);
    number_attempts(pipeline->run);
    gather_stages(pipeline);
    order_stages(pipeline);
    for (size_t i = 0; i < pipeline->run.count; i++)
        add_pipeline_job(pipeline, &pipeline->run.jobs[i]);

    struct lp_slice version = lp_ci_jobs_text(pipeline->jobs, pipeline->run.jobs->run);
    for (size_t i = 0; i + 1 < pipeline->stage_count; i++) {
        const struct stage *stage = &pipeline->stages[i];
        lp_task_set_add_join(pipeline->set, lp_slice_of(stage->join), version);
        bool implies_earlier = false;
        for (size_t j = 0; j < stage->jobs.count; j++) {
            const struct lp_ci_job *job = &stage->jobs.jobs[j];
            implies_earlier |= !job->has_needs && !(job->flags & LP_TASK_OWN_READY);
            if (job->attempt == 0)
                link_to(pipeline, LP_TASK_FOLLOWS, job->id);
        }
        link_to_stages(pipeline, implies_earlier ? 0 : i);
    }
    for (size_t i = 0; i < pipeline->stage_count; i++)
        free(pipeline->stages[i].join);
    pipeline->stage_count = 0;
}

void lp_gitlab_finish(struct lp_task_reading *reading)
{
    struct pipeline pipeline = {.jobs = &reading->gitlab, .set = reading->set};
    lp_ci_jobs_sort(pipeline.jobs);
    for (struct lp_ci_run run = {0}; lp_ci_jobs_next_run(pipeline.jobs, &run);)
        pipeline.most_jobs = LP_MAX(pipeline.most_jobs, run.count);
    while (lp_ci_jobs_next_run(pipeline.jobs, &pipeline.run))
        add_pipeline(&pipeline);
    free(pipeline.stages);
    if (pipeline.early > 0)
        lp_task_set_note(reading->set,
                         "%zu of GitLab's jobs started before an earlier stage had ended, as jobs "
                         "with `needs` do. Their edges are guessed from the times; GraphQL's "
                         "listing has the real ones.",
                         pipeline.early);
    if (pipeline.held > 0)
        lp_task_set_note(reading->set,
                         "%zu of GitLab's jobs were held back for over a minute, as manual and "
                         "delayed jobs are. Their waits count from when they were queued.",
                         pipeline.held);
}
