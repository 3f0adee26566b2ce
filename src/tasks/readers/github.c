/* The jobs of GitHub Actions: pages of the REST API, `gh run view --json`, and webhooks. */
#include <stdlib.h>

#include "tasks/readers/github_workflow.h"
#include "tasks/readers/inferred_edges.h"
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
    BRANCH,
    TOTAL,
    JOBS = LP_EXTRACT_SLOTS,
    LABELS,
    STEPS,
};

static const struct lp_field_path field_paths[] = {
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
    {"head_branch", BRANCH},
    {"total_count", TOTAL},
    {"labels", LABELS},
    {"steps", STEPS},
    {0},
};

/* What a job's lists held. */
struct lists {
    uint32_t pool, first_step;
    bool has_labels_list, has_steps_list, has_steps;
};

static bool sniff(const struct lp_file_format_sample *sample)
{
    const struct lp_slice head = sample->text;
    return lp_json_sniff_key(head, "jobs|workflow_job/run_id|completed_at|completedAt") ||
           (lp_json_sniff_key(head, "total_count") && lp_json_sniff_key(head, "jobs")) ||
           (lp_json_sniff_key(head, "run_id") && lp_json_sniff_key(head, "labels|steps|run_url"));
}

static void set_job_status(struct lp_ci_job *job, const struct lp_extracted *fields,
                           struct lists lists)
{
    bool had_runner = lists.has_steps || job->host != 0;
    if (lp_extracted_is(fields, CONCLUSION, "skipped"))
        job->left_out = "skipped";
    /* Test reporters publish their results as rows among the jobs. */
    else if (lists.has_labels_list && lists.pool == 0 && !had_runner &&
             job->start_ns == job->finish_ns)
        job->left_out = "not_a_job";
    /* A job that no runner ever took is given a start all the same. */
    else if (lp_extracted_is(fields, CONCLUSION, "cancelled") && !had_runner &&
             (lists.has_steps_list || job->start_ns == job->created_ns))
        job->start_ns = LP_TASK_NO_TIME;
}

static void add_job(struct lp_ci_jobs *jobs, struct lp_extractor *extractor,
                    const struct lp_extracted *fields, struct lists lists, uint64_t line)
{
    struct lp_ci_job *job = lp_ci_jobs_add(jobs, fields, extractor->pull.stream->name, line);
    lp_number_parse_integer(lp_extracted_text(fields, ID), &job->number);
    job->name = lp_ci_jobs_keep(jobs, fields->slots[fields->slots[NAME].size ? NAME : ID]);
    job->run = lp_ci_jobs_keep(jobs, fields->slots[RUN]);
    job->part = lp_ci_jobs_keep(jobs, fields->slots[WORKFLOW]);
    job->host = lp_ci_jobs_keep(jobs, fields->slots[RUNNER]);
    job->status =
        lp_ci_jobs_keep(jobs, fields->slots[fields->slots[CONCLUSION].size ? CONCLUSION : STATUS]);
    job->pool = lists.pool;
    job->branch = lp_ci_jobs_keep(jobs, fields->slots[BRANCH]);
    job->first_step = lists.first_step;
    job->step_count = jobs->step_count - lists.first_step;
    int32_t attempt = 1;
    lp_extracted_int32(fields, ATTEMPT, &attempt);
    job->attempt = (uint32_t)LP_MAX(attempt, 1) - 1;
    job->created_ns = lp_extractor_time(extractor, fields->slots[CREATED], &job->left_out);
    job->start_ns = lp_extractor_time(extractor, fields->slots[STARTED], &job->left_out);
    job->finish_ns = lp_extractor_time(extractor, fields->slots[COMPLETED], &job->left_out);
    job->flags = lp_task_status_flags(lp_extracted_text(fields, CONCLUSION));
    job->flags |= fields->slots[CREATED].size == 0 ? LP_TASK_UNQUEUED : 0;
    set_job_status(job, fields, lists);
}

/* False if the list is empty. */
static bool read_steps(struct lp_ci_jobs *jobs, struct lp_extractor *extractor)
{
    bool any = false;
    for (bool listed = lp_pull_array(&extractor->pull); listed && lp_pull_item(&extractor->pull);) {
        any = true;
        if (!lp_pull_object(&extractor->pull))
            continue;
        struct lp_extracted fields = {0};
        while (lp_extractor_next(extractor, &fields) != LP_EXTRACT_END)
            ;
        const char *ignored = NULL;
        const int64_t start_ns = lp_extractor_time(extractor, fields.slots[STARTED], &ignored);
        const int64_t finish_ns = lp_extractor_time(extractor, fields.slots[COMPLETED], &ignored);
        if (start_ns >= LP_TASK_YEAR_2000_NS && finish_ns > start_ns && fields.slots[NAME].size > 0)
            *LP_APPEND(jobs->steps, jobs->step_count) = (struct lp_task_step){
                lp_ci_jobs_keep(jobs, fields.slots[NAME]), finish_ns - start_ns};
    }
    return any;
}

/* A job, or a list or an object that holds jobs. */
static void read_value(struct lp_task_reading *reading, struct lp_extractor *extractor)
{
    struct lp_pull *pull = &extractor->pull;
    uint64_t line = lp_pull_line(pull);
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
    struct lists lists = {.first_step = reading->github.step_count};
    size_t first = reading->github.count;
    bool holds_jobs = false;
    for (int slot; (slot = lp_extractor_next(extractor, &fields)) != LP_EXTRACT_END;) {
        holds_jobs |= slot == JOBS;
        lists.has_labels_list |= slot == LABELS;
        lists.has_steps_list |= slot == STEPS;
        if (slot == JOBS)
            read_value(reading, extractor);
        else if (slot == LABELS)
            lists.pool = lp_ci_jobs_read_pool(&reading->github, pull, true);
        else
            lists.has_steps = read_steps(&reading->github, extractor);
    }
    if (!holds_jobs) {
        add_job(&reading->github, extractor, &fields, lists, line);
        return;
    }
    int32_t total = 0;
    lp_extracted_int32(&fields, TOTAL, &total);
    lp_ci_jobs_adopt(&reading->github, first, fields.slots[ID]);
    lp_ci_jobs_end_page(&reading->github, first, total, false);
}

static int read_tasks_file(struct lp_task_reading *reading, struct lp_stream *stream)
{
    LP_AUTO(lp_extractor_done)
    struct lp_extractor extractor = lp_extractor_start(
        field_paths, reading->set, reading->options->locale, stream, reading->err);
    size_t first = reading->github.count;
    while (lp_pull_record(&extractor.pull)) {
        read_value(reading, &extractor);
        lp_extractor_forget(&extractor);
    }
    lp_ci_jobs_adopt(&reading->github, first, lp_slice_of(stream->name));
    return extractor.pull.rc;
}

const struct lp_file_format lp_github_actions_format = {
    .name = "github-actions",
    .sniff = sniff,
    .read_tasks = read_tasks_file,
};

/* Puts GitHub's jobs together into runs: an id that lasts over attempts, and edges from `needs`. */

/* A job of the workflow file, which ends when all the recorded jobs that came from it have. */
struct join {
    const struct lp_workflow *workflow;
    size_t job;
    struct lp_slice callers; /* "build (arm) / ": each leg of a caller has its own callee. */
    bool needed, added;
    uint32_t *members;
    size_t member_count;
};

struct joins {
    struct lp_interner ids;
    struct join *items;
};

/* A run of a workflow that has a concurrency group. */
struct grouped_run {
    uint32_t group;
    uint32_t first, end; /* Its tasks in the set. */
    int64_t scheduled_ns, start_ns, finish_ns;
};

struct linker {
    struct lp_ci_jobs *jobs;
    struct lp_task_set *set;
    struct lp_workflows workflows;
    /* Names repeat from run to run, and matching is slow. The keys are a workflow and a name. */
    struct lp_interner matched;
    struct lp_workflow_match *matches;
    size_t unmatched_jobs, unmatched_runs;
    uint32_t first_unmatched;
    struct grouped_run *grouped;
    size_t grouped_count;
};

static const struct lp_workflow_match *match_of(struct linker *linker, size_t workflow,
                                                uint32_t name)
{
    const uint32_t key[] = {(uint32_t)workflow, name};
    uint32_t count = linker->matched.count;
    uint32_t number =
        lp_interner_add(&linker->matched, (struct lp_slice){(const char *)key, sizeof key});
    if (number == count)
        *LP_APPEND(linker->matches, count) =
            lp_workflow_match(&linker->workflows, &linker->workflows.items[workflow],
                              lp_ci_jobs_text(linker->jobs, name).data);
    return &linker->matches[number];
}

/* The file with the run's name, or else the one that explains most of its jobs, and over half. */
static bool choose_workflow(struct linker *linker, struct lp_ci_run run, size_t *out)
{
    size_t best = 0;
    for (size_t w = 0; w < linker->workflows.count; w++) {
        const char *name = linker->workflows.items[w].name;
        size_t real = 0, explained = 0;
        for (size_t i = 0; i < run.count; i++) {
            real += !run.jobs[i].left_out;
            explained +=
                !run.jobs[i].left_out && match_of(linker, w, run.jobs[i].name)->literal > 0;
        }
        bool named = name && lp_slice_is(lp_ci_jobs_text(linker->jobs, run.jobs->part), name);
        size_t score = named ? run.count + 1 + explained : 2 * explained > real ? explained : 0;
        if (score > best) {
            best = score;
            *out = w;
        }
    }
    return best > 0;
}

/* Jobs that share a name. If it repeats within an attempt, they are told apart by their labels,
 * and then by their order. One listed twice gets the same id, and so counts as a duplicate. */
static void give_ids(struct lp_ci_jobs *jobs, struct lp_ci_run same)
{
    bool repeats = false, pools_differ = false;
    for (size_t i = 1; i < same.count; i++) {
        const struct lp_ci_job *job = &same.jobs[i], *before = job - 1;
        pools_differ |= job->attempt == before->attempt && job->pool != before->pool;
        repeats |= job->attempt == before->attempt && job->number != before->number;
    }
    LP_AUTO(lp_interner_done) struct lp_interner kinds = {0};
    LP_AUTO(lp_freep) uint32_t *seen = lp_alloc_array(same.count, sizeof *seen);
    for (size_t i = 0; i < same.count; i++) {
        struct lp_ci_job *job = &same.jobs[i];
        if (!repeats && !pools_differ) {
            job->id = job->name;
            continue;
        }
        if (i > 0 && job->attempt == job[-1].attempt && job->number == job[-1].number &&
            job->pool == job[-1].pool) {
            job->id = job[-1].id;
            continue;
        }
        const uint32_t key[] = {job->attempt, job->pool};
        uint32_t ordinal =
            ++seen[lp_interner_add(&kinds, (struct lp_slice){(const char *)key, sizeof key})];
        const char *name = lp_ci_jobs_text(jobs, job->name).data;
        LP_AUTO(lp_freep)
        char *labelled = pools_differ
                             ? lp_format("%s [%s]", name, lp_ci_jobs_text(jobs, job->pool).data)
                             : lp_strdup(name);
        LP_AUTO(lp_freep) char *numbered = lp_format("%s #%u", labelled, ordinal);
        job->id = lp_ci_jobs_keep(jobs, lp_slice_of(ordinal > 1 ? numbered : labelled));
    }
}

static uint32_t join_of(struct joins *joins, const struct lp_workflow *workflow, size_t job,
                        struct lp_slice callers)
{
    LP_AUTO(lp_freep)
    char *id = lp_format("(end of %.*s%s)", LP_SLICE_ARGUMENTS(callers), workflow->jobs[job].key);
    uint32_t count = joins->ids.count, number = lp_interner_add(&joins->ids, lp_slice_of(id));
    if (number == count)
        *LP_APPEND(joins->items, count) =
            (struct join){.workflow = workflow, .job = job, .callers = callers};
    return number;
}

/* Links what was added last to everything that a join's job needs. */
static void link_needs(struct linker *linker, struct joins *joins, uint32_t number)
{
    struct join join = joins->items[number];
    const struct lp_workflow_job *job = &join.workflow->jobs[join.job];
    for (size_t i = 0; i < job->need_count; i++) {
        uint32_t need = join_of(joins, join.workflow, job->needs[i], join.callers);
        joins->items[need].needed = true;
        lp_task_set_link(linker->set, LP_TASK_NEEDS, lp_interner_slice(&joins->ids, need),
                         LP_TASK_NO_TIME);
    }
}

/* Expressions are not evaluated. Jobs share a group if they agree in all that it mentions. */
static char *group_key(const struct linker *linker, const char *group, const struct lp_ci_job *job)
{
    const char *open = strstr(group, "${{");
    const char *text = open ? open : "";
    const bool of_run = strstr(text, "run_") || strstr(text, "sha");
    const bool of_branch = strstr(text, "ref") || strstr(text, "number");
    const bool of_job = strstr(text, "matrix") || strstr(text, "github.job");
    return lp_format("%s\n%s\n%u %u %u", group,
                     lp_ci_jobs_text(linker->jobs, of_branch ? job->branch : 0).data,
                     of_run && !of_branch ? job->run : 0, of_job ? job->name : 0,
                     strstr(text, "workflow") ? job->part : 0);
}

/* For the job that was added last. A concurrency group that its legs share is tighter than any
 * max-parallel. `join` is the id of its matrix. */
static void limit_job(struct linker *linker, const struct lp_workflow_job *from,
                      const struct lp_ci_job *job, const char *join)
{
    LP_AUTO(lp_freep) char *key = NULL;
    LP_AUTO(lp_freep) char *name = NULL;
    int64_t size = 1;
    if (from->concurrency && !(from->max_parallel && strstr(from->concurrency, "matrix"))) {
        key = group_key(linker, from->concurrency, job);
        name = lp_format("the concurrency group \"%s\"", from->concurrency);
    } else if (from->max_parallel) {
        key = lp_format("%u %s", job->run, join);
        name = lp_format("max-parallel: %s of \"%s\"", from->max_parallel, from->key);
        if (!lp_number_parse_integer(lp_slice_of(from->max_parallel), &size) || size < 0)
            size = 0;
    }
    if (key)
        lp_task_set_limit(linker->set, key, name, (uint32_t)LP_MIN(size, INT32_MAX), false);
}

/* For the job that was added last, of which no workflow tells: a matrix may have a max-parallel. */
static void suspect_limit(struct linker *linker, const struct lp_ci_job *job)
{
    const struct lp_slice name = lp_ci_jobs_text(linker->jobs, job->name);
    LP_AUTO(lp_buffer_done) struct lp_buffer buffer = {0};
    const struct lp_slice stem = lp_task_stem(name, &buffer);
    if (stem.size == name.size)
        return;
    LP_AUTO(lp_freep) char *key = lp_format("%u %s", job->run, stem.data);
    LP_AUTO(lp_freep)
    char *label = lp_format("what looks like a max-parallel of \"%s\"", stem.data);
    lp_task_set_limit(linker->set, key, label, 0, true);
}

static void note_group(struct linker *linker, const char *group, const struct lp_ci_job *job,
                       uint32_t first)
{
    LP_AUTO(lp_freep) char *key = group_key(linker, group, job);
    struct grouped_run run = {lp_ci_jobs_keep(linker->jobs, lp_slice_of(key)),
                              first,
                              linker->set->count,
                              INT64_MAX,
                              INT64_MAX,
                              0};
    for (uint32_t i = run.first; i < run.end; i++) {
        const struct lp_task *task = &linker->set->tasks[i];
        if (!lp_task_is_timed(task))
            continue;
        run.scheduled_ns = LP_MIN(run.scheduled_ns, task->scheduled_ns);
        run.start_ns = LP_MIN(run.start_ns, task->start_ns);
        run.finish_ns = LP_MAX(run.finish_ns, task->finish_ns);
    }
    if (run.finish_ns > 0)
        *LP_APPEND(linker->grouped, linker->grouped_count) = run;
}

static int by_group_and_start(const void *left, const void *right)
{
    const struct grouped_run *a = left, *b = right;
    if (a->group != b->group)
        return a->group < b->group ? -1 : 1;
    return (a->start_ns > b->start_ns) - (a->start_ns < b->start_ns);
}

/* A run whose jobs were there while an earlier run of its group went on has waited for that run. */
static void chain_grouped_runs(struct linker *linker)
{
    struct lp_task_set *set = linker->set;
    size_t held = 0;
    if (!linker->grouped)
        return;
    qsort(linker->grouped, linker->grouped_count, sizeof *linker->grouped, by_group_and_start);
    for (size_t i = 1; i < linker->grouped_count; i++) {
        const struct grouped_run *run = &linker->grouped[i], *before = run - 1;
        if (run->group != before->group || run->scheduled_ns >= before->finish_ns ||
            run->start_ns < before->finish_ns)
            continue;
        const struct lp_slice version =
            lp_interner_slice(&set->versions, set->tasks[before->first].version);
        LP_AUTO(lp_freep) char *id = lp_format("(end of run %s)", version.data);
        lp_task_set_add_join(set, lp_slice_of(id), version);
        const uint32_t join = set->count - 1;
        for (uint32_t j = before->first; j < before->end; j++)
            if (lp_task_is_timed(&set->tasks[j]))
                lp_task_set_link_later(set, join, LP_TASK_FOLLOWS, set->tasks[j].id);
        for (uint32_t j = run->first; j < run->end; j++)
            if (lp_task_is_timed(&set->tasks[j]) && set->tasks[j].scheduled_ns < before->finish_ns)
                lp_task_set_link_later(set, j, LP_TASK_FOLLOWS, set->tasks[join].id);
        held++;
    }
    if (held > 0)
        lp_task_set_note(set,
                         "%zu of the runs waited for an earlier run in their workflow's "
                         "concurrency group. That time is no wait for a host.",
                         held);
}

static void link_job(struct linker *linker, struct joins *joins, const struct lp_ci_job *job,
                     size_t workflow)
{
    const struct lp_workflow_match *match = match_of(linker, workflow, job->name);
    if (match->depth == 0 && !job->left_out && linker->unmatched_jobs++ == 0)
        linker->first_unmatched = job->name;
    bool is_work = !job->left_out || strcmp(job->left_out, "not_a_job") != 0;
    for (size_t i = 0; is_work && i < match->depth; i++) {
        const struct lp_workflow_level *level = &match->levels[i];
        struct lp_slice callers = {lp_ci_jobs_text(linker->jobs, job->name).data, level->offset};
        uint32_t number = join_of(joins, level->workflow, level->job, callers);
        struct join *join = &joins->items[number];
        if (join->member_count == 0 || join->members[join->member_count - 1] != job->id)
            *LP_APPEND(join->members, join->member_count) = job->id;
        link_needs(linker, joins, number);
        if (i + 1 == match->depth)
            limit_job(linker, &level->workflow->jobs[level->job], job,
                      lp_interner_text(&joins->ids, number));
    }
}

/* A needed job that was not recorded stands for its own needs, which may need more joins. */
static void add_joins(struct linker *linker, struct joins *joins, struct lp_slice version)
{
    for (bool added = true; added;) {
        added = false;
        for (uint32_t i = 0; i < joins->ids.count; i++) {
            struct lp_slice id = lp_interner_slice(&joins->ids, i);
            if (!joins->items[i].needed || joins->items[i].added)
                continue;
            added = joins->items[i].added = true;
            lp_task_set_add_join(linker->set, id, version);
            for (size_t m = 0; m < joins->items[i].member_count; m++)
                lp_task_set_link(linker->set, LP_TASK_NEEDS,
                                 lp_ci_jobs_text(linker->jobs, joins->items[i].members[m]),
                                 LP_TASK_NO_TIME);
            if (joins->items[i].member_count == 0)
                link_needs(linker, joins, i);
        }
    }
}

static void add_run(struct linker *linker, struct lp_ci_run run)
{
    lp_ci_jobs_check_pages(linker->jobs, run, linker->set);
    for (size_t first = 0, end = 0; first < run.count; first = end) {
        while (end < run.count && run.jobs[end].name == run.jobs[first].name)
            end++;
        give_ids(linker->jobs, (struct lp_ci_run){run.jobs + first, end - first});
    }
    size_t workflow = 0;
    bool has_workflow = choose_workflow(linker, run, &workflow);
    linker->unmatched_runs += !has_workflow;

    struct joins joins = {0};
    const uint32_t first = linker->set->count;
    for (size_t i = 0; i < run.count; i++) {
        if (!has_workflow || match_of(linker, workflow, run.jobs[i].name)->depth == 0)
            run.jobs[i].flags |= LP_TASK_INFER;
        lp_ci_jobs_put(linker->jobs, &run.jobs[i], linker->set);
        if (has_workflow)
            link_job(linker, &joins, &run.jobs[i], workflow);
        if (run.jobs[i].flags & LP_TASK_INFER)
            suspect_limit(linker, &run.jobs[i]);
    }
    add_joins(linker, &joins, lp_ci_jobs_text(linker->jobs, run.jobs->run));
    if (has_workflow && linker->workflows.items[workflow].concurrency)
        note_group(linker, linker->workflows.items[workflow].concurrency, run.jobs, first);
    for (uint32_t i = 0; i < joins.ids.count; i++)
        free(joins.items[i].members);
    free(joins.items);
    lp_interner_done(&joins.ids);
}

static void disclose(const struct linker *linker)
{
    if (linker->jobs->count == 0 && linker->workflows.count > 0)
        lp_task_set_note(linker->set,
                         "--workflow was not used: no file holds GitHub Actions jobs.");
    if (linker->unmatched_runs > 0 && linker->workflows.count == 0)
        lp_task_set_note(
            linker->set,
            "GitHub does not list what a job needs, so edges are inferred from the times. "
            "--workflow gives the real ones.");
    else if (linker->unmatched_runs > 0)
        lp_task_set_note(
            linker->set,
            "No --workflow file fits %zu of the runs, so their edges are inferred from the times.",
            linker->unmatched_runs);
    if (linker->unmatched_jobs > 0)
        lp_task_set_note(
            linker->set,
            "The name of %zu of the jobs fits no job of the workflow file, or several, "
            "so their edges are inferred from the times; the first is \"%s\".",
            linker->unmatched_jobs, lp_ci_jobs_text(linker->jobs, linker->first_unmatched).data);
}

int lp_github_finish(struct lp_task_reading *reading)
{
    struct linker linker = {.jobs = &reading->github, .set = reading->set};
    int rc = lp_workflows_read(reading->options->workflows, reading->options->workflow_count,
                               &linker.workflows, reading->err);
    lp_ci_jobs_sort(linker.jobs);
    const uint32_t first = linker.set->count;
    for (struct lp_ci_run run = {0}; rc == 0 && lp_ci_jobs_next_run(linker.jobs, &run);)
        add_run(&linker, run);
    lp_task_set_infer_edges(linker.set, first);
    chain_grouped_runs(&linker);
    disclose(&linker);
    free(linker.grouped);
    lp_workflows_done(&linker.workflows);
    lp_interner_done(&linker.matched);
    free(linker.matches);
    return rc;
}
